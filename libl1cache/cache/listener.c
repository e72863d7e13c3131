#include "cache/listener.h"

#include <stdlib.h>

#include "base/bytes.h"
#include "base/error.h"
#include "base/servant.h"

#define QUEUE_SIZE MIB

/* Keys, each after its length. */
struct queue {
    bool is_flush; /* then it has none */
    size_t len;
    char bytes[QUEUE_SIZE];
};

struct listener {
    l1_listen_fn callback;
    void *context;
    struct servant servant; /* its lock guards what follows */
    struct queue *filling;
    struct queue queues[2];
};

static void deliver(struct listener *listener, struct queue *queue)
{
    if (queue->is_flush)
        listener->callback(listener->context, NULL);
    for (size_t at = 0; at < queue->len && !listener->servant.stopping;) {
        uint32_t len = 0;
        memcpy(&len, queue->bytes + at, sizeof len);
        listener->callback(listener->context, &(l1_bytes){queue->bytes + at + sizeof len, len});
        at += sizeof len + len;
    }
    queue->is_flush = false;
    queue->len = 0;
}

static void *serve(void *argument)
{
    struct listener *listener = argument;
    pthread_mutex_lock(&listener->servant.lock);
    while (!listener->servant.stopping) {
        struct queue *queue = listener->filling;
        if (!queue->is_flush && queue->len == 0) {
            pthread_cond_wait(&listener->servant.changed, &listener->servant.lock);
            continue;
        }
        listener->filling = &listener->queues[queue == listener->queues];
        pthread_mutex_unlock(&listener->servant.lock);
        deliver(listener, queue);
        pthread_mutex_lock(&listener->servant.lock);
    }
    pthread_mutex_unlock(&listener->servant.lock);
    return NULL;
}

l1_status listener_open(const struct thread_hook *hook, l1_listen_fn callback, void *context,
                        struct listener **listener)
{
    *listener = NULL;
    if (callback == NULL)
        return L1_OK;
    struct listener *opened = calloc(1, sizeof *opened);
    if (opened == NULL)
        return error_no_memory();
    opened->callback = callback;
    opened->context = context;
    opened->filling = opened->queues;
    l1_status status = servant_start(&opened->servant, hook, "l1cache-listen", serve, opened);
    if (status == L1_OK)
        *listener = opened;
    else
        free(opened);
    return status;
}

void listener_stop(struct listener *listener)
{
    if (listener != NULL)
        servant_stop(&listener->servant);
}

void listener_free(struct listener *listener)
{
    if (listener == NULL)
        return;
    servant_destroy(&listener->servant);
    free(listener);
}

/* A flush that is still to be delivered stands for every key that comes before that. */
bool listener_tell(struct listener *listener, const l1_bytes *key)
{
    if (listener == NULL)
        return true;
    pthread_mutex_lock(&listener->servant.lock);
    struct queue *queue = listener->filling;
    uint32_t len = key != NULL ? (uint32_t)key->len : 0;
    bool fits = queue->is_flush || key == NULL || sizeof len + len <= QUEUE_SIZE - queue->len;
    if (key == NULL || !fits) {
        queue->is_flush = true;
        queue->len = 0;
    } else if (!queue->is_flush) {
        memcpy(queue->bytes + queue->len, &len, sizeof len);
        bytes_put(queue->bytes + queue->len + sizeof len, *key);
        queue->len += sizeof len + len;
    }
    pthread_cond_signal(&listener->servant.changed);
    pthread_mutex_unlock(&listener->servant.lock);
    return fits;
}
