/* A slot that is on its way to another node, or has arrived. Most of this Redis never announces. */
#include "nodes.h"
#include "sources.h"

static redis_server *begin_move(fixture *t, const char *key)
{
    redis_server *target = stranger_to(t, key);
    assert_done(t, cluster_begin_move(t->deployment, slot_for(t, key), target));
    return target;
}

static void finish_move(fixture *t, const char *key, redis_server *target)
{
    assert_done(t, cluster_finish_move(t->deployment, slot_for(t, key), target));
}

static void move_slot(fixture *t, const char *key)
{
    finish_move(t, key, begin_move(t, key));
}

static void seize_slot(fixture *t, const char *key, redis_server *target)
{
    assert_done(t, cluster_seize_slot(t->deployment, slot_for(t, key), target));
}

/* The two ways to be sure of seeing a change: G4, and else G2. */
static void open_to_catch_up(fixture *t, bool by_sync)
{
    close_caches(t);
    t->options.max_staleness_ms = by_sync ? 10 * PATIENCE_MS : BRIEF_MS;
    open_cache(t);
}

static void catch_up(fixture *t, bool by_sync)
{
    if (by_sync)
        assert_ok(l1_sync(t->cache));
    else
        wait_out(now_ms(), BRIEF_MS);
}

CASE_ON(ON_CLUSTER | ON_TLS_CLUSTER, reads_and_writes_follow_moved)
{
    open_cache(t);
    client_run(t->other, "SET k v1");
    move_slot(t, "k");
    assert_get(t->cache, "k", "v1");
    move_slot(t, "k");
    assert_ok(set_text(t->cache, "k", "v2"));
    assert_stored(t, "k", "v2");
    move_slot(t, "k");
    assert_ok(l1_del(t->cache, l1_str("k")));
    assert_get(t->cache, "k", ABSENT);
    assert_coherent(t, "k");
}

CASE_ON(ON_CLUSTER, a_key_that_has_left_is_read_through_ask_and_never_goes_stale)
{
    open_cache(t);
    put_in_l1(t, "k", "v1");
    put_in_l1(t, "{k}stays", "v1");
    redis_server *target = begin_move(t, "k");
    assert_done(t, cluster_move_key(t->deployment, "k", target));
    await_peek(t->cache, "k", NOT_CACHED);
    assert_get(t->cache, "k", "v1");
    assert_true(count_errors(owner_of(t, "k"), "ASK") > 0);

    client_run(t->other, "SET k v2");
    assert_get(t->cache, "k", "v2");
    l1_bytes keys[] = {l1_str("{k}stays"), l1_str("k"), l1_str("{k}missing")};
    l1_value values[COUNT_OF(keys)];
    assert_ok(l1_mget(t->cache, keys, COUNT_OF(keys), values));
    assert_string_equal(formatted("%s %s %s", value_text(&values[0]), value_text(&values[1]),
                                  value_text(&values[2])),
                        "v1 v2 " ABSENT);
    release_all(values, COUNT_OF(values));
    finish_move(t, "k", target);
    assert_coherent(t, "k");
}

CASE_ON(ON_CLUSTER, writes_in_a_moving_slot_land_wherever_their_keys_are)
{
    static const char *const keys[] = {"{k}left", "{k}stays", "{k}new"};
    call *writes[COUNT_OF(keys)];
    open_cache(t);
    put_in_l1(t, keys[0], "v1");
    put_in_l1(t, keys[1], "v1");
    redis_server *target = begin_move(t, "k");
    assert_done(t, cluster_move_key(t->deployment, keys[0], target));
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        writes[i] = start_set(t->cache, keys[i], "v2");

    finish_move(t, "k", target);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        assert_outcome(writes[i], SUCCEEDED);
        assert_string_equal(client_text(direct(target), "GET %s", keys[i]), "v2");
        assert_get(t->cache, keys[i], "v2");
    }
}

/* Its script names the key and the companion, and a node that has not got both will not run it. */
CASE_ON(ON_CLUSTER, a_load_waits_out_tryagain_and_runs_once)
{
    open_source(t);
    redis_server *target = begin_move(t, "row:1");
    call *read = start_read(t->source, "row:1");
    WAIT_UNTIL(count_errors(target, "TRYAGAIN") > 0);
    finish_move(t, "row:1", target);
    assert_outcome(read, "row:1");
    assert_stored(t, "row:1", "row:1");
    assert_int_equal(t->origin.loads, 1);
}

