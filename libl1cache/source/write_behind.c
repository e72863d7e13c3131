/*
 * Where one script reaches both, it records the write and caches it. Otherwise the write is
 * write-through, with the backlog as its origin. If its process dies half-way, the flusher puts the
 * cache right.
 */
#include "source/write_behind.h"

#include <inttypes.h>

#include "base/random.h"
#include "base/value.h"
#include "source/invalidate.h"
#include "source/loading.h"
#include "source/outage.h"
#include "source/resolve.h"
#include "source/scripts.h"
#include "source/want.h"

#define FIRST_PAUSE (200 * MICROSECOND)
#define LONGEST_PAUSE (20 * MILLISECOND)

/* As in backlog_add.lua. */
enum verdict {
    ACCEPTED,
    BATCH_FULL,
    BACKLOG_FULL,
    NOT_A_NUMBER,
    OVERFLOWS,
    /* The rest are for a counter without a value. */
    NEEDS_START,
    AWAITS_START,
    START_IS_OVERDUE
};

enum {
    REPLY_VERSION,
    REPLY_VERDICT,
    REPLY_TEXT
};

/* What the origin said of a counter, under the token that the backlog gave for asking it. */
struct start {
    l1_bytes token, value;
    bool is_awaited; /* someone else is asking, whose claim to the key a note would spoil */
};

static enum verdict verdict_of(const struct query *reply)
{
    return (enum verdict)query_number(reply, REPLY_VERDICT);
}

static bool is_accepted(const struct query *reply)
{
    return verdict_of(reply) == ACCEPTED || verdict_of(reply) == BATCH_FULL;
}

/* The script cannot make the digest that a stale window needs, so its totals have none. */
static struct terms terms_for(const struct put *put)
{
    uint64_t ttl = ttl_for(put->source, put->options.ttl_ms, false);
    return put->kind == PUT_COUNTER ? (struct terms){.ms = ms_of_ttl(ttl)}
                                    : terms_of_value(put->source, put->value, ttl);
}

/* Without an intent, it updates the cache too. */
static l1_status record(const struct put *put, const struct intent *intent, struct start start,
                        uint64_t deadline, struct query **reply)
{
    l1_source *source = put->source;
    const struct backlog *backlog = &source->backlog;
    bool counts = put->kind == PUT_COUNTER;
    l1_bytes keys[7] = {backlog->keys[BACKLOG_RECORDS], backlog->keys[BACKLOG_QUEUE],
                        backlog->keys[BACKLOG_ASIDE]};
    size_t key_count = 3;
    char *trace = counts ? backlog_traces(source, &put->key, 1, &keys[key_count++]) : NULL;
    if (counts && trace == NULL)
        return L1_ERR_NO_MEMORY;
    if (counts)
        keys[key_count++] = backlog->keys[BACKLOG_LINGERING];
    if (intent == NULL) {
        keys[key_count++] = put->key;
        keys[key_count++] = put->companion.bytes;
    }

    bool caches = intent == NULL && put_is_cached(put);
    struct terms terms = caches ? terms_for(put) : (struct terms){0};
    char kind = (char)put->kind;
    struct decimal numbers[6];
    const l1_bytes arguments[] = {
        put->key,
        {&kind, 1},
        put->value,
        decimal_of(atomic_load_explicit(&backlog->highest_version, memory_order_relaxed),
                   &numbers[0]),
        decimal_of(source->options.max_pending_writes, &numbers[1]),
        decimal_of(source->options.flush_batch_size, &numbers[2]),
        caches ? decimal_of(terms.ms, &numbers[3]) : WORD(""),
        l1_str(terms.record.text),
        /* For counters alone. */
        l1_str(intent != NULL ? intent->digest : ""),
        decimal_of(counts ? thread_random_up_to(UINT64_MAX) : 0, &numbers[4]),
        start.token,
        start.value,
        decimal_of(source->lease / MICROSECOND, &numbers[5]),
    };
    struct script_call call = {.lua = LUA(BACKLOG_ADD, "the write-behind write of"),
                               .keys = {key_count, keys},
                               .arguments = {COUNT_OF(arguments) - (counts ? 0 : 5), arguments},
                               .changes_key = true};
    l1_status status = query_script(source->cache, &call, deadline, reply);
    free(trace);
    return status;
}

static l1_status attempt(const struct put *put, struct start start, uint64_t deadline,
                         struct query **reply)
{
    l1_source *source = put->source;
    bool is_one_step = put->options.tag_count == 0 && backlog_is_beside(source, put->key);
    struct intent intent;
    intent.record.text[0] = intent.digest[0] = '\0';
    l1_status status =
        is_one_step || start.is_awaited ? L1_OK : intent_begin(put, &intent, deadline);
    if (status != L1_OK)
        return status;
    status = record(put, is_one_step ? NULL : &intent, start, deadline, reply);
    /* A server that is full or read-only refuses the script before it has changed anything. */
    if (put->counting != NULL)
        put->counting->may_have_counted =
            status == L1_OK ? is_accepted(*reply) : status != L1_ERR_SERVER;
    if (!is_one_step && status_is_outage(status)) {
        /* The backlog may have the write all the same, and then the cached value is old. */
        struct error failure = *error_of_thread();
        invalidate_until_landed(source, &put->key, 1, INVALIDATE_KEYS, deadline);
        return error_raise(&failure);
    }
    if (status != L1_OK || !is_accepted(*reply))
        return status;

