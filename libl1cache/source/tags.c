#include "source/tags.h"

#include "base/random.h"
#include "cache/arguments.h"
#include "source/invalidate.h"
#include "source/names.h"
#include "source/outage.h"
#include "source/scan.h"
#include "source/scripts.h"
#include "source/standing.h"

/* A key stays listed this much longer than its TTL, which starts only when it is stored. */
#define MARGIN (2 * SECOND)

/* In microseconds from now, it is still exact in a double. */
#define LONGEST_MS (ENDLESS_WINDOW_MS / 2 * 3)

#define PRUNED_AT_ONCE 128
#define ROUND_INTERVAL SECOND

l1_status tags_init(l1_source *source)
{
    if (!source_has(source, L1_USE_TAGS))
        return L1_OK;
    l1_status status = names_stem(source->key_prefix, "tags", &source->tags.stem);
    if (status != L1_OK)
        return status;
    l1_bytes names[2];
    source->tags.memory =
        names_join(source->tags.stem, "", (l1_bytes[]){WORD("log"), WORD("lasting")}, 2, names);
    if (source->tags.memory == NULL)
        return L1_ERR_NO_MEMORY;
    source->tags.log = names[0];
    source->tags.lasting = names[1];
    return L1_OK;
}

void tags_destroy(struct tags *tags)
{
    for (size_t i = 0; i < RECENT_TAGS; i++)
        free(tags->recent[i].memory);
    free(tags->stem);
    free(tags->memory);
}

l1_status tags_check(const l1_source *source, l1_bytes tag, size_t count)
{
    if (!source_has(source, L1_USE_TAGS))
        return error_set(L1_ERR_INVALID, "source \"%s\" has no tags; set L1_USE_TAGS",
                         source->name);
    if (count > L1_MAX_TAGS || tag.len > L1_MAX_TAG_LEN)
        return error_set(L1_ERR_INVALID, "a value may have %d tags, of up to %d bytes each",
                         L1_MAX_TAGS, L1_MAX_TAG_LEN);
    return check_bytes(tag, "tag");
}

static char *names_of_lists(const l1_source *source, const l1_bytes *tags, size_t count,
                            l1_bytes *names)
{
    return names_join(source->tags.stem, "tag:", tags, count, names);
}

/* ---- Attaching ---- */

uint64_t tags_watch(l1_source *source, uint64_t deadline)
{
    l1_bytes log = source->tags.log;
    struct script_call call = {.lua = LUA(TAGS_WATCH, "a read of the tags' log"),
                               .keys = COMMAND(log)};
    struct query *reply = NULL;
    if (outage_stops_writes(source, log))
        return 0;
    if (query_script(source->cache, &call, outage_deadline(source, deadline), &reply) != L1_OK) {
        source_warn(source, "values with tags are not cached");
        return 0;
    }
    uint64_t stamp = query_number(reply, 0);
    query_release(reply);
    return stamp;
}

/* Takes the memory. A busy tag fills more places, and so is pruned more. */
static void note_recent(l1_source *source, struct recent_tag tag)
{
    struct tags *tags = &source->tags;
    pthread_mutex_lock(&source->lock);
    struct recent_tag *place = &tags->recent[tags->next_recent++ % RECENT_TAGS];
    char *replaced = place->memory;
    *place = tag;
    pthread_mutex_unlock(&source->lock);
    free(replaced);
}

struct query *tags_attach(l1_source *source, const struct tagging *tagging, struct batch *batch)
{
    l1_bytes keys[2 + L1_MAX_TAGS] = {source->tags.log, source->tags.lasting};
    char *memory = names_of_lists(source, tagging->tags, tagging->count, keys + 2);
    if (memory == NULL)
        return NULL;
    uint64_t ms = tagging->ms == 0 ? LONGEST_MS : min_u64(tagging->ms, LONGEST_MS);
    struct decimal numbers[2];
    struct script_call call = {.lua = LUA(TAGS_ATTACH, "the tags of a value"),
                               .keys = {2 + tagging->count, keys},
                               .arguments =
                                   COMMAND(tagging->key, decimal_of(tagging->stamp, &numbers[0]),
                                           decimal_of(ms + MARGIN / MILLISECOND, &numbers[1]))};
    struct query *query =
        query_start_script(source->cache, &call, outage_deadline(source, NEVER), batch);
    note_recent(source,
                (struct recent_tag){memory, keys[2 + thread_random_up_to(tagging->count - 1)]});
    return query;
}

bool tags_await(l1_source *source, struct query *attachment, uint64_t began, uint64_t deadline)
{
    if (attachment == NULL)
        return false;
    l1_status status = outage_await(source, &attachment->request, deadline);
    query_release(attachment);
    if (status < 0)
        source_warn(source, "a value is not cached, because its tags could not be recorded");
    return status == L1_OK && clock_now() < began + MARGIN / 2;
}

/* ---- Removing ---- */

/* `pairs` are keys and their scores. */
static l1_status unlist(l1_source *source, l1_bytes list, struct command pairs, uint64_t deadline)
{
    struct script_call call = {.lua = LUA(TAGS_REMOVE, "a change to a tag"),
                               .keys = COMMAND(list, source->tags.lasting),
                               .arguments = pairs};
    return query_script(source->cache, &call, outage_deadline(source, deadline), NULL);
}

struct purge {
    l1_source *source;
    l1_bytes list;
};

