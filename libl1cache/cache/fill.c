#include "cache/fill.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/value.h"
#include "redis/refusal.h"

enum step {
    STEP_CACHING,
    STEP_COMPANION,
    STEP_COMPANION_TTL,
    STEP_VALUE,
    STEP_TTL
};

static struct fill *fill_of(struct request *request)
{
    return CONTAINER_OF(request, struct fill, request);
}

/* ---- The list ---- */

struct fill *fill_find(l1_cache *cache, l1_bytes key, uint64_t hash)
{
    struct fill *fill = NULL;
    KEYED_FIND(cache->fills, key, hash, fill);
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
    KEYED_ADD(fill->cache->fills, fill->key.data, fill->key.len, fill->hash, fill);
    fill->listed = KEYED_WAS_ADDED(fill);
}

/* ---- Replies ---- */

static void warn_uncached(struct fill *fill, const struct reply_part *reply, const char *command)
{
    fill->untracked = true;
    keeping_warn(fill->cache, reply, command);
}

static void take_value(struct fill *fill, const struct reply_part *reply)
{
    fill->has_marker = reply->type == REPLY_STRING && companion_is_marker(reply->bytes);
    if (reply->type == REPLY_NIL || fill->has_marker) {
        fill->request.status = L1_NOT_FOUND;
        return;
    }
    if (reply->type != REPLY_STRING) {
        request_refuse(&fill->request, reply, "GET", &fill->key);
        return;
    }
    fill->value = value_copy(reply->bytes);
    if (fill->value == NULL) {
        struct error cause;
        error_format(&cause, L1_ERR_NO_MEMORY, "out of memory for a value of %zu bytes",
                     reply->bytes.len);
        request_fail(&fill->request, &cause);
        return;
    }
    fill->value_len = reply->bytes.len;
}

/* A TTL that contradicts GET means that the key changed in between, so the expiry is past. */
static void take_ttl(struct fill *fill, long long ttl_ms)
{
    bool found = fill->request.status == L1_OK;
    fill->ttl_ms = found || fill->has_marker ? ttl_ms : PTTL_NO_KEY;
    if (found)
        fill->expiry = keeping_expiry(fill->sent_at, ttl_ms);
    else
        fill->expiry = ttl_ms == PTTL_NO_KEY ? NEVER : 0;
}

static void take_companion(struct fill *fill, const struct reply_part *reply)
{
    if (reply->type == REPLY_STRING && reply->bytes.len <= COMPANION_MAX_LEN) {
        memcpy(fill->companion, reply->bytes.data, reply->bytes.len);
        fill->companion[reply->bytes.len] = '\0';
    } else if (reply->type != REPLY_NIL) {
        request_refuse(&fill->request, reply, "GET of the companion of", &fill->key);
    }
}

static void start_over(struct fill *fill)
{
    free(fill->value);
    fill->value = NULL;
    fill->value_len = 0;
    fill->has_read = false;
    fill->untracked = fill->plan.kind == FILL_UNCACHED || fill->strayed;
    fill->companion[0] = '\0';
}

static void on_reply(struct request *request, unsigned command, const struct reply_part *part)
{
    struct fill *fill = fill_of(request);
    enum step step = fill->steps[command];
    if (part->depth != 0 || request->status < 0)
        return;
    if (command == 0) /* also on a new connection */
        start_over(fill);
    fill->has_read = fill->has_read || step != STEP_CACHING;
    if (step == STEP_CACHING) {
        if (part->type != REPLY_STATUS && fill->plan.kind != FILL_UNCACHED)
            warn_uncached(fill, part, "CLIENT CACHING");
    } else if (step == STEP_VALUE) {
        take_value(fill, part);
    } else if (step == STEP_COMPANION) {
        take_companion(fill, part);
    } else if (part->type != REPLY_INTEGER) {
        if (fill->plan.keep != NULL)
            request_refuse(request, part, "PTTL", &fill->key);
        else
            warn_uncached(fill, part, "PTTL");
    } else if (step == STEP_TTL) {
        take_ttl(fill, part->integer);
    } else {
        fill->companion_ttl_ms = part->integer;
    }
}

static void keep(struct fill *fill)
{
    l1_cache *cache = fill->cache;
    bool absent = fill->request.status == L1_NOT_FOUND;
    uint64_t limit = keeping_limit(cache, fill->sent_at, fill->expiry, absent);
    struct store_item item = {
        .key = fill->key,
        .hash = fill->hash,
        .value = {fill->value, fill->value_len},
        .absent = absent,
        .expiry = limit,
        .is_wanted = fill->plan.unawaited,
    };
    struct entry_note note;
    if (fill->plan.keep != NULL && !fill->plan.keep(fill, &item, &note))
        return;
    item.generation = keeping_generation(cache, &fill->request, absent, limit);
    if (item.generation != 0)
        store_put(&cache->store, &item);
}

/* The check and the insertion are under one lock, so no invalidation can come between them. */
static void on_complete(struct request *request)
{
    struct fill *fill = fill_of(request);
    pthread_mutex_lock(&fill->cache->lock);
    keeping_count(fill->cache, request, fill->sent_at);
    fill->cache->unawaited -= fill->plan.unawaited;
    if (fill->listed) {
        fill_cancel(fill);
        if (request->status >= 0 && !fill->untracked && fill->expiry > fill->sent_at)
            keep(fill);
    }
    pthread_mutex_unlock(&fill->cache->lock);
}

