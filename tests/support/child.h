/* Runs part of a case in a process of its own, which the case can pause or listen to. */
#ifndef SUPPORT_CHILD_H
#define SUPPORT_CHILD_H

#include "fixture.h"

/* Call it before the case has any thread. The child closes what it opened, but not the server. */
pid_t child_start(fixture *t, void (*body)(fixture *t));

/* Fails the case unless the child passed its assertions. */
void child_finish(pid_t child);

#endif
