/* G9: every call returns by its timeout, and G8: what waits for Redis is bounded. */
#include "fixture.h"

#include <signal.h>
#include <stdlib.h>

/* Ample for a loaded machine, yet short of the 5 s after which a silent connection is dropped. */
enum {
    LATENESS_MS = 3000
};

#define assert_times_out(call)                                                                     \
    do {                                                                                           \
        uint64_t start_ms = now_ms();                                                              \
        assert_fails(call, L1_ERR_TIMEOUT, "time");                                                \
        assert_in_range(now_ms() - start_ms, BRIEF_MS - 10, BRIEF_MS + LATENESS_MS);               \
    } while (0)

CASE(each_call_times_out_on_a_silent_server)
{
    open_impatient_cache(t);
    pause_server(t);
    l1_value value;
    assert_times_out(l1_get(t->cache, l1_str("k"), &value));
    assert_null(value.data);
    assert_times_out(set_text(t->cache, "k", "v"));
    assert_times_out(l1_del(t->cache, l1_str("k")));
    assert_times_out(l1_sync(t->cache));
}

CASE(open_times_out_on_a_silent_server)
{
    pause_server(t);
    t->options.timeout_ms = BRIEF_MS;
    assert_times_out(try_open(t));
}

CASE(a_call_can_have_a_shorter_timeout_of_its_own)
{
    open_cache(t);
    client_run(t->other, "CLIENT PAUSE %d ALL", 10 * PATIENCE_MS);
    l1_value value;
    assert_times_out(l1_get_with(t->cache, l1_str("k"), BRIEF_READ, &value));
    assert_times_out(l1_set_with(t->cache, l1_str("k"), l1_str("v"), BRIEF_WRITE));
}

static const char *get_with_no_time_limit(void *cache)
{
    l1_read_options how = {.size = sizeof how, .timeout_us = L1_FOREVER};
    l1_value value;
    return l1_status_name(l1_get_with(cache, l1_str("missing"), &how, &value));
}

CASE(a_call_can_have_a_longer_timeout_of_its_own)
{
    use_proxy(t);
    open_impatient_cache(t);
    proxy_hold(t->proxy, ALL_LANES);
    call *patient = start_call(get_with_no_time_limit, t->cache);
    l1_value value;
    assert_times_out(l1_get(t->cache, l1_str("missing"), &value));
    proxy_release(t->proxy, ALL_LANES);
    assert_outcome(patient, ABSENT);
}

CASE(one_timeout_covers_a_whole_batch)
{
    key_set set = keys_name("k", 1000);
    l1_value values[1000];
    open_cache(t);
    put_in_l1(t, "k:0", "hit");
    pause_server(t);
    assert_times_out(l1_mget_with(t->cache, set.keys, set.count, BRIEF_READ, values));
    assert_string_equal(value_text(&values[0]), "hit");
    for (size_t i = 1; i < set.count; i++)
        assert_status(values[i].status, L1_ERR_TIMEOUT);
    release_all(values, set.count);
}

CASE(a_trickling_reply_does_not_extend_the_timeout)
{
    keys_create(t->other, "k", 1, 8 * MIB);
    open_through_proxy(t);
    proxy_fragment(t->proxy, 1);
    l1_value value;
    assert_times_out(l1_get_with(t->cache, l1_str("k:0"), BRIEF_READ, &value));
}

CASE(a_write_that_does_not_fit_the_socket_times_out_and_keeps_its_own_copy)
{
    open_cache(t);
    pause_server(t);
    char *bytes = allocate(8, MIB);
    l1_bytes value = {bytes, 8 * MIB};
    l1_status status = l1_set_with(t->cache, l1_str("k"), value, BRIEF_WRITE);
    memset(bytes, 0xff, value.len);
    free(bytes);
    assert_status(status, L1_ERR_TIMEOUT);

    resume_server(t);
    assert_ok(set_text(t->cache, "next", "v"));
    assert_int_equal(client_integer(t->other, "BITCOUNT k"), 0);
}

CASE(late_replies_go_to_nobody_else)
{
    client_run(t->other, "MSET a of-a b of-b");
    open_through_proxy(t);
    proxy_hold(t->proxy, TRACKING_REPLIES | COMMAND_REPLIES);
    l1_value value;
    assert_times_out(l1_get_with(t->cache, l1_str("a"), BRIEF_READ, &value));
    assert_times_out(l1_set_with(t->cache, l1_str("c"), l1_str("v"), BRIEF_WRITE));

    proxy_release(t->proxy, ALL_LANES);
    assert_get(t->cache, "b", "of-b");
    l1_write_options if_absent = {.size = sizeof if_absent, .flags = L1_SET_NX};
    assert_status(l1_set_with(t->cache, l1_str("b"), l1_str("v"), &if_absent), L1_NOT_STORED);
}

