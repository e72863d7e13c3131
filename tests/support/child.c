#include "child.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

pid_t child_start(fixture *t, void (*body)(fixture *t))
{
    fflush(NULL);
    pid_t child = fork();
    assert_true(child >= 0);
    if (child > 0)
        return child;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* After a failure, cmocka would otherwise go on to run the remaining cases in the child. */
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    body(t);
    close_all_but_server(t);
    fflush(NULL);
    _exit(EXIT_SUCCESS);
}

void child_finish(pid_t child)
{
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}
