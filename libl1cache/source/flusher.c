#include "source/flusher.h"

#include <inttypes.h>

#include "base/random.h"
#include "source/outage.h"
#include "source/scripts.h"
#include "source/settle.h"
#include "source/source.h"

/* How soon it notices other processes' writes, and flushers that died. */
#define LONGEST_SLEEP SECOND
#define SERVER_CHECK_INTERVAL (2 * SECOND)
#define FIRST_BACKOFF (25 * MILLISECOND)
#define LONGEST_BACKOFF SECOND
#define DRAIN_POLL_INTERVAL (20 * MILLISECOND)

/* Lua's numbers are doubles. */
#define LONGEST_INTERVAL_US (UINT64_C(1) << 50)

/* The reply of backlog_take.lua. */
enum {
    TAKEN_STAMP,
    TAKEN_IS_RETRY,
    TAKEN_WAIT = TAKEN_IS_RETRY,
    TAKEN_WRITES
};

static _Thread_local const l1_source *flushed_here;

static size_t count_of(const struct query *taken)
{
    return excess_u64(taken->count, TAKEN_WRITES) / 2;
}

static l1_bytes key_of(const struct query *taken, size_t index)
{
    return query_text(taken, TAKEN_WRITES + 2 * index);
}

/* ---- One batch ---- */

static l1_status take(l1_source *source, bool prefers_queue, struct query **taken)
{
    pthread_mutex_lock(&source->lock);
    uint64_t urgent_version = source->flusher.urgent_version;
    source->flusher.is_woken = false;
    pthread_mutex_unlock(&source->lock);
    uint64_t interval_us =
        duration_of(source->options.flush_interval_ms, MILLISECOND / MICROSECOND);
    struct decimal numbers[4];
    return backlog_run(source, LUA(BACKLOG_TAKE, "a batch of pending writes"),
                       COMMAND(decimal_of(source->options.flush_batch_size, &numbers[0]),
                               decimal_of(min_u64(interval_us, LONGEST_INTERVAL_US), &numbers[1]),
                               decimal_of(urgent_version, &numbers[2]),
                               decimal_of(source->lease / MICROSECOND, &numbers[3]),
                               prefers_queue ? WORD("1") : WORD("0")),
                       NEVER, taken);
}

static void hold(l1_source *source, struct query *taken)
{
    pthread_mutex_lock(&source->lock);
    source->flusher.taken = taken;
    source->flusher.renewed_at = clock_now();
    pthread_mutex_unlock(&source->lock);
}

/* If it fails before the batch is settled, the hold runs out and the writes come again. */
static l1_status store(l1_source *source, struct query *taken)
{
    l1_batch batch = {.source = source, .count = count_of(taken)};
    batch.entries = calloc(batch.count, sizeof *batch.entries);
    if (batch.entries == NULL)
        return error_no_memory();
    for (size_t i = 0; i < batch.count; i++)
        batch.entries[i].write =
            backlog_decode(key_of(taken, i), query_text(taken, TAKEN_WRITES + 2 * i + 1));
    uint64_t stamp = query_number(taken, TAKEN_STAMP);
    backlog_note_version(&source->backlog, stamp);

    unsigned depth = fork_depth();
    hold(source, taken);
    origin_batch_store(&batch);
    /* If the callback forked, the batch is the parent's to settle. */
    if (depth != fork_depth())
        pthread_exit(NULL);
    l1_status status = settle(&batch, stamp);
    hold(source, NULL);
    if (status == L1_OK && batch.failed)
        status = origin_batch_error(&batch, 0);
    free(batch.entries);
    return status;
}

void flusher_renew(l1_source *source, uint64_t age)
{
    struct flusher *flusher = &source->flusher;
    pthread_mutex_lock(&source->lock);
    uint64_t now = clock_now();
    struct query *taken = now >= flusher->renewed_at + age ? flusher->taken : NULL;
    if (taken != NULL) {
        request_retain(&taken->request);
        flusher->renewed_at = now;
    }
    pthread_mutex_unlock(&source->lock);
    if (taken == NULL)
        return;

    size_t count = 2 + count_of(taken);
    l1_bytes *words = malloc(count * sizeof *words);
    if (words != NULL) {
        struct decimal numbers[2];
        words[0] = decimal_of(query_number(taken, TAKEN_STAMP), &numbers[0]);
        words[1] = decimal_of(source->lease / MICROSECOND, &numbers[1]);
        for (size_t i = 2; i < count; i++)
            words[i] = key_of(taken, i - 2);
        struct script_call call = {.lua = LUA(BACKLOG_RENEW, "a renewal"),
                                   .keys = {BACKLOG_KEYS, source->backlog.keys},
                                   .arguments = {count, words}};
        struct batch batch = BATCH_INIT(batch);
        query_release(
            query_start_script(source->cache, &call, outage_deadline(source, NEVER), &batch));
        batch_send(&batch, DO_NOT_READ);
    }
    free(words);
    query_release(taken);
}

/* ---- The thread ---- */

void flusher_wake(l1_source *source, uint64_t urgent_version)
{
    struct flusher *flusher = &source->flusher;
    pthread_mutex_lock(&source->lock);
    flusher->urgent_version = max_u64(flusher->urgent_version, urgent_version);
    flusher->is_woken = true;
    pthread_cond_signal(&flusher->woken);
    pthread_mutex_unlock(&source->lock);
}

