/* A cache that was opened before fork works in both processes, and neither disturbs the other. */
#include "child.h"
#include "nodes.h"
#include "process.h"
#include "sources.h"
#include "workload.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

EVERY_CASE_FORKS;

enum {
    FIRST_DESCRIPTOR = 3,
    REST_US = 20,
    FORKS_UNDER_LOAD = 12
};

static void open_with_v1_in_l1(fixture *t)
{
    open_cache(t);
    put_in_l1(t, "k", "v1");
}

/* The same connections still carry writes and invalidations, and none was ever lost. */
static void assert_undisturbed(fixture *t)
{
    assert_peek(t->cache, "k", "v1");
    assert_coherent(t, "k");
    assert_int_equal(stats_of(t->cache).reconnects, 0);
    assert_int_equal(log_count(&t->log, "warning: "), 0);
}

static void use_the_cache(fixture *t)
{
    assert_peek(t->cache, "k", NOT_CACHED);
    assert_get(t->cache, "k", "v1");
    assert_coherent(t, "childs");
    assert_true(client_info(t->other, "tracking_clients") > t->shard_count);
}

CASE(a_child_starts_with_an_empty_l1_and_connections_of_its_own)
{
    open_with_v1_in_l1(t);
    run_in_child(t, use_the_cache);
    assert_undisturbed(t);
}

static void change_then_read(fixture *t)
{
    client_run(t->other, "MSET k v2 missing v2");
    assert_get(t->cache, "k", "v2");
    assert_get(t->cache, "missing", "v2");
}

CASE_ON(ON_PLAIN, a_child_serves_nothing_that_it_inherited)
{
    open_with_v1_in_l1(t);
    put_in_l1(t, "missing", ABSENT);
    run_in_child(t, change_then_read);
    await_get(t->cache, "k", "v2");
}

static void stay_idle_then_read(fixture *t)
{
    assert_peek(t->cache, "k", NOT_CACHED);
    assert_int_equal(stats_of(t->cache).entries, 0);
    size_t idle_threads = count_threads();
    assert_int_equal(client_info(t->other, "tracking_clients"), 1);
    assert_int_equal(idle_threads, 1);
    assert_get(t->cache, "k", "v1");
    assert_true(count_threads() > idle_threads);
    assert_int_equal(client_info(t->other, "tracking_clients"), 2);
    WAIT_UNTIL(log_count(&t->log, "info: ") == 4);
}

CASE_ON(ON_PLAIN, threads_and_connections_start_on_the_first_call_that_needs_redis)
{
    open_with_v1_in_l1(t);
    WAIT_UNTIL(log_count(&t->log, "info: ") == 2);
    run_in_child(t, stay_idle_then_read);
}

static void only_close(fixture *t)
{
    close_caches(t);
}

CASE(a_child_that_only_closes_leaves_the_parent_its_connections_and_leases)
{
    open_source(t);
    put_in_l1(t, "k", "v1");
    l1_load *ticket = take_ticket(t->source, "row:1");
    long long connection = client_find_id(t->other, "l1cache-tracking");
    run_in_child(t, only_close);
    assert_ok(fill_ticket(ticket, "loaded"));
    assert_undisturbed(t);
    assert_int_equal(client_find_id(t->other, "l1cache-tracking"), connection);
}

static void write_own_key(fixture *t)
{
    assert_ok(set_text(t->cache, "childs", "v"));
    assert_get(t->cache, "k", "v1");
}

CASE_ON(ON_ONE_SERVER, calls_that_were_waiting_stay_the_parents)
{
    client_run(t->other, "SET k v1");
    open_through_proxy(t);
    /* The write waits in the library for a connection, and the read for its answer. */
    proxy_hold(t->proxy, COMMAND_REPLIES | TRACKING_REPLIES);
    proxy_cut(t->proxy, COMMAND_LINK);
    proxy_await_held(t->proxy, COMMAND_REPLIES, "proto");
    call *write = start_set(t->cache, "parents", "only-once");
    call *read = start_get(t->cache, "k");

    pid_t child = child_start(t, write_own_key);
    proxy_release(t->proxy, ALL_LANES);
    child_finish(child);
    assert_outcome(write, SUCCEEDED);
    assert_outcome(read, "v1");
    assert_int_equal(proxy_count_seen(t->proxy, COMMAND_REQUESTS, "only-once"), 1);
}

static l1_value held;

static void churn_then_release(fixture *t)
{
    key_set churn = keys_create(t->other, "churn", 2000, strlen("v1"));
    assert_reads_all(t->cache, &churn);
    assert_string_equal(value_text(&held), "v1");
    l1_release(&held);
    assert_reads_all(t->cache, &churn);
}

CASE_ON(ON_PLAIN, a_held_value_stays_intact_in_both)
{
    t->options.max_memory = 64 * KIB;
    open_with_v1_in_l1(t);
    assert_ok(l1_peek(t->cache, l1_str("k"), &held));
    run_in_child(t, churn_then_release);
    assert_string_equal(value_text(&held), "v1");
    l1_release(&held);
}

