/* Slots and nodes move under steady, checked traffic. No call may fail. */
#include "scenarios/scenario.h"

#include "common/meters.h"
#include "common/progress.h"
#include "harness/timed_run.h"
#include "traffic/traffic.h"

/* The first slots, which start out on the first node. --slots leaves it some. */
static void move_slots(deployment *cluster, unsigned slots, redis_server *target)
{
    for (unsigned slot = 0; slot < slots; slot++) {
        progress_detail("slot %u of %u", slot + 1, slots);
        topology_require(cluster, cluster_move_slots(cluster, slot, 1, target));
    }
}

static void reshard(deployment *cluster, unsigned slots)
{
    move_slots(cluster, slots, &cluster->nodes[1]);
}

static void add_node(deployment *cluster, unsigned slots)
{
    redis_server *added = cluster_add_node(cluster);
    topology_require(cluster, added != NULL);
    move_slots(cluster, slots, added);
}

static void remove_node(deployment *cluster, unsigned slots)
{
    move_slots(cluster, slots, &cluster->nodes[0]);
    topology_require(cluster,
                     cluster_remove_node(cluster, &cluster->nodes[cluster->node_count - 1]));
}

static const char *run_resharding(const struct settings *settings, report *results)
{
    static const struct {
        const char *name;
        void (*make)(deployment *cluster, unsigned slots);
    } changes[] = {{"reshard", reshard}, {"add-node", add_node}, {"remove-node", remove_node}};
    const char *fault = NULL;
    unsigned slots = (unsigned)settings->slots;
    deployment *cluster = topology_start(CLUSTER);
    size_t first_nodes = cluster->node_count;
    for (size_t i = 0; i < sizeof changes / sizeof *changes; i++) {
        if (!is_selected(settings->only_case, changes[i].name))
            continue;
        progress_stage("%s", changes[i].name);
        if (changes[i].make == remove_node && cluster->node_count == first_nodes)
            add_node(cluster, slots);
        topology_require(cluster, deployment_settle(cluster));
        struct traffic *traffic = traffic_start(&(struct traffic_plan){
            .settings = settings, .url = cluster->url, .first_port = cluster->nodes[0].port});
        wait_until(now_ns() + to_ns(settings->duration));
        uint64_t start_ns = now_ns();
        changes[i].make(cluster, slots);
        uint64_t end_ns = now_ns();
        wait_until(end_ns + to_ns(settings->duration));
        struct traffic_outcome seen = traffic_stop(traffic);

        report_fields *row = report_row(results, "cases");
        report_text(row, "case", changes[i].name);
        report_number(row, "slots", slots);
        report_number(row, "seconds", to_seconds(end_ns - start_ns));
        report_number(row, "longest_write_ms", seen.longest_write_ns / 1e6);
        if (!traffic_report(&seen, changes[i].name, results))
            fault = "a guarantee was broken while slots moved";
        else if (seen.failed > 0 && !fault)
            fault = "a call failed while slots moved";
    }
    topologies_stop();
    report_note(results, TRAFFIC_NOTE);
    return fault;
}

const struct scenario resharding_scenario = {
    .name = "resharding",
    .summary = "failed calls and broken guarantees while a cluster's slots and nodes change",
    .method = "In a cluster of three primaries with replicas, slots move to another primary, then\n"
              "to a node that is added, and then back, after which that node is removed.\n" //
    TRAFFIC_METHOD,
    .options = TRAFFIC_OPTIONS " slots",
    .cases = "reshard add-node remove-node",
    .defaults = {TRAFFIC_DEFAULTS, .slots = 1000},
    .run = run_resharding};
