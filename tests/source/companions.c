/* What sources keep in Redis: its place, its frozen format, and the script that others run on it.
 */
#include "sources.h"

#include "child.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <unistd.h>

enum {
    SHORT_KEYS = 1 + 3 + 9 + 27 + 81,
    BRACED_KEYS = SHORT_KEYS + 6
};

/* Every string of up to four of '{', '}' and 'a', and then some longer ones. */
static const char *braced_key(size_t index)
{
    static const char *const longer[BRACED_KEYS - SHORT_KEYS] = {
        "{}{a}", "{a}{b}", "{{a}}", "user:{42}:name", "a}b{c", "caf\xc3\xa9 \xff"};
    static char short_keys[SHORT_KEYS][5];
    if (index >= SHORT_KEYS)
        return longer[index - SHORT_KEYS];
    char *end = short_keys[index];
    for (size_t rest = index; rest > 0; rest = (rest - 1) / 3)
        *end++ = "{}a"[(rest - 1) % 3];
    return short_keys[index];
}

CASE_ON(ON_PLAIN, a_companion_is_in_its_keys_slot_whatever_the_braces)
{
    redis_server node;
    assert_true(redis_server_prepare(&node, MODE_CLUSTER_NODE) && redis_server_restart(&node));
    redisContext *cluster = client_connect(&node);
    open_source(t);
    for (size_t i = 0; i < BRACED_KEYS; i++) {
        const char *key = braced_key(i);
        assert_read(t->source, key, ABSENT);
        l1_bytes companion = find_companion(t, key);
        assert_true(companion.len > 0);
        assert_int_equal(
            client_integer(cluster, "CLUSTER KEYSLOT %b", companion.data, companion.len),
            client_integer(cluster, "CLUSTER KEYSLOT %s", key));
    }
    redisFree(cluster);
    redis_server_stop(&node);
}

static void open_as_user(fixture *t, const char *rule)
{
    client_run(t->other, "ACL SETUSER app on >secret ~row:* -@all +hello +client +ping +get +pttl "
                         "+set +del +eval +pexpire");
    client_run(t->other, "ACL SETUSER app +time +strlen +getrange +setrange +bitop %s", rule);
    use_prefix(t, "row:");
    t->options.url = login_url(t, "app:secret");
    open_source(t);
}

CASE_ON(ON_UNSHARDED, an_acl_for_the_keys_prefix_is_enough)
{
    t->source_options.stale_ms = HOUR_MS;
    open_as_user(t, "on");
    load_into_l1(t, "row:1", "v1");
    load_into_l1(t, "row:{2}", ABSENT);
    assert_ok(invalidate(t->source, "row:1"));
    assert_ok(l1_del(t->cache, l1_str("row:{2}")));
    assert_int_equal(client_integer(t->other, "DBSIZE"), 0);
    assert_int_equal(source_stats(t->source).offline_loads, 0);
    assert_read(t->source, "forbidden", "L1_ERR_AUTH");
}

CASE_ON(ON_UNSHARDED, it_covers_a_filter_and_a_rate_that_are_named_within_the_prefix)
{
    t->source_options.key_prefix = "row:meta:";
    t->source_options.filter_keys = 1000;
    t->source_options.max_loads_per_second = 1000;
    open_as_user(t, "on");
    l1_rebuild *rebuild = NULL;
    assert_ok(l1_rebuild_begin(t->source, &rebuild));
    assert_ok(invalidate(t->source, "row:1"));
    assert_ok(l1_rebuild_commit(rebuild));
    assert_read(t->source, "row:1", "row:1");
    assert_read(t->source, "row:2", ABSENT);
    assert_true(client_count_calls(t->other, "time") > 0);
    assert_null(strstr(client_text(t->other, "INFO errorstats"), "errorstat_"));
}

CASE_ON(ON_UNSHARDED, a_user_who_may_not_run_scripts_is_told_so)
{
    open_as_user(t, "-eval");
    assert_read(t->source, "row:1", "L1_ERR_AUTH");
    assert_true(mentions(l1_last_error(), "eval"));
    assert_int_equal(t->origin.loads, 0);
}

CASE_ON(ON_UNSHARDED, so_is_one_who_may_not_run_a_command_inside_a_script)
{
    open_as_user(t, "-set");
    assert_read(t->source, "row:1", "L1_ERR_AUTH");
    assert_int_equal(t->origin.loads, 0);
}

CASE_ON(ON_UNSHARDED, a_user_who_may_not_delete_a_companion_can_still_set)
{
    open_as_user(t, "-del");
    assert_ok(set_text(t->cache, "row:1", "v1"));
    assert_stored(t, "row:1", "v1");
}

