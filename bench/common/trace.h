/*
 * A trace is text, plain or compressed with xz, that names one key on each line. Keys are numbered
 * 0, 1, 2, ... in order of first appearance. Blank lines, spaces around a key, the kind of line
 * ending and a UTF-8 byte order mark make no difference.
 */
#ifndef BENCH_TRACE_H
#define BENCH_TRACE_H

#include <stddef.h>
#include <stdint.h>

struct trace {
    uint32_t *requests; /* key numbers, in the file's order */
    size_t length;
    size_t distinct_keys;
};

/* Returns NULL, or a static phrase that says what is wrong, and then there is nothing to free. */
const char *trace_read(const char *path, struct trace *trace);

void trace_free(struct trace *trace);

#endif
