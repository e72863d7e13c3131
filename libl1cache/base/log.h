/* Carries log lines to the user's callback, on a thread where it can hold nothing up. */
#ifndef L1_BASE_LOG_H
#define L1_BASE_LOG_H

#include <l1cache.h>

#include "base/compiler.h"
#include "base/thread.h"

struct log;

/* Without a callback *log is NULL, which the other calls accept. */
l1_status log_open(const struct thread_hook *hook, l1_log_fn callback, void *context,
                   struct log **log);

/* Delivers what is queued, and then drops further lines. The callback is not called again. */
void log_stop(struct log *log);
void log_free(struct log *log);

/* Never waits for the callback: when the queue is full, the line is dropped and counted. */
void log_line(struct log *log, l1_log_level level, const char *format, ...) PRINTF_LIKE(3);

#endif
