#include "source/gather.h"

#include <utlist.h>

#include "base/bytes.h"
#include "base/keyed.h"
#include "source/outage.h"
#include "source/put.h"

#define MAX_GATHERED_BYTES (256 * MIB)
#define RETRY_INTERVAL (100 * MILLISECOND)

struct sum {
    UT_hash_handle hh;
    struct sum *prev, *next; /* while it is being sent */
    int64_t delta;
    size_t len;
    char key[];
};

static _Thread_local const l1_source *gathered_here;

/* ---- The sums; the source's lock is held ---- */

static struct sum *find(struct gather *gather, l1_bytes key, uint64_t hash)
{
    struct sum *sum = NULL;
    KEYED_FIND(gather->sums, key, hash, sum);
    return sum;
}

static l1_status begin_sum(struct gather *gather, l1_bytes key, uint64_t hash, int64_t delta)
{
    struct sum *sum = malloc(sizeof *sum + key.len);
    if (sum == NULL)
        return error_no_memory();
    *sum = (struct sum){.delta = delta, .len = key.len};
    bytes_put(sum->key, key);
    KEYED_ADD(gather->sums, sum->key, key.len, hash, sum);
    if (!KEYED_WAS_ADDED(sum)) {
        free(sum);
        return error_no_memory();
    }
    gather->bytes += key.len;
    gather->count++;
    return L1_OK;
}

static l1_status add(struct gather *gather, l1_bytes key, uint64_t hash, int64_t delta)
{
    struct sum *sum = find(gather, key, hash);
    if (sum == NULL)
        return begin_sum(gather, key, hash, delta);
    if (__builtin_add_overflow(sum->delta, delta, &delta))
        return error_set(L1_ERR_INVALID, "the sum for counter \"%.64s\" would overflow",
                         printable(key).text);
    sum->delta = delta;
    return L1_OK;
}

/* Sums that are being sent count, so that there is room for them if they come back. */
static bool is_full(const l1_source *source)
{
    return source->gather.count >= source->options.max_pending_writes ||
           source->gather.bytes >= MAX_GATHERED_BYTES;
}

void gather_drop(struct gather *gather)
{
    struct sum *sum = gather->sums;
    HASH_CLEAR(hh, gather->sums);
    while (sum != NULL) {
        struct sum *next = sum->hh.next;
        free(sum);
        sum = next;
    }
    fork_abandon(gather->sending);
    gather->sending = NULL;
    gather->count = 0;
    gather->bytes = gather->drainers = gather->left_in_round = gather->busy_threads = 0;
    gather->next_round_at = 0;
}

void gather_close(l1_source *source)
{
    if (source->gather.count != 0)
        log_line(
            source->cache->settings.log, L1_LOG_ERROR,
            "source \"%s\" closed with %zu sums of gathered increments that never reached Redis",
            source->name, (size_t)source->gather.count);
    gather_drop(&source->gather);
}

/* ---- Gathering ---- */

l1_status l1_source_increment_later(l1_source *source, l1_bytes key, int64_t delta)
{
    l1_status status = source_use(source);
    if (status == L1_OK)
        status = check_bytes(key, "key");
    if (status != L1_OK)
        return status;
    if (source->gather_interval == 0)
        return error_set(L1_ERR_INVALID, "source \"%s\" gathers no increments; set gather_ms",
                         source->name);
    uint64_t hash = store_hash(&source->cache->store, key);
    pthread_mutex_lock(&source->lock);
    if (is_full(source) && find(&source->gather, key, hash) == NULL)
        status = error_set(L1_ERR_LIMITED,
                           "source \"%s\" has gathered too many sums; see to Redis and the "
                           "origin, lower gather_ms or raise max_pending_writes",
                           source->name);
    else
        status = add(&source->gather, key, hash, delta);
    pthread_mutex_unlock(&source->lock);
    return status;
}

/* ---- The threads ---- */

enum fate {
    SENT,
    KEPT, /* it has not counted, and may later */
    LOST
};

static enum fate send_sum(l1_source *source, l1_bytes key, int64_t delta)
{
    struct counting counting = {0};
    l1_status status = put_increment(source, key, delta, &counting);
    if (status == L1_OK)
        return SENT;
    return counting.may_have_counted || status == L1_ERR_INVALID ? LOST : KEPT;
}

/*
 * A write that fails in an outage is in doubt, so none is risked until a read has been answered.
 * From here on the source's lock is held, and is given up for each wait.
 */
static bool redis_answers(l1_source *source)
{
    pthread_mutex_unlock(&source->lock);
    struct backlog_state state;
    bool answers = backlog_read_state(source, outage_deadline(source, NEVER), &state) == L1_OK;
    if (!answers)
        source_warn(source, "gathered increments have to wait");
    pthread_mutex_lock(&source->lock);
    if (!answers)
        source->gather.last_setback = *error_of_thread();
    return answers;
}

