/* Monotonic time. Every instant and duration inside the library is in nanoseconds. */
#ifndef L1_BASE_CLOCK_H
#define L1_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#include "base/compiler.h"

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
#define NEVER UINT64_MAX

/* clock_gettime, without libc's wrapper, which costs an eighth of a hit. */
extern HIDDEN int (*clock_read)(clockid_t, struct timespec *);

/* Call before the first reading. */
void clock_init(void);

/* How far clock_coarse may be behind clock_now. */
uint64_t clock_coarse_lag(void);

ALWAYS_INLINE uint64_t clock_of(clockid_t clock)
{
    struct timespec time;
    clock_read(clock, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

ALWAYS_INLINE uint64_t clock_now(void)
{
    return clock_of(CLOCK_MONOTONIC);
}

/* Six times cheaper than clock_now, and as real: the kernel moves it even while we are stopped. */
ALWAYS_INLINE uint64_t clock_coarse(void)
{
    return clock_of(CLOCK_MONOTONIC_COARSE);
}

/* These two stop at NEVER instead of wrapping. */
static inline uint64_t time_after(uint64_t instant, uint64_t duration)
{
    return duration > NEVER - instant ? NEVER : instant + duration;
}

static inline uint64_t duration_of(uint64_t count, uint64_t unit)
{
    return count > NEVER / unit ? NEVER : count * unit;
}

static inline struct timespec timespec_of(uint64_t time)
{
    return (struct timespec){.tv_sec = (time_t)(time / SECOND), .tv_nsec = (long)(time % SECOND)};
}

#endif
