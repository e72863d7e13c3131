/*
 * The hash index: one writer, any number of readers, no locks.
 *
 * A key's bucket is chosen by its hash; if that is full the key goes to the next with room, and
 * each bucket on the way counts it. To resize, entries move a few at a time from the old table to
 * a new one. The two tables live in two ranges that stay mapped and are zero when unused, so a
 * reader may look into either at any time: every ref that it finds in a slot is a live entry.
 */
#ifndef L1_STORE_INDEX_H
#define L1_STORE_INDEX_H

#include "base/hash.h"
#include "base/pages.h"
#include "store/bucket.h"
#include "store/entry.h"

struct table {
    struct bucket *buckets;
    size_t count;
};

/* Both tables as they were at one instant. `old.count` is 0 unless a resize is under way. */
struct index_view {
    struct table old, current;
    uint64_t layout;
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps hits off busy lines. */
struct index {
    /* A hit reads these two separately. A mismatched pair can only make it miss, and look again. */
    _Atomic(struct bucket *) buckets;
    _Atomic size_t bucket_count;
    struct hash_secret secret;
    _Atomic uint64_t layout; /* an index_view, packed */
    struct pages ranges[2];

    _Alignas(CACHE_LINE) const struct heap *heap;
    size_t count;
    size_t moved_buckets;
    bool huge_pages;
};

ALWAYS_INLINE uint64_t index_hash(const struct index *index, l1_bytes key)
{
    return hash_bytes(key, &index->secret);
}

ALWAYS_INLINE uint64_t anchor_hash(uint64_t key_hash)
{
    return ~key_hash;
}

/* A result's key starts with its hash. */
static inline uint64_t index_hash_of(const struct index *index, const struct entry *entry)
{
    uint64_t hash = 0;
    if ((entry_marks(entry) & ENTRY_RESULT) != 0)
        memcpy(&hash, entry->key, sizeof hash);
    else
        hash = index_hash(index, entry_key(entry));
    return (entry_marks(entry) & ENTRY_ANCHOR) != 0 ? anchor_hash(hash) : hash;
}

ALWAYS_INLINE size_t index_position(uint64_t hash, size_t bucket_count)
{
    return scale_down(hash, bucket_count);
}

/* Where most keys are found. */
ALWAYS_INLINE struct bucket *index_home(const struct index *index, uint64_t hash)
{
    /* Relaxed: any value that these ever had is safe to use. */
    return atomic_load_explicit(&index->buckets, memory_order_relaxed) +
           index_position(hash, atomic_load_explicit(&index->bucket_count, memory_order_relaxed));
}

/* ---- Probing, inlined so that a probe stays in registers ---- */

#define LAYOUT_COUNT_BITS 31
#define LAYOUT_COUNT_MASK ((UINT64_C(1) << LAYOUT_COUNT_BITS) - 1)
#define LAYOUT_SIDE_SHIFT 63

ALWAYS_INLINE unsigned index_side_of(uint64_t layout)
{
    return (unsigned)(layout >> LAYOUT_SIDE_SHIFT);
}

ALWAYS_INLINE struct bucket *index_buckets_on(const struct index *index, unsigned side)
{
    return (void *)index->ranges[side].start;
}

ALWAYS_INLINE uint64_t index_load_layout(const struct index *index)
{
    /* Acquire: once the old table is gone from the layout, the moves into the new one show. */
    return atomic_load_explicit(&index->layout, memory_order_acquire);
}

ALWAYS_INLINE struct index_view index_view(const struct index *index)
{
    uint64_t layout = index_load_layout(index);
    unsigned side = index_side_of(layout);
    return (struct index_view){
        .old = {index_buckets_on(index, side ^ 1U),
                layout >> LAYOUT_COUNT_BITS & LAYOUT_COUNT_MASK},
        .current = {index_buckets_on(index, side), layout & LAYOUT_COUNT_MASK},
        .layout = layout,
    };
}

ALWAYS_INLINE size_t index_position_after(struct table table, size_t position)
{
    return position + 1 == table.count ? 0 : position + 1;
}

/* Visits each slot that may hold a hash: in the old table first, since entries only leave it. */
struct index_probe {
    struct index_view view;
    struct table table;
    uint64_t hash;
    size_t position, buckets_left;
    unsigned matches;
};

ALWAYS_INLINE void index_probe_table(struct index_probe *probe, struct table table)
{
    probe->table = table;
    probe->position = index_position(probe->hash, table.count);
    probe->buckets_left = table.count - 1;
    probe->matches = bucket_match(&table.buckets[probe->position], (uint32_t)probe->hash);
}

ALWAYS_INLINE void index_probe_start(struct index_probe *probe, const struct index *index,
                                     uint64_t hash)
{
    probe->view = index_view(index);
    probe->hash = hash;
    index_probe_table(probe, probe->view.old.count != 0 ? probe->view.old : probe->view.current);
}

/* NULL after the last. A slot may be empty. */
ALWAYS_INLINE _Atomic heap_ref *index_probe_next(struct index_probe *probe)
{
    while (probe->matches == 0) {
        if (probe->buckets_left != 0 && bucket_overflowed(&probe->table.buckets[probe->position])) {
            probe->buckets_left--;
            probe->position = index_position_after(probe->table, probe->position);
            probe->matches =
                bucket_match(&probe->table.buckets[probe->position], (uint32_t)probe->hash);
        } else if (probe->table.buckets != probe->view.current.buckets) {
            index_probe_table(probe, probe->view.current);
        } else {
            return NULL;
        }
    }
    int slot = __builtin_ctz(probe->matches);
    probe->matches &= probe->matches - 1;
    return &probe->table.buckets[probe->position].slots[slot];
}

/* Whether a resize began or ended during the probe, which may then have missed its key. */
ALWAYS_INLINE bool index_probe_disturbed(const struct index_probe *probe, const struct index *index)
{
    return index_load_layout(index) != probe->view.layout;
}

/* ---- For the writer ---- */

bool index_init(struct index *index, const struct heap *heap, size_t buckets, size_t max_buckets,
                bool huge_pages);
void index_destroy(struct index *index);

/* `role` is 0 or one of ENTRY_ROLES. A result is found by its hash, whatever its stamp. */
heap_ref index_find(const struct index *index, l1_bytes key, uint64_t hash, unsigned role);

/* The key must be new, and the current table must have a free slot. */
void index_insert(struct index *index, uint64_t hash, heap_ref ref);
void index_remove(struct index *index, uint64_t hash, heap_ref ref);
void index_replace(struct index *index, uint64_t hash, heap_ref ref, heap_ref replacement);

/* Only when no resize is under way. The new table must have room for every entry. */
void index_begin_resize(struct index *index, size_t buckets);

/* Moves about `entries` entries. Returns the bytes that this gave back to the system. */
size_t index_continue_resize(struct index *index, size_t entries);

/* Copies out a bucket's refs, starts loading their entries, and returns how many there are. */
size_t index_gather(const struct index *index, const struct bucket *bucket, heap_ref *refs);

#endif
