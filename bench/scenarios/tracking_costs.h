/* What tracking costs the target's server: memory under OPTIN, and CPU time under BCAST. */
#ifndef BENCH_TRACKING_COSTS_H
#define BENCH_TRACKING_COSTS_H

#include "common/report.h"
#include "harness/settings.h"

enum {
    SMALL_CACHE = 64 << 10 /* for clients that come in crowds */
};

/* Each adds a table. */
void weigh_tracking_table(const struct settings *settings, report *results);
void weigh_fan_out(const struct settings *settings, report *results);

#endif
