/* The listener hears of each change or else of a flush, and may call the library. */
#include "child.h"
#include "commands.h"
#include "nodes.h"

#include <stdatomic.h>

#define FLUSH "(flush)"

static struct {
    l1_cache *_Atomic cache; /* if set, each change is read back */
    log_recorder heard;      /* a line for each change, such as "<k>" or "<k=v2>" */
    atomic_size_t calls;
    atomic_bool is_blocked;
} ear = {.heard.lock = PTHREAD_MUTEX_INITIALIZER};

static void record_change(void *context, const l1_bytes *key)
{
    char name[64] = FLUSH;
    if (key)
        snprintf(name, sizeof name, "%.*s", (int)key->len, (const char *)key->data);
    l1_cache *cache = ear.cache;
    log_record(context, L1_LOG_INFO,
               cache ? formatted("<%s=%s>", name, get_text(cache, key ? name : "k"))
                     : formatted("<%s>", name));
    ear.calls++;
    BLOCK_WHILE(ear.is_blocked);
}

static void forget_changes(void)
{
    pthread_mutex_lock(&ear.heard.lock);
    buffer_free(&ear.heard.lines);
    pthread_mutex_unlock(&ear.heard.lock);
    ear.calls = 0;
}

static void open_listening(fixture *t, l1_listen_fn listen)
{
    forget_changes();
    ear.cache = NULL;
    ear.is_blocked = false;
    t->options.listen = listen;
    t->options.listen_context = &ear.heard;
    open_cache(t);
}

static size_t count_heard(const char *text)
{
    return log_count(&ear.heard, text);
}

/* Changes come in order, so once this one has been heard, so have all before it. */
static void await_all_changes(fixture *t)
{
    size_t markers = count_heard("<marker");
    get_text(t->cache, "marker");
    client_run(t->other, "SET marker x");
    WAIT_UNTIL(count_heard("<marker") > markers);
}

CASE_ON(ON_PLAIN, each_change_to_a_cached_key_is_heard_once)
{
    key_set set = keys_create(t->other, "k", 200, 8);
    open_listening(t, record_change);
    assert_reads_all(t->cache, &set);
    assert_hget(t->cache, "h", "f1", ABSENT);
    assert_hget(t->cache, "h", "f2", ABSENT);
    assert_get(t->cache, "", ABSENT);
    assert_get(t->cache, "own", ABSENT);

    keys_create(t->other, "k", set.count, 9);
    client_run(t->other, "HSET h f1 v");
    client_run(t->other, "SET %s v", "");
    assert_ok(set_text(t->cache, "own", "v"));
    await_all_changes(t);
    for (size_t i = 0; i < set.count; i++)
        assert_int_equal(count_heard(formatted("<k:%zu>", i)), 1);
    assert_int_equal(count_heard("<h>"), 1);
    assert_int_equal(count_heard("<>"), 1);
    assert_int_equal(count_heard("<own>"), 1);
    assert_int_equal(count_heard(FLUSH), 0);
}

CASE_ON(ON_PLAIN, a_flush_and_a_lost_connection_are_heard_as_a_flush)
{
    use_proxy(t);
    open_listening(t, record_change);
    client_run(t->other, "FLUSHDB");
    WAIT_UNTIL(count_heard(FLUSH) == 1);
    cut_off(t);
    WAIT_UNTIL(count_heard(FLUSH) >= 2);
}

CASE_ON(ON_CLUSTER | IN_ONE_MODE, a_slot_that_moves_is_heard_as_a_flush)
{
    open_listening(t, record_change);
    assert_get(t->cache, "k", ABSENT);
    assert_done(t, cluster_move_slots(t->deployment, slot_for(t, "k"), 1, stranger_to(t, "k")));
    assert_ok(l1_sync(t->cache));
    WAIT_UNTIL(count_heard(FLUSH) > 0);
}

static void hear_in_the_child(fixture *t)
{
    assert_hget(t->cache, "h", "f", "v2");
    WAIT_UNTIL(count_heard(FLUSH) > 0);
    assert_command(t->cache, "HSET h f v3", ":0");
    WAIT_UNTIL(count_heard("<h>") > 0);
    assert_hget(t->cache, "h", "f", "v3");
}

/* The child inherits what was derived, but none of the tracking behind it. */
CASE_ON(ON_PLAIN, a_child_of_fork_hears_a_flush_and_then_its_own_changes)
{
    client_run(t->other, "HSET h f v2");
    open_listening(t, record_change);
    assert_hget(t->cache, "h", "f", "v2");
    run_in_child(t, hear_in_the_child);
    WAIT_UNTIL(count_heard("<h>") > 0);
    assert_int_equal(count_heard(FLUSH), 0);
}

