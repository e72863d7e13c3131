/* Invalidation by prefix: plain bytes, across the fleet, and with loads in flight fenced. */
#include "nodes.h"
#include "writing.h"

static void drop_prefix(l1_source *source, const char *prefix)
{
    assert_ok(l1_source_invalidate_prefix(source, l1_str(prefix), 0));
}

CASE(values_and_absences_under_it_leave_redis_and_every_l1)
{
    t->source_options.stale_ms = HOUR_MS;
    open_source(t);
    static const struct {
        const char *key, *value;
        bool goes;
    } rows[] = {{"user:1", "v1", true}, {"user:", "v1", true},    {"user:{2}", ABSENT, true},
                {"user", "v1", false},  {"users", ABSENT, false}, {"a:user:1", "v1", false}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        load_into_l1(t, rows[i].key, rows[i].value);
        origin_put(&t->origin, rows[i].key, "v2");
    }
    drop_prefix(open_source(t), "user:");
    drop_prefix(t->sources[1], "unknown:");
    sync_fleet(t);
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_read(t->source, rows[i].key, rows[i].goes ? "v2" : rows[i].value);
}

static const char *drop_and_read(void *source, const char *key)
{
    l1_status status = l1_source_invalidate_prefix(source, l1_str("user:"), 0);
    return status == L1_OK ? source_text(source, key) : l1_status_name(status);
}

CASE(the_caller_reads_no_old_value_afterwards_however_late_the_pushes_are)
{
    use_proxy(t);
    open_source(t);
    assert_late_pushes_do_no_harm(t, drop_and_read, "user:1", "v1");
    assert_late_pushes_do_no_harm(t, drop_and_read, "user:2", ABSENT);
}

CASE(every_byte_of_a_prefix_stands_for_itself)
{
    static const l1_bytes prefixes[] = {BYTES("*"),   BYTES("a?"),     BYTES("a*b"),  BYTES("[ab]"),
                                        BYTES("[^"),  BYTES("a\\"),    BYTES("\\a"),  BYTES("a\0"),
                                        BYTES("{a}"), BYTES("{}"),     BYTES("\xff"), BYTES("a%"),
                                        BYTES("a."),  BYTES("a \r\n"), BYTES("ab"),   BYTES("b")};
    open_source(t);
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        client_run(t->other, "SET %b:1 v1", prefixes[i].data, prefixes[i].len);
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        assert_ok(l1_source_invalidate_prefix(t->source, prefixes[i], 0));
        for (size_t key = 0; key < COUNT_OF(prefixes); key++) {
            l1_bytes stem = prefixes[key];
            assert_int_equal(client_integer(t->other, "EXISTS %b:1", stem.data, stem.len), key > i);
        }
    }
}

CASE_ON(ON_ONE_SERVER, it_takes_any_programs_strings_and_leaves_other_types)
{
    client_run(t->other, "SET user:1 v1");
    client_run(t->other, "HSET user:2 field v1");
    client_run(t->other, "RPUSH user:3 v1");
    client_run(t->other, "CONFIG SET maxmemory 1");
    drop_prefix(open_source(t), "user:");
    assert_stored(t, "user:1", NOTHING);
    assert_int_equal(client_integer(t->other, "EXISTS user:2 user:3"), 2);
}

CASE(a_prefix_that_fits_only_a_companion_does_not_take_its_key)
{
    t->source_options.stale_ms = HOUR_MS;
    open_source(t);
    load_into_l1(t, "k", "v1");
    drop_prefix(t->source, "k~");
    assert_stored(t, "k", "v1");
}

static void fence_two_loads(fixture *t)
{
    l1_load *inside = take_ticket(open_source(t), "user:1");
    l1_load *outside = take_ticket(t->source, "order:1");
    drop_prefix(open_source(t), "user:");
    l1_status outcomes[] = {fill_ticket(inside, "v1"), fill_ticket(outside, "v1")};
    assert_status(outcomes[0], L1_NOT_STORED);
    assert_ok(outcomes[1]);
    assert_stored(t, "user:1", NOTHING);
    assert_ok(fill_ticket(take_ticket(t->source, "user:1"), "v2"));
}

CASE(a_load_of_a_key_that_is_not_there_yet_is_fenced)
{
    fence_two_loads(t);
}

CASE(so_is_one_that_parked_a_marker)
{
    t->source_options.flags |= L1_EXCLUSIVE_KEYS;
    fence_two_loads(t);
}

