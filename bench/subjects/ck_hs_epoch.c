/* Concurrency Kit's lock-free hash set, each hit in an epoch section. No TTL, bound or coherence.
 */
#include "subjects/subject.h"

#define XXH_INLINE_ALL
#include <ck_epoch.h>
#include <ck_hs.h>
#include <stdlib.h>
#include <xxhash.h>

/* The set hands its callbacks entries and bare keys alike, so an entry begins with its key. */
struct entry {
    l1_bytes key;
    size_t value_len;
    char key_then_value[];
};

struct reader {
    ck_epoch_record_t record;
    ck_hs_t *set;
};

struct table {
    ck_hs_t set;
    ck_epoch_t epoch;
    struct reader *readers;
};

static inline unsigned long hash_key(const void *object, unsigned long seed)
{
    (void)seed;
    const l1_bytes *key = object;
    return XXH3_64bits(key->data, key->len);
}

static bool keys_are_equal(const void *stored, const void *sought)
{
    const struct entry *entry = stored;
    const l1_bytes *key = sought;
    return entry->key.len == key->len && memcmp(entry->key_then_value, key->data, key->len) == 0;
}

/* The set only grows before there are readers, so nothing needs deferring. */
static void free_map(void *map, size_t size, bool defer)
{
    (void)size;
    (void)defer;
    free(map);
}

static void *open_table(const struct keyset *keys, size_t threads)
{
    static struct ck_malloc allocator = {.malloc = malloc, .free = free_map};
    struct table *table = must_allocate(1, sizeof *table);
    table->readers = aligned_alloc(_Alignof(struct reader), threads * sizeof *table->readers);
    if (!table->readers || !ck_hs_init(&table->set, CK_HS_MODE_SPMC | CK_HS_MODE_OBJECT, hash_key,
                                       keys_are_equal, &allocator, 2 * keys->count, 0))
        fatal("out of memory for ck_hs");
    ck_epoch_init(&table->epoch);
    for (size_t thread = 0; thread < threads; thread++) {
        ck_epoch_register(&table->epoch, &table->readers[thread].record, NULL);
        table->readers[thread].set = &table->set;
    }
    for (size_t number = 0; number < keys->count; number++) {
        struct entry *entry = must_allocate(1, sizeof *entry + keys->key_len + keys->value_len);
        entry->key = (l1_bytes){entry->key_then_value, keys->key_len};
        entry->value_len = keys->value_len;
        memcpy(entry->key_then_value, keyset_key(keys, number).data, keys->key_len);
        subject_value(keys, number, entry->key_then_value + keys->key_len);
        if (!ck_hs_put(&table->set, hash_key(entry, 0), entry))
            fatal("ck_hs refused a key");
    }
    return table;
}

HIT_FUNCTION hit(void *state, l1_bytes key)
{
    struct reader *reader = state;
    ck_epoch_begin(&reader->record, NULL);
    const struct entry *entry = ck_hs_get(reader->set, hash_key(&key, 0), &key);
    if (!entry)
        fatal("ck_hs lost a key");
    unsigned char first = (unsigned char)entry->key_then_value[key.len];
    ck_epoch_end(&reader->record, NULL);
    return first;
}

READ_FUNCTION read_keys(void *state, size_t thread, const char *keys, size_t key_len, size_t count)
{
    struct table *table = state;
    return hit_loop(hit, &table->readers[thread], keys, key_len, count);
}

static void close_table(void *state)
{
    struct table *table = state;
    ck_hs_iterator_t iterator = CK_HS_ITERATOR_INITIALIZER;
    for (void *entry; ck_hs_next(&table->set, &iterator, &entry);)
        free(entry);
    ck_hs_destroy(&table->set);
    free(table->readers);
    free(table);
}

const struct subject ck_hs_subject = {.name = "ck_hs",
                                      .configuration = "ck_epoch, XXH3",
                                      .keys_per_step = HITS_PER_STEP,
                                      .open = open_table,
                                      .read = read_keys,
                                      .close = close_table};
