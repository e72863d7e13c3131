/* What a C programmer writes first: uthash under a read-write lock. No TTL, bound or coherence. */
#include "subjects/subject.h"

/* The library's own hash, which is faster than uthash's default. */
#define XXH_INLINE_ALL
#include <xxhash.h>
#define HASH_FUNCTION(key, len, hash) ((hash) = (unsigned)XXH3_64bits(key, len))

#include <pthread.h>
#include <stdlib.h>
#include <uthash.h>

struct entry {
    UT_hash_handle hh;
    size_t value_len;
    char key_then_value[];
};

struct table {
    pthread_rwlock_t lock;
    /* Readers write to the lock, so they should not find the head on its cache line. */
    char padding[CACHE_LINE_PAIR];
    struct entry *entries;
};

static void *open_table(const struct keyset *keys, size_t threads)
{
    (void)threads;
    struct table *table = must_allocate(1, sizeof *table);
    pthread_rwlock_init(&table->lock, NULL);
    for (size_t number = 0; number < keys->count; number++) {
        struct entry *entry = must_allocate(1, sizeof *entry + keys->key_len + keys->value_len);
        entry->value_len = keys->value_len;
        memcpy(entry->key_then_value, keyset_key(keys, number).data, keys->key_len);
        subject_value(keys, number, entry->key_then_value + keys->key_len);
        HASH_ADD_KEYPTR(hh, table->entries, entry->key_then_value, (unsigned)keys->key_len, entry);
    }
    return table;
}

HIT_FUNCTION hit(void *state, l1_bytes key)
{
    struct table *table = state;
    struct entry *entry;
    pthread_rwlock_rdlock(&table->lock);
    HASH_FIND(hh, table->entries, key.data, (unsigned)key.len, entry);
    if (!entry)
        fatal("uthash lost a key");
    unsigned char first = (unsigned char)entry->key_then_value[key.len];
    pthread_rwlock_unlock(&table->lock);
    return first;
}

READ_FUNCTION read_keys(void *table, size_t thread, const char *keys, size_t key_len, size_t count)
{
    (void)thread;
    return hit_loop(hit, table, keys, key_len, count);
}

static void close_table(void *state)
{
    struct table *table = state;
    struct entry *entry = table->entries;
    HASH_CLEAR(hh, table->entries);
    for (struct entry *next; entry; entry = next) {
        next = entry->hh.next;
        free(entry);
    }
    pthread_rwlock_destroy(&table->lock);
    free(table);
}

const struct subject uthash_subject = {.name = "uthash",
                                       .configuration = "rwlock, XXH3",
                                       .keys_per_step = HITS_PER_STEP,
                                       .open = open_table,
                                       .read = read_keys,
                                       .close = close_table};
