/* The sources of the rows. Their origin costs nothing, so that only the library is timed. */
#ifndef BENCH_CALLS_ORIGIN_H
#define BENCH_CALLS_ORIGIN_H

#include "calls/row.h"

#define ORIGIN_TAG "all"

/* `rows` has every key of the origin and its value. One source is open at a time. */
l1_source *origin_open_source(enum origin kind, const struct use *rows);

/* What a loader does. */
l1_status origin_load(l1_bytes key, l1_load *load);

/* Rebuilds the source's filter from the keys. */
void origin_build_filter(const struct use *use);

#endif
