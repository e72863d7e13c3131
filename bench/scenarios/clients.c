/* What one client costs Redis while it is idle, and when it reconnects. */
#include "scenarios/scenario.h"
#include "scenarios/tracking_costs.h"

#include "common/fatal.h"
#include "common/meters.h"
#include "common/progress.h"
#include "harness/cache.h"
#include "harness/server_load.h"
#include "harness/target.h"
#include "harness/timed_run.h"
#include "harness/topologies.h"

#include <admin.h>
#include <math.h>
#include <stdlib.h>
#include <sys/resource.h>

#define RECONNECT_PATIENCE_NS (60 * NS_PER_SECOND)

enum {
    STORMS = 3
};

struct crowd {
    const struct settings *settings;
    enum topology topology;
    deployment *servers;
    l1_cache **caches;
};

/* The nodes or the Sentinels, over a spell without clients and one with them. */
struct role {
    const char *name;
    redis_server *servers;
    size_t count;
    struct server_load alone[2], crowded[2];
};

/* Opens every connection that a client in use has: the tags put one key on each shard. */
static l1_status use_every_shard(l1_cache *cache)
{
    const l1_bytes keys[] = {l1_str("idle:{a}"), l1_str("idle:{b}"), l1_str("idle:{c}")};
    l1_status status = l1_sync(cache);
    return status == L1_OK ? l1_mdel(cache, keys, SHARD_COUNT, NULL, NULL) : status;
}

static void watch_spell(struct role roles[2], bool crowded, double seconds)
{
    for (size_t end = 0; end < 2; end++) {
        for (struct role *role = roles; role < roles + 2; role++)
            (crowded ? role->crowded : role->alone)[end] =
                server_load_of(role->servers, role->count);
        if (end == 0)
            wait_until(now_ns() + to_ns(seconds));
        exit_if_interrupted();
    }
}

#define RATE(spell, field)                                                                         \
    (((spell)[1].field - (spell)[0].field) / ((spell)[1].time_ns - (spell)[0].time_ns) * 1e9)
#define ADDED_RATE(role, field) (RATE((role)->crowded, field) - RATE((role)->alone, field))
#define ADDED(role, field) ((role)->crowded[1].field - (role)->alone[1].field)

static void report_idle(const struct crowd *crowd, const struct role *role, report *results)
{
    double clients = (double)crowd->settings->clients;
    double busiest = ADDED_RATE(role, cpu_ns[0]);
    for (size_t i = 1; i < role->count; i++)
        busiest = fmax(busiest, ADDED_RATE(role, cpu_ns[i]));
    report_fields *row = report_row(results, "idle");
    report_text(row, "case", topology_name(crowd->topology));
    report_text(row, "of", role->name);
    report_number(row, "connections", ADDED(role, connections) / clients);
    report_number(row, "used_kib", ADDED(role, used_bytes) / 1024 / clients);
    report_number(row, "resident_kib", ADDED(role, resident_bytes) / 1024 / clients);
    report_number(row, "commands_per_s", ADDED_RATE(role, commands) / clients);
    report_number(row, "bytes_per_s", ADDED_RATE(role, network_bytes) / clients);
    report_number(row, "cpu_us_per_s", ADDED_RATE(role, total_cpu_ns) / 1e3 / clients);
    report_number(row, "busiest", busiest / 1e3 / clients);
}

/* The nodes' CPU time beyond their idle rate, until every client has used every shard. */
static double cost_of_use(const struct crowd *crowd, const struct role *nodes, bool disconnect,
                          double *seconds)
{
    uint64_t start_ns = now_ns();
    double cpu_before = server_cpu_ns(nodes->servers, nodes->count);
    for (size_t i = 0; disconnect && i < nodes->count; i++) {
        if (!admin_run(&nodes->servers[i], "CLIENT KILL TYPE normal"))
            fatal("%s", nodes->servers[i].error);
    }
    for (size_t i = 0; i < crowd->settings->clients; i++) {
        for (l1_status status; (status = use_every_shard(crowd->caches[i])) != L1_OK;) {
            exit_if_interrupted();
            if (now_ns() - start_ns > RECONNECT_PATIENCE_NS)
                cache_require(status, "a client that should have reconnected");
        }
    }
    *seconds = to_seconds(now_ns() - start_ns);
    return server_cpu_ns(nodes->servers, nodes->count) - cpu_before -
           RATE(nodes->crowded, total_cpu_ns) * *seconds;
}

