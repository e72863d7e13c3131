/* G1, G2 and G4 for cached commands. */
#include "commands.h"

#include <stdatomic.h>
#include <stdlib.h>

IN_EVERY_MODE;

#define PTTL_REPLY ":-1\r\n"

static void cache_v1(fixture *t)
{
    client_run(t->other, "HSET h f v1");
    cache_reply(t, "HGETALL h", "{f v1}");
    cache_reply(t, "HGET h missing", ABSENT);
    assert_hget(t->cache, "h", "f", "v1");
}

CASE(every_kind_of_change_drops_the_results)
{
    static const char *const changes[][3] = {{"HSET h f v2", "v2", "{f v2}"},
                                             {"HDEL h f", ABSENT, "{}"},
                                             {"DEL h", ABSENT, "{}"},
                                             {"PEXPIREAT h 1", ABSENT, "{}"},
                                             {"RENAME h {h}2", ABSENT, "{}"},
                                             {"FLUSHALL", ABSENT, "{}"},
                                             {"SET h text", "L1_ERR_SERVER", "L1_ERR_SERVER"}};
    open_cache(t);
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        cache_v1(t);
        client_run(t->other, changes[i][0]);
        WAIT_UNTIL(strcmp(hget_text(t->cache, "h", "f"), changes[i][1]) == 0);
        assert_command(t->cache, "HGETALL h", changes[i][2]);
    }
}

CASE_ON(ON_PLAIN, a_strings_value_and_its_ranges_go_together)
{
    open_cache(t);
    for (int round = 0; round < 3; round++) {
        const char *value = round == 1 ? "abc" : "xyz";
        put_in_l1(t, "k", value);
        cache_reply(t, "GETRANGE k 1 2", value + 1);
        assert_peek(t->cache, "k", value);
    }
}

CASE_ON(ON_PLAIN, a_read_of_several_keys_sees_a_change_to_any)
{
    static const char *const keys[] = {"a", "b", "c"};
    open_cache(t);
    for (size_t i = 0; i <= COUNT_OF(keys); i++) {
        for (int pass = 0; pass < 2; pass++)
            assert_command(t->cache, "EXISTS a b c", formatted(":%zu", i));
        client_run(t->other, "SET %s v", keys[i % COUNT_OF(keys)]);
        assert_ok(l1_sync(t->cache));
    }
}

/* Leaves a read of h in flight: Redis has answered it, and the proxy holds the answer. */
static call *start_held_fill(fixture *t)
{
    client_run(t->other, "HSET h f v1");
    open_through_proxy(t);
    proxy_hold(t->proxy, READ_REPLIES);
    call *fill = start_command(t->cache, "HVALS h");
    proxy_await_held(t->proxy, READ_REPLIES, "v1\r\n");
    return fill;
}

static void overtake_fill(fixture *t, const char *change, const char *outcome)
{
    call *fill = start_held_fill(t);
    client_run(t->other, change);
    WAIT_UNTIL(proxy_count_seen(t->proxy, PUSH_REPLIES, "invalidate") > 0);
    proxy_release(t->proxy, READ_REPLIES);
    assert_outcome(fill, "[v1]");
    assert_ok(l1_sync(t->cache));
    /* This gives the key results again, which must not revive the old one. */
    assert_hget(t->cache, "h", "missing", ABSENT);
    assert_command(t->cache, "HVALS h", outcome);
}

CASE_ON(ON_PLAIN | ON_CLUSTER, a_fill_overtaken_by_a_write_is_not_served_again)
{
    overtake_fill(t, "HSET h f v2", "[v2]");
}

CASE_ON(ON_PLAIN, a_fill_overtaken_by_a_flush_is_not_served_again)
{
    overtake_fill(t, "FLUSHALL", "[]");
}

/* Every hit would refuse it, so this is about memory alone. */
CASE_ON(ON_PLAIN, a_fill_overtaken_by_an_own_write_takes_no_room)
{
    call *fill = start_held_fill(t);
    assert_ok(l1_del(t->cache, l1_str("h")));
    proxy_release(t->proxy, READ_REPLIES);
    assert_outcome(fill, "[v1]");
    assert_int_equal(stats_of(t->cache).entries, 0);
}

CASE_ON(ON_PLAIN, a_read_cut_off_within_its_reply_is_sent_again)
{
    call *fill = start_held_fill(t);
    client_run(t->other, "HSET h f v2");
    proxy_pass_through(t->proxy, READ_REPLIES, "*1\r\n");
    proxy_await_passed(t->proxy, READ_REPLIES);
    proxy_cut(t->proxy, TRACKING_LINK);
    proxy_release(t->proxy, READ_REPLIES);
    assert_outcome(fill, "[v2]");
    await_reconnects(t, 1);
    assert_command(t->cache, "HVALS h", "[v2]");
}

CASE_ON(ON_PLAIN, a_read_after_a_sync_began_does_not_rely_on_an_older_fetch)
{
    call *early = start_held_fill(t);
    client_run(t->other, "HSET h f v2");
    call *sync = start_sync(t->cache);
    proxy_release(t->proxy, READ_REPLIES);
    assert_outcome(sync, SUCCEEDED);
    assert_command(t->cache, "HVALS h", "[v2]");
    assert_outcome(early, "[v1]");
}

