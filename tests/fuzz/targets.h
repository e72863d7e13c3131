/*
 * Each target hands any bytes to one parser, and aborts unless what comes out keeps the parser's
 * promises. None of them opens a socket. corpus/ has a directory of inputs for each.
 */
#ifndef FUZZ_TARGETS_H
#define FUZZ_TARGETS_H

#include "base/error.h"

#define FOR_EACH_TARGET(apply)                                                                     \
    apply(url) apply(replies) apply(topology) apply(stored) apply(info) apply(trace)

/* These return whether the parser accepted the input. */
#define DECLARE_TARGET(name) bool fuzz_##name(l1_bytes input);
FOR_EACH_TARGET(DECLARE_TARGET)

#define REQUIRE(condition) ((condition) ? (void)0 : broken(#condition, __FILE__, __LINE__))
__attribute__((noreturn)) void broken(const char *promise, const char *file, int line);

/* A copy that ends in a NUL. The caller frees it. */
char *terminated(l1_bytes input);

bool is_printable(const char *text);

#endif
