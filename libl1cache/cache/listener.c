#include "cache/listener.h"

#include <stdlib.h>

#include "base/error.h"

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
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    atomic_bool stopping; /* relaxed outside the lock, where it only cuts a delivery short */
    struct queue *filling;
    struct queue queues[2];
};

static void deliver(struct listener *listener, struct queue *queue)
{
    if (queue->is_flush)
        listener->callback(listener->context, NULL);
    for (size_t at = 0;
         at < queue->len && !atomic_load_explicit(&listener->stopping, memory_order_relaxed);) {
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
    pthread_mutex_lock(&listener->lock);
    while (!listener->stopping) {
        struct queue *queue = listener->filling;
        if (!queue->is_flush && queue->len == 0) {
            pthread_cond_wait(&listener->changed, &listener->lock);
            continue;
        }
        listener->filling = &listener->queues[queue == listener->queues];
        pthread_mutex_unlock(&listener->lock);
        deliver(listener, queue);
        pthread_mutex_lock(&listener->lock);
    }
    pthread_mutex_unlock(&listener->lock);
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
    mutex_init(&opened->lock);
    condition_init(&opened->changed);
    l1_status status = thread_start(hook, &opened->thread, "l1cache-listen", serve, opened);
    if (status == L1_OK)
        *listener = opened;
    else
        listener_free(opened);
    return status;
}

void listener_stop(struct listener *listener)
{
    if (listener == NULL)
        return;
    pthread_mutex_lock(&listener->lock);
    listener->stopping = true;
    pthread_cond_signal(&listener->changed);
    pthread_mutex_unlock(&listener->lock);
    pthread_join(listener->thread, NULL);
}

void listener_free(struct listener *listener)
{
    if (listener == NULL)
        return;
    pthread_cond_destroy(&listener->changed);
    pthread_mutex_destroy(&listener->lock);
    free(listener);
}

/* A flush that is still to be delivered stands for every key that comes before that. */
bool listener_tell(struct listener *listener, const l1_bytes *key)
{
    if (listener == NULL)
        return true;
    pthread_mutex_lock(&listener->lock);
    struct queue *queue = listener->filling;
    uint32_t len = key != NULL ? (uint32_t)key->len : 0;
    bool fits = queue->is_flush || key == NULL || sizeof len + len <= QUEUE_SIZE - queue->len;
    if (key == NULL || !fits) {
        queue->is_flush = true;
        queue->len = 0;
    } else if (!queue->is_flush) {
        memcpy(queue->bytes + queue->len, &len, sizeof len);
        if (len != 0)
            memcpy(queue->bytes + queue->len + sizeof len, key->data, len);
        queue->len += sizeof len + len;
    }
    pthread_cond_signal(&listener->changed);
    pthread_mutex_unlock(&listener->lock);
    return fits;
}
