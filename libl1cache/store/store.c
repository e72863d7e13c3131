#include "store/store.h"

#include <limits.h>

#include "base/clock.h"
#include "base/error.h"
#include "store/lookup.h"
#include "store/room.h"
#include "store/sizing.h"

/* An entry may take this part of the budget. */
#define LARGEST_PART 8

#define TIDY_BUCKETS 64
#define TIDY_PUTS 32

l1_status store_init(struct store *store, const struct store_options *options)
{
    clock_init();
    store->clock_lag = clock_coarse_lag();
    store->max_entries = options->max_entries != 0 ? options->max_entries : SIZE_MAX;
    policy_init(&store->policy);
    if (!budget_init(&store->budget, &store->heap, options->max_memory, options->huge_pages) ||
        !sizing_init(store, options->huge_pages) || !readers_init(&store->readers) ||
        !generations_init(&store->generations, options->max_memory))
        return error_set(L1_ERR_NO_MEMORY, "cannot reserve address space for a max_memory of %zu",
                         options->max_memory);
    store->entries = store->heap.base;
    budget_claim(&store->budget, &store->heap,
                 sizeof *store + store->generations.count * sizeof *store->generations.all);
    if (options->prefault)
        budget_prefault(&store->budget, &store->heap);
    return L1_OK;
}

void store_destroy(struct store *store)
{
    generations_destroy(&store->generations);
    readers_destroy(&store->readers);
    ghost_destroy(&store->policy.ghost);
    index_destroy(&store->index);
    budget_destroy(&store->budget);
}

unsigned store_begin_generation(struct store *store)
{
    unsigned generation = generation_begin(&store->generations);
    while (generation == 0 && store->generations.ended.entries != 0) {
        store_tidy(store);
        generation = generation_begin(&store->generations);
    }
    return generation;
}

void store_renew_generation(struct store *store, unsigned generation, uint64_t deadline)
{
    generation_renew(&store->generations, generation, excess_u64(deadline, store->clock_lag));
}

void store_end_generation(struct store *store, unsigned generation)
{
    generation_end(&store->generations, generation);
}

void store_end_all_generations(struct store *store)
{
    for (unsigned generation = 1; generation < store->generations.count; generation++) {
        if (store->generations.all[generation].open)
            generation_end(&store->generations, generation);
    }
}

#define NO_ENTRY UINT_MAX

/* Returns its marks, or NO_ENTRY also for one that its generation had hidden. */
static unsigned discard(struct store *store, l1_bytes key, uint64_t hash, unsigned role)
{
    heap_ref ref = index_find(&store->index, key, hash, role);
    if (ref == 0)
        return NO_ENTRY;
    const struct entry *entry = entry_at(&store->heap, ref);
    unsigned marks = generation_is_open(&store->generations, entry) ? entry_marks(entry) : NO_ENTRY;
    room_discard(store, ref, hash, false);
    room_reclaim_if_due(store);
    return marks;
}

struct removal store_remove(struct store *store, l1_bytes key, uint64_t hash)
{
    unsigned marks = discard(store, key, hash, 0);
    unsigned anchor_marks =
        store->anchors_made != 0 ? discard(store, key, anchor_hash(hash), ENTRY_ANCHOR) : NO_ENTRY;
    bool found = marks != NO_ENTRY || anchor_marks != NO_ENTRY;
    return (struct removal){
        .found = found,
        .was_hit = (marks & (ENTRY_UNUSED | ENTRY_NOTED)) == 0,
        .was_wanted = (marks & ENTRY_NOTED) == 0 && (marks & ENTRY_MAX_USES) != 0,
        .was_wasted = found && (marks & anchor_marks & ENTRY_UNUSED) != 0,
    };
}

bool store_has(struct store *store, l1_bytes key, uint64_t hash)
{
    heap_ref ref = index_find(&store->index, key, hash, 0);
    const struct entry *entry = entry_at(&store->heap, ref);
    return ref != 0 && (entry_marks(entry) & ENTRY_PRIVATE) == 0 &&
           lookup_is_fresh(store, entry, clock_coarse());
}

/* Rounds down, so that making room for the generation never delays the expiry. */
static uint64_t pack_expiry(const struct store *store, const struct store_item *item)
{
    uint64_t expiry = excess_u64(item->expiry, store->clock_lag + ENTRY_GENERATION_MASK);
    return (expiry & ~ENTRY_GENERATION_MASK) | item->generation;
}

/* The bytes of a full cache, under whichever limit it will reach first. */
static size_t capacity_with(const struct store *store, size_t size)
{
    size_t capacity = room_capacity(store);
    if (store->max_entries == SIZE_MAX)
        return capacity;
    size_t mean = (policy_bytes(&store->policy) + size) / (store->index.count + 1);
    return store->max_entries < capacity / mean ? store->max_entries * mean : capacity;
}

bool store_put(struct store *store, const struct store_item *item)
{
    discard(store, item->key, item->hash, item->role);
    if (item->key.len > ENTRY_MAX_KEY_LEN || item->value.len > store->budget.total / LARGEST_PART)
        return false;
    size_t size = entry_size_for(item->key.len, item->value.len) +
                  (item->note != NULL ? sizeof *item->note : 0);
    if (size > 2 * store->budget.total / LARGEST_PART)
        return false;

    sizing_step(store, 1);
    bool is_full = store->index.count >= store->max_entries;
    uint64_t before = store->evictions - store->evictions_of_expired;
    while (store->index.count >= sizing_entry_limit(store))
        room_evict(store);
    if (is_full)
        store->evictions_for_count += store->evictions - store->evictions_of_expired - before;
    heap_ref ref = room_take(store, size);
    if (ref == 0)
        return false;

    struct entry *entry = entry_at(&store->heap, ref);
    unsigned marks = (item->absent ? ENTRY_ABSENT : 0) | (item->note != NULL ? ENTRY_NOTED : 0) |
                     (item->is_private ? ENTRY_PRIVATE : 0) | item->role | ENTRY_UNUSED |
                     item->is_wanted;
    entry_write(entry, item->key, item->value, pack_expiry(store, item), marks, item->note);
    store->policy.capacity = capacity_with(store, size);
    policy_admit(&store->policy, &store->heap, ref, item->hash);
    generation_add(&store->generations, entry);
    index_insert(&store->index, item->hash, ref);
    return true;
}

bool store_tidy(struct store *store)
{
    size_t held = store->limbo.held.count;
    room_sweep(store, TIDY_BUCKETS);
    bool busy = sizing_step(store, TIDY_PUTS) || store->generations.ended.entries != 0;
    if (busy)
        room_reclaim_if_due(store);
    else
        room_reclaim(store);
    return busy || store->limbo.held.count < held;
}

void store_get_stats(const struct store *store, l1_stats *stats)
{
    readers_sum(&store->readers, &stats->hits, &stats->misses);
    stats->evictions = store->evictions;
    stats->evictions_for_count = store->evictions_for_count;
    stats->evictions_of_expired = store->evictions_of_expired;
    stats->evictions_for_memory =
        store->evictions - store->evictions_for_count - store->evictions_of_expired;
    stats->entries = store->index.count - store->generations.ended.entries;
    const struct ghost *ghost = &store->policy.ghost;
    size_t set_aside = ghost->used ? 0 : ghost->row_count * GHOST_ROW_SIZE;
    stats->memory_used = store->budget.claimed - set_aside + policy_bytes(&store->policy) -
                         store->generations.ended.bytes + store->limbo.held.bytes;
}
