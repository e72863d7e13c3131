#include "source/backlog.h"

#include "cache/arguments.h"
#include "source/intent.h"
#include "source/names.h"
#include "source/outage.h"
#include "source/scripts.h"
#include "source/server_info.h"

#define SURVEY_INTERVAL SECOND
#define VERSION_DIGITS 16
#define HEADER_LEN (1 + VERSION_DIGITS)

l1_status backlog_init(l1_source *source)
{
    struct backlog *backlog = &source->backlog;
    if (!source_has(source, L1_WRITE_BEHIND))
        return L1_OK;
    l1_status status = names_stem(source->key_prefix, "writes", &backlog->stem);
    if (status != L1_OK)
        return status;
    const l1_bytes endings[BACKLOG_KEYS] = {WORD("records"),   WORD("queue"),  WORD("aside"),
                                            WORD("held"),      WORD("timers"), WORD("notes"),
                                            WORD("lingering"), WORD("ends")};
    backlog->memory = names_join(backlog->stem, "", endings, BACKLOG_KEYS, backlog->keys);
    if (backlog->memory == NULL)
        return L1_ERR_NO_MEMORY;
    if (source_has(source, L1_ASSUME_NO_EVICTION))
        return L1_OK;
    status = backlog_check_server(source, true, outage_deadline(source, NEVER));
    return status_is_outage(status) ? L1_OK : status;
}

void backlog_destroy(struct backlog *backlog)
{
    free(backlog->stem);
    free(backlog->memory);
}

l1_status backlog_require(l1_source *source)
{
    l1_status status = source_use(source);
    if (status != L1_OK || source_has(source, L1_WRITE_BEHIND))
        return status;
    return error_set(L1_ERR_INVALID, "source \"%s\" is write-through; this needs L1_WRITE_BEHIND",
                     source->name);
}

unsigned backlog_slot(const l1_source *source)
{
    return topology_slot(source->cache->topology, source->backlog.keys[BACKLOG_RECORDS]);
}

bool backlog_is_beside(const l1_source *source, l1_bytes key)
{
    return topology_slot(source->cache->topology, key) == backlog_slot(source);
}

char *backlog_traces(const l1_source *source, const l1_bytes *keys, size_t count, l1_bytes *names)
{
    return names_join(source->backlog.stem, "trace:", keys, count, names);
}

l1_status backlog_run(l1_source *source, struct lua lua, struct command arguments,
                      uint64_t deadline, struct query **reply)
{
    struct script_call call = {lua, {BACKLOG_KEYS, source->backlog.keys}, arguments, false};
    return query_script(source->cache, &call, outage_deadline(source, deadline), reply);
}

void backlog_note_version(struct backlog *backlog, uint64_t version)
{
    uint64_t known = atomic_load_explicit(&backlog->highest_version, memory_order_relaxed);
    while (known < version &&
           !atomic_compare_exchange_weak_explicit(&backlog->highest_version, &known, version,
                                                  memory_order_relaxed, memory_order_relaxed)) {
    }
}

l1_write backlog_decode(l1_bytes key, l1_bytes record)
{
    const char *text = record.data;
    size_t header_len = min_u64(record.len, HEADER_LEN);
    l1_write write = {key, {text + header_len, record.len - header_len}, *text == PUT_DELETE, 0};
    for (size_t i = 1; i < header_len; i++)
        write.version = write.version * 10 + (uint64_t)(text[i] - '0');
    return write;
}

struct query *backlog_find(l1_source *source, l1_bytes key, struct batch *batch)
{
    const l1_bytes *keys = source->backlog.keys;
    struct script_call call = {.lua = LUA(BACKLOG_FIND, "a read of the pending writes"),
                               .keys = COMMAND(keys[BACKLOG_RECORDS], keys[BACKLOG_LINGERING]),
                               .arguments = COMMAND(key)};
    return query_start_script(source->cache, &call, outage_deadline(source, NEVER), batch);
}

/* ---- Its size ---- */

static struct script_call state_call(const l1_source *source)
{
    return (struct script_call){.lua = LUA(BACKLOG_STATE, "a count of the pending writes"),
                                .keys = {BACKLOG_KEYS, source->backlog.keys}};
}

