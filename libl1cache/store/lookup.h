/*
 * Reading the store. The quick path is inlined into the public calls: hits on a large set are won
 * by being so few instructions that the processor overlaps the cache misses of successive calls.
 *
 * Every lookup returns L1_OK with a value to release, L1_NOT_FOUND for a remembered absence, or
 * L1_NOT_CACHED, and fills in *value for the first two.
 */
#ifndef L1_STORE_LOOKUP_H
#define L1_STORE_LOOKUP_H

#include "base/value.h"
#include "store/store.h"

/* Acquire pairs with the writer's store: the entry behind the ref is whole. */
ALWAYS_INLINE heap_ref lookup_ref(const _Atomic heap_ref *source)
{
    return atomic_load_explicit(source, memory_order_acquire);
}

ALWAYS_INLINE struct entry *lookup_entry(const struct store *store, heap_ref ref)
{
    return (void *)(store->entries + (size_t)ref * HEAP_GRANULE);
}

/* Returns whether the entry is safe to read. See store/readers.h. */
ALWAYS_INLINE bool lookup_protect(struct value_slot *slot, const _Atomic heap_ref *source,
                                  heap_ref ref, bool fence)
{
    slot_set(slot, ref);
    /* The store must precede the load: by our own fence, or else by the reclaimer's. */
    if (fence)
        atomic_thread_fence(memory_order_seq_cst);
    else
        atomic_signal_fence(memory_order_seq_cst);
    return LIKELY(lookup_ref(source) == ref);
}

/*
 * The caller must then confirm that the entry is still in the index. In the other order, it could
 * pair an entry that was invalidated with a deadline that was renewed afterwards.
 */
ALWAYS_INLINE bool lookup_is_fresh(const struct store *store, const struct entry *entry,
                                   uint64_t now)
{
    return LIKELY(now < entry->expiry) &&
           LIKELY(now < generation_deadline(&store->generations, entry_generation(entry)));
}

/* Turns a protected, confirmed entry into a hit. */
ALWAYS_INLINE l1_status lookup_lend(struct reader *reader, uint64_t hits, struct value_slot *slot,
                                    struct entry *entry, size_t key_len, l1_value *value)
{
    counter_set(&reader->hits, hits + 1);
    unsigned marks = entry_marks(entry);
    if (UNLIKELY(marks != ENTRY_MAX_USES)) {
        /* The count soon stops at its limit, and from then on hits only read the entry. */
        if ((marks & ENTRY_MAX_USES) != ENTRY_MAX_USES)
            entry_set_marks(entry, marks + 1);
        if ((marks & ENTRY_ABSENT) != 0) {
            slot_set(slot, 0);
            return value_set_status(value, L1_NOT_FOUND);
        }
    }
    l1_bytes bytes = {(char *)entry + entry_value_offset(key_len), entry->value_len};
    return value_lend_slot(value, bytes, slot);
}

/* The first slot of the key's own bucket that has its tag, or NULL. */
ALWAYS_INLINE const _Atomic heap_ref *lookup_candidate(const struct bucket *home, uint64_t hash)
{
    unsigned matches = bucket_match(home, (uint8_t)hash);
    return LIKELY(matches != 0) ? &home->slots[(unsigned)__builtin_ctz(matches)] : NULL;
}

/* Tries one candidate, at coarse time `now`. L1_NOT_CACHED only means that store_get must look. */
ALWAYS_INLINE l1_status lookup_quickly(struct store *store, struct reader *reader,
                                       const _Atomic heap_ref *source, l1_bytes key, uint64_t now,
                                       l1_value *value)
{
    uint64_t hits = counter_get(&reader->hits);
    struct value_slot *slot = &reader->slots[hits % READER_SLOTS];
    if (UNLIKELY(source == NULL) || UNLIKELY(!slot_is_free(slot)))
        return L1_NOT_CACHED;
    /* An empty slot needs no test: ref 0 reads as an entry that expired long ago. */
    heap_ref ref = lookup_ref(source);
    struct entry *entry = lookup_entry(store, ref);
    if (lookup_protect(slot, source, ref, false) && entry_has_key(entry, key) &&
        lookup_is_fresh(store, entry, now) && LIKELY(lookup_ref(source) == ref))
        return lookup_lend(reader, hits, slot, entry, key.len, value);
    slot_set(slot, 0);
    return L1_NOT_CACHED;
}

ALWAYS_INLINE l1_status store_get_quickly(struct store *store, l1_bytes key, uint64_t now,
                                          l1_value *value)
{
    uint64_t hash = store_hash(store, key);
    return lookup_quickly(store, reader_of_thread(&store->readers),
                          lookup_candidate(index_home(&store->index, hash), hash), key, now, value);
}

/* The whole lookup, whose L1_NOT_CACHED is final and is counted as a miss. Fills in *value. */
l1_status store_get(struct store *store, l1_bytes key, uint64_t hash, l1_value *value);

/* store_get for each key, with their cache misses overlapped. Returns how many are not cached. */
size_t store_get_many(struct store *store, const l1_bytes *keys, size_t count, l1_value *values);

#endif