static double connections_accepted(const struct role *nodes)
{
    double total = 0;
    for (size_t i = 0; i < nodes->count; i++)
        total += server_info(&nodes->servers[i], "total_connections_received");
    return total;
}

static void report_reconnects(const struct crowd *crowd, const struct role *nodes, report *results)
{
    double clients = (double)crowd->settings->clients;
    double use_alone_ns[STORMS];
    double storm_ns[STORMS];
    double seconds[STORMS];
    double accepted = -connections_accepted(nodes);
    for (size_t i = 0; i < STORMS; i++) {
        use_alone_ns[i] = cost_of_use(crowd, nodes, false, &seconds[i]);
        storm_ns[i] = cost_of_use(crowd, nodes, true, &seconds[i]);
    }
    /* Less our own, which killed the others and read this figure. */
    accepted += connections_accepted(nodes) - (double)(nodes->count * (STORMS + 1));
    double cpu_ns = spread_of(storm_ns, STORMS).median - spread_of(use_alone_ns, STORMS).median;
    report_fields *row = report_row(results, "reconnect");
    report_text(row, "case", topology_name(crowd->topology));
    report_number(row, "connections", accepted / STORMS / clients);
    report_number(row, "cpu_us", cpu_ns / 1e3 / clients);
    report_number(row, "all_back_ms", spread_of(seconds, STORMS).median * 1e3);
}

static void weigh_clients(enum topology topology, const struct settings *settings, report *results)
{
    progress_stage("%s", topology_name(topology));
    deployment *servers = topology_start(topology);
    struct crowd crowd = {settings, topology, servers,
                          must_allocate(settings->clients, sizeof(l1_cache *))};
    struct role roles[2] = {{"nodes", servers->nodes, .count = servers->node_count},
                            {"sentinels", servers->sentinels, .count = servers->sentinel_count}};
    /* What a server allocates once, for its first client, is no client's share. */
    l1_cache *first = topology_open_cache(topology, SMALL_CACHE);
    cache_require(use_every_shard(first), "a client's first use");
    l1_close(first);
    watch_spell(roles, false, settings->duration);
    for (size_t i = 0; i < settings->clients; i++) {
        exit_if_interrupted();
        crowd.caches[i] = topology_open_cache(topology, SMALL_CACHE);
        cache_require(use_every_shard(crowd.caches[i]), "a client's first use");
        /* Heartbeats that fell together would share the server's wake-ups, unlike a fleet's. */
        sleep_until(now_ns() + to_ns(settings->duration / 4) / settings->clients);
    }
    watch_spell(roles, true, settings->duration);
    for (size_t i = 0; i < 2 && roles[i].count > 0; i++)
        report_idle(&crowd, &roles[i], results);
    report_reconnects(&crowd, &roles[0], results);
    for (size_t i = 0; i < settings->clients; i++)
        l1_close(crowd.caches[i]);
    free(crowd.caches);
    topologies_stop();
}

static void allow_many_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static const char *run_clients(const struct settings *settings, report *results)
{
    allow_many_descriptors();
    for (enum topology topology = PLAIN; topology <= SENTINEL; topology++) {
        if (is_selected(settings->only_case, topology_name(topology)))
            weigh_clients(topology, settings, results);
    }
    if (!report_is_empty(results)) {
        report_note(results, "Idle and reconnect figures are for one client, summed over the "
                             "servers, less what those use alone.");
        report_note(results, "used_kib: by INFO, without OpenSSL's memory. busiest: cpu_us_per_s "
                             "of the one that does most.");
    }
    if (is_selected(settings->only_case, "tracking-table"))
        weigh_tracking_table(settings, results);
    if (is_selected(settings->only_case, "fan-out"))
        weigh_fan_out(settings, results);
    return NULL;
}

const struct scenario clients_scenario = {
    .name = "clients",
    .summary = "what one client costs Redis: idle, reconnecting, and in tracking",
    .method =
        "On each kind of deployment, the servers are watched for --duration alone, and then\n"
        "with idle caches that have each used every shard. Three times, the nodes drop all\n"
        "connections. `tracking-table` has ten OPTIN caches read the same keys. `fan-out`\n"
        "writes keys, one at a time and pipelined, without and with BCAST caches that listen.\n",
    .options = "tracking case clients keys max-staleness-ms duration",
    .cases = "plain tls cluster sentinel tracking-table fan-out",
    .defaults = {.tracking = "optin",
                 .clients = 200,
                 .keys = 50000,
                 .max_staleness_ms = 1000,
                 .duration = 3},
    .run = run_clients};
