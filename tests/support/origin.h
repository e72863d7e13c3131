/*
 * An origin in memory, whose loaders can be counted, held, slowed and made to fail. At first every
 * key that starts with "row:" holds its own name, every "bad:" key fails, and no other exists.
 */
#ifndef SUPPORT_ORIGIN_H
#define SUPPORT_ORIGIN_H

#include <l1cache.h>
#include <pthread.h>
#include <stdatomic.h>

/* For origin_put, besides a value or ABSENT. */
#define FAILED "L1_ERR_ORIGIN"
#define CALL_NUMBER "(the number of the loader's call)"

#define FAILURE_REASON "the disk is on fire"

typedef struct origin {
    atomic_size_t calls; /* of either loader, counted once it has read its keys */
    atomic_size_t loads; /* keys in those calls */
    atomic_size_t most_at_once;
    atomic_uint delay_ms; /* between reading and returning */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t released;
    struct row *rows;
    size_t running;
    size_t releases;
    bool holding;
} origin;

#define ORIGIN_INIT                                                                                \
    ((origin){.lock = PTHREAD_MUTEX_INITIALIZER, .released = PTHREAD_COND_INITIALIZER})

void origin_free(origin *self);

/* Both strings must outlive the origin. */
void origin_put(origin *self, const char *key, const char *value);

/* Loaders, whose context is an origin. */
l1_status origin_load(void *context, l1_bytes key, l1_load *load);
l1_status origin_load_many(void *context, const l1_bytes *keys, l1_load *const *loads,
                           size_t count);

/* From now on each call reads its keys, and then blocks until origin_release. */
void origin_hold(origin *self);

/* Lets new calls through, while those that are blocked stay so. */
void origin_admit(origin *self);
void origin_release(origin *self);

#endif
