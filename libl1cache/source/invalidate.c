#include "source/invalidate.h"

#include "base/bytes.h"
#include "cache/arguments.h"
#include "cache/coherence.h"
#include "cache/purge.h"
#include "source/outage.h"
#include "source/standing.h"

#define MAX_PENDING 1000000
#define MAX_PENDING_BYTES (256 * MIB)

struct pending_key {
    UT_hash_handle hh;
    bool renewed; /* it was invalidated again after its retry was sent */
    size_t len;
    char bytes[];
};

/* ---- The pending keys; the source's lock is held ---- */

static struct pending_key *find(l1_source *source, l1_bytes key)
{
    struct pending_key *pending = NULL;
    uint64_t hash = store_hash(&source->cache->store, key);
    KEYED_FIND(source->pending, key, hash, pending);
    return pending;
}

static void recount(l1_source *source)
{
    /* Release: see has_pending. */
    atomic_store_explicit(&source->pending_count, HASH_COUNT(source->pending),
                          memory_order_release);
}

static l1_status remember(l1_source *source, l1_bytes key)
{
    struct pending_key *pending = find(source, key);
    if (pending != NULL) {
        pending->renewed = true;
        return L1_OK;
    }
    if (HASH_COUNT(source->pending) >= MAX_PENDING || source->pending_bytes >= MAX_PENDING_BYTES)
        return error_set(
            L1_ERR_LIMITED,
            "too many invalidations of source \"%s\" are waiting for Redis, so some of "
            "these will not be retried; repeat the call when Redis is back",
            source->name);
    pending = calloc(1, sizeof *pending + key.len);
    if (pending == NULL)
        return error_no_memory();
    pending->len = key.len;
    bytes_put(pending->bytes, key);
    uint64_t hash = store_hash(&source->cache->store, key);
    KEYED_ADD(source->pending, pending->bytes, key.len, hash, pending);
    if (!KEYED_WAS_ADDED(pending)) {
        free(pending);
        return error_no_memory();
    }
    source->pending_bytes += key.len;
    recount(source);
    return L1_OK;
}

static void drop(l1_source *source, struct pending_key *pending)
{
    HASH_DELETE(hh, source->pending, pending);
    source->pending_bytes -= pending->len;
    free(pending);
    recount(source);
}

/* ---- For readers ---- */

/* Acquire: whoever finds that a key has landed also finds that L1 has forgotten it. */
static bool has_pending(l1_source *source)
{
    return atomic_load_explicit(&source->pending_count, memory_order_acquire) != 0;
}

bool invalidation_is_pending(l1_source *source, l1_bytes key)
{
    if (!has_pending(source))
        return false;
    pthread_mutex_lock(&source->lock);
    bool pending = find(source, key) != NULL;
    pthread_mutex_unlock(&source->lock);
    return pending;
}

/* Under the lock, so that a key which becomes pending later finds this fill and cancels it. */
struct fill *invalidation_fetch_unless_pending(l1_source *source, l1_bytes key, uint64_t now,
                                               struct batch *batch)
{
    pthread_mutex_lock(&source->lock);
    struct fill *fill = find(source, key) == NULL ? standing_fetch(source, key, now, batch) : NULL;
    pthread_mutex_unlock(&source->lock);
    return fill;
}

/* ---- Sending ---- */

#define CHANGES_PER_KEY 2

static bool adds_to_filter(const l1_source *source, unsigned steps)
{
    return (steps & INVALIDATE_FILTER) != 0 && source->filter.names != NULL;
}

/* Returns how many it has sent, or none if one of their servers is down. */
static size_t send_key(l1_source *source, l1_bytes key, unsigned steps, uint64_t deadline,
                       struct batch *batch, struct change **changes)
{
    bool adds = adds_to_filter(source, steps);
    bool deletes = (steps & INVALIDATE_KEYS) != 0;
    if ((deletes && outage_stops_writes(source, key)) ||
        (adds && outage_stops_writes(source, filter_part_of(&source->filter, key))))
        return 0;
    size_t count = 0;
    if (adds)
        changes[count++] = filter_add(source, key, deadline, batch);
    if (deletes)
        changes[count++] = change_by_command(source->cache, COMMAND(WORD("DEL"), key),
                                             REVOKE_BY_DEL, deadline, batch);
    return count;
}

/* PURGE_REFUSED if the keys have to go one by one. */
static l1_status purge(l1_source *source, const l1_bytes *keys, size_t count, unsigned steps,
                       uint64_t deadline)
{
    if (count == 0 || (steps & INVALIDATE_KEYS) == 0 || adds_to_filter(source, steps) ||
        outage_stops_writes(source, keys[0]))
        return PURGE_REFUSED;
    struct batch batch = BATCH_INIT(batch);
    uint64_t until = outage_deadline(source, NEVER);
    struct request *request = purge_start(source->cache, keys, count, until, &batch);
    if (request == NULL)
        return PURGE_REFUSED;
    batch_send(&batch, min_u64(until, deadline));
    l1_status status = outage_await(source, request, deadline);
    request_release(request);
    return status;
}

