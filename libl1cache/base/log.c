#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/servant.h"

#define QUEUE_LENGTH 32

struct line {
    l1_log_level level;
    char text[ERROR_MESSAGE_SIZE + 64];
};

struct log {
    l1_log_fn callback;
    void *context;
    struct servant servant; /* its lock guards what follows */
    size_t written, delivered, dropped;
    struct line queue[QUEUE_LENGTH];
};

/* False once the log has stopped and is empty. */
static bool take_line(struct log *log, struct line *line)
{
    pthread_mutex_lock(&log->servant.lock);
    while (log->delivered == log->written && log->dropped == 0 && !log->servant.stopping)
        pthread_cond_wait(&log->servant.changed, &log->servant.lock);
    bool taken = log->delivered != log->written || log->dropped != 0;
    if (log->delivered != log->written) {
        *line = log->queue[log->delivered++ % QUEUE_LENGTH];
    } else if (taken) {
        line->level = L1_LOG_WARNING;
        (void)snprintf(line->text, sizeof line->text,
                       "%zu log lines were dropped because the callback is slow", log->dropped);
        log->dropped = 0;
    }
    pthread_mutex_unlock(&log->servant.lock);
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
    l1_status status = servant_start(&opened->servant, hook, "l1cache-log", deliver, opened);
    if (status == L1_OK)
        *log = opened;
    else
        free(opened);
    return status;
}

void log_stop(struct log *log)
{
    if (log != NULL)
        servant_stop(&log->servant);
}

void log_free(struct log *log)
{
    if (log == NULL)
        return;
    servant_destroy(&log->servant);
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

    pthread_mutex_lock(&log->servant.lock);
    if (!log->servant.stopping) {
        if (log->written - log->delivered < QUEUE_LENGTH)
            log->queue[log->written++ % QUEUE_LENGTH] = line;
        else
            log->dropped++;
        pthread_cond_signal(&log->servant.changed);
    }
    pthread_mutex_unlock(&log->servant.lock);
}