/* Keys are unlisted last, so that a call that fails or overlaps this one still finds them. */
static l1_status purge_page(const struct scan *scan, const l1_bytes *pairs, size_t count)
{
    const struct purge *purge = scan->context;
    l1_status status = L1_OK;
    for (size_t first = 0; first + 1 < count && status == L1_OK; first += 2 * REQUESTS_AT_ONCE) {
        l1_bytes keys[REQUESTS_AT_ONCE];
        size_t size = min_u64((count - first) / 2, REQUESTS_AT_ONCE);
        for (size_t i = 0; i < size; i++)
            keys[i] = pairs[first + 2 * i];
        status = invalidate_once(purge->source, keys, size, scan->deadline);
        if (status == L1_OK)
            status = unlist(purge->source, purge->list, (struct command){2 * size, pairs + first},
                            scan->deadline);
    }
    return status;
}

l1_status tags_invalidate(l1_source *source, l1_bytes tag, uint64_t deadline)
{
    struct purge purge = {.source = source};
    char *memory = names_of_lists(source, &tag, 1, &purge.list);
    if (memory == NULL)
        return L1_ERR_NO_MEMORY;
    struct script_call mark = {.lua = LUA(TAGS_MARK, "the invalidation of a tag"),
                               .keys = COMMAND(source->tags.log),
                               .arguments = COMMAND(purge.list)};
    l1_status status = query_script(source->cache, &mark, outage_deadline(source, deadline), NULL);
    if (status == L1_OK)
        status =
            scan_members(&(struct scan){source, deadline, purge_page, &purge}, "ZSCAN", purge.list);
    free(memory);
    return status;
}

/* ---- Pruning ---- */

/* A key that is listed but not yet stored has a companion, so one command must look at both. */
static struct query *ask_if_present(l1_cache *cache, l1_bytes key, uint64_t deadline,
                                    struct batch *batch)
{
    struct companion_name companion;
    if (!companion_name_init(&companion, key))
        return NULL;
    struct query *query =
        query_start(cache, topology_slot(cache->topology, key),
                    &COMMAND(WORD("EXISTS"), key, companion.bytes), 1, "EXISTS", deadline, batch);
    companion_name_destroy(&companion);
    return query;
}

/* Returns how many of the sampled keys had gone. */
static size_t prune_sample(l1_source *source, l1_bytes list, uint64_t deadline)
{
    struct decimal number;
    struct script_call call = {.lua = LUA(TAGS_SAMPLE, "a read of a tag"),
                               .keys = COMMAND(list, source->tags.lasting),
                               .arguments = COMMAND(decimal_of(PRUNED_AT_ONCE, &number))};
    struct query *sample = NULL;
    if (query_script(source->cache, &call, deadline, &sample) != L1_OK)
        return 0;
    size_t count = min_u64(sample->count / 2, PRUNED_AT_ONCE);
    struct query *answers[PRUNED_AT_ONCE];
    struct batch batch = BATCH_INIT(batch);
    for (size_t i = 0; i < count; i++)
        answers[i] = ask_if_present(source->cache, query_text(sample, 2 * i), deadline, &batch);
    batch_send(&batch, deadline);
    l1_bytes pairs[2 * PRUNED_AT_ONCE];
    size_t len = 0;
    for (size_t i = 0; i < count; i++) {
        if (answers[i] != NULL && request_await(&answers[i]->request, deadline) == L1_OK &&
            query_number(answers[i], 0) == 0) {
            pairs[len++] = query_text(sample, 2 * i);
            pairs[len++] = query_text(sample, 2 * i + 1);
        }
        query_release(answers[i]);
    }
    if (len != 0 && unlist(source, list, (struct command){len, pairs}, deadline) != L1_OK)
        len = 0;
    query_release(sample);
    return len / 2;
}

/* As Redis does for expired keys, it goes on for as long as many of a sample had gone. */
static void prune_list(l1_source *source, l1_bytes list, uint64_t deadline)
{
    while (clock_now() < deadline && prune_sample(source, list, deadline) >= PRUNED_AT_ONCE / 4) {
    }
}

/* These would otherwise keep their deleted keys for days, or for ever. The fleet shares them. */
static void prune_lasting(l1_source *source, uint64_t deadline)
{
    struct script_call call = {.lua = LUA(TAGS_DUE, "a read of the lasting tags"),
                               .keys = COMMAND(source->tags.lasting)};
    struct query *due = NULL;
    if (query_script(source->cache, &call, deadline, &due) != L1_OK)
        return;
    for (size_t i = 0; i < due->count; i++)
        prune_list(source, query_text(due, i), deadline);
    if (due->count != 0)
        source->tags.next_round = 0;
    query_release(due);
}

void tags_prune(l1_source *source, uint64_t deadline)
{
    struct tags *tags = &source->tags;
    if (tags->stem == NULL || outage_stops_writes(source, tags->log))
        return;
    if (clock_now() >= tags->next_round) {
        tags->next_round = clock_now() + ROUND_INTERVAL;
        prune_lasting(source, deadline);
    }
    struct recent_tag tag = {.memory = NULL};
    pthread_mutex_lock(&source->lock);
    for (size_t i = 1; i <= RECENT_TAGS && tag.memory == NULL; i++) {
        struct recent_tag *place = &tags->recent[(tags->next_recent - i) % RECENT_TAGS];
        tag = *place;
        place->memory = NULL;
    }
    pthread_mutex_unlock(&source->lock);
    if (tag.memory != NULL)
        prune_list(source, tag.name, deadline);
    free(tag.memory);
}
