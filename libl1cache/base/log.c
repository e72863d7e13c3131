#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/thread.h"

#define QUEUE_LENGTH 32

struct line {
    l1_log_level level;
    char text[ERROR_MESSAGE_SIZE + 64];
};

struct log {
    l1_log_fn callback;
    void *context;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool stopping;
    size_t written, delivered, dropped;
    struct line queue[QUEUE_LENGTH];
};

/* False once the log has stopped and is empty. */
static bool take_line(struct log *log, struct line *line)
{
    pthread_mutex_lock(&log->lock);
    while (log->delivered == log->written && log->dropped == 0 && !log->stopping)
        pthread_cond_wait(&log->changed, &log->lock);
    bool taken = log->delivered != log->written || log->dropped != 0;
    if (log->delivered != log->written) {
        *line = log->queue[log->delivered++ % QUEUE_LENGTH];
    } else if (taken) {
        line->level = L1_LOG_WARNING;
        (void)snprintf(line->text, sizeof line->text,
                       "%zu log lines were dropped because the callback is slow", log->dropped);
        log->dropped = 0;
    }
    pthread_mutex_unlock(&log->lock);
    return taken;
}

static void *deliver(void *argument)
{
    struct log *log = argument;
    struct line line;
    while (take_line(log, &line))
        log->callback(log->context, line.level, line.text);
    return NULL;
}

l1_status log_open(const struct thread_hook *hook, l1_log_fn callback, void *context,
                   struct log **log)
{
    *log = NULL;
    if (callback == NULL)
        return L1_OK;
    struct log *opened = calloc(1, sizeof *opened);
    if (opened == NULL)
        return error_no_memory();
    opened->callback = callback;
    opened->context = context;
    mutex_init(&opened->lock);
    pthread_cond_init(&opened->changed, NULL);
    l1_status status = thread_start(hook, &opened->thread, "l1cache-log", deliver, opened);
    if (status == L1_OK)
        *log = opened;
    else
        log_free(opened);
    return status;
}

void log_stop(struct log *log)
{
    if (log == NULL)
        return;
    pthread_mutex_lock(&log->lock);
    log->stopping = true;
    pthread_cond_signal(&log->changed);
    pthread_mutex_unlock(&log->lock);
    pthread_join(log->thread, NULL);
}

void log_free(struct log *log)
{
    if (log == NULL)
        return;
    pthread_cond_destroy(&log->changed);
    pthread_mutex_destroy(&log->lock);
    free(log);
}

void log_line(struct log *log, l1_log_level level, const char *format, ...)
{
    if (log == NULL)
        return;
    struct line line = {.level = level};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line.text, sizeof line.text, format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&log->lock);
    if (!log->stopping) {
        if (log->written - log->delivered < QUEUE_LENGTH)
            log->queue[log->written++ % QUEUE_LENGTH] = line;
        else
            log->dropped++;
        pthread_cond_signal(&log->changed);
    }
    pthread_mutex_unlock(&log->lock);
}
