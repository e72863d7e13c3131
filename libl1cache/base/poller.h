/* Lets one thread wait on many sockets, and others wake it or change what it waits for. */
#ifndef L1_BASE_POLLER_H
#define L1_BASE_POLLER_H

#include <l1cache.h>

enum {
    POLLER_INPUT = 1,
    POLLER_OUTPUT = 2
};

#define POLLER_MAX_EVENTS 16

struct poller {
    int epoll_fd, wake_fd;
};

struct poller_event {
    void *owner; /* NULL for poller_wake */
    bool input;  /* or the end of the stream, or an error */
};

/* After a failure there is nothing to close. */
l1_status poller_open(struct poller *poller);
void poller_close(struct poller *poller);

/* Returns 0 or a negated errno. With no interest, only a hang-up is reported, and only once. */
int poller_add(struct poller *poller, int fd, unsigned interest, void *owner);
void poller_change(struct poller *poller, int fd, unsigned interest, void *owner);
void poller_remove(struct poller *poller, int fd);

void poller_wake(struct poller *poller);

/* Returns how many events there are: none if the deadline came first. */
size_t poller_wait(struct poller *poller, uint64_t deadline,
                   struct poller_event events[POLLER_MAX_EVENTS]);

#endif
