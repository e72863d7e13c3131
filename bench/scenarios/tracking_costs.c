#include "scenarios/tracking_costs.h"

#include "common/fatal.h"
#include "common/meters.h"
#include "common/progress.h"
#include "harness/cache.h"
#include "harness/commands.h"
#include "harness/server_load.h"
#include "harness/target.h"
#include "scenarios/scenario.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    READERS = 10,
    PIPELINE = 100
};

static l1_cache *open_tracking(uint32_t mode)
{
    const char *prefix = target_prefix();
    l1_options options = target_cache_options(SMALL_CACHE, 0);
    options.flags = mode;
    options.prefixes = &prefix;
    options.prefix_count = 1;
    return cache_open(&options);
}

/* The table is a radix tree, which keeps neighbouring numbers in less room than unrelated names. */
static void scatter(struct keyset *keys)
{
    for (size_t number = 0; number < keys->count; number++) {
        /* An odd factor maps the 44 bits onto themselves, so names stay distinct. */
        uint64_t bits = number * UINT64_C(0x9e3779b97f4a7c15);
        char *end = keys->names + (number + 1) * keys->key_len;
        for (size_t digit = 1; digit <= KEY_DIGITS; digit++, bits >>= 4)
            *(end - digit) = "0123456789abcdef"[bits & 15];
    }
}

static double used_after_reader(const struct keyset *keys)
{
    l1_cache *cache = open_tracking(L1_TRACK_OPTIN);
    cache_warm(cache, keys);
    /* Its registrations stay, while the buffers of its connections go. */
    l1_close(cache);
    redis_server *server = target_private_server();
    while (server_info(server, "connected_clients") > 1)
        exit_if_interrupted();
    return server_info(server, "used_memory");
}

static void weigh_keys(const char *name, const struct keyset *keys, report *results)
{
    redis_server *server = target_private_server();
    target_load(keys);
    double untracked = server_info(server, "used_memory");
    double after_first = used_after_reader(keys);
    double after_all = after_first;
    for (size_t reader = 1; reader < READERS; reader++)
        after_all = used_after_reader(keys);
    double count = (double)keys->count;
    if (server_info(server, "tracking_total_items") != READERS * count)
        fatal("Redis does not track every key for every reader");
    report_fields *row = report_row(results, "tracking_table");
    report_text(row, "names", name);
    report_number(row, "key_bytes", (double)keys->key_len);
    report_number(row, "bytes_per_key", (after_first - untracked) / count);
    report_number(row, "per_further_reader", (after_all - after_first) / count / (READERS - 1));
    target_unload();
}

void weigh_tracking_table(const struct settings *settings, report *results)
{
    progress_stage("tracking-table");
    struct keyset keys = target_keyset(settings->keys, DEFAULT_VALUE_SIZE);
    weigh_keys("numbered", &keys, results);
    scatter(&keys);
    weigh_keys("scattered", &keys, results);
    keyset_free(&keys);
}

/* The server's CPU time for each write. Every listener must hear of each. */
static double cost_of_writes(const struct keyset *keys, size_t pipeline, double seconds,
                             l1_cache **listeners, size_t listener_count)
{
    char value[DEFAULT_VALUE_SIZE] = {0};
    redisContext *redis = target_connect();
    uint64_t heard_before = listener_count ? cache_stats(listeners[0]).invalidations : 0;
    double cpu_before = server_cpu_ns(target_private_server(), 1);
    uint64_t end_ns = now_ns() + to_ns(seconds);
    uint64_t writes = 0;
    do {
        exit_if_interrupted();
        for (size_t i = 0; i < pipeline; i++)
            command_append_set(redis, keyset_key(keys, writes++ % keys->count),
                               (l1_bytes){value, sizeof value}, target_ttl_ms(), false);
        command_discard_replies(redis, pipeline);
    } while (now_ns() < end_ns);
    double cpu_ns = server_cpu_ns(target_private_server(), 1) - cpu_before;
    redisFree(redis);
    for (size_t i = 0; i < listener_count; i++) {
        cache_require(l1_sync(listeners[i]), "l1_sync");
        if (cache_stats(listeners[i]).invalidations != heard_before + writes)
            fatal("a BCAST client did not hear of every write");
    }
    return cpu_ns / (double)writes;
}

void weigh_fan_out(const struct settings *settings, report *results)
{
    progress_stage("fan-out");
    struct keyset keys = target_keyset(MAX(settings->keys, PIPELINE), DEFAULT_VALUE_SIZE);
    const size_t pipelines[] = {1, PIPELINE};
    double seconds = settings->duration / 3;
    double alone_ns[2];
    target_load(&keys);
    for (size_t i = 0; i < 2; i++)
        alone_ns[i] = cost_of_writes(&keys, pipelines[i], seconds, NULL, 0);
    l1_cache **listeners = must_allocate(settings->clients, sizeof(l1_cache *));
    for (size_t i = 0; i < settings->clients; i++)
        listeners[i] = open_tracking(L1_TRACK_BCAST);
    for (size_t i = 0; i < 2; i++) {
        double ns = cost_of_writes(&keys, pipelines[i], seconds, listeners, settings->clients);
        report_fields *row = report_row(results, "fan_out");
        report_number(row, "pipeline", (double)pipelines[i]);
        report_number(row, "write_alone_ns", alone_ns[i]);
        report_number(row, "write_heard_ns", ns);
        report_number(row, "per_client_ns", (ns - alone_ns[i]) / (double)settings->clients);
    }
    for (size_t i = 0; i < settings->clients; i++)
        l1_close(listeners[i]);
    free(listeners);
    target_unload();
    keyset_free(&keys);
    report_note(results, "Fan-out is the server's CPU time for one write. Writes that it takes in "
                         "one pass share a message.");
}
