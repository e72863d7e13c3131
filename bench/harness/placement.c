#include "harness/placement.h"

#include "common/fatal.h"
#include "harness/target.h"
#include "harness/topologies.h"

#include <errno.h>
#include <sched.h>

static cpu_set_t allowed_cores;

static __attribute__((constructor)) void remember_allowed_cores(void)
{
    sched_getaffinity(0, sizeof allowed_cores, &allowed_cores);
}

size_t core_count(void)
{
    return (size_t)CPU_COUNT(&allowed_cores);
}

static cpu_set_t only_core(size_t core)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    for (size_t cpu = 0, seen = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &allowed_cores) && seen++ == core)
            CPU_SET(cpu, &set);
    }
    return set;
}

static void confine(pid_t thread, cpu_set_t cores)
{
    if (sched_setaffinity(thread, sizeof cores, &cores) != 0)
        fatal("cannot pin a thread to a core: %s", strerror(errno));
}

void pin_to_core(size_t core)
{
    confine(0, only_core(core));
}

bool placement_is_possible(enum placement placement)
{
    return placement == UNPINNED ||
           (target_private_server() && (placement == SAME_CORE || core_count() > 1));
}

static void confine_both(cpu_set_t caller_cores, cpu_set_t server_cores)
{
    confine(0, caller_cores);
    if (target_private_server())
        confine(target_private_server()->pid, server_cores);
    for (enum topology topology = TARGET; topology < TOPOLOGY_COUNT; topology++) {
        const deployment *servers = topology_running(topology);
        for (size_t i = 0; servers && i < servers->node_count; i++)
            confine(servers->nodes[i].pid, server_cores);
    }
}

void place(enum placement placement)
{
    if (placement == UNPINNED)
        confine_both(allowed_cores, allowed_cores);
    else
        confine_both(only_core(0), only_core(placement == OTHER_CORE));
}

void place_all_but_observer(void)
{
    if (core_count() > 1)
        confine_both(only_core(1), only_core(1));
}
