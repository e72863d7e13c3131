/* G9: the library leaves the process's output, signals, descriptors and threads as they were. */
#include "child.h"
#include "process.h"

#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Goes through a refused open, a refused read, a lost connection and an outage. */
static void run_into_trouble(fixture *t)
{
    use_mock(t);
    mock_reply(t->mock, "HELLO", "-WRONGPASS no\r\n");
    assert_status(try_open(t), L1_ERR_AUTH);
    use_mock(t);
    open_through_proxy(t);

    mock_reply_once(t->mock, "GET", "-WRONGTYPE no\r\n");
    assert_get(t->cache, "k", "L1_ERR_SERVER");
    mock_reply_once(t->mock, "PING", "nonsense\r\n");
    await_reconnects(t, 1);
    cut_off(t);
    assert_get(t->cache, "k", UNAVAILABLE);
}

static int captured_output;

static void run_into_trouble_with_output_captured(fixture *t)
{
    dup2(captured_output, STDOUT_FILENO);
    dup2(captured_output, STDERR_FILENO);
    t->options.log = NULL;
    run_into_trouble(t);
    close_all_but_server(t);
}

CASE_ON(ON_PLAIN, nothing_is_printed)
{
    captured_output = memfd_create("output", MFD_CLOEXEC);
    pid_t child = child_start(t, run_into_trouble_with_output_captured);
    siginfo_t ending;
    waitid(P_PID, (id_t)child, &ending, WEXITED | WNOWAIT);
    char output[4096] = "";
    assert_true(pread(captured_output, output, sizeof output - 1, 0) >= 0);
    close(captured_output);
    assert_string_equal(output, "");
    child_finish(child);
}

typedef struct signal_state {
    void (*handlers[NSIG])(int);
    int blocked[NSIG];
} signal_state;

static void read_signal_state(signal_state *state)
{
    memset(state, 0, sizeof *state);
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        state->handlers[number] = action.sa_handler;
        state->blocked[number] = sigismember(&mask, number);
    }
}

CASE_ON(ON_PLAIN, signal_handlers_and_the_callers_mask_are_untouched)
{
    signal_state before;
    signal_state after;
    /* An earlier case may already have made the change, so start from the defaults. */
    signal(SIGPIPE, SIG_DFL);
    read_signal_state(&before);
    run_into_trouble(t);
    read_signal_state(&after);
    assert_memory_equal(&before, &after, sizeof before);
}

static bool is_connected_to_port(int fd, int port)
{
    struct sockaddr_in peer = {0};
    socklen_t len = sizeof peer;
    return getpeername(fd, (struct sockaddr *)&peer, &len) == 0 && peer.sin_family == AF_INET &&
           ntohs(peer.sin_port) == port;
}

/* The other client uses the Unix socket, so those on the server's port are the library's. */
static void find_library_sockets(fixture *t, int sockets[2])
{
    int count = 0;
    int port = t->deployment ? t->deployment->nodes[0].port : t->server.port;
    for (int fd = 0; fd < MAX_DESCRIPTOR; fd++) {
        if (is_connected_to_port(fd, port))
            sockets[count++ % 2] = fd;
    }
    assert_int_equal(count, 2);
}

CASE_ON(ON_ONE_SERVER, writing_to_a_broken_socket_raises_no_sigpipe)
{
    signal(SIGPIPE, SIG_DFL); /* which ends the suite */
    int sockets[2] = {-1, -1};
    open_cache(t);
    find_library_sockets(t, sockets);
    /* The paused server gives no sign of the break, so the library finds it only by writing. */
    pause_server(t);
    shutdown(sockets[0], SHUT_WR);
    shutdown(sockets[1], SHUT_WR);
    call *write = start_set(t->cache, "k", "v");
    call *read = start_get(t->cache, "missing");

    resume_server(t);
    assert_one_of(call_outcome(write), SUCCEEDED, UNAVAILABLE);
    assert_outcome(read, ABSENT);
    await_reconnects(t, 1);
}

CASE(descriptors_are_closed_on_exec)
{
    size_t before = count_descriptors_that_exec_keeps();
    open_cache(t);
    assert_int_equal(count_descriptors_that_exec_keeps(), before);
}

CASE_ON(ON_PLAIN, close_and_a_failed_open_leave_nothing_behind)
{
    /* A sanitizer starts a thread of its own along with the first other one. */
    open_cache(t);
    close_caches(t);
    size_t descriptors = count_descriptors();
    size_t threads = count_threads();

    for (int round = 0; round < 10; round++) {
        t->options.url = formatted("redis://localhost:%d/99", t->server.port);
        assert_status(try_open(t), L1_ERR_SERVER);
        t->options.url = t->server.url;
        open_cache(t);
        put_in_l1(t, "k", "v");
        close_caches(t);
    }
    WAIT_UNTIL(count_descriptors() == descriptors);
    WAIT_UNTIL(count_threads() <= threads);
    WAIT_UNTIL(client_info(t->other, "connected_clients") == 1);
}
