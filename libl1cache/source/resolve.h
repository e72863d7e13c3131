/* Answers the keys of one read that L1's quick path could not. */
#ifndef L1_SOURCE_RESOLVE_H
#define L1_SOURCE_RESOLVE_H

#include "source/want.h"

/*
 * Answers each value whose status is L1_NOT_CACHED, and returns L1_OK or the first failure. With
 * `ticket`, there is one key, and a load of it is handed out instead of run.
 */
l1_status resolve(l1_source *source, const l1_bytes *keys, size_t count, const l1_read_options *how,
                  l1_value *values, l1_load **ticket);

/* Whether what L1 has of the filter turns the key away. It spares a flood of them the clock. */
bool resolve_by_filter(l1_source *source, l1_bytes key);

/* ---- The same in steps, for one key of an event loop. Only the last one blocks. ---- */

void resolve_begin(struct call *call, l1_source *source, const l1_read_options *how,
                   l1_load **ticket);
void resolve_in_l1(struct call *call, struct want *want);

/* Judges want->snapshot and drops it. One that is not complete has timed out. */
void resolve_by_snapshot(struct call *call, struct want *want, uint64_t asked_at);

void resolve_in_full(struct call *call, struct want *want);

#endif
