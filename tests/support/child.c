#include "child.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t fork_fixture(fixture *t)
{
    /* No other thread may hold these as they are copied. */
    pthread_mutex_lock(&t->origin.lock);
    pthread_mutex_lock(&t->log.lock);
    fflush(NULL);
    pid_t child = fork();
    pthread_mutex_unlock(&t->log.lock);
    pthread_mutex_unlock(&t->origin.lock);
    assert_true(child >= 0);
    if (child == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return child;
}

#ifdef __SANITIZE_ADDRESS__
static void *allocate_every_size(void *unused)
{
    for (size_t size = 1; size < MIB; size += size / 8 + 8) {
        void *volatile block = malloc(size);
        free(block);
    }
    return unused;
}

/*
 * The AddressSanitizer of GCC 12 does not guard its own locks across fork. So each child first
 * shows that it can allocate on a new thread, and one that hangs there is replaced. The next gets
 * more time, in case it was only starved.
 */
static pid_t fork_usable_child(fixture *t)
{
    for (unsigned seconds = 1;; seconds *= 2) {
        pid_t child = fork_fixture(t);
        if (child == 0) {
            pthread_t thread;
            alarm(seconds);
            if (pthread_create(&thread, NULL, allocate_every_size, NULL) != 0)
                abort();
            pthread_join(thread, NULL);
            alarm(0);
            raise(SIGSTOP);
            return 0;
        }
        int status = 0;
        assert_int_equal(waitpid(child, &status, WUNTRACED), child);
        if (WIFSTOPPED(status)) {
            kill(child, SIGCONT);
            return child;
        }
        assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM &&
                    seconds < PATIENCE_MS / 1000);
    }
}
#else
#define fork_usable_child fork_fixture
#endif

pid_t child_fork(fixture *t)
{
    if (!CAN_FORK)
        skip();
    pid_t child = fork_usable_child(t);
    if (child > 0)
        return child;

    /* After a failure, cmocka would otherwise go on to run the remaining cases in the child. */
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    origin_after_fork(&t->origin);
    forget_calls();
    return 0;
}

void child_exit(fixture *t)
{
    close_caches(t);
    fflush(NULL);
    _exit(EXIT_SUCCESS);
}

pid_t child_start(fixture *t, void (*body)(fixture *t))
{
    pid_t child = child_fork(t);
    if (child == 0) {
        body(t);
        child_exit(t);
    }
    return child;
}

static int await_status(pid_t child)
{
    int status = 0;
    WAIT_UNTIL(waitpid(child, &status, WNOHANG | WUNTRACED) == child);
    return status;
}

void child_finish(pid_t child)
{
    assert_int_equal(await_status(child), 0);
}

void run_in_child(fixture *t, void (*body)(fixture *t))
{
    child_finish(child_start(t, body));
}

void child_await_signal(pid_t child, int signal_number)
{
    int status = await_status(child);
    assert_false(WIFEXITED(status));
    assert_int_equal(WIFSTOPPED(status) ? WSTOPSIG(status) : WTERMSIG(status), signal_number);
}

void child_resume_and_finish(pid_t child)
{
    kill(child, SIGCONT);
    child_finish(child);
}
