/* The public writes. One key is a batch of one. */
#include "cache/write.h"

#include <stdlib.h>

#include "base/clock.h"
#include "cache/arguments.h"
#include "cache/prefetch.h"
#include "cache/purge.h"

#define CONDITIONS (L1_SET_NX | L1_SET_XX)

/* Redis adds the present time to a TTL, in a signed 64-bit number. */
#define MAX_TTL_MS (UINT64_C(1) << 62)

/* Writes in flight for one call, so that a huge batch needs no huge queue. */
#define WINDOW 1024
#define WINDOW_BYTES (16 * MIB)

struct call {
    l1_cache *cache;
    const l1_bytes *keys, *values;
    size_t count;
    bool deletes;
    l1_write_options options;
    l1_status *outcomes;
    uint64_t deadline;
    /* For each key, the position of the write that stands for it. NULL for a single key. */
    size_t *stand_ins;
    size_t first_failed; /* `count` while there is none */
    struct error failure;
};

l1_status write_read_options(const l1_write_options *how, bool deletes, l1_write_options *options)
{
    l1_status status = copy_sized(options, sizeof *options, how, "l1_write_options");
    if (status != L1_OK)
        return status;
    if (deletes && (options->flags != 0 || options->ttl_ms != 0))
        return error_set(L1_ERR_INVALID, "a delete takes no flags and no ttl_ms");
    if ((options->flags & CONDITIONS) == CONDITIONS)
        return error_set(L1_ERR_INVALID,
                         "L1_SET_NX and L1_SET_XX contradict each other; choose one");
    if ((options->flags & L1_SET_KEEPTTL) != 0 && options->ttl_ms != 0)
        return error_set(L1_ERR_INVALID,
                         "L1_SET_KEEPTTL and ttl_ms contradict each other; choose one");
    if (options->ttl_ms > MAX_TTL_MS && options->ttl_ms < L1_OFF)
        return error_set(L1_ERR_INVALID, "ttl_ms is longer than Redis allows; use 0 for no TTL");
    return check_flags(options->flags, CONDITIONS | L1_SET_KEEPTTL, "l1_write_options");
}

static l1_status check_write(const struct call *call, size_t i)
{
    l1_status status = check_bytes(call->keys[i], "key");
    return status == L1_OK && !call->deletes ? check_bytes(call->values[i], "value") : status;
}

/* A redirection could reorder two writes of one key, so only the last is sent. */
static l1_status choose_stand_ins(struct call *call)
{
    size_t places = 2 * call->count;
    call->stand_ins = calloc(call->count, 3 * sizeof *call->stand_ins);
    if (call->stand_ins == NULL)
        return error_no_memory();
    size_t *table = call->stand_ins + call->count; /* of positions plus one, by hash */
    for (size_t i = call->count; i-- > 0;) {
        call->stand_ins[i] = i;
        if (check_write(call, i) != L1_OK)
            continue;
        l1_bytes key = call->keys[i];
        size_t place = scale_down(store_hash(&call->cache->store, key), places);
        for (; table[place] != 0; place = (place + 1) % places) {
            l1_bytes other = call->keys[table[place] - 1];
            if (other.len == key.len &&
                (key.len == 0 || memcmp(other.data, key.data, key.len) == 0))
                break;
        }
        if (table[place] == 0)
            table[place] = i + 1;
        call->stand_ins[i] = table[place] - 1;
    }
    return L1_OK;
}

static void conclude(struct call *call, size_t i, l1_status status)
{
    if (call->outcomes != NULL)
        call->outcomes[i] = status;
    if (status < 0 && i < call->first_failed) {
        call->first_failed = i;
        call->failure = *error_of_thread();
    }
}

static struct change *start_set(l1_cache *cache, l1_bytes key, l1_bytes value,
                                const l1_write_options *options, uint64_t deadline,
                                struct batch *batch)
{
    l1_bytes words[6] = {WORD("SET"), key, value};
    size_t count = 3;
    struct decimal ttl;
    if ((options->flags & CONDITIONS) != 0)
        words[count++] = (options->flags & L1_SET_NX) != 0 ? WORD("NX") : WORD("XX");
    if ((options->flags & L1_SET_KEEPTTL) != 0) {
        words[count++] = WORD("KEEPTTL");
    } else if (options->ttl_ms != 0 && options->ttl_ms < L1_OFF) {
        words[count++] = WORD("PX");
        words[count++] = decimal_of(options->ttl_ms, &ttl);
    }
    /* An NX that finds a value must leave its companion, which may say that it is stale. */
    return change_by_command(cache, (struct command){count, words},
                             (options->flags & L1_SET_NX) != 0 ? REVOKE_NOTHING : REVOKE_BY_SET,
                             deadline, batch);
}

struct change *write_start(l1_cache *cache, l1_bytes key, const l1_bytes *value,
                           const l1_write_options *options, uint64_t deadline, struct batch *batch)
{
    struct change *change = value != NULL ? start_set(cache, key, *value, options, deadline, batch)
                                          : change_by_command(cache, COMMAND(WORD("DEL"), key),
                                                              REVOKE_BY_DEL, deadline, batch);
    /* A user who may not write companions cannot have them either. */
    if (change != NULL)
        change->revocation_is_optional = true;
    return change;
}

/* NULL if nothing is sent for it. */
static struct change *start(struct call *call, size_t i, bool is_late, struct batch *batch)
{
    if (call->stand_ins != NULL && call->stand_ins[i] != i)
        return NULL;
    l1_status status = check_write(call, i);
    if (status == L1_OK && is_late)
        status = error_set(L1_ERR_TIMEOUT,
                           "timed out before every key was sent to Redis; raise the timeout");
    if (status != L1_OK) {
        conclude(call, i, status);
        return NULL;
    }
    struct change *change =
        write_start(call->cache, call->keys[i], call->deletes ? NULL : &call->values[i],
                    &call->options, call->deadline, batch);
    if (change == NULL)
        conclude(call, i, L1_ERR_NO_MEMORY);
    return change;
}

