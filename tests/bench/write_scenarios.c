/* Brief runs of l1bench's scenarios for writes. The argument is its path. */
#include "running.h"

#include <stdlib.h>
#include <string.h>

static void racing_write_through_puts_leave_every_tier_in_agreement(void **state)
{
    (void)state;
    run("write-through --case source --processes 3 --keys 2 --operations 120 --rounds 10 --json");
    assert_true(figure("at_rest", "writes") > 0);
    assert_true(figure("at_rest", "keys_checked") == 20);
    assert_true(figure("at_rest", "wrong_reads") == 0);
}

static void increments_are_counted_once_and_merged(void **state)
{
    (void)state;
    run("counters --case coalescing --processes 2 --keys 10 --operations 2000 --kill-interval 0.05 "
        "--json");
    assert_true(figure("cases", "lost") + figure("cases", "surplus") == 0);
    assert_true(figure("cases", "origin_writes") >= 10);
    start("counters --processes 20");
    expect_end(2, "too few bits");
}

static void the_round_trips_of_a_put_are_counted(void **state)
{
    (void)state;
    run("write-behind --case set-same-core " BRIEF_ROUNDS " --json");
    assert_true(figure("cases", "speedup") > 0);
    assert_float_equal(figure_in_row("per_call", 1, "round_trips"), 1, 0.5);
    assert_true(figure_in_row("per_call", 2, "round_trips") > 1.5);
}

static void a_group_is_in_both_tiers_before_its_invalidation_and_in_neither_after(void **state)
{
    (void)state;
    run("groups --keys 200 --json");
    for (int row = 0; row < 3; row++) {
        assert_true(figure_in_row("keys", row, "redis_before") == 200);
        assert_true(figure_in_row("keys", row, "l1_before") > 0);
        assert_true(figure_in_row("keys", row, "l1_after") == 0);
    }
    assert_true(figure("cases", "slowest_ms") > 0);
}

static void the_server_check_is_printed(void **state)
{
    (void)state;
    const char *url = start_users_redis();
    run(formatted("--url %s --keys 50 --duration 0.01", url));
    assert_non_null(strstr(t.printed, "maxmemory"));
    client_run(t.other, "CONFIG SET maxmemory 1gb");
    client_run(t.other, "CONFIG SET maxmemory-policy allkeys-lru");
    run(formatted("check --url %s --json", url));
    assert_true(figure("summary", "findings") == 0);
    run(formatted("check --url %s --write-behind --json", url));
    assert_true(figure("summary", "findings") == 2);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return EXIT_FAILURE;
    l1bench = argv[1];
    const struct CMUnitTest tests[] = {
        CASE_WITH_CLEAN_UP(racing_write_through_puts_leave_every_tier_in_agreement),
        CASE_WITH_CLEAN_UP(increments_are_counted_once_and_merged),
        CASE_WITH_CLEAN_UP(the_round_trips_of_a_put_are_counted),
        CASE_WITH_CLEAN_UP(a_group_is_in_both_tiers_before_its_invalidation_and_in_neither_after),
        CASE_WITH_CLEAN_UP(the_server_check_is_printed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
