/* cmocka, after the headers that it expects to follow. */
#ifndef SUPPORT_UNIT_H
#define SUPPORT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define UNDER_SANITIZER 1
#else
#define UNDER_SANITIZER 0
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Zeroed memory. Aborts when there is none, so it is safe on any thread. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));

/* Formats into one of a few buffers that the thread uses in turn: for arguments, not to keep. */
const char *formatted(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
