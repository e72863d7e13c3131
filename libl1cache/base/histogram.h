/* Counts durations into an l1_histogram. The caller keeps other threads out. */
#ifndef L1_BASE_HISTOGRAM_H
#define L1_BASE_HISTOGRAM_H

#include <l1cache.h>

#include "base/clock.h"

static inline uint64_t histogram_bound_us(size_t bucket)
{
    return UINT64_C(16) << bucket;
}

static inline void histogram_add(l1_histogram *histogram, uint64_t duration)
{
    uint64_t us = (duration + MICROSECOND - 1) / MICROSECOND;
    size_t bucket = 0;
    while (bucket < L1_HISTOGRAM_BUCKETS && us > histogram_bound_us(bucket))
        bucket++;
    if (bucket < L1_HISTOGRAM_BUCKETS)
        histogram->buckets[bucket]++;
    histogram->count++;
    histogram->sum_us += us;
}

#endif
