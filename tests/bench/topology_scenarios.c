/* Brief runs of l1bench's scenarios for topologies. The argument is its path. */
#include "running.h"

#include <stdlib.h>

#define BRIEF_TRAFFIC "--keys 100 --read-rate 2000 --write-rate 500 --duration 0.2 --json"
#define FEW_CLIENTS "--clients 3 --keys 500 --duration 0.03 --json"

/* A broken one would have failed the run. */
static void assert_every_guarantee_was_checked(void)
{
    assert_true(figure("checks", "g2") > 0);
    assert_true(figure("checks", "g3") > 0);
    assert_true(figure("checks", "g4") > 0);
}

static void traffic_is_checked_while_a_node_is_added_and_removed(void **state)
{
    (void)state;
    run("resharding --case remove-node --slots 20 " BRIEF_TRAFFIC);
    assert_every_guarantee_was_checked();
    assert_true(figure("checks", "failed") == 0);
}

static void a_failover_is_timed_until_the_new_primary_serves(void **state)
{
    (void)state;
    run("failover --case sentinel-manual " BRIEF_TRAFFIC);
    assert_every_guarantee_was_checked();
    assert_true(figure("cases", "serving_ms") > 0);
}

static void hits_are_compared_with_a_plain_server(void **state)
{
    (void)state;
    run("topology-hits --peer tls --case zipf --threads 1 " BRIEF_ROUNDS " --json");
    assert_true(figure("summary", "geometric_mean") > 0);
}

static void the_costs_of_a_client_are_measured(void **state)
{
    (void)state;
    run("clients --case plain " FEW_CLIENTS);
    assert_true(figure("idle", "connections") > 0);
    assert_true(figure("reconnect", "connections") >= 2);
    run("clients --case tracking-table " FEW_CLIENTS);
    assert_true(figure_in_row("tracking_table", 1, "per_further_reader") > 0);
    run("clients --case fan-out " FEW_CLIENTS);
    assert_true(figure("fan_out", "write_heard_ns") > 0);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return EXIT_FAILURE;
    l1bench = argv[1];
    const struct CMUnitTest tests[] = {
        CASE_WITH_CLEAN_UP(traffic_is_checked_while_a_node_is_added_and_removed),
        CASE_WITH_CLEAN_UP(a_failover_is_timed_until_the_new_primary_serves),
        CASE_WITH_CLEAN_UP(hits_are_compared_with_a_plain_server),
        CASE_WITH_CLEAN_UP(the_costs_of_a_client_are_measured),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
