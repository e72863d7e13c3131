#include "traffic/state.h"

#include "common/fatal.h"
#include "common/meters.h"
#include "harness/cache.h"
#include "harness/target.h"
#include "harness/timed_run.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    STEADY_KEYS = 32,
    VALUE_SIZE = 64
};

/* How far a thread may fall behind and still catch up. */
#define PACE_SLACK_NS (10 * NS_PER_MILLISECOND)

bool traffic_count_call(struct traffic *traffic, l1_status status)
{
    traffic->calls++;
    if (status < 0 && traffic->failed++ == 0)
        snprintf(traffic->first_failure, sizeof traffic->first_failure, "%s: %s",
                 l1_status_name(status), l1_last_error());
    return status >= 0;
}

void traffic_count_check(struct traffic *traffic, enum guarantee guarantee, bool held)
{
    traffic->checked[guarantee]++;
    if (!held)
        traffic->broken[guarantee]++;
}

bool traffic_keep_pace(const struct traffic *traffic, uint64_t *due_ns, size_t per_second)
{
    uint64_t now = now_ns();
    if (now < *due_ns)
        sleep_until(*due_ns);
    *due_ns = MAX(*due_ns, now - PACE_SLACK_NS) + NS_PER_SECOND / per_second;
    return !traffic->stopping;
}

static struct keyset make_keys(const char *kind, size_t count)
{
    char prefix[64];
    snprintf(prefix, sizeof prefix, "%s%s:", target_prefix(), kind);
    return keyset_make(prefix, KEY_DIGITS, count, VALUE_SIZE);
}

/* The caller frees the array. */
static bool *find_victims_keys(const struct traffic_plan *plan, const struct keyset *keys)
{
    bool *is_victims = must_allocate(keys->count, sizeof *is_victims);
    struct router *router = router_new(keys, plan->first_port);
    for (size_t key = 0; plan->victim_port && key < keys->count; key++) {
        redisReply *reply = router_send(router, "EXISTS", key, (l1_bytes){NULL, 0});
        if (!reply)
            fatal("no server answers for a key, before any has been disturbed");
        freeReplyObject(reply);
        is_victims[key] = router_port_of(router, key) == plan->victim_port;
    }
    router_free(router);
    return is_victims;
}

static void start(struct traffic *traffic, void *(*body)(void *))
{
    traffic->threads[traffic->thread_count++] = start_thread(body, traffic);
}

struct traffic *traffic_start(const struct traffic_plan *plan)
{
    const struct settings *settings = plan->settings;
    if (settings->write_rate == 0)
        fatal_usage("without writes there is nothing to check; raise --write-rate");
    struct traffic *traffic = must_allocate(1, sizeof *traffic);
    traffic->plan = *plan;
    traffic->longest_gap_ns = NAN;
    traffic->foreign_keys = make_keys("foreign", settings->keys);
    traffic->foreign_router = router_new(&traffic->foreign_keys, plan->first_port);
    traffic->ledger = ledger_new(settings->keys, settings->max_staleness_ms * NS_PER_MILLISECOND);
    traffic->sent = must_allocate(settings->keys, sizeof *traffic->sent);
    traffic->acknowledged = must_allocate(settings->keys, sizeof *traffic->acknowledged);
    /* Enough that every shard has some. */
    traffic->own_keys = make_keys("own", MAX(settings->keys, STEADY_KEYS));
    traffic->own_key_is_victims = find_victims_keys(plan, &traffic->own_keys);
    traffic->steady_keys = make_keys("steady", STEADY_KEYS);
    traffic->steady_key_is_victims = find_victims_keys(plan, &traffic->steady_keys);

    l1_options options = target_cache_options(cache_budget_for(&traffic->foreign_keys), 0);
    options.url = plan->url;
    options.timeout_ms = 0;
    traffic->cache = cache_open(&options);
    cache_store_keys(traffic->cache, &traffic->steady_keys, STEADY_KEYS);
    cache_require(l1_sync(traffic->cache), "l1_sync");
    cache_read_keys(traffic->cache, &traffic->steady_keys, 0, STEADY_KEYS);

    start(traffic, write_foreign_keys);
    start(traffic, get_foreign_keys);
    start(traffic, peek_at_foreign_keys);
    start(traffic, sync_and_peek);
    start(traffic, write_own_keys);
    if (plan->victim_port)
        start(traffic, watch_steady_keys);
    return traffic;
}

void traffic_heir_is_named(struct traffic *traffic)
{
    traffic->heir_named = true;
}

void traffic_heir_is_agreed(struct traffic *traffic)
{
    traffic->heir_agreed = true;
}

bool traffic_is_served_again(const struct traffic *traffic)
{
    return traffic->served_ns != 0;
}

static void free_traffic(struct traffic *traffic)
{
    l1_close(traffic->cache);
    free(traffic->steady_key_is_victims);
    keyset_free(&traffic->steady_keys);
    free(traffic->own_key_is_victims);
    keyset_free(&traffic->own_keys);
    free(traffic->acknowledged);
    free(traffic->sent);
    ledger_free(traffic->ledger);
    router_free(traffic->foreign_router);
    keyset_free(&traffic->foreign_keys);
    free(traffic);
}

struct traffic_outcome traffic_stop(struct traffic *traffic)
{
    traffic->stopping = true;
    for (size_t i = 0; i < traffic->thread_count; i++)
        pthread_join(traffic->threads[i], NULL);
    struct traffic_outcome seen = {.calls = traffic->calls,
                                   .failed = traffic->failed,
                                   .longest_write_ns = traffic->longest_write_ns,
                                   .lost_by_redis = traffic->lost_by_redis,
                                   .served_ns = traffic->served_ns,
                                   .longest_gap_ns = traffic->longest_gap_ns};
    for (size_t i = 0; i < GUARANTEE_COUNT; i++) {
        seen.checked[i] = traffic->checked[i];
        seen.broken[i] = traffic->broken[i];
    }
    memcpy(seen.first_failure, traffic->first_failure, sizeof seen.first_failure);
    free_traffic(traffic);
    exit_if_interrupted();
    return seen;
}

bool traffic_report(const struct traffic_outcome *seen, const char *name, report *results)
{
    static const char *const columns[GUARANTEE_COUNT][2] = {
        [BOUNDED_STALENESS] = {"g2", "g2_broken"},
        [OWN_WRITES] = {"g3", "g3_broken"},
        [SYNC] = {"g4", "g4_broken"}};
    report_fields *row = report_row(results, "checks");
    report_text(row, "case", name);
    report_number(row, "calls", (double)seen->calls);
    report_number(row, "failed", (double)seen->failed);
    bool held = true;
    for (size_t i = 0; i < GUARANTEE_COUNT; i++) {
        report_number(row, columns[i][0], (double)seen->checked[i]);
        report_number(row, columns[i][1], (double)seen->broken[i]);
        held = held && seen->broken[i] == 0;
    }
    if (seen->failed > 0) {
        char note[sizeof seen->first_failure + 64];
        snprintf(note, sizeof note, "The first failure in %s: %s", name, seen->first_failure);
        report_note(results, note);
    }
    return held;
}
