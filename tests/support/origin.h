/*
 * An origin in memory, whose callbacks can be counted, held, slowed and made to fail. At first
 * every key that starts with "row:" holds its own name, every "bad:" key fails, and no other
 * exists.
 */
#ifndef SUPPORT_ORIGIN_H
#define SUPPORT_ORIGIN_H

#include <l1cache.h>
#include <pthread.h>
#include <stdatomic.h>

/* For origin_put, besides a value or ABSENT. */
#define FAILED "L1_ERR_ORIGIN"
#define CALL_NUMBER "(the number of the loader's call)"

/* Unless the origin is lenient, one of these fails the batch that it is in, and one is rejected. */
#define POISON "poison"
#define ILLEGAL "illegal"

#define FAILURE_REASON "the disk is on fire"
#define REJECTION_REASON "it breaks a constraint"

/* Where a callback can be held. */
typedef enum origin_stop {
    AFTER_READ,
    BEFORE_COMMIT,
    AFTER_COMMIT,
    STOP_COUNT
} origin_stop;

typedef struct origin {
    atomic_size_t calls; /* of either loader, counted once it has read its keys */
    atomic_size_t loads; /* keys in those calls */
    atomic_size_t most_at_once;
    atomic_uint delay_ms; /* between reading and returning */
    atomic_bool tagging;  /* a load of "k#a" that gives "v#b#c" has the tags a, b and c */

    atomic_size_t batches; /* calls of origin_store, counted as they begin */
    atomic_size_t commits; /* writes that were applied */
    atomic_size_t largest_batch;
    atomic_size_t outdated;      /* writes that came after one with a higher version */
    atomic_size_t failures_left; /* so many batches fail, and change nothing */
    atomic_bool fails_after_commit;
    atomic_bool checks_versions; /* otherwise the last write to arrive wins */
    atomic_bool lenient;

    atomic_size_t held[STOP_COUNT]; /* calls that have been held there, in all */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t released;
    struct row *rows;
    size_t running;
    size_t malformed; /* batches that broke a promise of writes.h */
    size_t releases[STOP_COUNT];
    bool holding[STOP_COUNT];
} origin;

#define ORIGIN_INIT                                                                                \
    ((origin){.lock = PTHREAD_MUTEX_INITIALIZER, .released = PTHREAD_COND_INITIALIZER})

/* Fails the case if any batch was malformed. */
void origin_free(origin *self);

/* In a child, which has a copy of the rows and none of the threads that were held. */
void origin_after_fork(origin *self);

void origin_put(origin *self, const char *key, const char *value);

/* What a load would give, or ABSENT. These last as long as the origin. */
l1_bytes origin_bytes(origin *self, l1_bytes key);
const char *origin_text(origin *self, const char *key);

/* Of the last write that origin_store applied to the key, even a delete. */
uint64_t origin_version(origin *self, const char *key);

/* Callbacks, whose context is an origin. */
l1_status origin_load(void *context, l1_bytes key, l1_load *load);
l1_status origin_load_many(void *context, const l1_bytes *keys, l1_load *const *loads,
                           size_t count);
l1_status origin_store(void *context, l1_batch *batch);

/* Finds the tags that follow each '#' in the text. Returns how many there are. */
size_t find_tags(l1_bytes text, l1_bytes tags[L1_MAX_TAGS]);

/* From now on each call that comes to the stop blocks, until it is released. */
void origin_hold_at(origin *self, origin_stop stop);
void origin_hold(origin *self); /* at AFTER_READ */

/* Lets new calls through, while those that are blocked stay so. */
void origin_admit(origin *self);

void origin_release_at(origin *self, origin_stop stop);
void origin_release(origin *self); /* at every stop */

#endif