/* The path is relative to the project's root, where the suite is run. */
static void run_invalidation_script(fixture *t, const char *key)
{
    const char *const arguments[] = {
        "redis-cli", "-s", t->server.socket_path, "--eval", "docs/examples/invalidate.lua",
        key,         NULL};
    posix_spawn_file_actions_t quiet;
    posix_spawn_file_actions_init(&quiet);
    posix_spawn_file_actions_addopen(&quiet, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child = 0;
    int error = posix_spawnp(&child, arguments[0], &quiet, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&quiet);
    assert_int_equal(error, 0);
    child_finish(child);
}

CASE_ON(ON_PLAIN, the_script_fences_a_load_whatever_the_braces)
{
    open_source(t);
    for (size_t i = 0; i < BRACED_KEYS; i++) {
        l1_load *ticket = take_ticket(t->source, braced_key(i));
        run_invalidation_script(t, braced_key(i));
        if (fill_ticket(ticket, "v1") != L1_NOT_STORED)
            fail_msg("the load of '%s' was not fenced", braced_key(i));
    }
    assert_int_equal(client_integer(t->other, "DBSIZE"), 0);
}

CASE_ON(ON_PLAIN, the_script_removes_a_value_or_an_absence)
{
    static const char *const states[] = {"v1", ABSENT, "v2"};
    t->source_options.stale_ms = HOUR_MS;
    open_source(t);
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        load_into_l1(t, "k", states[i]);
        run_invalidation_script(t, "k");
        assert_int_equal(client_integer(t->other, "DBSIZE"), 0);
        sync_fleet(t);
    }
}

/* Running fleets hold these very bytes, so a change that fails here needs a new version. */
#define COMPANION_OF_K "k~l1~\x9e\x88"
#define DIGEST_OF_V1 "699a96a965cd390d"

static void plant(fixture *t, const char *record, int ttl_ms)
{
    client_run(t->other, "SET %s %s PX %d", COMPANION_OF_K, record, ttl_ms);
    sync_fleet(t);
}

CASE(records_are_written_in_the_frozen_format)
{
    t->source_options.stale_ms = MINUTE_MS;
    l1_load *ticket = take_ticket(open_source(t), "k");
    const char *lease = formatted("%s", client_text(t->other, "GET %s", COMPANION_OF_K));
    int matched_len = -1;
    (void)sscanf(lease, "l1v1 lease %*[0-9a-f] %*[0-9] %*s %*[0-9]%n", &matched_len);
    bool is_whole = matched_len == (int)strlen(lease);
    assert_ok(fill_ticket(ticket, "v1"));
    assert_true(is_whole);
    assert_stored(t, COMPANION_OF_K, "l1v1 value " DIGEST_OF_V1 " 60000");
    assert_ok(invalidate(t->source, "k"));
    assert_read(t->source, "k", ABSENT);
    assert_stored(t, COMPANION_OF_K, "l1v1 absent");
}

CASE(a_frozen_absence_is_read)
{
    origin_put(&t->origin, "k", "v1");
    plant(t, "l1v1 absent", HOUR_MS);
    assert_read(open_source(t), "k", ABSENT);
}

CASE(a_frozen_value_record_is_read)
{
    t->source_options.stale_ms = 2 * MINUTE_MS;
    origin_put(&t->origin, "k", FAILED);
    client_run(t->other, "SET k v1 PX %d", HOUR_MS);
    plant(t, "l1v1 value " DIGEST_OF_V1 " 120000", HOUR_MS);
    assert_read(open_source(t), "k", "v1");
    leave_ttl(t, "k", MINUTE_MS);
    assert_read(t->source, "k", STALE("v1"));
    plant(t, "l1v1 value 0123456789abcdef 120000", HOUR_MS);
    assert_read(t->source, "k", "v1");
}

CASE(a_frozen_lease_is_held_until_only_its_rest_is_left)
{
    static const char lease[] =
        "l1v1 lease 00112233445566778899aabbccddeeff 120000 " DIGEST_OF_V1 " 120000";
    t->source_options.stale_ms = 2 * MINUTE_MS;
    origin_put(&t->origin, "k", "v2");
    client_run(t->other, "SET k v1 PX %d", MINUTE_MS);
    plant(t, lease, HOUR_MS);
    assert_read(open_source(t), "k", STALE("v1"));
    assert_int_equal(t->origin.loads, 0);
    plant(t, lease, MINUTE_MS);
    await_read(t->source, "k", "v2");
}

CASE(a_damaged_record_hides_no_value)
{
    static const char *const records[] = {
        "", "l1v1", "l1v1 value", "l1v1 value zz -1", "l1v1 lease", "l1v9 something new"};
    t->source_options.stale_ms = HOUR_MS;
    client_run(t->other, "SET k v1 PX %d", MINUTE_MS);
    open_source(t);
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        plant(t, records[i], HOUR_MS);
        assert_read(t->source, "k", "v1");
    }
}
