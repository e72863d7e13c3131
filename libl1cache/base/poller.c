#include "base/poller.h"

#include <errno.h>
#include <limits.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/error.h"

static int control(struct poller *poller, int operation, int fd, unsigned interest, void *owner)
{
    struct epoll_event event = {.data.ptr = owner};
    if ((interest & POLLER_INPUT) != 0)
        event.events |= EPOLLIN;
    if ((interest & POLLER_OUTPUT) != 0)
        event.events |= EPOLLOUT;
    if (interest == 0)
        event.events = EPOLLRDHUP | EPOLLONESHOT;
    return epoll_ctl(poller->epoll_fd, operation, fd, &event) == 0 ? 0 : -errno;
}

int poller_add(struct poller *poller, int fd, unsigned interest, void *owner)
{
    return control(poller, EPOLL_CTL_ADD, fd, interest, owner);
}

void poller_change(struct poller *poller, int fd, unsigned interest, void *owner)
{
    control(poller, EPOLL_CTL_MOD, fd, interest, owner);
}

void poller_remove(struct poller *poller, int fd)
{
    control(poller, EPOLL_CTL_DEL, fd, 0, NULL);
}

l1_status poller_open(struct poller *poller)
{
    poller->epoll_fd = DESCRIPTOR_FROM(epoll_create1(EPOLL_CLOEXEC));
    poller->wake_fd = poller->epoll_fd >= 0
                          ? DESCRIPTOR_FROM(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))
                          : poller->epoll_fd;
    int failure = poller->wake_fd >= 0 ? poller_add(poller, poller->wake_fd, POLLER_INPUT, NULL)
                                       : poller->wake_fd;
    if (failure == 0)
        return L1_OK;
    poller_close(poller);
    return error_set(L1_ERR_NO_MEMORY, "cannot create a descriptor: %s",
                     errno_phrase(-failure).text);
}

void poller_close(struct poller *poller)
{
    descriptor_close(poller->wake_fd);
    descriptor_close(poller->epoll_fd);
}

void poller_wake(struct poller *poller)
{
    eventfd_write(poller->wake_fd, 1);
}

size_t poller_wait(struct poller *poller, uint64_t deadline,
                   struct poller_event events[POLLER_MAX_EVENTS])
{
    uint64_t wait = time_after(excess_u64(deadline, clock_now()), MILLISECOND - 1) / MILLISECOND;
    struct epoll_event ready[POLLER_MAX_EVENTS];
    int count = epoll_wait(poller->epoll_fd, ready, POLLER_MAX_EVENTS, (int)min_u64(wait, INT_MAX));
    for (int i = 0; i < count; i++) {
        events[i].owner = ready[i].data.ptr;
        events[i].input = (ready[i].events & ~(uint32_t)EPOLLOUT) != 0;
        eventfd_t wakes = 0;
        if (events[i].owner == NULL)
            eventfd_read(poller->wake_fd, &wakes);
    }
    return count > 0 ? (size_t)count : 0;
}
