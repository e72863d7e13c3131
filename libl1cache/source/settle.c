#include "source/settle.h"

#include "source/invalidate.h"
#include "source/outage.h"
#include "source/scripts.h"

/* For so long after its flush, a counter can go on without asking the origin. */
#define COUNTER_TRACE (60 * SECOND)

#define COMMON_ARGUMENTS 4
#define ARGUMENTS_PER_WRITE 4

/* ---- The cache ---- */

static struct query *start_agreement(l1_source *source, const l1_write *write, uint64_t deadline,
                                     struct batch *batch)
{
    struct companion_name companion;
    if (outage_stops_writes(source, write->key) || !companion_name_init(&companion, write->key))
        return NULL;
    struct script_call call = {.lua = LUA(AGREE, "a check of a cached value"),
                               .keys = COMMAND(write->key, companion.bytes),
                               .arguments = COMMAND(write->value)};
    struct query *query = query_start_script(source->cache, &call, deadline, batch);
    companion_name_destroy(&companion);
    return query;
}

/*
 * A writer that took several steps may have died between the backlog and the cache. This comes
 * before the records go, so that it is done again if we die too.
 */
static void mend_cache(l1_source *source, struct batch_entry *entries, size_t count)
{
    uint64_t deadline = outage_deadline(source, NEVER);
    struct query *agreements[REQUESTS_AT_ONCE];
    struct batch_entry *checked[REQUESTS_AT_ONCE];
    size_t started = 0;
    struct batch batch = BATCH_INIT(batch);
    for (size_t i = 0; i < count; i++) {
        const l1_write *write = &entries[i].write;
        if (backlog_is_beside(source, write->key) && !source_has(source, L1_USE_TAGS))
            continue;
        checked[started] = &entries[i];
        agreements[started++] =
            write->deleted ? NULL : start_agreement(source, write, deadline, &batch);
    }
    l1_bytes keys[REQUESTS_AT_ONCE];
    size_t doubtful = 0;
    bool is_answering = true;
    for (size_t i = 0; i < started; i++) {
        l1_status status = is_answering ? query_await(agreements[i], &batch) : L1_ERR_TIMEOUT;
        is_answering = status != L1_ERR_TIMEOUT;
        if (status != L1_OK) {
            keys[doubtful] = checked[i]->write.key;
            checked[doubtful++] = checked[i];
        }
        query_release(agreements[i]);
    }
    if (invalidate_once(source, keys, doubtful, outage_deadline(source, NEVER)) == L1_OK)
        return;
    source_warn(source, "stored writes stay pending until their keys can be reached");
    for (size_t i = 0; i < doubtful; i++)
        checked[i]->is_postponed = true;
}

/* ---- The backlog ---- */

static l1_bytes outcome_of(const l1_batch *batch, size_t index)
{
    if (batch->entries[index].rejected)
        return WORD("rejected");
    if (batch->failed)
        return WORD("failed");
    return batch->entries[index].is_postponed ? WORD("postponed") : WORD("stored");
}

static void log_set_aside(const l1_batch *batch, const struct query *reply)
{
    source_count(batch->source, COUNT_SET_ASIDE, reply->count);
    for (size_t i = 0; i < reply->count && query_number(reply, i) < batch->count; i++) {
        origin_batch_error(batch, query_number(reply, i));
        log_line(batch->source->cache->settings.log, L1_LOG_ERROR, "a write is set aside: %s",
                 error_last());
    }
}

/* `keys` has the backlog's and the traces. */
static l1_status send_outcomes(const l1_batch *batch, uint64_t stamp, const l1_bytes *keys)
{
    l1_source *source = batch->source;
    size_t count = COMMON_ARGUMENTS + ARGUMENTS_PER_WRITE * batch->count;
    l1_bytes *words = malloc(count * sizeof *words);
    struct decimal *numbers = malloc((COMMON_ARGUMENTS + batch->count) * sizeof *numbers);
    struct query *reply = NULL;
    l1_status status = words != NULL && numbers != NULL ? L1_OK : error_no_memory();
    if (words != NULL && numbers != NULL) {
        words[0] = decimal_of(stamp, &numbers[0]);
        words[1] = decimal_of(source->origin_lag / MILLISECOND, &numbers[1]);
        words[2] = decimal_of(min_u64(COUNTER_TRACE, source->ttl) / MILLISECOND, &numbers[2]);
        words[3] = decimal_of(source->options.max_store_attempts, &numbers[3]);
        for (size_t i = 0; i < batch->count; i++) {
            l1_bytes *own = words + COMMON_ARGUMENTS + ARGUMENTS_PER_WRITE * i;
            const char *fault = origin_batch_fault(batch, i);
            own[0] = batch->entries[i].write.key;
            own[1] = decimal_of(batch->entries[i].write.version, &numbers[COMMON_ARGUMENTS + i]);
            own[2] = outcome_of(batch, i);
            own[3] = l1_str(fault != NULL ? fault : "");
        }
        struct script_call call = {.lua = LUA(BACKLOG_SETTLE, "the outcome of a flush"),
                                   .keys = {BACKLOG_KEYS + batch->count, keys},
                                   .arguments = {count, words}};
        status = query_script(source->cache, &call, outage_deadline(source, NEVER), &reply);
    }
    if (reply != NULL)
        log_set_aside(batch, reply);
    query_release(reply);
    free(numbers);
    free(words);
    return status;
}

l1_status settle(const l1_batch *batch, uint64_t stamp)
{
    l1_source *source = batch->source;
    for (size_t first = 0; first < batch->count; first += REQUESTS_AT_ONCE)
        mend_cache(source, batch->entries + first, min_u64(batch->count - first, REQUESTS_AT_ONCE));

    l1_bytes *names = malloc((BACKLOG_KEYS + 2 * batch->count) * sizeof *names);
    if (names == NULL)
        return error_no_memory();
    l1_bytes *keys = names + BACKLOG_KEYS + batch->count;
    for (size_t i = 0; i < batch->count; i++)
        keys[i] = batch->entries[i].write.key;
    invalidate_until_landed(source, keys, batch->count, INVALIDATE_FILTER,
                            outage_deadline(source, NEVER));
    memcpy(names, source->backlog.keys, sizeof source->backlog.keys);
    char *traces = backlog_traces(source, keys, batch->count, names + BACKLOG_KEYS);
    l1_status status = traces != NULL ? send_outcomes(batch, stamp, names) : L1_ERR_NO_MEMORY;
    free(traces);
    free(names);
    return status;
}
