#include "targets.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/trace.h"

bool fuzz_trace(l1_bytes input)
{
    int file = memfd_create("trace", MFD_CLOEXEC);
    REQUIRE(file >= 0 && write(file, input.data, input.len) == (ssize_t)input.len);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    struct trace trace;
    const char *problem = trace_read(path, &trace);
    close(file);
    if (problem != NULL) {
        REQUIRE(trace.requests == NULL);
        return false;
    }

    /* Keys are numbered in order of first appearance. */
    size_t seen = 0;
    for (size_t i = 0; i < trace.length; i++) {
        REQUIRE(trace.requests[i] <= seen);
        seen += trace.requests[i] == seen;
    }
    REQUIRE(seen != 0 && seen == trace.distinct_keys);
    trace_free(&trace);
    return true;
}
