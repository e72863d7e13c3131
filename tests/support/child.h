/* Runs part of a case in a process of its own, which the case can pause or listen to. */
#ifndef SUPPORT_CHILD_H
#define SUPPORT_CHILD_H

#include "fixture.h"

/*
 * ThreadSanitizer checks nothing in the child of a process with threads, and GCC 12's does not
 * guard its allocator's locks across fork, so that any of the child's threads may hang in malloc.
 * Under it, child_start skips the case.
 */
#ifdef __SANITIZE_THREAD__
#define CAN_FORK false
#else
#define CAN_FORK true
#endif

/* At the top of a suite, which is then skipped before it starts any server. */
#define EVERY_CASE_FORKS const bool every_case_forks = true
extern const bool every_case_forks __attribute__((weak));

/*
 * The child has a copy of the fixture and its origin, and ends by closing the sources and caches in
 * it. The proxy and background calls stay the parent's, and only one of the two may use t->other at
 * a time.
 */
pid_t child_start(fixture *t, void (*body)(fixture *t));

/* Its two halves, for a child that returns to its caller. The first gives it 0. */
pid_t child_fork(fixture *t);
_Noreturn void child_exit(fixture *t);

/* Fails the case unless the child passed its assertions. */
void child_finish(pid_t child);

/* Both of those. */
void run_in_child(fixture *t, void (*body)(fixture *t));

/* Waits until the child has raised SIGSTOP or SIGKILL, whichever is given. */
void child_await_signal(pid_t child, int signal_number);

void child_resume_and_finish(pid_t child);

#endif
