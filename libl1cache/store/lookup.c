#include "store/lookup.h"

#include "store/search.h"

/* About as many loads as a core can have outstanding, twice over. */
#define BATCH 32

static void drop_hold(void *entry)
{
    /* Release: the caller's reads of the bytes come before their reuse. */
    atomic_fetch_sub_explicit(entry_holds(entry), 1, memory_order_release);
}

l1_status search_hold_by_count(struct reader *reader, struct entry *entry, l1_value *value)
{
    static struct value_keeper keeper = {drop_hold};
    _Atomic uint16_t *holds = entry_holds(entry);
    /* Relaxed: clearing the spare, a release, publishes the count. */
    uint16_t count = atomic_load_explicit(holds, memory_order_relaxed);
    while (count != UINT16_MAX &&
           !atomic_compare_exchange_weak_explicit(holds, &count, (uint16_t)(count + 1),
                                                  memory_order_relaxed, memory_order_relaxed)) {
    }
    l1_status status = L1_NOT_CACHED;
    if (count != UINT16_MAX)
        status = value_lend_object(value, entry_value(entry), &keeper, entry);
    else
        counter_set(&reader->hits, counter_get(&reader->hits) - 1);
    slot_set(&reader->spare, 0);
    return status;
}

__attribute__((flatten)) l1_status store_get(struct store *store, l1_bytes key, uint64_t hash,
                                             l1_value *value)
{
    return store_search(store, &(struct search){.key = key, .hash = hash}, value);
}

__attribute__((flatten)) l1_status store_get_stray(struct store *store, l1_bytes key,
                                                   l1_value *value)
{
    struct search search = {
        .key = key, .hash = store_hash(store, key), .kind = LOOKUP_NOTED, .is_first_try = true};
    return store_search(store, &search, value);
}

l1_status store_get_stale(struct store *store, l1_bytes key, uint64_t grace, l1_value *value)
{
    struct search search = {.key = key, .hash = store_hash(store, key), .grace = grace};
    return store_search(store, &search, value);
}

l1_status store_get_noted(struct store *store, l1_bytes key, uint64_t hash, l1_value *value,
                          struct entry_note *note, uint64_t *expiry)
{
    *expiry = 0;
    struct search search = {
        .key = key, .hash = hash, .kind = LOOKUP_NOTED, .note = note, .expiry = expiry};
    return store_search(store, &search, value);
}

static NEVER_INLINE bool misses(struct store *store, l1_bytes key, uint64_t hash, unsigned kind,
                                l1_value *value)
{
    return (kind == LOOKUP_NOTED ? store_get_stray(store, key, value)
                                 : store_get(store, key, hash, value)) == L1_NOT_CACHED;
}

ALWAYS_INLINE l1_bytes within(l1_bytes key, size_t least, size_t most)
{
    ASSUME(key.len >= least && key.len <= most);
    return key;
}

/* Prefetches the first match's entry. Without a match any slot will do: the keys will differ. */
ALWAYS_INLINE const _Atomic heap_ref *aim(const struct store *store, const struct bucket *bucket,
                                          unsigned matches, size_t key_len)
{
    const _Atomic heap_ref *source = lookup_first(bucket, matches | 1U << (BUCKET_SLOTS - 1));
    lookup_prefetch(lookup_entry(store, lookup_ref(source)), key_len);
    return source;
}

ALWAYS_INLINE size_t get_batch(struct store *store, const l1_bytes *keys, size_t count,
                               unsigned kind, l1_value *values, size_t least, size_t most)
{
    uint64_t hashes[BATCH];
    const struct bucket *homes[BATCH];
    const _Atomic heap_ref *sources[BATCH];
    struct table table = index_view(&store->index).current;
    for (size_t i = 0; i < count; i++) {
        hashes[i] = store_hash(store, within(keys[i], least, most));
        homes[i] = &table.buckets[index_position(hashes[i], table.count)];
        __builtin_prefetch(homes[i]);
    }
    uint8_t strays[BATCH];
    size_t stray_count = 0;
    for (size_t i = 0; i < count; i++) {
        unsigned matches = bucket_match(homes[i], (uint32_t)hashes[i]);
        sources[i] = aim(store, homes[i], matches, within(keys[i], least, most).len);
        strays[stray_count] = (uint8_t)i;
        stray_count += matches == 0;
    }
    /* A few keys are in the next bucket. Past the last one, the range goes on as empty buckets. */
    for (const uint8_t *i = strays; i < strays + stray_count; i++)
        sources[*i] = aim(store, homes[*i] + 1, bucket_match(homes[*i] + 1, (uint32_t)hashes[*i]),
                          within(keys[*i], least, most).len);

    uint64_t now = clock_coarse();
    struct reader *reader = reader_of_thread(&store->readers);
    size_t missed = 0;
    for (size_t i = 0; i < count; i++) {
        l1_bytes key = within(keys[i], least, most);
        if (UNLIKELY(lookup_quickly(store, reader, sources[i], key, now, kind, &values[i]) ==
                     L1_NOT_CACHED))
            missed += misses(store, keys[i], hashes[i], kind, &values[i]);
    }
    return missed;
}

#define DEFINE_GET_MANY(least, most)                                                               \
    FOR_KEY_LENGTHS size_t get_many_up_to_##most(struct store *store, const l1_bytes *keys,        \
                                                 size_t count, unsigned kind, l1_value *values)    \
    {                                                                                              \
        size_t missed = 0;                                                                         \
        for (size_t done = 0; done < count; done += BATCH)                                         \
            missed += get_batch(store, keys + done, min_u64(count - done, BATCH), kind,            \
                                values + done, least, most);                                       \
        return missed;                                                                             \
    }

FOR_EACH_KEY_LENGTHS(DEFINE_GET_MANY)

ALWAYS_INLINE bool all_within(const l1_bytes *keys, size_t count, size_t least, size_t most)
{
    for (size_t i = 0; i < count; i++) {
        if (UNLIKELY(keys[i].len < least || keys[i].len > most) || UNLIKELY(keys[i].data == NULL))
            return false;
    }
    return true;
}

#define TRY_GET_MANY(least, most)                                                                  \
    if (all_within(keys, count, least, most))                                                      \
        return get_many_up_to_##most(store, keys, count, kind, values);

size_t store_get_many(struct store *store, const l1_bytes *keys, size_t count, unsigned kind,
                      l1_value *values)
{
    FOR_EACH_KEY_LENGTHS(TRY_GET_MANY)
    return STORE_ODD_KEY;
}