static struct backlog_state take_state(struct backlog *backlog, const struct query *reply)
{
    struct backlog_state state = {query_number(reply, 0), query_number(reply, 1),
                                  query_number(reply, 2), query_number(reply, 3),
                                  query_number(reply, 4) * MICROSECOND / MILLISECOND};
    counter_set(&backlog->seen_pending, state.pending);
    counter_set(&backlog->seen_set_aside, state.set_aside);
    counter_set(&backlog->seen_age_ms, state.oldest_age_ms);
    return state;
}

l1_status backlog_read_state(l1_source *source, uint64_t deadline, struct backlog_state *state)
{
    struct script_call call = state_call(source);
    struct query *reply = NULL;
    l1_status status =
        query_script(source->cache, &call, outage_deadline(source, deadline), &reply);
    if (status == L1_OK)
        *state = take_state(&source->backlog, reply);
    query_release(reply);
    return status;
}

void backlog_survey(l1_source *source, struct backlog_survey *survey)
{
    if (!source_has(source, L1_WRITE_BEHIND))
        return;
    if (survey->query != NULL && latch_is_open(&survey->query->request.done)) {
        if (survey->query->request.status == L1_OK)
            take_state(&source->backlog, survey->query);
        query_release(survey->query);
        survey->query = NULL;
    }
    if (survey->query == NULL && clock_now() >= survey->due) {
        struct script_call call = state_call(source);
        struct batch batch = BATCH_INIT(batch);
        survey->due = clock_now() + SURVEY_INTERVAL;
        survey->query =
            query_start_script(source->cache, &call, outage_deadline(source, NEVER), &batch);
        batch_send(&batch, DO_NOT_READ);
    }
}

l1_status l1_source_get_backlog(l1_source *source, l1_backlog *backlog)
{
    l1_status status = backlog_require(source);
    if (status != L1_OK)
        return status;
    if (backlog == NULL)
        return refuse_null("backlog");
    if (backlog->size < sizeof backlog->size)
        return error_set(L1_ERR_INVALID, "l1_backlog has no size; start from L1_BACKLOG_INIT");
    struct backlog_state state = {0};
    status = backlog_read_state(source, NEVER, &state);
    l1_backlog all = {backlog->size, state.pending, state.set_aside, state.oldest_age_ms};
    memcpy(backlog, &all, min_u64(backlog->size, sizeof all));
    return status;
}

/* ---- The server's eviction policy ---- */

static l1_status check_policy(l1_source *source, unsigned slot, uint64_t deadline)
{
    struct query *info = NULL;
    l1_status status = server_info_read(source->cache, slot, "memory", deadline, &info);
    if (status != L1_OK && !status_is_outage(status))
        return error_set(status,
                         "%.200s. Write-behind needs INFO to see the eviction policy, or "
                         "else L1_ASSUME_NO_EVICTION",
                         error_last());
    if (status != L1_OK)
        return status;
    struct phrase policy = server_info_text(info, "maxmemory_policy");
    query_release(info);
    if (policy_spares_lasting_keys(policy.text))
        return L1_OK;
    if (policy.text[0] == '\0')
        return error_set(L1_ERR_SERVER, "INFO does not give the server's maxmemory-policy; if it "
                                        "cannot evict pending writes, set L1_ASSUME_NO_EVICTION");
    return error_set(L1_ERR_SERVER,
                     "Redis at %.80s has maxmemory-policy %.30s, which could evict pending writes; "
                     "%s",
                     topology_server(source->cache->topology, slot).text, policy.text,
                     REMEDY_FOR_EVICTED_WRITES);
}

l1_status backlog_check_server(l1_source *source, bool every_primary, uint64_t deadline)
{
    /* Also without a check: until the primaries are known, neither is backlog_is_beside. */
    struct shards shards;
    shards.count = 0;
    l1_status status = atomic_load_explicit(&source->backlog.server_is_safe, memory_order_relaxed)
                           ? L1_OK
                           : topology_shards(source->cache->topology, deadline, &shards);
    if (status == L1_OK && !source_has(source, L1_ASSUME_NO_EVICTION))
        status = check_policy(source, backlog_slot(source), deadline);
    if (!status_is_outage(status))
        atomic_store_explicit(&source->backlog.server_is_safe, status == L1_OK,
                              memory_order_relaxed);
    for (size_t i = 0; status == L1_OK && every_primary && shards.count > 1 && i < shards.count;
         i++)
        status = check_policy(source, shards.slots[i], deadline);
    return status;
}
