/* Runs part of a case in a process of its own, which the case can pause or listen to. */
#ifndef SUPPORT_CHILD_H
#define SUPPORT_CHILD_H

#include "fixture.h"

/*
 * The child has a copy of the fixture and its origin, and ends by closing the sources and caches in
 * it. The proxy and background calls stay the parent's, and only one of the two may use t->other at
 * a time.
 */
pid_t child_start(fixture *t, void (*body)(fixture *t));

/* Fails the case unless the child passed its assertions. */
void child_finish(pid_t child);

/* Both of those. */
void run_in_child(fixture *t, void (*body)(fixture *t));

/* Waits until the child has raised SIGSTOP or SIGKILL, whichever is given. */
void child_await_signal(pid_t child, int signal_number);

void child_resume_and_finish(pid_t child);

#endif