static void sleep_for(l1_source *source, uint64_t duration)
{
    uint64_t until = clock_now() + min_u64(duration, min_u64(LONGEST_SLEEP, source->lease));
    pthread_mutex_lock(&source->lock);
    while (!source->flusher.is_woken && !latch_is_open(&source->closing) &&
           condition_wait(&source->flusher.woken, &source->lock, until)) {
    }
    pthread_mutex_unlock(&source->lock);
}

static void report(l1_source *source, l1_status status)
{
    pthread_mutex_lock(&source->lock);
    source->flusher.last_failure = *error_of_thread();
    source->flusher.last_failure.status = status;
    pthread_cond_broadcast(&source->flusher.progressed);
    pthread_mutex_unlock(&source->lock);
    if (status != L1_OK)
        source_warn(source, "a flush failed, and will be retried");
}

static void watch_server(l1_source *source, uint64_t *next_check)
{
    if (clock_now() < *next_check)
        return;
    *next_check = clock_now() + SERVER_CHECK_INTERVAL;
    if (backlog_check_server(source, false, outage_deadline(source, NEVER)) == L1_ERR_SERVER)
        source_warn(source, "writes are refused");
}

/* Retries and the queue take turns, so that neither can starve the other. */
static void flush_until_closed(l1_source *source)
{
    uint64_t backoff = FIRST_BACKOFF;
    uint64_t next_check = clock_now() + SERVER_CHECK_INTERVAL;
    bool prefers_queue = false;
    query_give_up_at(&source->closing);
    while (!latch_is_open(&source->closing)) {
        struct query *taken = NULL;
        l1_status status = take(source, prefers_queue, &taken);
        if (status == L1_OK && count_of(taken) == 0) {
            uint64_t wait = duration_of(query_number(taken, TAKEN_WAIT), MICROSECOND);
            query_release(taken);
            sleep_for(source, wait);
        } else {
            if (status == L1_OK) {
                prefers_queue = query_number(taken, TAKEN_IS_RETRY) != 0;
                status = store(source, taken);
            }
            query_release(taken);
            report(source, status);
            /* At random, so that the fleet does not come back to the origin in step. */
            if (status != L1_OK)
                latch_wait(&source->closing,
                           clock_now() + backoff - thread_random_up_to(backoff / 2));
            backoff = status != L1_OK ? min_u64(2 * backoff, LONGEST_BACKOFF) : FIRST_BACKOFF;
        }
        if (!status_is_outage(status) && !latch_is_open(&source->closing))
            watch_server(source, &next_check);
    }
}

void *flusher_run(void *source)
{
    flushed_here = source;
    source_host_callbacks(source, flush_until_closed);
    return NULL;
}

/* ---- Waiting for it ---- */

static l1_status explain_timeout(l1_source *source, uint64_t pending)
{
    pthread_mutex_lock(&source->lock);
    const struct error *failure = &source->flusher.last_failure;
    error_set(
        L1_ERR_TIMEOUT,
        "timed out with %" PRIu64 " writes of source \"%.40s\" pending, which stay in Redis; %s",
        pending, source->name, failure->status != L1_OK ? failure->message : "raise the timeout");
    pthread_mutex_unlock(&source->lock);
    return L1_ERR_TIMEOUT;
}

l1_status flusher_drain(l1_source *source, uint64_t deadline, bool impatient)
{
    struct backlog_state state = {0};
    uint64_t last_version = NEVER;
    for (;;) {
        l1_status status = backlog_read_state(source, deadline, &state);
        if (status == L1_OK) {
            if (last_version == NEVER)
                last_version = state.latest_version;
            if (state.oldest_version == 0 || state.oldest_version > last_version)
                break;
            flusher_wake(source, last_version);
        } else if (impatient || !status_is_outage(status)) {
            return status;
        }
        pthread_mutex_lock(&source->lock);
        condition_wait(&source->flusher.progressed, &source->lock,
                       min_u64(deadline, clock_now() + DRAIN_POLL_INTERVAL));
        pthread_mutex_unlock(&source->lock);
        if (clock_now() >= deadline)
            return status == L1_OK || (status == L1_ERR_TIMEOUT && state.pending != 0)
                       ? explain_timeout(source, state.pending)
                       : status;
    }
    if (state.set_aside == 0)
        return L1_OK;
    return error_set(L1_ERR_ORIGIN,
                     "%" PRIu64
                     " writes of source \"%s\" are set aside, because the origin refused "
                     "them; see l1_source_list_set_aside",
                     state.set_aside, source->name);
}

l1_status l1_source_flush(l1_source *source, uint64_t timeout_ms)
{
    l1_status status = source_use(source);
    if (status != L1_OK || !source_has(source, L1_WRITE_BEHIND))
        return status;
    if (flushed_here == source)
        return error_set(L1_ERR_INVALID, "a flush inside the store callback would wait for itself");
    uint64_t deadline = source_deadline(source, timeout_ms);
    status = gather_drain(source, deadline);
    return status == L1_OK ? flusher_drain(source, deadline, false) : status;
}
