/* A cluster that grows and shrinks while it is in use. */
#include "nodes.h"
#include "sources.h"
#include "workload.h"

#include <stdatomic.h>

enum {
    REST_US = 1000,
    MOVED_KEYS = 2 * WORKLOAD_HOT_KEYS,
    ROWS = 8
};

static void move_key_slot(fixture *t, const char *key, redis_server *target)
{
    assert_done(t, cluster_move_slots(t->deployment, slot_for(t, key), 1, target));
}

static redis_server *add_node(fixture *t)
{
    redis_server *added = cluster_add_node(t->deployment);
    assert_done(t, added);
    return added;
}

CASE_ON(ON_CLUSTER, a_new_primary_is_tracked_like_the_others)
{
    const char *keys[SHARD_COUNT + 1] = {[SHARD_COUNT] = "moved"};
    open_cache(t);
    for (size_t i = 0; i < SHARD_COUNT; i++) {
        keys[i] = key_on(t, &t->deployment->nodes[i], "k");
        assert_coherent(t, keys[i]);
    }
    move_key_slot(t, "moved", add_node(t));
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        assert_coherent(t, keys[i]);
}

static void move_busy_slots(fixture *t, redis_server *target)
{
    for (int i = 0; i < MOVED_KEYS; i++) {
        char key[16];
        snprintf(key, sizeof key, "k:%d", i);
        redis_server *next = target ? target : &t->deployment->nodes[i % SHARD_COUNT];
        unsigned slot = slot_for(t, key);
        assert_done(t, cluster_begin_move(t->deployment, slot, next));
        assert_done(t, cluster_move_key(t->deployment, key, next));
        /* Long enough for calls to meet the slot half way. */
        wait_out(now_ms(), 10);
        assert_done(t, cluster_finish_move(t->deployment, slot, next));
    }
    workload_await_progress(500, 100);
}

/* The node that leaves is also the only one in the cache's URL. */
CASE_ON(ON_CLUSTER, no_call_fails_while_a_node_joins_takes_slots_gives_them_up_and_leaves)
{
    redis_server *visitor = add_node(t);
    use_url(t, visitor->url);
    t->options.max_staleness_ms = BRIEF_MS;
    open_cache(t);
    workload_start(t, REST_US);
    workload_await_progress(500, 100);

    move_busy_slots(t, visitor);
    move_busy_slots(t, NULL);
    assert_done(t, cluster_remove_node(t->deployment, visitor));
    wait_out(now_ms(), BRIEF_MS);
    workload_await_progress(500, 100);
    assert_string_equal(workload_stop(), "");
    assert_true(stats_of(t->cache).hits > 0);
    assert_coherent(t, "k:0");
}

typedef struct reloading {
    l1_source *source;
    key_set rows;
    atomic_size_t rounds;
    atomic_bool over;
} reloading;

static const char *invalidate_and_reload(void *context)
{
    reloading *run = context;
    for (uint64_t start_ms = now_ms(); !run->over && keep_waiting(start_ms); run->rounds++) {
        if (l1_source_invalidate(run->source, run->rows.keys, ROWS) != L1_OK ||
            count_rows_read(run->source, &run->rows) != ROWS)
            return l1_last_error();
    }
    return SUCCEEDED;
}

CASE_ON(ON_CLUSTER, a_source_loads_each_row_once_per_invalidation_while_slots_move)
{
    static reloading run;
    run = (reloading){.source = open_source(t), .rows = keys_name("row", ROWS)};
    call *reloader = start_call(invalidate_and_reload, &run);
    for (size_t i = 0; i < 3 * ROWS; i++) {
        size_t rounds = run.rounds;
        const char *key = run.rows.keys[i % ROWS].data;
        move_key_slot(t, key, stranger_to(t, key));
        WAIT_UNTIL(run.rounds > rounds || call_has_ended(reloader));
    }
    run.over = true;
    assert_outcome(reloader, SUCCEEDED);
    assert_int_equal(t->origin.loads, run.rounds * ROWS);
    assert_int_equal(source_stats(t->source).offline_loads, 0);
}
