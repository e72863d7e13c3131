/* A failover under steady reads and writes. */
#include "nodes.h"
#include "workload.h"

enum {
    REST_US = 2000
};

static void start_workload(fixture *t)
{
    t->options.max_staleness_ms = BRIEF_MS;
    open_cache(t);
    workload_start(t, REST_US);
    workload_await_progress(300, 50);
}

/* From here on, Redis may lose a write, but none from before. */
static void expect_losses(fixture *t)
{
    workload_excuse(EXCUSE_FAILOVER);
    assert_done(t, deployment_await_replication(t->deployment, replica_for(t, "k:0")));
}

static void finish_workload(fixture *t)
{
    wait_out(now_ms(), BRIEF_MS);
    WAIT_UNTIL(l1_sync(t->caches[0]) == L1_OK && l1_sync(t->caches[1]) == L1_OK);
    workload_excuse(EXCUSE_NOTHING);
    workload_await_progress(300, 100);
    wait_out(now_ms(), BRIEF_MS);
    workload_await_progress(300, 50);
    assert_string_equal(workload_stop(), "");
    assert_coherent(t, "k:0");
}

/* A cluster holds writes back until the replica has them all. Sentinels do not. */
CASE_ON(WITH_REPLICAS, a_manual_failover_breaks_no_guarantee)
{
    start_workload(t);
    if (t->shard_count == 1)
        expect_losses(t);
    fail_over(t, "k:0");
    finish_workload(t);
}

CASE_ON(WITH_REPLICAS, a_killed_primary_breaks_no_guarantee)
{
    redis_server *primary = owner_of(t, "k:0");
    redis_server *replica = replica_for(t, "k:0");
    start_workload(t);
    const char *far = t->shard_count > 1 ? key_on(t, stranger_to(t, "k:0"), "far") : NULL;
    if (far)
        put_in_l1(t, far, "v1");
    expect_losses(t);
    assert_done(t, deployment_detect_failures(t->deployment, FAILURE_MS));
    redis_server_kill(primary);

    assert_done(t, deployment_await_promotion(t->deployment, replica) &&
                       deployment_detect_failures(t->deployment, MINUTE_MS) &&
                       deployment_settle(t->deployment));
    finish_workload(t);
    if (far)
        await_peek(t->cache, far, "v1");
}
