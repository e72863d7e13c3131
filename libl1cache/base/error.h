/* Failures: a status with its cause in words. */
#ifndef L1_BASE_ERROR_H
#define L1_BASE_ERROR_H

#include <l1cache.h>

#include "base/compiler.h"

#define ERROR_MESSAGE_SIZE 384

/* A failure that is kept, or handed to another thread. */
struct error {
    l1_status status;
    char message[ERROR_MESSAGE_SIZE];
};

/* Fills in *error and returns `status`. */
l1_status error_format(struct error *error, l1_status status, const char *format, ...)
    PRINTF_LIKE(3);

/* The calling thread's latest failure. */
struct error *error_of_thread(void);

#define error_set(...) error_format(error_of_thread(), __VA_ARGS__)

static inline const char *error_last(void)
{
    return error_of_thread()->message;
}

/* Makes *error the calling thread's latest failure. */
static inline l1_status error_raise(const struct error *error)
{
    *error_of_thread() = *error;
    return error->status;
}

/* For work that goes on after a failure. *first starts with the status L1_OK. */
static inline void error_keep_first(struct error *first)
{
    if (first->status == L1_OK)
        *first = *error_of_thread();
}

static inline l1_status error_raise_kept(const struct error *first, l1_status otherwise)
{
    return first->status != L1_OK ? error_raise(first) : otherwise;
}

l1_status error_no_memory(void);

/* Text that lives until the end of the statement that asked for it. */
struct phrase {
    char text[160];
};

/* Escapes and shortens bytes from outside, so that they stay data in a message. */
struct phrase printable(l1_bytes bytes);

struct phrase errno_phrase(int number);

#endif