/* As a daemon does. Each number becomes the same socket, with one byte waiting to be read. */
static void reuse_every_descriptor(fixture *t)
{
    int pair[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), 0);
    int near = fcntl(pair[0], F_DUPFD, MAX_DESCRIPTOR);
    int far = fcntl(pair[1], F_DUPFD, MAX_DESCRIPTOR);
    assert_int_equal(write(far, "x", 1), 1);
    for (int fd = FIRST_DESCRIPTOR; fd < MAX_DESCRIPTOR; fd++)
        assert_int_equal(dup2(near, fd), fd);

    assert_ok(set_text(t->caches[0], "childs", "v"));
    assert_get(t->caches[0], "k", "v1");
    close_caches(t);

    char byte;
    assert_int_equal(read(far, &byte, 1), -1);
    assert_int_equal(read(near, &byte, 1), 1);
    for (int fd = FIRST_DESCRIPTOR; fd < MAX_DESCRIPTOR; fd++)
        assert_int_equal(write(fd, "x", 1), 1);
}

CASE(descriptor_numbers_that_the_child_has_reused_are_left_alone)
{
    open_with_v1_in_l1(t);
    /* The child uses the first cache, and only closes this one. */
    open_cache(t);
    run_in_child(t, reuse_every_descriptor);
    assert_undisturbed(t);
}

static void check_new_descriptors(fixture *t)
{
    size_t before = count_descriptors_that_exec_keeps();
    assert_get(t->cache, "k", "v1");
    assert_int_equal(count_descriptors_that_exec_keeps(), before);
}

CASE(the_childs_descriptors_are_closed_on_exec)
{
    open_with_v1_in_l1(t);
    run_in_child(t, check_new_descriptors);
}

static void fork_before_and_after_use(fixture *t)
{
    run_in_child(t, use_the_cache);
    put_in_l1(t, "k", "v1");
    run_in_child(t, use_the_cache);
    assert_undisturbed(t);
}

CASE(grandchildren_work_whether_or_not_their_parent_used_the_cache)
{
    open_with_v1_in_l1(t);
    run_in_child(t, fork_before_and_after_use);
    await_get(t->cache, "k", "third");
}

static int go_ahead[2];

static void outlive_the_parents_cache(fixture *t)
{
    char byte;
    assert_int_equal(read(go_ahead[0], &byte, 1), 1);
    assert_coherent(t, "k");
}

CASE_ON(ON_ONE_SERVER, the_parent_may_close_first)
{
    open_with_v1_in_l1(t);
    assert_int_equal(pipe2(go_ahead, O_CLOEXEC), 0);
    pid_t child = child_start(t, outlive_the_parents_cache);
    close_caches(t);
    /* An idle child must not keep the connections open, for Redis to fill with pushes. */
    WAIT_UNTIL(client_info(t->other, "tracking_clients") == 0);
    assert_int_equal(write(go_ahead[1], "x", 1), 1);
    child_finish(child);
    close(go_ahead[0]);
    close(go_ahead[1]);
}

static void read_write_and_evict(void *cache, size_t index)
{
    char key[32];
    snprintf(key, sizeof key, "child:%d:%zu", getpid(), index);
    static const char bulk[4 * KIB];
    for (int round = 0; round < 10; round++) {
        l1_value value = {0};
        if (l1_set(cache, l1_str(key), (l1_bytes){bulk, sizeof bulk}, 0) != L1_OK ||
            l1_get(cache, l1_str(key), &value) != L1_OK || value.len != sizeof bulk)
            _exit(1);
        l1_release(&value);
    }
}

static void make_first_calls_together(fixture *t)
{
    run_threads(3, read_write_and_evict, t->cache);
}

CASE(forks_amid_reads_and_writes_harm_neither_side)
{
    t->options.max_memory = 64 * KIB;
    open_cache(t);
    workload_start(t, REST_US);
    for (int i = 0; i < FORKS_UNDER_LOAD; i++) {
        workload_await_progress(20, 5);
        run_in_child(t, make_first_calls_together);
    }
    assert_string_equal(workload_stop(), "");
    assert_int_equal(stats_of(t->cache).reconnects, 0);
}

static l1_status give_login(void *context, l1_login *login)
{
    return l1_login_set(login, "app", l1_str(context), MINUTE_MS);
}

static char password[] = "first";

static void change_the_password(fixture *t)
{
    memcpy(password, "other", sizeof password);
    client_run(t->other, "ACL SETUSER app resetpass >other");
    assert_coherent(t, "childs");
}

CASE_ON(ON_PLAIN, a_child_asks_the_login_callback_itself)
{
    client_run(t->other, "ACL SETUSER app on >first ~* +@all");
    t->options.login = give_login;
    t->options.login_context = password;
    open_with_v1_in_l1(t);
    run_in_child(t, change_the_password);
    assert_undisturbed(t);
}
