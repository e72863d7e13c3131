/*
 * Reading the store. The quick path is inlined into the public calls: hits on a large set are won
 * by being so few instructions that the processor overlaps the cache misses of successive calls.
 *
 * Every lookup returns L1_OK with a value to release, L1_NOT_FOUND for a remembered absence, or
 * L1_NOT_CACHED, and fills in *value for the first two.
 */
#ifndef L1_STORE_LOOKUP_H
#define L1_STORE_LOOKUP_H

#include "base/clock.h"
#include "base/value.h"
#include "store/store.h"

/*
 * XXH3 and the key comparison both branch on the length. The quick paths are compiled once for each
 * of these ranges, commonest first, without the other branches and the registers that they need.
 */
#define FOR_EACH_KEY_LENGTHS(apply)                                                                \
    apply(9, 16) apply(17, 32) apply(33, 64) apply(4, 8) apply(65, 128) apply(1, 65535)

#define FOR_KEY_LENGTHS __attribute__((flatten)) static NEVER_INLINE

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

/* Which entries a lookup is for. */
#define LOOKUP_PLAIN 0U
#define LOOKUP_NOTED ENTRY_NOTED
#define LOOKUP_RESULT ENTRY_RESULT

/* Turns a protected, confirmed entry into a hit, if it is of the kind wanted. */
ALWAYS_INLINE l1_status lookup_lend(struct reader *reader, uint64_t hits, struct value_slot *slot,
                                    struct entry *entry, size_t key_len, unsigned kind,
                                    l1_value *value)
{
    unsigned marks = entry_marks(entry);
    if (UNLIKELY(marks != (ENTRY_MAX_USES | kind))) {
        if (kind != LOOKUP_PLAIN ? (marks & kind) == 0
                                 : (marks & (ENTRY_PRIVATE | ENTRY_ROLES)) != 0) {
            slot_set(slot, 0);
            return L1_NOT_CACHED;
        }
        entry_note_hit(entry, marks);
        if ((marks & ENTRY_ABSENT) != 0) {
            counter_set(&reader->hits, hits + 1);
            slot_set(slot, 0);
            return value_set_status(value, L1_NOT_FOUND);
        }
    }
    counter_set(&reader->hits, hits + 1);
    l1_bytes bytes = {(char *)entry + entry_value_offset(key_len), entry->value_len};
    return value_lend_slot(value, bytes, slot);
}

/* The first of the slots that bucket_match found. */
ALWAYS_INLINE const _Atomic heap_ref *lookup_first(const struct bucket *home, unsigned matches)
{
    return (const _Atomic heap_ref *)home->slots + (unsigned)__builtin_ctz(matches);
}

/* Starts loading what a hit reads, up to the start of the value. */
ALWAYS_INLINE void lookup_prefetch(const struct entry *entry, size_t key_len)
{
    __builtin_prefetch(&entry->expiry);
    __builtin_prefetch((const char *)entry + entry_value_offset(key_len));
    if (key_len > CACHE_LINE) {
        for (size_t at = CACHE_LINE; at <= 3 * CACHE_LINE; at += CACHE_LINE)
            __builtin_prefetch((const char *)&entry->expiry + min_u64(at, key_len));
    }
}

/* Tries one slot, at coarse time `now`. L1_NOT_CACHED only means that store_get must look. */
ALWAYS_INLINE l1_status lookup_quickly(struct store *store, struct reader *reader,
                                       const _Atomic heap_ref *source, l1_bytes key, uint64_t now,
                                       unsigned kind, l1_value *value)
{
    uint64_t hits = counter_get(&reader->hits);
    struct value_slot *slot = &reader->slots[hits % READER_SLOTS];
    if (UNLIKELY(!slot_is_free(slot)))
        return L1_NOT_CACHED;
    /* An empty slot needs no test: ref 0 reads as an entry that expired long ago. */
    heap_ref ref = lookup_ref(source);
    struct entry *entry = lookup_entry(store, ref);
    if (lookup_protect(slot, source, ref, false) && LIKELY(entry_has_key(entry, key)) &&
        lookup_is_fresh(store, entry, now) && LIKELY(lookup_ref(source) == ref))
        return lookup_lend(reader, hits, slot, entry, key.len, kind, value);
    slot_set(slot, 0);
    return L1_NOT_CACHED;
}

/* Likewise, for the likeliest slot. */
ALWAYS_INLINE l1_status store_get_quickly(struct store *store, l1_bytes key, unsigned kind,
                                          l1_value *value)
{
    uint64_t hash = store_hash(store, key);
    const struct bucket *home = index_home(&store->index, hash);
    /* The clock is read while the bucket is on its way from memory. */
    __builtin_prefetch(home);
    uint64_t now = clock_coarse();
    unsigned matches = bucket_match(home, (uint32_t)hash);
    if (UNLIKELY(matches == 0))
        return L1_NOT_CACHED;
    const _Atomic heap_ref *source = lookup_first(home, matches);
    /* After a short key, the processor gets to these loads soon enough by itself. */
    if (key.len > 32)
        lookup_prefetch(lookup_entry(store, lookup_ref(source)), key.len);
    return lookup_quickly(store, reader_of_thread(&store->readers), source, key, now, kind, value);
}

/* The whole lookup, whose L1_NOT_CACHED is final and is counted as a miss. Fills in *value. */
l1_status store_get(struct store *store, l1_bytes key, uint64_t hash, l1_value *value);

/* What the quick path for noted entries finds, in whichever slot it is. Counts no miss. */
l1_status store_get_stray(struct store *store, l1_bytes key, l1_value *value);

/* Also finds an entry that is less than `grace` past its freshness, and marks it. Counts no miss.
 */
l1_status store_get_stale(struct store *store, l1_bytes key, uint64_t grace, l1_value *value);

/* store_get for a noted entry, which lasts until its note's kept_until. *expiry is its own. */
l1_status store_get_noted(struct store *store, l1_bytes key, uint64_t hash, l1_value *value,
                          struct entry_note *note, uint64_t *expiry);

#define STORE_ODD_KEY SIZE_MAX

/*
 * store_get for each key, with their cache misses overlapped. Returns how many are not cached, or,
 * having done nothing, STORE_ODD_KEY if a key is NULL, empty or too long for an entry.
 * For LOOKUP_NOTED it only finds what the quick path would, and leaves the rest to store_get_noted.
 */
size_t store_get_many(struct store *store, const l1_bytes *keys, size_t count, unsigned kind,
                      l1_value *values);

#endif
