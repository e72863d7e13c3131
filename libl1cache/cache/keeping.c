#include "cache/keeping.h"

#include "base/clock.h"
#include "base/histogram.h"
#include "base/random.h"
#include "base/value.h"
#include "cache/holding.h"
#include "redis/refusal.h"

/* Entries that came in together should not all leave together. */
#define AGE_JITTER_PERCENT 15

#define WARNING_INTERVAL (60 * SECOND)

uint64_t keeping_expiry(uint64_t sent_at, long long ttl_ms)
{
    if (ttl_ms <= 0)
        return ttl_ms == PTTL_NO_EXPIRY ? NEVER : 0;
    /* Redis rounds its clock down to the millisecond. */
    return time_after(sent_at, duration_of((uint64_t)ttl_ms - 1, MILLISECOND));
}

void keeping_warn(l1_cache *cache, const struct reply_part *reply, const char *command)
{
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

static void drop(void *request)
{
    request_release(request);
}

l1_status keeping_lend(struct request *request, l1_bytes bytes, l1_value *value)
{
    static struct value_keeper keeper = {drop};
    return value_lend_object(value, bytes, &keeper, request);
}

bool keeping_may_join(l1_cache *cache, uint64_t sent_at, uint64_t now)
{
    return now < time_after(min_u64(sent_at, topology_vouched(cache->topology)),
                            cache->settings.max_staleness);
}

void keeping_count(l1_cache *cache, const struct request *request, uint64_t sent_at)
{
    cache->stats.redis_hits += request->status == L1_OK;
    cache->stats.fetch_failures += request->status < 0;
    histogram_add(&cache->stats.miss_latency, excess_u64(clock_now(), sent_at));
}

/* Nothing announces a key that is created in a slot on the move. */
static bool is_brief(l1_cache *cache, bool lacks_key)
{
    return lacks_key && topology_is_cluster(cache->topology);
}

uint64_t keeping_limit(l1_cache *cache, uint64_t sent_at, uint64_t expiry, bool lacks_key)
{
    uint64_t age = cache->max_age;
    if (age != NEVER)
        age -= random_up_to(&cache->random, age / 100 * AGE_JITTER_PERCENT);
    if (is_brief(cache, lacks_key))
        age = min_u64(age, cache->settings.max_staleness);
    return min_u64(expiry, time_after(sent_at, age));
}

unsigned keeping_generation(l1_cache *cache, const struct request *request, bool lacks_key,
                            uint64_t limit)
{
    if (request->expected == NULL ||
        request->expected != topology_owner(cache->topology, request->slot))
        return 0;
    struct holding *holding = holding_of(cache, request->expected);
    if (is_brief(cache, lacks_key))
        return holding_for_absence(cache, holding, limit);
    return holding_for_slot(cache, holding,
                            topology_is_cluster(cache->topology) ? request->slot : 0);
}
