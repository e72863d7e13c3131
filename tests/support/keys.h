/* Many keys at once: NAME:0, NAME:1 and so on, each with a value that shows whose it is. */
#ifndef SUPPORT_KEYS_H
#define SUPPORT_KEYS_H

#include "client.h"

#include <l1cache.h>

typedef struct key_set {
    l1_bytes *keys; /* each is also a C string */
    size_t count;
    size_t value_size;
} key_set;

/* Names the keys without creating them. They last until keys_free_all. */
key_set keys_name(const char *name, size_t count);

/* Also creates them in Redis. A value is its key and a NUL, repeated to fill `value_size`. */
key_set keys_create(redisContext *client, const char *name, size_t count, size_t value_size);

void keys_free_all(void);

/* Whether `value` is what keys_create stored under key number `index`. */
bool keys_match(const key_set *set, size_t index, const l1_value *value);

/* Reads every key, in batches. Returns how many did not match. */
size_t keys_count_wrong(const key_set *set, l1_cache *cache);

/* How many of the keys L1 can answer. */
size_t keys_count_cached(const key_set *set, l1_cache *cache);

#define assert_reads_all(cache, set) assert_int_equal(keys_count_wrong(set, cache), 0)

#endif
