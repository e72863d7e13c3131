#include "cache/fill.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/random.h"
#include "base/value.h"
#include "redis/refusal.h"

#define PTTL_NO_EXPIRY (-1)
#define PTTL_NO_KEY (-2)

/* Entries that came in together should not all leave together. */
#define AGE_JITTER_PERCENT 15

#define WARNING_INTERVAL (60 * SECOND)

static struct fill *fill_of(struct request *request)
{
    return CONTAINER_OF(request, struct fill, request);
}

/* ---- The list ---- */

struct fill *fill_find(l1_cache *cache, l1_bytes key, uint64_t hash)
{
    struct fill *fill = NULL;
    const void *bytes = key.len != 0 ? key.data : "";
    HASH_FIND_BYHASHVALUE(hh, cache->fills, bytes, (unsigned)key.len, (unsigned)hash, fill);
    return fill;
}

void fill_cancel(struct fill *fill)
{
    HASH_DELETE(hh, fill->cache->fills, fill);
    fill->listed = false;
}

/* If memory runs out it stays unlisted, which is only a read that is not kept. */
static void list(struct fill *fill)
{
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, fill->cache->fills, fill->key.data, (unsigned)fill->key.len,
                                (unsigned)fill->hash, fill);
    fill->listed = fill->hh.tbl != NULL;
}

/* ---- Replies ---- */

static void warn_uncached(struct fill *fill, const struct reply_part *reply, const char *command)
{
    l1_cache *cache = fill->cache;
    fill->refused = true;
    uint64_t now = clock_now();
    pthread_mutex_lock(&cache->lock);
    bool due = now >= cache->next_warning_at;
    if (due)
        cache->next_warning_at = now + WARNING_INTERVAL;
    pthread_mutex_unlock(&cache->lock);
    if (due) {
        struct error cause;
        refusal_explain(&cause, reply, command, NULL, NULL);
        log_line(cache->settings.log, L1_LOG_WARNING, "reads cannot be cached: %s", cause.message);
    }
}

static void take_value(struct fill *fill, const struct reply_part *reply)
{
    fill->has_read = true;
    if (reply->type == REPLY_NIL) {
        fill->request.status = L1_NOT_FOUND;
        return;
    }
    if (reply->type != REPLY_STRING) {
        request_refuse(&fill->request, reply, "GET", &fill->key);
        return;
    }
    fill->value = malloc(reply->bytes.len + 1);
    if (fill->value == NULL) {
        struct error cause;
        error_format(&cause, L1_ERR_NO_MEMORY, "out of memory for a value of %zu bytes",
                     reply->bytes.len);
        request_fail(&fill->request, &cause);
        return;
    }
    memcpy(fill->value, reply->bytes.data, reply->bytes.len);
    fill->value[reply->bytes.len] = '\0';
    fill->value_len = reply->bytes.len;
}

/* A TTL that contradicts GET means that the key changed in between, so the expiry stays past. */
static void take_ttl(struct fill *fill, const struct reply_part *reply)
{
    bool found = fill->request.status == L1_OK;
    if (reply->type != REPLY_INTEGER)
        warn_uncached(fill, reply, "PTTL");
    else if (reply->integer == (found ? PTTL_NO_EXPIRY : PTTL_NO_KEY))
        fill->expiry = NEVER;
    else if (found && reply->integer > 0) /* Redis rounds its clock down to the millisecond. */
        fill->expiry =
            time_after(fill->sent_at, duration_of((uint64_t)reply->integer - 1, MILLISECOND));
}

static void on_reply(struct request *request, unsigned command, const struct reply_part *part)
{
    struct fill *fill = fill_of(request);
    if (part->depth != 0)
        return;
    if (command == 0) { /* also when it starts over on a new connection */
        free(fill->value);
        fill->value = NULL;
        fill->value_len = 0;
        fill->has_read = false;
        fill->refused = false;
    }
    if (command == fill->get_command)
        take_value(fill, part);
    else if (command > fill->get_command && request->status >= 0)
        take_ttl(fill, part);
    else if (command < fill->get_command && part->type != REPLY_STATUS)
        warn_uncached(fill, part, "CLIENT CACHING");
}