/* Nobody may join a fill that is held up, since l1_sync cannot get behind it. */
static void on_reroute(struct request *request, struct node *node)
{
    struct fill *fill = fill_of(request);
    pthread_mutex_lock(&fill->cache->lock);
    if (fill->listed)
        fill_cancel(fill);
    request->expected = node;
    fill->has_read = false;
    fill->strayed = node == NULL;
    fill->untracked = true;
    if (node != NULL && fill->plan.kind != FILL_UNCACHED &&
        fill_find(fill->cache, fill->key, fill->hash) == NULL)
        list(fill);
    pthread_mutex_unlock(&fill->cache->lock);
}

static void on_destroy(struct request *request)
{
    free(fill_of(request)->value);
}

/* ---- Starting and ending ---- */

struct script {
    struct command commands[FILL_MAX_COMMANDS];
    uint8_t steps[FILL_MAX_COMMANDS];
    size_t count;
};

static void add(struct script *script, bool wanted, enum step step, struct command command)
{
    script->commands[script->count] = command;
    script->steps[script->count] = (uint8_t)step;
    script->count += wanted;
}

/*
 * GET makes Redis track a key, so a change before the last reply is announced before it. The
 * companion comes first: a value that is newer than its companion then does not match it, and is
 * rightly taken for fresh.
 */
static struct fill *fill_new(l1_cache *cache, l1_bytes key, const struct fill_plan *plan,
                             uint64_t deadline)
{
    static const struct request_type type = {.size = sizeof(struct fill),
                                             .repeatable = true,
                                             .tracked = true,
                                             .divisible = true,
                                             .reroute = on_reroute,
                                             .reply = on_reply,
                                             .complete = on_complete,
                                             .destroy = on_destroy};
    bool paired = plan->keep != NULL;
    struct companion_name companion = {0};
    if (paired && !companion_name_init(&companion, key))
        return NULL;
    bool cached = plan->kind != FILL_UNCACHED;
    bool opts_in = cached && cache->settings.mode == TRACKING_OPTIN;
    /* A pair may be sent step by step, where a NO would land on another caller's read. */
    bool opts_out = !cached && !paired && cache->settings.mode == TRACKING_OPTOUT;
    struct command caching =
        COMMAND(WORD("CLIENT"), WORD("CACHING"), cached ? WORD("YES") : WORD("NO"));
    struct script script;
    script.count = 0;
    add(&script, paired && opts_in, STEP_CACHING, caching);
    add(&script, paired, STEP_COMPANION, COMMAND(WORD("GET"), companion.bytes));
    add(&script, paired, STEP_COMPANION_TTL, COMMAND(WORD("PTTL"), companion.bytes));
    add(&script, opts_in || opts_out, STEP_CACHING, caching);
    size_t get_command = script.count;
    add(&script, true, STEP_VALUE, COMMAND(WORD("GET"), key));
    add(&script, paired || cached, STEP_TTL, COMMAND(WORD("PTTL"), key));

    struct fill *fill = request_new(&type, script.commands, script.count, deadline);
    if (fill != NULL) {
        fill->cache = cache;
        fill->request.slot = (uint16_t)topology_slot(cache->topology, key);
        fill->request.expected = topology_owner(cache->topology, fill->request.slot);
        fill->plan = *plan;
        fill->key = request_argument(&fill->request, script.commands, get_command, 1);
        memcpy(fill->steps, script.steps, script.count);
    }
    companion_name_destroy(&companion);
    return fill;
}

static bool may_join(const struct fill *earlier, const struct fill *fill)
{
    return fill->plan.kind == FILL_SHARED &&
           (fill->plan.keep == NULL || fill->plan.keep == earlier->plan.keep) &&
           keeping_may_join(fill->cache, earlier->sent_at, fill->sent_at);
}

struct fill *fill_start(l1_cache *cache, l1_bytes key, const struct fill_plan *plan, uint64_t now,
                        uint64_t deadline, struct batch *batch)
{
    struct fill_plan actual = *plan;
    if (!prefixes_cover(&cache->settings.prefixes, key))
        actual.kind = FILL_UNCACHED;
    bool cached = actual.kind != FILL_UNCACHED;
    /* Made before it is known to be needed, to keep the allocation out of the lock. */
    struct fill *fill = fill_new(cache, key, &actual, deadline);
    if (fill == NULL)
        return NULL;
    fill->sent_at = now;
    fill->hash = cached ? store_hash(&cache->store, key) : 0;

    pthread_mutex_lock(&cache->lock);
    struct fill *earlier = cached ? fill_find(cache, key, fill->hash) : NULL;
    if (earlier != NULL && may_join(earlier, fill)) {
        request_join(&earlier->request, deadline);
        pthread_mutex_unlock(&cache->lock);
        request_release(&fill->request);
        return earlier;
    }
    cache->stats.fetches++;
    cache->unawaited += plan->unawaited;
    if (earlier != NULL)
        fill_cancel(earlier);
    if (cached && fill->request.expected != NULL)
        list(fill);
    pthread_mutex_unlock(&cache->lock);
    batch_add(batch, cache->topology, fill->request.slot, &fill->request);
    return fill;
}

bool fill_was_too_old(const struct fill *fill, uint64_t now)
{
    return fill->sent_at < now && fill->expiry <= now;
}

l1_status fill_lend(struct fill *fill, l1_value *value)
{
    return keeping_lend(&fill->request, (l1_bytes){fill->value, fill->value_len}, value);
}
