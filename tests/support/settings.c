#include "settings.h"

#include "admin.h"
#include "unit.h"

static struct {
    deployment servers;
    bool running;
} shared[SETTING_COUNT];

static deployment_plan plan_of(unsigned setting)
{
    deployment_plan plan = {.shape = SHAPE_SINGLE, .tls = (setting & WITH_TLS) != 0};
    if (setting & (ON_SENTINEL | ON_TLS_SENTINEL))
        plan.shape = SHAPE_SENTINEL;
    if (setting & (ON_CLUSTER | ON_TLS_CLUSTER))
        plan.shape = SHAPE_CLUSTER;
    return plan;
}

void setting_warm_up(unsigned setting)
{
    int index = __builtin_ctz(setting);
    if (!shared[index].running)
        shared[index].running = deployment_launch(&shared[index].servers, plan_of(setting));
}

deployment *setting_acquire(unsigned setting)
{
    setting_warm_up(setting);
    deployment *servers = &shared[__builtin_ctz(setting)].servers;
    if (!shared[__builtin_ctz(setting)].running || !deployment_settle(servers)) {
        settings_stop(setting);
        fail_msg("%s", servers->error);
    }
    return servers;
}

/* Only primaries accept the flush. CLUSTER NODES has a bracket for each slot that is moving. */
static bool reset_node(redis_server *node)
{
    redis_server_resume(node);
    return (admin_run(node, "FLUSHALL") || admin_says(node, "slave", "ROLE")) &&
           (node->mode != MODE_CLUSTER_NODE || !admin_says(node, "[", "CLUSTER NODES")) &&
           admin_run(node, "CONFIG RESETSTAT");
}

static bool reset(deployment *servers)
{
    bool clean = !servers->altered;
    for (size_t i = 0; clean && i < servers->sentinel_count; i++)
        clean = redis_server_is_up(&servers->sentinels[i]);
    for (size_t i = 0; clean && i < servers->node_count; i++)
        clean = reset_node(&servers->nodes[i]);
    return clean;
}

void setting_release(deployment *servers)
{
    for (unsigned i = 0; i < SETTING_COUNT; i++) {
        if (servers == &shared[i].servers && !reset(servers))
            settings_stop(1U << i);
    }
}

void settings_stop(unsigned settings)
{
    for (unsigned i = 0; i < SETTING_COUNT; i++) {
        if (settings & 1U << i) {
            deployment_stop(&shared[i].servers);
            shared[i].running = false;
        }
    }
}
