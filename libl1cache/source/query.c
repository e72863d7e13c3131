#include "source/query.h"

#include <stdlib.h>

#include "base/clock.h"
#include "cache/coherence.h"
#include "redis/refusal.h"

#define WORDS_BEFORE_KEYS 3
#define WORDS_ON_STACK 32

/* Long enough for a server that works to answer a thread that is giving up. */
#define GRACE (100 * MILLISECOND)

static _Thread_local struct latch *giving_up;

/* Returns the memory, which may have moved, or NULL if it could not grow. */
static void *with_room(void *memory, size_t *room, size_t needed)
{
    if (needed <= *room)
        return memory;
    size_t wanted = max_u64(max_u64(needed, 2 * *room), 128);
    void *grown = realloc(memory, wanted);
    if (grown != NULL)
        *room = wanted;
    return grown;
}

static bool keep(struct query *query, const struct reply_part *part)
{
    struct query_item *items =
        with_room(query->items, &query->item_room, (query->count + 1) * sizeof *items);
    if (items == NULL)
        return false;
    query->items = items;
    size_t len = part->bytes.len;
    items[query->count] = (struct query_item){part->integer, query->text_len, len};
    if (len != 0) {
        char *texts = with_room(query->texts, &query->text_room, query->text_len + len + 1);
        if (texts == NULL)
            return false;
        query->texts = texts;
        memcpy(texts + query->text_len, part->bytes.data, len);
        texts[query->text_len + len] = '\0';
        query->text_len += len + 1;
    }
    query->count++;
    return true;
}

static void on_reply(struct request *request, unsigned command, const struct reply_part *part)
{
    struct query *query = CONTAINER_OF(request, struct query, request);
    if (command == 0 && part->depth == 0) /* also after a redirection */
        query->count = query->text_len = 0;
    if (request->status < 0 || part->type == REPLY_ARRAY || part->type == REPLY_MAP)
        return;
    if (part->type == REPLY_ERROR) {
        query->script_is_unknown = refusal_is(part, "NOSCRIPT");
        request_refuse(request, part, query->purpose, query->changes_key ? &query->key : NULL);
    } else if (part->type == REPLY_NIL && part->depth == 0) {
        request->status = L1_NOT_STORED;
    } else if (!keep(query, part)) {
        struct error cause;
        error_format(&cause, L1_ERR_NO_MEMORY, "out of memory for the reply to %s", query->purpose);
        request_fail(request, &cause);
    }
}

static void on_complete(struct request *request)
{
    struct query *query = CONTAINER_OF(request, struct query, request);
    if (query->changes_key)
        coherence_forget(query->cache, query->key);
}

static void on_destroy(struct request *request)
{
    struct query *query = CONTAINER_OF(request, struct query, request);
    free(query->items);
    free(query->texts);
}

struct query *query_start(l1_cache *cache, unsigned slot, const struct command *commands,
                          size_t count, const char *purpose, uint64_t deadline, struct batch *batch)
{
    static const struct request_type type = {.size = sizeof(struct query),
                                             .reply = on_reply,
                                             .complete = on_complete,
                                             .destroy = on_destroy};
    struct query *query = request_new(&type, commands, count, deadline);
    if (query == NULL)
        return NULL;
    query->cache = cache;
    query->purpose = purpose;
    batch_add(batch, cache->topology, slot, &query->request);
    return query;
}

static struct query *start_script(l1_cache *cache, const struct script_call *call, bool by_text,
                                  uint64_t deadline, struct batch *batch)
{
    size_t first_argument = WORDS_BEFORE_KEYS + call->keys.count;
    size_t count = first_argument + call->arguments.count;
    l1_bytes few[WORDS_ON_STACK];
    l1_bytes *words = count <= COUNT_OF(few) ? few : malloc(count * sizeof *words);
    if (words == NULL) {
        error_no_memory();
        return NULL;
    }
    struct decimal key_count;
    words[0] = by_text ? WORD("EVAL") : WORD("EVALSHA");
    words[1] = by_text ? call->lua.text : call->lua.digest;
    words[2] = decimal_of(call->keys.count, &key_count);
    memcpy(words + WORDS_BEFORE_KEYS, call->keys.arguments, call->keys.count * sizeof *words);
    for (size_t i = 0; i < call->arguments.count; i++)
        words[first_argument + i] = call->arguments.arguments[i];

    struct command command = {count, words};
    struct query *query =
        query_start(cache, topology_slot(cache->topology, call->keys.arguments[0]), &command, 1,
                    call->lua.purpose, deadline, batch);
    if (query != NULL && call->changes_key) {
        query->changes_key = true;
        query->key = request_argument(&query->request, &command, 0, first_argument);
    }
    if (words != few)
        free(words);
    return query;
}

struct query *query_start_script(l1_cache *cache, const struct script_call *call, uint64_t deadline,
                                 struct batch *batch)
{
    return start_script(cache, call, true, deadline, batch);
}

void query_give_up_at(struct latch *latch)
{
    giving_up = latch;
}

l1_status query_await(struct query *query, struct batch *batch)
{
    if (query == NULL)
        return L1_ERR_NO_MEMORY;
    struct request *request = &query->request;
    batch_send(batch, giving_up != NULL ? DO_NOT_READ : request->deadline);
    uint64_t until = request->deadline;
    while (giving_up != NULL) {
        until = min_u64(request->deadline, clock_now() + GRACE);
        if (latch_is_open(giving_up) || latch_wait(&request->done, until) ||
            until == request->deadline)
            break;
    }
    return request_await(request, until);
}

static l1_status hand_over(struct query *query, l1_status status, struct query **taker)
{
    if (taker != NULL)
        *taker = status == L1_OK ? query : NULL;
    if (taker == NULL || status != L1_OK)
        query_release(query);
    return status;
}

l1_status query_run(l1_cache *cache, unsigned slot, const struct command *commands, size_t count,
                    const char *purpose, uint64_t deadline, struct query **query)
{
    struct batch batch = BATCH_INIT(batch);
    struct query *sent = query_start(cache, slot, commands, count, purpose, deadline, &batch);
    return hand_over(sent, query_await(sent, &batch), query);
}

l1_status query_script(l1_cache *cache, const struct script_call *call, uint64_t deadline,
                       struct query **query)
{
    struct batch batch = BATCH_INIT(batch);
    struct query *sent = start_script(cache, call, false, deadline, &batch);
    l1_status status = query_await(sent, &batch);
    if (status == L1_ERR_SERVER && sent != NULL && sent->script_is_unknown) {
        query_release(sent);
        sent = start_script(cache, call, true, deadline, &batch);
        status = query_await(sent, &batch);
    }
    return hand_over(sent, status, query);
}

void query_release(struct query *query)
{
    if (query != NULL)
        request_release(&query->request);
}

uint64_t query_number(const struct query *query, size_t index)
{
    long long integer = index < query->count ? query->items[index].integer : 0;
    return integer > 0 ? (uint64_t)integer : 0;
}

l1_bytes query_text(const struct query *query, size_t index)
{
    if (index >= query->count || query->items[index].len == 0)
        return WORD("");
    return (l1_bytes){query->texts + query->items[index].offset, query->items[index].len};
}