CASE_ON(ON_PLAIN, a_push_between_the_ttl_and_the_read_cancels_the_fill)
{
    static const char *const replies[] = {PTTL_REPLY PUSH_FOR("l"), PTTL_REPLY FLUSH_PUSH};
    use_mock(t);
    open_cache(t);
    mock_reply(t->mock, "LLEN", ":2\r\n");
    for (size_t i = 0; i < COUNT_OF(replies); i++) {
        mock_reply_once(t->mock, "LLEN", ":1\r\n");
        mock_reply_once(t->mock, "PTTL l", replies[i]);
        assert_command(t->cache, "LLEN l", ":1");
    }
    assert_command(t->cache, "LLEN l", ":2");
}

CASE_ON(ON_PLAIN, a_read_after_the_push_does_not_join_the_cancelled_fill)
{
    use_mock(t);
    open_through_proxy(t);
    mock_reply(t->mock, "LLEN", ":2\r\n");
    mock_reply_once(t->mock, "PTTL", PTTL_REPLY PUSH_FOR("l") PUSH_FOR("x"));
    mock_reply_once(t->mock, "LLEN", ":1\r\n");
    proxy_hold(t->proxy, READ_REPLIES);
    call *early = start_command(t->cache, "LLEN l");
    proxy_pass_through(t->proxy, READ_REPLIES, PUSH_FOR("x"));
    WAIT_UNTIL(stats_of(t->cache).invalidations == 2);

    call *late = start_command(t->cache, "LLEN l");
    proxy_release(t->proxy, READ_REPLIES);
    assert_outcome(early, ":1");
    assert_outcome(late, ":2");
}

CASE_ON(ON_PLAIN | ON_CLUSTER, a_lost_connection_drops_the_results)
{
    open_through_proxy(t);
    cache_v1(t);
    proxy_silence(t->proxy, TRACKING_LINK);
    client_run(t->other, "HSET h f v2");
    proxy_cut(t->proxy, TRACKING_LINK);
    await_reconnects(t, t->shard_count);
    assert_hget(t->cache, "h", "f", "v2");
    assert_command(t->cache, "HGETALL h", "{f v2}");
}

CASE_ON(ON_PLAIN, a_silent_connection_stops_hits_and_the_sharing_of_old_fetches)
{
    t->options.max_staleness_ms = BRIEF_MS;
    open_through_proxy(t);
    cache_v1(t);
    proxy_hold(t->proxy, TRACKING_REPLIES);
    call *early = start_command(t->cache, "HVALS h");
    proxy_await_held(t->proxy, READ_REPLIES, "v1");
    client_run(t->other, "HSET h f v2");
    wait_out(now_ms(), BRIEF_MS);

    l1_read_options how = {.size = sizeof how, .timeout_us = 1000};
    l1_value value;
    assert_status(l1_hget_with(t->cache, l1_str("h"), l1_str("f"), &how, &value), L1_ERR_TIMEOUT);
    call *cached = start_command(t->cache, "HGETALL h");
    call *late = start_command(t->cache, "HVALS h");
    proxy_release(t->proxy, TRACKING_REPLIES);
    assert_outcome(cached, "{f v2}");
    assert_outcome(late, "[v2]");
    assert_outcome(early, "[v1]");
}

CASE_ON(ON_PLAIN, results_that_redis_stops_tracking_do_not_go_stale)
{
    client_run(t->other, "CONFIG SET tracking-table-max-keys 10");
    open_cache(t);
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 100; i++)
            client_run(t->other, "RPUSH l%d x", i);
        assert_ok(l1_sync(t->cache));
        for (int i = 0; i < 100; i++)
            assert_command(t->cache, formatted("LLEN l%d", i), formatted(":%d", round + 1));
    }
}

typedef struct race {
    fixture *t;
    atomic_long visible; /* every read that starts now must give at least this */
    atomic_size_t faults;
    atomic_bool over;
} race;

static void count_up(race *shared)
{
    for (long count = 1; count <= 300; count++) {
        bool is_own = count % 2;
        const char *write = formatted("HSET h a %ld b %ld", count, count);
        if (is_own ? run_command(shared->t->cache, write) != L1_OK
                   : !client_try(shared->t->other, write) || l1_sync(shared->t->cache) != L1_OK)
            shared->faults++;
        shared->visible = count;
    }
    shared->over = true;
}

static void count_up_or_read(void *context, size_t index)
{
    race *shared = context;
    if (index == 0)
        count_up(shared);
    for (unsigned turn = 0; !shared->over; turn++) {
        long least = shared->visible;
        const char *text = turn % 3 ? hget_text(shared->t->cache, "h", turn % 2 ? "a" : "b")
                                    : command_text(shared->t->cache, "HVALS h") + strlen("[");
        shared->faults += strtol(text, NULL, 10) < least;
        if (turn % 64 == 0)
            keep_waiting(0);
    }
}

CASE_ON(ON_PLAIN, readers_never_fall_behind_an_own_write_or_a_sync)
{
    race shared = {.t = t};
    open_cache(t);
    run_threads(4, count_up_or_read, &shared);
    assert_int_equal(shared.faults, 0);
    assert_true(stats_of(t->cache).hits > 0);
}