static enum fate send_oldest(l1_source *source)
{
    struct gather *gather = &source->gather;
    struct sum *sum = gather->sums;
    l1_bytes key = {sum->key, sum->len};
    HASH_DELETE(hh, gather->sums, sum);
    DL_APPEND(gather->sending, sum);
    pthread_mutex_unlock(&source->lock);

    unsigned depth = fork_depth();
    enum fate fate = send_sum(source, key, sum->delta);
    /* If the loader forked, the sums are the parent's to send. */
    if (depth != fork_depth())
        pthread_exit(NULL);
    if (fate != SENT)
        source_warn(source, fate == KEPT ? "gathered increments have to wait"
                                         : "gathered increments may be lost");

    pthread_mutex_lock(&source->lock);
    if (fate == KEPT && add(gather, key, sum->hh.hashv, sum->delta) != L1_OK)
        fate = LOST;
    if (fate != SENT)
        *(fate == KEPT ? &gather->last_setback : &gather->last_loss) = *error_of_thread();
    gather->losses += fate == LOST;
    source_count(source, COUNT_LOST_SUMS, fate == LOST);
    DL_DELETE(gather->sending, sum);
    gather->bytes -= sum->len;
    gather->count--;
    free(sum);
    return fate;
}

/* Sums that are begun or kept later go to the end, and so wait for the next round. */
static void begin_round(l1_source *source)
{
    struct gather *gather = &source->gather;
    gather->round++;
    size_t count = HASH_COUNT(gather->sums);
    gather->round_is_clean = count == 0 || redis_answers(source);
    gather->left_in_round = gather->round_is_clean ? count : 0;
    for (size_t i = 1; i < min_u64(gather->left_in_round, source->options.gather_threads); i++)
        pthread_cond_signal(&gather->wanted);
}

static void continue_round(l1_source *source)
{
    struct gather *gather = &source->gather;
    gather->left_in_round--;
    enum fate fate = send_oldest(source);
    if (fate == KEPT)
        gather->round_is_clean = false;
    if (fate != SENT && gather->left_in_round != 0 && !redis_answers(source)) {
        gather->round_is_clean = false;
        gather->left_in_round = 0;
    }
}

static void end_round(l1_source *source)
{
    struct gather *gather = &source->gather;
    gather->ended_round = gather->round;
    if (gather->round_is_clean)
        gather->clean_round = gather->round;
    bool is_awaited = !gather->round_is_clean && gather->drainers != 0;
    gather->next_round_at = time_after(
        clock_now(), min_u64(source->gather_interval, is_awaited ? RETRY_INTERVAL : NEVER));
    pthread_cond_broadcast(&gather->round_ended);
}

/* Whichever thread ends a round keeps the time for the next, and the others wait to be woken. */
static void send_until_closed(l1_source *source)
{
    struct gather *gather = &source->gather;
    query_give_up_at(&source->closing);
    pthread_mutex_lock(&source->lock);
    if (gather->next_round_at == 0)
        gather->next_round_at = time_after(clock_now(), source->gather_interval);
    while (!latch_is_open(&source->closing)) {
        bool is_idle = gather->left_in_round == 0 && gather->busy_threads == 0;
        bool is_due = gather->wanted_round > gather->round || clock_now() >= gather->next_round_at;
        if (is_idle ? !is_due : gather->left_in_round == 0) {
            condition_wait(&gather->wanted, &source->lock, is_idle ? gather->next_round_at : NEVER);
            continue;
        }
        gather->busy_threads++;
        if (is_idle)
            begin_round(source);
        else
            continue_round(source);
        if (--gather->busy_threads == 0 && gather->left_in_round == 0)
            end_round(source);
    }
    pthread_mutex_unlock(&source->lock);
}

void *gather_run(void *source)
{
    gathered_here = source;
    source_host_callbacks(source, send_until_closed);
    return NULL;
}

/* ---- Waiting for it ---- */

l1_status gather_drain(l1_source *source, uint64_t deadline)
{
    if (gathered_here == source)
        return error_set(L1_ERR_INVALID, "a flush inside this loader would wait for itself");
    struct gather *gather = &source->gather;
    pthread_mutex_lock(&source->lock);
    uint64_t losses = gather->losses;
    uint64_t first = gather->count != 0 ? gather->round + 1 : 0;
    gather->wanted_round = max_u64(gather->wanted_round, first);
    gather->drainers++;
    pthread_cond_signal(&gather->wanted);
    while (gather->clean_round < first &&
           condition_wait(&gather->round_ended, &source->lock, deadline)) {
    }
    gather->drainers--;

    l1_status status = L1_OK;
    if (gather->losses != losses)
        status = error_set(gather->last_loss.status, "gathered increments may be lost: %s",
                           gather->last_loss.message);
    else if (gather->clean_round < first)
        status = error_set(
            L1_ERR_TIMEOUT, "timed out with %zu gathered sums of source \"%.40s\" left; %s",
            (size_t)gather->count, source->name,
            gather->ended_round >= first ? gather->last_setback.message : "raise the timeout");
    pthread_mutex_unlock(&source->lock);
    return status;
}