static void keep(struct fill *fill)
{
    l1_cache *cache = fill->cache;
    uint64_t age = cache->max_age;
    if (age != NEVER)
        age -= random_up_to(&cache->random, age / 100 * AGE_JITTER_PERCENT);
    struct store_item item = {
        .key = fill->key,
        .hash = fill->hash,
        .value = {fill->value, fill->value_len},
        .absent = fill->request.status == L1_NOT_FOUND,
        .expiry = min_u64(fill->expiry, time_after(fill->sent_at, age)),
        .generation = fill->node->generation,
    };
    store_put(&cache->store, &item);
}

/* The check and the insertion are under one lock, so no invalidation can come between them. */
static void on_complete(struct request *request)
{
    struct fill *fill = fill_of(request);
    pthread_mutex_lock(&fill->cache->lock);
    if (fill->listed) {
        fill_cancel(fill);
        if (request->status >= 0 && !fill->refused && fill->expiry > fill->sent_at)
            keep(fill);
    }
    pthread_mutex_unlock(&fill->cache->lock);
}

static void on_destroy(struct request *request)
{
    free(fill_of(request)->value);
}

/* ---- Starting and ending ---- */

static struct fill *fill_new(l1_cache *cache, l1_bytes key, bool cached, uint64_t deadline)
{
    static const struct request_type type = {.size = sizeof(struct fill),
                                             .repeatable = true,
                                             .reply = on_reply,
                                             .complete = on_complete,
                                             .destroy = on_destroy};
    /* GET makes Redis track the key, so a change before PTTL is announced between their replies. */
    const struct command all[] = {
        COMMAND(WORD("CLIENT"), WORD("CACHING"), WORD("YES")),
        COMMAND(WORD("GET"), key),
        COMMAND(WORD("PTTL"), key),
    };
    unsigned get_command = cached && !cache->settings.broadcast;
    const struct command *commands = &all[1 - get_command];
    struct fill *fill = request_new(&type, commands, get_command + 1 + cached, deadline);
    if (fill != NULL) {
        fill->cache = cache;
        fill->node = topology_route(cache->topology, key);
        fill->key = request_argument(&fill->request, commands, get_command, 1);
        fill->get_command = get_command;
    }
    return fill;
}

struct fill *fill_start(l1_cache *cache, l1_bytes key, enum fill_kind kind, uint64_t now,
                        uint64_t deadline, bool *is_new)
{
    bool cached = kind != FILL_UNCACHED && prefixes_cover(&cache->settings.prefixes, key);
    /* Made before it is known to be needed, to keep the allocation out of the lock. */
    struct fill *fill = fill_new(cache, key, cached, deadline);
    if (fill == NULL)
        return NULL;
    fill->sent_at = now;
    fill->hash = cached ? store_hash(&cache->store, key) : 0;

    pthread_mutex_lock(&cache->lock);
    struct fill *earlier = cached ? fill_find(cache, key, fill->hash) : NULL;
    /*
     * An older one could break G2. G4 needs no test: a fill that was sent before a sync's PING is
     * complete before the sync returns.
     */
    *is_new = earlier == NULL || kind != FILL_SHARED ||
              now >= time_after(earlier->sent_at, cache->settings.max_staleness);
    if (*is_new) {
        cache->fetches++;
        if (earlier != NULL)
            fill_cancel(earlier);
        if (cached)
            list(fill);
    } else {
        request_retain(&earlier->request);
    }
    pthread_mutex_unlock(&cache->lock);
    if (*is_new)
        return fill;
    request_release(&fill->request);
    return earlier;
}

bool fill_was_too_old(const struct fill *fill, uint64_t now)
{
    return fill->sent_at < now && fill->expiry <= now;
}

static void drop(void *fill)
{
    request_release(&((struct fill *)fill)->request);
}

l1_status fill_lend(struct fill *fill, l1_value *value)
{
    static struct value_keeper keeper = {drop};
    return value_lend_object(value, (l1_bytes){fill->value, fill->value_len}, &keeper, fill);
}