/* An NX revokes the lease only now. While the new value is there, that alone fences a load. */
void write_follow_up(l1_cache *cache, l1_bytes key, const l1_write_options *options,
                     l1_status outcome, struct batch *batch)
{
    if ((options->flags & L1_SET_NX) == 0 || (outcome != L1_OK && outcome != L1_ERR_TIMEOUT))
        return;
    struct change *change =
        change_revocation(cache, key, REVOKE_BY_DEL, call_deadline(cache, clock_now(), 0), batch);
    if (change != NULL)
        request_release(&change->request);
}

/* Returns where the next window starts. */
static size_t run_window(struct call *call, size_t first)
{
    struct change *changes[WINDOW];
    struct batch batch = BATCH_INIT(batch);
    bool is_late = first != 0 && clock_now() >= call->deadline;
    size_t size = 0;
    for (size_t bytes = 0; first + size < call->count && size < WINDOW && bytes < WINDOW_BYTES;
         size++) {
        changes[size] = start(call, first + size, is_late, &batch);
        bytes += changes[size] != NULL ? changes[size]->request.wire_len : 0;
    }
    batch_send(&batch, call->deadline);
    for (size_t i = 0; i < size; i++) {
        if (changes[i] == NULL)
            continue;
        l1_status status = request_await(&changes[i]->request, call->deadline);
        request_release(&changes[i]->request);
        conclude(call, first + i, status);
        write_follow_up(call->cache, call->keys[first + i], &call->options, status, &batch);
    }
    batch_send(&batch, DO_NOT_READ);
    return first + size;
}

/* As run_window, but returns `first` if the keys have to go one by one. */
static size_t purge_window(struct call *call, size_t first)
{
    l1_bytes keys[PURGE_MAX_KEYS];
    size_t count = 0;
    size_t end = min_u64(call->count, first + PURGE_MAX_KEYS);
    for (size_t i = first; i < end; i++) {
        if (check_write(call, i) != L1_OK)
            return first;
        keys[count] = call->keys[i];
        count += call->stand_ins[i] == i;
    }
    if (first != 0 && clock_now() >= call->deadline)
        return first;
    struct batch batch = BATCH_INIT(batch);
    struct request *purge = purge_start(call->cache, keys, count, call->deadline, &batch);
    if (purge == NULL)
        return first;
    batch_send(&batch, call->deadline);
    l1_status status = request_await(purge, call->deadline);
    request_release(purge);
    if (status == PURGE_REFUSED)
        return first;
    for (size_t i = first; i < end; i++) {
        if (call->stand_ins[i] == i)
            conclude(call, i, status);
    }
    return end;
}

static l1_status prepare(struct call *call, const l1_write_options *how)
{
    l1_status status = check_cache(call->cache);
    if (status == L1_OK)
        status = write_read_options(how, call->deletes, &call->options);
    if (status == L1_OK)
        status = check_key_count(call->keys, call->count);
    if (status != L1_OK || call->count == 0)
        return status;
    if (call->values == NULL && !call->deletes)
        return refuse_null("values");
    call->deadline = call_deadline(call->cache, clock_now(), call->options.timeout_us);
    return call->count > 1 ? choose_stand_ins(call) : L1_OK;
}

static l1_status run(l1_cache *cache, const l1_bytes *keys, const l1_bytes *values, size_t count,
                     bool deletes, const l1_write_options *how, l1_status *outcomes)
{
    struct call call;
    call.cache = cache;
    call.keys = keys;
    call.values = values;
    call.count = call.first_failed = count;
    call.deletes = deletes;
    call.outcomes = outcomes;
    call.stand_ins = NULL;
    l1_status status = prepare(&call, how);
    for (size_t first = 0; status == L1_OK && first < count;) {
        size_t next = deletes && call.stand_ins != NULL ? purge_window(&call, first) : first;
        first = next != first ? next : run_window(&call, first);
    }
    for (size_t i = 0; outcomes != NULL && i < count; i++) {
        if (status != L1_OK)
            outcomes[i] = status;
        else if (call.stand_ins != NULL)
            outcomes[i] = outcomes[call.stand_ins[i]];
    }
    free(call.stand_ins);
    if (status == L1_OK && call.first_failed == count && count != 0)
        prefetch_read_back(cache, keys, count, call.deadline);
    return call.first_failed < count ? error_raise(&call.failure) : status;
}

l1_status l1_mset(l1_cache *cache, const l1_bytes *keys, const l1_bytes *values, size_t count,
                  const l1_write_options *how, l1_status *outcomes)
{
    return run(cache, keys, values, count, false, how, outcomes);
}

l1_status l1_mdel(l1_cache *cache, const l1_bytes *keys, size_t count, const l1_write_options *how,
                  l1_status *outcomes)
{
    return run(cache, keys, NULL, count, true, how, outcomes);
}

l1_status l1_set_with(l1_cache *cache, l1_bytes key, l1_bytes value, const l1_write_options *how)
{
    l1_status outcome = L1_OK;
    l1_mset(cache, &key, &value, 1, how, &outcome);
    return outcome;
}

l1_status l1_set(l1_cache *cache, l1_bytes key, l1_bytes value, uint64_t ttl_ms)
{
    l1_write_options options = {.size = sizeof options, .ttl_ms = ttl_ms};
    return l1_set_with(cache, key, value, &options);
}

l1_status l1_del(l1_cache *cache, l1_bytes key)
{
    return l1_mdel(cache, &key, 1, NULL, NULL);
}