/* What was derived from stale serves during the outage has nothing else to end it. */
CASE_ON(ON_PLAIN, the_end_of_an_outage_with_stale_serves_is_heard_as_a_flush)
{
    t->options.stale_if_down_ms = HOUR_MS;
    use_proxy(t);
    open_listening(t, record_change);
    assert_get(t->cache, "k", ABSENT);
    client_run(t->other, "SET k v1");
    WAIT_UNTIL(count_heard("<k>") == 1);
    assert_get(t->cache, "k", "v1");
    ear.cache = t->cache;
    cut_off(t);
    await_peek(t->cache, "k", STALE("v1"));
    client_run(t->other, "SET k v2");
    proxy_turn_away(t->proxy, false);
    WAIT_UNTIL(count_heard("<" FLUSH "=v2>") > 0);
}

CASE_ON(ON_PLAIN, a_listener_that_reads_the_key_gets_the_new_value)
{
    open_listening(t, record_change);
    assert_get(t->cache, "k", ABSENT);
    ear.cache = t->cache;
    for (int round = 0; round < 50; round++) {
        client_run(t->other, "SET k %d", round);
        WAIT_UNTIL(count_heard(formatted("<k=%d>", round)) > 0);
    }
    client_run(t->other, "FLUSHALL");
    WAIT_UNTIL(count_heard("<" FLUSH "=" ABSENT ">") == 1);
}

static void call_the_library(void *context, const l1_bytes *key)
{
    l1_cache *cache = ear.cache;
    bool worked = l1_del(cache, l1_str("derived")) == L1_OK && l1_sync(cache) == L1_OK &&
                  run_command(cache, "HLEN h") == L1_OK;
    log_record(context, L1_LOG_INFO, worked ? "worked" : l1_last_error());
    record_change(context, key);
}

CASE_ON(ON_PLAIN, a_listener_may_write_and_read_even_while_the_cache_closes)
{
    client_run(t->other, "SET k v");
    open_listening(t, call_the_library);
    ear.cache = t->cache;
    assert_get(t->cache, "k", "v");
    client_run(t->other, "FLUSHDB");
    WAIT_UNTIL(count_heard(FLUSH) == 1);
    assert_int_equal(count_heard("worked"), 1);
    await_all_changes(t);

    for (int i = 0; i < 20; i++)
        client_run(t->other, "FLUSHDB");
    uint64_t start_ms = now_ms();
    close_caches(t);
    assert_true(now_ms() - start_ms < PATIENCE_MS);
}

CASE_ON(ON_PLAIN, a_blocked_listener_holds_up_no_invalidation)
{
    open_listening(t, record_change);
    ear.is_blocked = true;
    client_run(t->other, "FLUSHDB");
    WAIT_UNTIL(ear.calls == 1);
    put_in_l1(t, "k", "v1");
    put_in_l1(t, "k", "v2");
    assert_int_equal(ear.calls, 1);
    ear.is_blocked = false;
    WAIT_UNTIL(count_heard("<k>") > 0);
}

static void announce_keys(fixture *t, size_t count, size_t length)
{
    buffer reply = {0};
    buffer_append_text(&reply, formatted(">2\r\n$10\r\ninvalidate\r\n*%zu\r\n", count));
    for (size_t i = 0; i < count; i++) {
        buffer_append_text(&reply, formatted("$%zu\r\n", length));
        for (size_t written = 0; written < length; written += 8)
            buffer_append_text(&reply, formatted("%8zu", i));
        buffer_append_text(&reply, "\r\n");
    }
    buffer_append_text(&reply, "+PONG\r\n");
    mock_reply_once(t->mock, "PING", reply.data);
    buffer_free(&reply);
    assert_ok(l1_sync(t->cache));
}

static void overflow(fixture *t, size_t count, size_t length)
{
    use_mock(t);
    open_listening(t, record_change);
    ear.is_blocked = true;
    announce_keys(t, 1, 8);
    WAIT_UNTIL(ear.calls == 1);
    for (int burst = 0; stats_of(t->cache).listener_overflows == 0; burst++) {
        assert_true(burst < 32 && "the listener's queue has no bound");
        announce_keys(t, count, length);
    }
    assert_int_equal(count_heard(FLUSH), 0);
    ear.is_blocked = false;
    WAIT_UNTIL(count_heard(FLUSH) > 0);

    mock_reply_once(t->mock, "PING", PUSH_FOR("z") "+PONG\r\n");
    assert_ok(l1_sync(t->cache));
    WAIT_UNTIL(count_heard("<z>") == 1);
}

CASE_ON(ON_PLAIN, a_listener_that_falls_behind_gets_a_flush_and_then_carries_on)
{
    /* The bound must hold for many short keys, and for a few long ones. */
    overflow(t, is_bcast(t) ? 20000 : 100, is_bcast(t) ? 8 : 8 * KIB);
}
