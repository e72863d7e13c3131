#include "common/statistics.h"

#include "common/fatal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    BUCKETS_PER_DOUBLING = 1 << HISTOGRAM_PRECISION_BITS
};

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

struct spread spread_of(const double *values, size_t count)
{
    double *sorted = memcpy(must_allocate(count, sizeof *values), values, count * sizeof *values);
    qsort(sorted, count, sizeof *sorted, ascending);
    double log_sum = 0;
    for (size_t i = 0; i < count; i++)
        log_sum += log(values[i]);
    struct spread spread = {.lowest = sorted[0],
                            .median = (sorted[(count - 1) / 2] + sorted[count / 2]) / 2,
                            .highest = sorted[count - 1],
                            .geometric_mean = exp(log_sum / (double)count)};
    free(sorted);
    return spread;
}

/* A bucket's number is a small float: how many low bits were dropped, then the bits that remain. */
void histogram_add(struct histogram *histogram, uint64_t ns)
{
    int dropped = 63 - __builtin_clzll(ns | BUCKETS_PER_DOUBLING) - HISTOGRAM_PRECISION_BITS;
    histogram->buckets[(uint64_t)dropped * BUCKETS_PER_DOUBLING + (ns >> dropped)]++;
    histogram->count++;
}

static double bucket_floor(int bucket)
{
    int dropped = bucket < BUCKETS_PER_DOUBLING ? 0 : bucket / BUCKETS_PER_DOUBLING - 1;
    return ldexp(bucket - dropped * BUCKETS_PER_DOUBLING, dropped);
}

void histogram_merge(struct histogram *total, const struct histogram *part)
{
    total->count += part->count;
    for (int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
        total->buckets[bucket] += part->buckets[bucket];
}

double histogram_percentile(const struct histogram *histogram, double percent)
{
    uint64_t seen = 0;
    for (int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        seen += histogram->buckets[bucket];
        if (seen > 0 && (double)seen * 100 >= percent * (double)histogram->count)
            return bucket_floor(bucket);
    }
    return NAN;
}
