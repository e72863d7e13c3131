/*
 * L1: a map from keys to immutable values within a byte budget. It knows nothing of Redis.
 *
 * store/lookup.h reads it, from any thread and without locks. The calls here change it, and their
 * caller must let only one run at a time. Each does a bounded amount of work, in proportion to the
 * entry at hand; longer jobs go on in later calls and in store_tidy.
 */
#ifndef L1_STORE_STORE_H
#define L1_STORE_STORE_H

#include "store/budget.h"
#include "store/generations.h"
#include "store/index.h"
#include "store/limbo.h"
#include "store/policy.h"

#define STORE_MIN_MEMORY (64 * KIB)
#define STORE_MAX_MEMORY (32 * KIB * MIB)

struct store_options {
    size_t max_memory;
    size_t max_entries; /* 0: no limit */
    bool prefault;
    bool huge_pages;
};

/* A resize of the index or of the ghost table that is still collecting its memory. */
struct resize_plan {
    size_t buckets, ghost_rows; /* 0: unchanged */
    size_t needed, claimed;
    size_t allowance; /* paces the balloons */
    bool blocked;     /* held values leave no room for one */
};

struct store {
    /* A hit reads these, `index` and `generations`. They are kept off the lines that change. */
    _Alignas(CACHE_LINE) char *entries;
    struct readers readers;
    uint64_t clock_lag; /* taken off every deadline, so that a hit can use the coarse clock */
    struct index index;
    struct generations generations;

    _Alignas(CACHE_LINE) struct heap heap;
    struct budget budget;
    struct policy policy;
    struct limbo limbo;
    struct resize_plan resize;
    size_t max_entries;
    size_t sweep_position;
    size_t taken_since_reclaim;
    uint64_t evictions, evictions_for_count, evictions_of_expired;
    uint64_t anchors_made;
};

/* *store is zeroed. After a failure, too, store_destroy is needed. */
l1_status store_init(struct store *store, const struct store_options *options);
void store_destroy(struct store *store);

ALWAYS_INLINE uint64_t store_hash(const struct store *store, l1_bytes key)
{
    return index_hash(&store->index, key);
}

/*
 * Entries are served only while their generation's deadline is ahead. At first it is not. It is 0
 * if all are in use.
 */
unsigned store_begin_generation(struct store *store);
void store_renew_generation(struct store *store, unsigned generation, uint64_t deadline);

/* Hides all the generation's entries, in constant time. */
void store_end_generation(struct store *store, unsigned generation);
void store_end_all_generations(struct store *store);

struct store_item {
    l1_bytes key;
    uint64_t hash;
    l1_bytes value;
    bool absent; /* the key is known not to exist */
    uint64_t expiry;
    unsigned generation;
    const struct entry_note *note; /* optional */
    unsigned role;                 /* 0, or one of ENTRY_ROLES */
    bool is_wanted;                /* it starts with one use */
    bool is_private;               /* hidden from lookups that do not ask for the note */
};

/* Copies the item in, or declines it and returns false. The key's old value goes either way. */
bool store_put(struct store *store, const struct store_item *item);

struct removal {
    bool found;
    bool was_hit;    /* it was a plain entry, and has been */
    bool was_wanted; /* likewise, or it was put in as `is_wanted` */
    bool was_wasted; /* neither it nor any of its results ever was */
};

/* Removes a key's entry, and ends its results. */
struct removal store_remove(struct store *store, l1_bytes key, uint64_t hash);

/* Whether a read would hit. It counts as neither a hit nor a miss. */
bool store_has(struct store *store, l1_bytes key, uint64_t hash);

/* Does a slice of the work that is left over, and returns whether there is more. */
bool store_tidy(struct store *store);

/* Fills in hits, misses, entries, memory_used and the evictions. */
void store_get_stats(const struct store *store, l1_stats *stats);

#endif
