/* One descriptor for someone else to poll, which is readable once it is rung or a time comes. */
#ifndef L1_BASE_ALARM_H
#define L1_BASE_ALARM_H

#include "base/poller.h"

struct alarm {
    struct poller poller;
    int timer_fd;
};

/* After a failure there is nothing to close. */
l1_status alarm_open(struct alarm *alarm);
void alarm_close(struct alarm *alarm);

static inline int alarm_fd(const struct alarm *alarm)
{
    return alarm->poller.epoll_fd;
}

/* Any thread may ring. The descriptor stays readable until alarm_hush. */
void alarm_ring(struct alarm *alarm);
void alarm_hush(struct alarm *alarm);

/* From `instant` on, which may be NEVER, it is readable until it is set again. */
void alarm_set(struct alarm *alarm, uint64_t instant);

/* Until it is readable, or a signal is caught. */
void alarm_await(struct alarm *alarm);

#endif
