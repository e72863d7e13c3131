/* Keeps what a cache logs. */
#ifndef SUPPORT_LOG_RECORDER_H
#define SUPPORT_LOG_RECORDER_H

#include "buffer.h"

#include <l1cache.h>
#include <pthread.h>

typedef struct log_recorder {
    pthread_mutex_t lock;
    buffer lines; /* each begins with "error: ", "warning: " or "info: " */
} log_recorder;

#define LOG_RECORDER_INIT ((log_recorder){.lock = PTHREAD_MUTEX_INITIALIZER})

/* An l1_log_fn whose context is a log_recorder. */
void log_record(void *context, l1_log_level level, const char *message);

/* How often `text` has been logged. */
size_t log_count(log_recorder *recorder, const char *text);

#endif
