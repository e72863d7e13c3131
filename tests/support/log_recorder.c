#include "log_recorder.h"

void log_record(void *context, l1_log_level level, const char *message)
{
    static const char *const labels[] = {
        [L1_LOG_ERROR] = "error: ", [L1_LOG_WARNING] = "warning: ", [L1_LOG_INFO] = "info: "};
    log_recorder *recorder = context;
    pthread_mutex_lock(&recorder->lock);
    buffer_append_text(&recorder->lines, labels[level]);
    buffer_append_text(&recorder->lines, message);
    buffer_append_text(&recorder->lines, "\n");
    pthread_mutex_unlock(&recorder->lock);
}

size_t log_count(log_recorder *recorder, const char *text)
{
    pthread_mutex_lock(&recorder->lock);
    size_t count = buffer_count(&recorder->lines, 0, text);
    pthread_mutex_unlock(&recorder->lock);
    return count;
}