CASE_ON(ON_CLUSTER, a_write_fences_a_load_whose_lease_has_moved_ahead)
{
    open_source(t);
    l1_load *ticket = take_ticket(t->source, "k");
    l1_bytes lease = find_companion(t, "k");
    char name[32];
    memcpy(name, lease.data, lease.len);
    redis_server *source = owner_of(t, "k");
    redis_server *target = begin_move(t, "k");
    client_run(direct(source), "MIGRATE 127.0.0.1 %d %b 0 %d", target->port, name, lease.len,
               PATIENCE_MS);

    call *write = start_set(t->cache, "k", "written");
    finish_move(t, "k", target);
    const char *written = call_outcome(write);
    assert_status(fill_ticket(ticket, "loaded"), L1_NOT_STORED);
    assert_string_equal(written, SUCCEEDED);
    assert_stored(t, "k", "written");
}

/* The path is relative to the project's root, where the suite is run. */
static bool try_invalidation_script(fixture *t, const char *key)
{
    char script[4096] = "";
    FILE *file = fopen("docs/examples/invalidate.lua", "r");
    assert_non_null(file);
    assert_true(fread(script, 1, sizeof script - 1, file) > 0);
    fclose(file);
    return client_try(t->other, "EVAL %s 1 %s", script, key);
}

CASE_ON(ON_CLUSTER, the_invalidation_script_fails_rather_than_miss_a_lease_that_has_not_moved)
{
    open_source(t);
    l1_load *ticket = take_ticket(t->source, "k");
    redis_server *target = begin_move(t, "k");
    bool succeeded = try_invalidation_script(t, "k");
    finish_move(t, "k", target);
    assert_true(succeeded || try_invalidation_script(t, "k"));
    assert_status(fill_ticket(ticket, "loaded"), L1_NOT_STORED);
}

CASE_ON(ON_CLUSTER, an_absence_ends_when_the_key_is_created_through_ask)
{
    for (int by_sync = 0; by_sync < 2; by_sync++) {
        open_to_catch_up(t, by_sync);
        put_in_l1(t, "k", ABSENT);
        redis_server *target = begin_move(t, "k");
        client_run(t->other, "SET k v1");
        catch_up(t, by_sync);
        assert_get(t->cache, "k", "v1");
        finish_move(t, "k", target);
    }
}

CASE_ON(ON_CLUSTER, a_sources_absence_ends_when_the_key_is_created_through_ask)
{
    for (int by_sync = 0; by_sync < 2; by_sync++) {
        client_run(t->other, "FLUSHALL");
        open_to_catch_up(t, by_sync);
        assert_ok(try_open_source(t, t->cache));
        load_into_l1(t, "k", ABSENT);
        redis_server *target = begin_move(t, "k");
        client_run(t->other, "SET k v1");
        catch_up(t, by_sync);
        assert_read(t->source, "k", "v1");
        finish_move(t, "k", target);
    }
}

CASE_ON(ON_CLUSTER, an_absence_ends_when_the_key_is_created_on_a_new_owner)
{
    for (int by_sync = 0; by_sync < 2; by_sync++) {
        open_to_catch_up(t, by_sync);
        put_in_l1(t, "k", ABSENT);
        move_slot(t, "k");
        client_run(t->other, "SET k v1");
        catch_up(t, by_sync);
        assert_get(t->cache, "k", "v1");
    }
}

CASE_ON(ON_CLUSTER, a_slot_that_is_taken_by_force_loses_its_entries)
{
    for (int by_sync = 0; by_sync < 2; by_sync++) {
        redis_server *target = stranger_to(t, "k");
        const char *far = key_on(t, target, "far");
        open_to_catch_up(t, by_sync);
        put_in_l1(t, far, "v1");
        put_in_l1(t, "k", "v1");
        put_in_l1(t, "{k}lost", "v1");
        seize_slot(t, "k", target);
        client_run(t->other, "SET k v2");
        catch_up(t, by_sync);
        assert_peek(t->cache, "{k}lost", NOT_CACHED);
        assert_get(t->cache, "k", "v2");
        await_peek(t->cache, far, "v1");
        assert_coherent(t, "k");
    }
}

/* Every map that the cache reads has the same owner, but the key is gone. */
CASE_ON(ON_CLUSTER, a_slot_that_is_taken_and_taken_back_loses_its_entries)
{
    redis_server *owner = owner_of(t, "k");
    open_cache(t);
    put_in_l1(t, "k", "v1");
    seize_slot(t, "k", stranger_to(t, "k"));
    seize_slot(t, "k", owner);
    assert_stored(t, "k", NOTHING);
    assert_ok(l1_sync(t->cache));
    assert_get(t->cache, "k", ABSENT);
}
