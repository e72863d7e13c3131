/* l1bench as a user runs it. The argument is its path. No case depends on a speed. */
#include "running.h"
#include "wait.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define BRIEF_WORKLOAD "--keys 50 --duration 0.1 --json"
#define ENDLESS_WORKLOAD "--keys 50 --duration 600"
#define SMALL_FLEET "--processes 2 --threads 2"

static void assert_only_the_foreign_key_is_left(void)
{
    assert_int_equal(client_integer(t.other, "DBSIZE"), 1);
    assert_string_equal(client_text(t.other, "GET l1bench:foreign"), "kept");
    assert_int_equal(client_integer(t.other, "TTL l1bench:foreign"), -1);
    assert_int_equal(client_count_calls(t.other, "flushall"), 0);
    assert_int_equal(client_count_calls(t.other, "flushdb"), 0);
    assert_int_equal(client_count_calls(t.other, "config|set"), 0);
}

static void a_workload_is_checked_and_leaves_the_users_redis_as_it_was(void **state)
{
    (void)state;
    const char *url = start_users_redis();
    static const char *const modes[] = {"optin", "bcast"};
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        run(formatted("--url %s --tracking %s --max-staleness-ms 50 " BRIEF_WORKLOAD, url,
                      modes[i]));
        assert_true(figure("speed", "reads_per_s") > 0);
        assert_true(figure("checks", "correct") > 0);
        assert_true(figure("checks", "stale") == 0);
        assert_only_the_foreign_key_is_left();
    }
}

static void both_clients_follow_the_url_and_stay_under_the_prefix(void **state)
{
    (void)state;
    start_users_redis();
    client_run(t.other, "ACL SETUSER bench on >hunter2 ~team:* +@all -@dangerous");
    /* Redis 6.2 counts all of CLIENT as dangerous. */
    client_run(t.other, "ACL SETUSER bench +client|tracking +client|caching");
    client_run(t.other, "ACL SETUSER default -get -set -unlink");
    run(formatted("--url 'unix://bench:hunter2@%s?db=3' --prefix team: " BRIEF_WORKLOAD,
                  t.server.socket_path));
    assert_null(strstr(t.printed, "hunter2"));
    assert_null(strstr(client_text(t.other, "INFO keyspace"), "db3"));
}

static void no_mistake_or_refusal_shows_the_password(void **state)
{
    (void)state;
    static const char *const without_auth[] = {"--rename-command", "AUTH", "", NULL};
    static const char *const mistakes[] = {"--ulr=", "-url=", "--keys --url=", "--json=", ""};
    assert_true(redis_server_start(&t.server, without_auth));
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        start(formatted("%sdefault:hunter2@127.0.0.1:%d", mistakes[i], t.server.port));
        expect_end(2, "l1bench");
        assert_null(strstr(t.complaints, "hunter2"));
    }
    start(formatted("--url default:hunter2@127.0.0.1:%d", t.server.port));
    expect_end(1, "AUTH");
    assert_null(strstr(t.complaints, "hunter2"));
}

static void an_interrupt_removes_the_keys(void **state)
{
    (void)state;
    start(formatted("--url %s " ENDLESS_WORKLOAD, start_users_redis()));
    WAIT_UNTIL(client_count_calls(t.other, "set") > 100);
    assert_non_null(strstr(client_text(t.other, "INFO keyspace"), "keys=51,expires=50"));
    kill(t.child, SIGINT);
    expect_end(DIED_OF_SIGNAL + SIGINT, "");
    assert_only_the_foreign_key_is_left();
}

static void an_error_removes_the_keys(void **state)
{
    (void)state;
    start(formatted("--url %s " ENDLESS_WORKLOAD, start_users_redis()));
    WAIT_UNTIL(client_count_calls(t.other, "set") > 100);
    client_run(t.other, "ACL SETUSER default -set");
    expect_end(1, "NOPERM");
    assert_only_the_foreign_key_is_left();
}

