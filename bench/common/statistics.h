#ifndef BENCH_STATISTICS_H
#define BENCH_STATISTICS_H

#include <stddef.h>
#include <stdint.h>

struct spread {
    double lowest, median, highest, geometric_mean;
};

/* Of at least one value. */
struct spread spread_of(const double *values, size_t count);

enum {
    HISTOGRAM_PRECISION_BITS = 7,
    HISTOGRAM_BUCKETS = (64 - HISTOGRAM_PRECISION_BITS + 1) << HISTOGRAM_PRECISION_BITS
};

/* Any number of latencies, each kept to within 1%. Starts zeroed; one thread writes to it. */
struct histogram {
    uint64_t count;
    uint64_t buckets[HISTOGRAM_BUCKETS];
};

void histogram_add(struct histogram *histogram, uint64_t ns);
void histogram_merge(struct histogram *total, const struct histogram *part);

/* The least latency that `percent` of them do not exceed, or NaN if there are none. */
double histogram_percentile(const struct histogram *histogram, double percent);

#endif