static void do_nothing(int signal_number)
{
    (void)signal_number;
}

static const char *get_with_brief_timeout(void *cache)
{
    l1_value value;
    return l1_status_name(l1_get_with(cache, l1_str("other"), BRIEF_READ, &value));
}

CASE(signals_neither_end_nor_extend_a_wait)
{
    struct sigaction interrupting = {.sa_handler = do_nothing};
    assert_int_equal(sigaction(SIGUSR1, &interrupting, NULL), 0);
    open_through_proxy(t);
    proxy_hold(t->proxy, ALL_LANES);
    call *patient[] = {start_get(t->cache, "missing"), start_set(t->cache, "k", "v"),
                       start_sync(t->cache)};
    call *brief = start_call(get_with_brief_timeout, t->cache);

    for (uint64_t start_ms = now_ms(); !call_has_ended(brief);) {
        assert_true(keep_waiting(start_ms));
        call_send_signal(brief, SIGUSR1);
        for (size_t i = 0; i < COUNT_OF(patient); i++)
            call_send_signal(patient[i], SIGUSR1);
    }
    assert_outcome(brief, TIMED_OUT);
    proxy_release(t->proxy, ALL_LANES);
    assert_outcome(patient[0], ABSENT);
    assert_outcome(patient[1], SUCCEEDED);
    assert_outcome(patient[2], SUCCEEDED);
}

CASE(close_does_not_wait_for_a_silent_server)
{
    open_cache(t);
    pause_server(t);
    assert_string_equal(get_with_brief_timeout(t->cache), TIMED_OUT);
    assert_times_out(l1_set_with(t->cache, l1_str("k"), l1_str("v"), BRIEF_WRITE));
    uint64_t start_ms = now_ms();
    close_caches(t);
    assert_in_range(now_ms() - start_ms, 0, LATENESS_MS);
}

CASE_ON(ON_ONE_SERVER, abandoned_writes_cannot_pile_up_without_bound)
{
    static char bytes[MIB];
    l1_write_options hasty = {.size = sizeof hasty, .timeout_us = 100};
    open_cache(t);
    pause_server(t);
    l1_status status = L1_ERR_TIMEOUT;
    for (int sent_mib = 0; sent_mib < 1024 && status == L1_ERR_TIMEOUT; sent_mib++)
        status = l1_set_with(t->cache, l1_str("k"), (l1_bytes){bytes, sizeof bytes}, &hasty);
    assert_fails(status, L1_ERR_LIMITED, "waiting");

    resume_server(t);
    WAIT_UNTIL(set_text(t->cache, "k", "v") == L1_OK);
}

CASE_ON(ON_PLAIN | ON_CLUSTER, abandoned_reads_cannot_pile_up_without_bound)
{
    static char key[60 * KIB] = "{one slot}";
    l1_read_options hasty = {.size = sizeof hasty, .timeout_us = 1};
    /* However long it takes to fill the queue, the connection is not given up meanwhile. */
    t->options.timeout_ms = t->options.max_staleness_ms = HOUR_MS;
    open_cache(t);
    pause_server(t);
    l1_status status = L1_ERR_TIMEOUT;
    for (int sent = 0; sent < 16 * KIB && status == L1_ERR_TIMEOUT; sent++) {
        l1_value value;
        memcpy(key + sizeof key - sizeof sent, &sent, sizeof sent);
        status = l1_get_with(t->cache, (l1_bytes){key, sizeof key}, &hasty, &value);
    }
    assert_fails(status, L1_ERR_LIMITED, "waiting");

    resume_server(t);
    await_get(t->cache, "missing", ABSENT);
}

CASE_ON(ON_PLAIN, a_batch_too_long_to_send_at_once_sends_no_more_after_its_timeout)
{
    key_set set = keys_name("k", 5000);
    l1_value *values = test_calloc(set.count, sizeof *values);
    l1_status *outcomes = test_calloc(set.count, sizeof *outcomes);
    use_proxy(t);
    open_impatient_cache(t);
    proxy_hold(t->proxy, ALL_LANES);
    assert_status(l1_mget(t->cache, set.keys, set.count, values), L1_ERR_TIMEOUT);
    assert_status(l1_mset(t->cache, set.keys, set.keys, set.count, NULL, outcomes), L1_ERR_TIMEOUT);
    for (size_t i = 0; i < set.count; i++)
        assert_true(values[i].status == L1_ERR_TIMEOUT && outcomes[i] == L1_ERR_TIMEOUT);
    assert_true(stats_of(t->cache).fetches < set.count);
    proxy_release(t->proxy, ALL_LANES);
    WAIT_UNTIL(set_text(t->cache, "after", "v") == L1_OK);
    assert_int_equal(client_integer(t->other, "EXISTS k:4999"), 0);
    test_free(values);
    test_free(outcomes);
}