    backlog_note_version(&source->backlog, query_number(*reply, REPLY_VERSION));
    if (verdict_of(*reply) == BATCH_FULL)
        flusher_wake(source, 0);
    /* The filter gets the key again, for a rebuild that began since the first time. */
    if (!is_one_step)
        intent_finish(put, &intent,
                      put->kind == PUT_COUNTER ? query_text(*reply, REPLY_TEXT) : put->value,
                      deadline);
    else if (invalidate_until_landed(source, &put->key, 1, INVALIDATE_FILTER, deadline) != L1_OK)
        source_note_cache_failure(source);
    return L1_OK;
}

/* ---- A counter's start ---- */

/*
 * An ordinary read, so that whatever fences a load fences this too. Whoever got the token first
 * removes the cached value, and others only their own copy, so as not to put that load off.
 */
static l1_status read_start(const struct put *put, bool is_first, uint64_t deadline,
                            l1_value *value)
{
    l1_source *source = put->source;
    coherence_forget(source->cache, put->key);
    l1_status status =
        is_first ? invalidate_once(source, &put->key, 1, outage_deadline(source, deadline)) : L1_OK;
    if (status != L1_OK)
        return value_set_status(value, status);
    l1_read_options how = {.size = sizeof how,
                           .flags = READ_FENCED,
                           .timeout_us = excess_u64(deadline, clock_now()) / MICROSECOND + 1};
    value_set_status(value, L1_NOT_CACHED);
    resolve(source, &put->key, 1, &how, value, NULL);
    return value->status;
}

/* *reply has the token, and is replaced, or is NULL if what was read had been overtaken. */
static l1_status attempt_from_origin(const struct put *put, uint64_t deadline, struct query **reply)
{
    struct query *asked = *reply;
    *reply = NULL;
    l1_value value;
    l1_status read = read_start(put, verdict_of(asked) == NEEDS_START, deadline, &value);
    struct error failure = *error_of_thread();
    /* A start that is no number makes the script give the token up. */
    struct start start = {.token = query_text(asked, REPLY_TEXT)};
    bool is_good = read >= 0 && !value.stale;
    if (is_good)
        start.value = read == L1_OK ? (l1_bytes){value.data, value.len} : WORD("0");
    l1_status status = attempt(put, start, outage_deadline(put->source, NEVER), reply);
    if (!is_good && status == L1_OK && verdict_of(*reply) == NOT_A_NUMBER) {
        query_release(*reply);
        *reply = NULL;
    }
    if (read < 0 && status == L1_OK && (*reply == NULL || !is_accepted(*reply)))
        status = error_raise(&failure);
    value_release(&value);
    query_release(asked);
    return status;
}

/* One caller in the fleet asks the origin. The others look again until it has, or is overdue. */
static l1_status start_counter(const struct put *put, struct query **reply)
{
    l1_source *source = put->source;
    uint64_t deadline = source_deadline(source, 0);
    l1_status status = L1_OK;
    for (uint64_t pause = FIRST_PAUSE;
         status == L1_OK && (*reply == NULL || verdict_of(*reply) >= NEEDS_START);
         pause = min_u64(2 * pause, LONGEST_PAUSE)) {
        if (time_after(clock_now(), pause) >= deadline)
            return error_set(L1_ERR_TIMEOUT,
                             "timed out waiting for the origin's value of counter \"%.64s\"; the "
                             "increment did not count",
                             printable(put->key).text);
        if (*reply != NULL && verdict_of(*reply) != AWAITS_START) {
            status = attempt_from_origin(put, deadline, reply);
            continue;
        }
        loading_wait(source, &(struct latch){0}, clock_now() + pause);
        query_release(*reply);
        *reply = NULL;
        status = attempt(put, (struct start){.is_awaited = true}, outage_deadline(source, deadline),
                         reply);
    }
    return status;
}

/* ---- The whole ---- */

static l1_status explain(const struct put *put, enum verdict verdict)
{
    const l1_source *source = put->source;
    if (verdict == BACKLOG_FULL)
        return error_set(L1_ERR_LIMITED,
                         "source \"%s\" has its limit of %" PRIu64
                         " pending writes; try again, see "
                         "to the origin and to writes that were set aside, or raise "
                         "max_pending_writes",
                         source->name, source->options.max_pending_writes);
    return error_set(L1_ERR_INVALID, "counter \"%.64s\" %s", printable(put->key).text,
                     verdict == OVERFLOWS ? "would overflow"
                                          : "has a value that is not a 64-bit decimal integer");
}

l1_status write_behind(const struct put *put)
{
    l1_source *source = put->source;
    uint64_t deadline = outage_deadline(source, NEVER);
    l1_status status = L1_OK;
    if (!atomic_load_explicit(&source->backlog.server_is_safe, memory_order_relaxed))
        status = backlog_check_server(source, false, deadline);
    if (status == L1_OK && put->kind != PUT_DELETE)
        status = invalidate_until_landed(source, &put->key, 1, INVALIDATE_FILTER, deadline);
    struct query *reply = NULL;
    if (status == L1_OK)
        status = attempt(put, (struct start){.is_awaited = false}, deadline, &reply);
    if (status == L1_OK && !is_accepted(reply)) {
        status = start_counter(put, &reply);
        deadline = outage_deadline(source, NEVER);
    }
    if (status == L1_OK && !is_accepted(reply))
        status = explain(put, verdict_of(reply));
    if (status == L1_OK && source->options.min_replicas != 0)
        status = replicas_confirm(source, reply->request.session, deadline);
    if (status == L1_OK && put->counting != NULL)
        put->counting->total = strtoll(query_text(reply, REPLY_TEXT).data, NULL, 10);
    query_release(reply);
    return status;
}