/* Another client keeps undoing the writes, which looks to a reader just like a stale cache. */
static void reads_of_an_old_version_fail_the_run(void **state)
{
    (void)state;
    static const char restore_version_0[] =
        "for _, key in ipairs(redis.call('KEYS', 'l1bench:*:*')) do "
        "redis.call('SET', key, string.rep('\\0', 64), 'XX', 'KEEPTTL') end";
    start(formatted("--url %s --distribution hot --threads 1 --max-staleness-ms 5 --write-rate 50 "
                    "--duration 0.5 --json",
                    start_users_redis()));
    siginfo_t ended = {0};
    while (waitid(P_PID, (id_t)t.child, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 &&
           !ended.si_pid) {
        client_run(t.other, "EVAL %s 0", restore_version_0);
        usleep(1000);
    }
    expect_end(1, "wrong values");
    assert_true(figure("checks", "stale") > 0);
    assert_only_the_foreign_key_is_left();
}

static void scenarios_that_take_a_url_leave_the_users_redis_as_it_was(void **state)
{
    (void)state;
    const char *url = start_users_redis();
    static const char *const scenarios[] = {"churn", "misses --threads 3", "invalidation"};
    for (size_t i = 0; i < COUNT_OF(scenarios); i++) {
        run(formatted("%s --url %s " BRIEF_ROUNDS, scenarios[i], url));
        assert_only_the_foreign_key_is_left();
    }
}

static void every_scenario_runs_on_a_private_redis(void **state)
{
    (void)state;
    static const char *const runs[][3] = {
        {"hits " BRIEF_ROUNDS, "summary", "geometric_mean"},
        {"sizes --case zipf --threads 1 " BRIEF_ROUNDS, "summary", "geometric_mean"},
        {"mget " BRIEF_ROUNDS, "summary", "geometric_mean"},
        {"source-hits --threads 1 " BRIEF_ROUNDS, "summary", "geometric_mean"},
        {"field-hits --case zipf --threads 1 " BRIEF_ROUNDS, "summary", "geometric_mean"},
        {"dropping --keys 100 --rounds 1", "dropping", "next_gone_ns"},
        {"loop-hits --threads 1 --case hot " BRIEF_ROUNDS, "summary", "geometric_mean"},
        {"loop-misses " BRIEF_ROUNDS, "cases", "speedup"},
        {"churn " BRIEF_ROUNDS, "seen", "reads_per_s"},
        {"misses --threads 3 " BRIEF_ROUNDS, "cases", "speedup"},
        {"invalidation " BRIEF_ROUNDS, "cases", "writes"},
        {"growth --keys 20 --rounds 1", "growth", "cpu_ratio"},
        {"memory --keys 100 --memory 1M --duration 0.01", "entries", "payload_bytes"}};
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        run(formatted("%s --json", runs[i][0]));
        assert_true(figure(runs[i][1], runs[i][2]) > 0);
    }
}

static void a_stampede_reaches_the_origin_once_through_a_source(void **state)
{
    (void)state;
    run("stampede " SMALL_FLEET " --load-time 0.02 --rounds 2 --json");
    assert_true(figure("cases", "reads") == 8);
    assert_true(figure("cases", "per_key") >= 1);
    assert_true(figure_in_row("cases", 1, "per_key") == 1);
    assert_true(figure_in_row("cases", 1, "woken_max_ns") > 0);
}

static void a_hot_key_is_read_under_each_defence(void **state)
{
    (void)state;
    run("expiry " SMALL_FLEET " --read-rate 400 --load-time 0.002 --ttl 0.04 --rounds 2 --json");
    assert_true(figure("cases", "waited") == figure("cases", "queries"));
    for (int row = 0; row < 4; row++)
        assert_true(figure_in_row("cases", row, "reads") > 0);
}

