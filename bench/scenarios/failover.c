/* A primary hands over to its replica, or is killed, under steady, checked traffic. */
#include "scenarios/scenario.h"

#include "common/fatal.h"
#include "common/meters.h"
#include "common/progress.h"
#include "harness/timed_run.h"
#include "traffic/traffic.h"

#include <admin.h>
#include <math.h>
#include <stdio.h>

enum {
    FAILURE_DETECTION_MS = 1000
};

#define PATIENCE_NS (30 * NS_PER_SECOND)

struct failover_case {
    const char *name;
    enum topology topology;
    bool kills;
};

/* In a cluster, the victim has slot 0. */
static bool names(redis_server *witness, const redis_server *heir)
{
    if (witness->mode == MODE_SENTINEL) {
        char port[8];
        snprintf(port, sizeof port, "%d", heir->port);
        return admin_says(witness, port, "SENTINEL GET-MASTER-ADDR-BY-NAME " SERVICE_NAME);
    }
    redisReply *ranges = admin_reply(witness, "CLUSTER SLOTS");
    bool named = false;
    for (size_t i = 0; ranges && i < ranges->elements; i++) {
        redisReply **range = ranges->element[i]->element;
        named |= range[0]->integer == 0 && range[2]->element[1]->integer == heir->port;
    }
    freeReplyObject(ranges);
    return named;
}

static bool all_name(deployment *servers, const redis_server *heir)
{
    bool has_sentinels = servers->sentinel_count > 0;
    redis_server *witnesses = has_sentinels ? servers->sentinels : servers->nodes;
    for (size_t i = 0; i < (has_sentinels ? servers->sentinel_count : servers->node_count); i++) {
        if (redis_server_is_up(&witnesses[i]) && !names(&witnesses[i], heir))
            return false;
    }
    return true;
}

static bool keep_waiting(uint64_t since_ns)
{
    exit_if_interrupted();
    sleep_until(now_ns() + 2 * NS_PER_MILLISECOND);
    return now_ns() - since_ns < PATIENCE_NS;
}

static double milliseconds(uint64_t from_ns, uint64_t to_ns)
{
    return to_ns ? ((double)to_ns - (double)from_ns) / 1e6 : NAN;
}

static const char *run_case(const struct failover_case *current, const struct settings *settings,
                            report *results)
{
    progress_stage("%s", current->name);
    deployment *servers = topology_start(current->topology);
    redis_server *victim = &servers->nodes[0];
    redis_server *heir = &servers->nodes[servers->node_count / 2]; /* the first replica */
    struct traffic *traffic = traffic_start(&(struct traffic_plan){.settings = settings,
                                                                   .url = servers->url,
                                                                   .first_port = victim->port,
                                                                   .victim_port = victim->port,
                                                                   .heir_port = heir->port});
    if (current->kills)
        topology_require(servers, deployment_detect_failures(servers, FAILURE_DETECTION_MS));
    wait_until(now_ns() + to_ns(settings->duration));

    uint64_t start_ns = now_ns();
    if (current->kills)
        redis_server_kill(victim);
    else
        topology_require(servers, deployment_promote(servers, heir));
    topology_require(servers, deployment_await_promotion(servers, heir));
    uint64_t named_ns = now_ns();
    traffic_heir_is_named(traffic);
    while (!all_name(servers, heir)) {
        if (!keep_waiting(named_ns))
            fatal("the servers do not agree on the new primary");
    }
    uint64_t agreed_ns = now_ns();
    traffic_heir_is_agreed(traffic);
    while (!traffic_is_served_again(traffic) && keep_waiting(named_ns))
        ;
    wait_until(now_ns() + to_ns(settings->duration));
    struct traffic_outcome seen = traffic_stop(traffic);
    topologies_stop();

    report_fields *row = report_row(results, "cases");
    report_text(row, "case", current->name);
    report_number(row, "named_ms", milliseconds(start_ns, named_ns));
    report_number(row, "agreed_ms", milliseconds(named_ns, agreed_ns));
    report_number(row, "serving_ms", milliseconds(named_ns, seen.served_ns));
    report_number(row, "others_gap_ms", seen.longest_gap_ns / 1e6);
    report_number(row, "longest_write_ms", seen.longest_write_ns / 1e6);
    report_number(row, "lost_by_redis", (double)seen.lost_by_redis);
    if (!traffic_report(&seen, current->name, results))
        return "a guarantee was broken in a failover";
    return seen.served_ns ? NULL : "the new primary was never used";
}

static const char *run_failover(const struct settings *settings, report *results)
{
    static const struct failover_case cases[] = {{"cluster-manual", CLUSTER, false},
                                                 {"cluster-kill", CLUSTER, true},
                                                 {"sentinel-manual", SENTINEL, false},
                                                 {"sentinel-kill", SENTINEL, true}};
    const char *fault = NULL;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char *found = is_selected(settings->only_case, cases[i].name)
                                ? run_case(&cases[i], settings, results)
                                : NULL;
        fault = fault ? fault : found;
    }
    report_note(results, "named_ms: until the first node or Sentinel names the new primary. The "
                         "next two count from then.");
    report_note(results, "agreed_ms: until all name it. serving_ms: until a write has reached it "
                         "and has been read back.");
    report_note(results, "others_gap_ms: the longest that an unchanged key of another shard did "
                         "not hit; 0 if none missed.");
    report_note(results, "lost_by_redis: own writes that read back older because the new primary "
                         "never got them.");
    report_note(results, TRAFFIC_NOTE);
    return fault;
}

const struct scenario failover_scenario = {
    .name = "failover",
    .summary = "guarantees and downtime when a primary hands over or is killed",
    .method =
        "In a cluster of three primaries with replicas, and under three Sentinels, one primary\n"
        "fails over on command, or gets SIGKILL and counts as failed after a second.\n" //
    TRAFFIC_METHOD,
    .options = TRAFFIC_OPTIONS,
    .cases = "cluster-manual cluster-kill sentinel-manual sentinel-kill",
    .defaults = {TRAFFIC_DEFAULTS},
    .run = run_failover};
