#include "base/alarm.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/error.h"

l1_status alarm_open(struct alarm *alarm)
{
    l1_status status = poller_open(&alarm->poller);
    if (status != L1_OK)
        return status;
    alarm->timer_fd = DESCRIPTOR_FROM(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
    int failure = alarm->timer_fd >= 0
                      ? poller_add(&alarm->poller, alarm->timer_fd, POLLER_INPUT, alarm)
                      : alarm->timer_fd;
    if (failure == 0)
        return L1_OK;
    alarm_close(alarm);
    return error_set(L1_ERR_NO_MEMORY, "cannot create a timer: %s", errno_phrase(-failure).text);
}

void alarm_close(struct alarm *alarm)
{
    descriptor_close(alarm->timer_fd);
    poller_close(&alarm->poller);
}

void alarm_ring(struct alarm *alarm)
{
    poller_wake(&alarm->poller);
}

void alarm_hush(struct alarm *alarm)
{
    eventfd_t rings = 0;
    eventfd_read(alarm->poller.wake_fd, &rings);
}

void alarm_set(struct alarm *alarm, uint64_t instant)
{
    /* To the kernel, zero is never. */
    struct itimerspec when = {.it_value = timespec_of(instant == NEVER ? 0 : max_u64(instant, 1))};
    timerfd_settime(alarm->timer_fd, TFD_TIMER_ABSTIME, &when, NULL);
}

void alarm_await(struct alarm *alarm)
{
    poll(&(struct pollfd){.fd = alarm_fd(alarm), .events = POLLIN}, 1, -1);
}
