/*
 * The order in which keys are read, computed before any timing. Each request has its own copy of
 * its key, so fetching the next key is a sequential read and adds no cache miss to a lookup.
 */
#ifndef BENCH_SEQUENCE_H
#define BENCH_SEQUENCE_H

#include "common/trace.h"
#include "harness/keyset.h"

/*
 * Draws from the keys numbered below `key_count`: "hot" always the first, "zipf" with exponent
 * 0.99, or "uniform". The draw is the same on every run, and its length is a power of two of at
 * least SHORTEST_DRAW. Free it with trace_free.
 */
struct trace sequence_draw(const char *distribution, size_t key_count, size_t key_len);

/* The requests' keys, end to end. The caller frees them. */
char *sequence_spell(const struct trace *order, const struct keyset *keys);

enum {
    SHORTEST_DRAW = 1024
};

#endif