/* At most REQUESTS_AT_ONCE keys, with something to do for each. Returns the first failure. */
static l1_status send_window(l1_source *source, const l1_bytes *keys, size_t count, unsigned steps,
                             uint64_t deadline, bool *landed)
{
    memset(landed, 0, count * sizeof *landed);
    if (count != 0 && clock_now() >= deadline)
        return error_set(L1_ERR_TIMEOUT, "timed out before every key was sent to Redis");
    l1_status purged = purge(source, keys, count, steps, deadline);
    if (purged != PURGE_REFUSED) {
        memset(landed, purged == L1_OK, count * sizeof *landed);
        return purged;
    }
    struct change *changes[REQUESTS_AT_ONCE][CHANGES_PER_KEY];
    uint8_t sent[REQUESTS_AT_ONCE];
    struct batch batch = BATCH_INIT(batch);
    uint64_t until = outage_deadline(source, NEVER);
    for (size_t i = 0; i < count; i++)
        sent[i] = (uint8_t)send_key(source, keys[i], steps, until, &batch, changes[i]);
    batch_send(&batch, min_u64(until, deadline));
    struct error failure = {.status = L1_OK};
    for (size_t i = 0; i < count; i++) {
        landed[i] = sent[i] != 0;
        if (!landed[i])
            source_is_down(source);
        for (size_t j = 0; j < sent[i]; j++)
            landed[i] =
                outage_await_and_release(source, changes[i][j], deadline) == L1_OK && landed[i];
        if (!landed[i])
            error_keep_first(&failure);
    }
    return error_raise_kept(&failure, L1_OK);
}

l1_status invalidate_once(l1_source *source, const l1_bytes *keys, size_t count, uint64_t deadline)
{
    bool landed[REQUESTS_AT_ONCE];
    return send_window(source, keys, count, INVALIDATE_KEYS, deadline, landed);
}

l1_status invalidate_until_landed(l1_source *source, const l1_bytes *keys, size_t count,
                                  unsigned steps, uint64_t deadline)
{
    if ((steps & INVALIDATE_KEYS) == 0 && source->filter.names == NULL)
        return L1_OK;
    struct error failure = {.status = L1_OK};
    for (size_t first = 0; first < count; first += REQUESTS_AT_ONCE) {
        bool landed[REQUESTS_AT_ONCE];
        size_t size = min_u64(count - first, REQUESTS_AT_ONCE);
        if (send_window(source, keys + first, size, steps, deadline, landed) == L1_OK)
            continue;
        error_keep_first(&failure);
        for (size_t i = 0; i < size; i++) {
            if (landed[i])
                continue;
            pthread_mutex_lock(&source->lock);
            if (remember(source, keys[first + i]) != L1_OK)
                failure = *error_of_thread();
            pthread_mutex_unlock(&source->lock);
            coherence_forget(source->cache, keys[first + i]);
        }
    }
    return error_raise_kept(&failure, L1_OK);
}

static l1_status check_call(l1_source *source, const l1_bytes *keys, size_t count)
{
    l1_status status = source_use(source);
    return status == L1_OK ? check_keys(keys, count) : status;
}

l1_status l1_source_invalidate(l1_source *source, const l1_bytes *keys, size_t count)
{
    l1_status status = check_call(source, keys, count);
    if (status != L1_OK)
        return status;
    status = invalidate_until_landed(source, keys, count, INVALIDATE_KEYS | INVALIDATE_FILTER,
                                     outage_deadline(source, NEVER));
    l1_status queued = second_deletes_add(source, TARGET_KEY, keys, count);
    return queued != L1_OK ? queued : status;
}

l1_status l1_source_filter_add(l1_source *source, const l1_bytes *keys, size_t count)
{
    l1_status status = check_call(source, keys, count);
    if (status == L1_OK)
        status = filter_require(source);
    return status == L1_OK ? invalidate_until_landed(source, keys, count, INVALIDATE_FILTER,
                                                     outage_deadline(source, NEVER))
                           : status;
}

/* ---- Retrying ---- */

/* Only this function drops keys while the source is in use, so their bytes stay valid without the
 * lock. */
bool invalidations_retry(l1_source *source)
{
    struct pending_key *tried[REQUESTS_AT_ONCE];
    l1_bytes keys[REQUESTS_AT_ONCE];
    size_t count = 0;
    pthread_mutex_lock(&source->lock);
    /* It goes on where it stopped, so that keys which Redis keeps refusing hold no others up. */
    struct pending_key *next = source->next_retry != NULL ? source->next_retry : source->pending;
    for (; next != NULL && count < REQUESTS_AT_ONCE; next = next->hh.next) {
        next->renewed = false;
        tried[count] = next;
        keys[count++] = (l1_bytes){next->bytes, next->len};
    }
    source->next_retry = next;
    pthread_mutex_unlock(&source->lock);
    if (count == 0)
        return false;

    bool landed[REQUESTS_AT_ONCE];
    bool any_landed = false;
    send_window(source, keys, count, INVALIDATE_KEYS | INVALIDATE_FILTER, NEVER, landed);
    pthread_mutex_lock(&source->lock);
    for (size_t i = 0; i < count; i++) {
        any_landed = any_landed || landed[i];
        if (landed[i] && !tried[i]->renewed)
            drop(source, tried[i]);
    }
    pthread_mutex_unlock(&source->lock);
    return any_landed;
}

void invalidations_close(l1_source *source)
{
    /* Redis may be back since it was last found silent, and this is the last chance. */
    outage_try_anyway(source);
    source->next_retry = NULL;
    do
        invalidations_retry(source);
    while (source->next_retry != NULL);
    if (source->pending != NULL)
        log_line(source->cache->settings.log, L1_LOG_ERROR,
                 "source \"%s\" closed with %u invalidations that never reached Redis; their old "
                 "values last until they expire",
                 source->name, HASH_COUNT(source->pending));
    invalidations_drop(source);
}

void invalidations_drop(l1_source *source)
{
    struct pending_key *pending = source->pending;
    HASH_CLEAR(hh, source->pending);
    source->next_retry = NULL;
    source->pending_bytes = 0;
    recount(source);
    while (pending != NULL) {
        struct pending_key *next = pending->hh.next;
        free(pending);
        pending = next;
    }
}