static void unknown_keys_are_stopped_by_the_filter_and_by_remembered_absence(void **state)
{
    (void)state;
    run("penetration " SMALL_FLEET " --keys 2000 --rounds 1 --round-time 0.002 --json");
    assert_true(figure("cases", "origin_percent") == 100);
    assert_true(figure_in_row("cases", 2, "origin_percent") < 5);
    assert_true(figure_in_row("cases", 4, "queries") == 1);
    assert_true(figure_in_row("cost", 3, "in_hits") > 0);
}

static void the_origin_is_metered_through_an_avalanche(void **state)
{
    (void)state;
    run("avalanche --processes 2 --threads 6 --keys 200 --read-rate 1000 --duration 0.15 "
        "--json");
    assert_true(figure("origin", "peak_per_s") <= figure("cases", "queries"));
    assert_true(figure_in_row("origin", 6, "peak_at_once") <=
                figure_in_row("origin", 6, "limit_at_once"));
}

static void every_forced_race_is_lost_without_a_source_and_none_with_one(void **state)
{
    (void)state;
    run("races --keys 30 --json");
    assert_true(figure("cases", "old_stored") == 30);
    assert_true(figure("cases", "old_reads") == 30);
    assert_true(figure_in_row("cases", 1, "old_stored") == 0);
}

static void mistakes_in_the_command_line_are_named(void **state)
{
    (void)state;
    static const char *const mistakes[][2] = {
        {"--threads 0", "--threads takes a whole number from 1"},
        {"--keys 10,000", "not \"10,000\""},
        {"--memory 12X", "may end in K, M or G"},
        {"--duration nan", "--duration takes"},
        {"--tracking b", "optin bcast"},
        {"--trace no-such-trace", "No such file"},
        {"--trace no-such-trace --keys 5", "leave out --keys"},
        {"--url 127.0.0.1:1:1", "--url"},
        {"--speed", "--speed"},
        {"hit", "no scenario \"hit\""},
        {"hits --case cold", "hot zipf uniform"},
        {"hits --write-rate 5", "does not take --write-rate"},
        {"avalanche --url redis://unused", "needs a private Redis"},
        {"misses --keys 1 --case set --peer tracked", "no case runs"}};
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        start(mistakes[i][0]);
        expect_end(2, mistakes[i][1]);
    }
    run("--help");
    assert_non_null(strstr(t.printed, "--max-staleness-ms"));
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return EXIT_FAILURE;
    l1bench = argv[1];
    const struct CMUnitTest tests[] = {
        CASE_WITH_CLEAN_UP(a_workload_is_checked_and_leaves_the_users_redis_as_it_was),
        CASE_WITH_CLEAN_UP(both_clients_follow_the_url_and_stay_under_the_prefix),
        CASE_WITH_CLEAN_UP(no_mistake_or_refusal_shows_the_password),
        CASE_WITH_CLEAN_UP(an_interrupt_removes_the_keys),
        CASE_WITH_CLEAN_UP(an_error_removes_the_keys),
        CASE_WITH_CLEAN_UP(reads_of_an_old_version_fail_the_run),
        CASE_WITH_CLEAN_UP(scenarios_that_take_a_url_leave_the_users_redis_as_it_was),
        CASE_WITH_CLEAN_UP(every_scenario_runs_on_a_private_redis),
        CASE_WITH_CLEAN_UP(a_stampede_reaches_the_origin_once_through_a_source),
        CASE_WITH_CLEAN_UP(a_hot_key_is_read_under_each_defence),
        CASE_WITH_CLEAN_UP(unknown_keys_are_stopped_by_the_filter_and_by_remembered_absence),
        CASE_WITH_CLEAN_UP(the_origin_is_metered_through_an_avalanche),
        CASE_WITH_CLEAN_UP(every_forced_race_is_lost_without_a_source_and_none_with_one),
        CASE_WITH_CLEAN_UP(mistakes_in_the_command_line_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