CASE(a_put_that_is_under_way_is_fenced)
{
    use_write_through(t);
    call *slow = start_held_put(t, open_source(t), AFTER_COMMIT, "user:1", "v1");
    origin_put(&t->origin, "user:1", "v2");
    drop_prefix(open_source(t), "user:");
    origin_release(&t->origin);
    assert_outcome(slow, SUCCEEDED);
    assert_tiers_agree(t, "user:1");
}

enum {
    CROWD = 5000,
    TICKETS = 60
};

static const char *drop_users(void *source)
{
    return l1_status_name(l1_source_invalidate_prefix(source, l1_str("user:"), 0));
}

/* A load that ends during the scan swaps its lease for a value, which the scan may have passed. */
CASE(loads_that_end_while_it_scans_are_not_left_behind)
{
    keys_create(t->other, "crowd", CROWD, 8);
    key_set users = keys_name("user", TICKETS);
    l1_load *tickets[TICKETS];
    open_source(t);
    for (size_t i = 0; i < TICKETS; i++)
        tickets[i] = take_ticket(t->source, users.keys[i].data);
    use_proxy(t);
    l1_source *slow = open_source(t);
    proxy_delay(t->proxy, COMMAND_REPLIES, 2);
    call *dropping = start_call(drop_users, slow);
    WAIT_UNTIL(client_count_calls(t->other, "scan") > 1 || call_has_ended(dropping));
    for (size_t i = 0; i < TICKETS; i++)
        fill_ticket(tickets[i], "old");
    proxy_delay(t->proxy, COMMAND_REPLIES, 0);
    assert_outcome(dropping, SUCCEEDED);
    for (size_t i = 0; i < TICKETS; i++)
        assert_stored(t, (const char *)users.keys[i].data, NOTHING);
}

CASE(thousands_of_keys_go_in_steps)
{
    key_set users = keys_create(t->other, "user", CROWD, 8);
    key_set orders = keys_create(t->other, "order", 100, 8);
    drop_prefix(open_source(t), "user:");
    assert_int_equal(client_count_calls(t->other, "keys"), 0);
    assert_true(client_count_calls(t->other, "scan") >= 3);
    assert_int_equal(keys_count_wrong(&users, t->cache), users.count);
    assert_reads_all(t->cache, &orders);
}

CASE(a_refusal_or_a_silent_redis_is_reported)
{
    client_run(t->other, "SET user:1 v1");
    open_source(t);
    client_run(t->other, "CONFIG SET min-replicas-to-write 9");
    assert_fails(l1_source_invalidate_prefix(t->source, l1_str("user:"), 0), L1_ERR_SERVER,
                 "NOREPLICAS");
    pause_server(t);
    l1_status status = l1_source_invalidate_prefix(t->source, l1_str("user:"), BRIEF_MS / 5);
    resume_server(t);
    assert_status(status, L1_ERR_TIMEOUT);
}

CASE_ON(ON_CLUSTER, a_key_on_a_primary_that_has_no_slot_yet_is_not_overlooked)
{
    assert_read(open_source(t), "row:1", "row:1");
    unsigned slot = slot_for(t, "row:1");
    redis_server *added = cluster_add_node(t->deployment);
    assert_done(t, added);
    assert_done(t, cluster_begin_move(t->deployment, slot, added));
    assert_done(t, cluster_move_key(t->deployment, "row:1", added));
    assert_status(l1_source_invalidate_prefix(t->source, l1_str("row:"), BRIEF_MS), L1_ERR_TIMEOUT);

    assert_done(t, cluster_finish_move(t->deployment, slot, added));
    drop_prefix(t->source, "row:");
    assert_int_equal(client_integer(direct(added), "DBSIZE"), 0);
}

CASE_ON(ON_PLAIN, it_spares_the_sources_own_filter_and_rate)
{
    static const char *const own[] = {"filter:{000}", "writes:{0000}:trace", "rate"};
    t->source_options.key_prefix = "row:meta:";
    open_source(t);
    for (size_t i = 0; i < COUNT_OF(own); i++)
        client_run(t->other, "SET row:meta:%s own", own[i]);
    client_run(t->other, "MSET row:meta:rates v1 row:meta:rose v1");
    assert_ok(l1_source_invalidate_prefix(t->source, l1_str("row:"), 0));
    for (size_t i = 0; i < COUNT_OF(own); i++)
        assert_stored(t, formatted("row:meta:%s", own[i]), "own");
    assert_int_equal(client_integer(t->other, "DBSIZE"), COUNT_OF(own));
}
