/* What asking the Bloom filter costs, in l1_get hits. */
#ifndef BENCH_FILTER_COST_H
#define BENCH_FILTER_COST_H

#include "common/report.h"
#include "harness/keyset.h"
#include "harness/settings.h"

/* Adds the table "cost". The filter is built, and holds `rows`, which are the first of `keys`. */
void filter_cost_run(const struct settings *settings, const l1_source_options *options,
                     const struct keyset *keys, const struct keyset *rows, report *results);

#endif
