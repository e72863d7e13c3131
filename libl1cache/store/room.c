#include "store/room.h"

#include "base/clock.h"

#define SLACK_PART 64
#define SWEEP_BUCKETS_PER_EVICTION 4

/* Up to this part of the heap may lie in gaps before entries are moved to close them. */
#define GAPS_PART 8
#define VACATE_TRIES 4
#define VACATE_RESTARTS 64

size_t room_capacity(const struct store *store)
{
    size_t capacity = budget_heap_capacity(&store->budget);
    return capacity - capacity / SLACK_PART;
}

static uint64_t hash_of(const struct store *store, heap_ref ref)
{
    return store_hash(store, entry_key(entry_at(&store->heap, ref)));
}

void room_discard(struct store *store, heap_ref ref, uint64_t hash, bool evicted)
{
    index_remove(&store->index, hash, ref);
    policy_remove(&store->policy, &store->heap, ref, hash, evicted);
    generation_remove(&store->generations, entry_at(&store->heap, ref));
    limbo_retire(&store->limbo, &store->heap, ref);
    store->evictions += evicted;
}

static bool has_ended(const struct store *store, heap_ref ref)
{
    return !store->generations.open[entry_generation(entry_at(&store->heap, ref))];
}

bool room_sweep(struct store *store, size_t buckets)
{
    struct table table = index_view(&store->index).current;
    size_t before = store->generations.ended.entries;
    while (buckets-- > 0 && store->generations.ended.entries != 0) {
        heap_ref refs[BUCKET_SLOTS];
        store->sweep_position = (store->sweep_position + 1) % table.count;
        size_t count = index_gather(&store->index, &table.buckets[store->sweep_position], refs);
        for (size_t i = 0; i < count; i++) {
            if (has_ended(store, refs[i]))
                room_discard(store, refs[i], hash_of(store, refs[i]), false);
        }
    }
    return store->generations.ended.entries != before;
}

static void evict(struct store *store, heap_ref ref)
{
    room_discard(store, ref, hash_of(store, ref), !has_ended(store, ref));
}

bool room_evict(struct store *store)
{
    if (store->index.count == 0)
        return false;
    if (store->generations.ended.entries == 0 || !room_sweep(store, SWEEP_BUCKETS_PER_EVICTION))
        evict(store, policy_victim(&store->policy, &store->heap, clock_coarse()));
    return true;
}

void room_reclaim(struct store *store)
{
    limbo_reclaim(&store->limbo, &store->heap, &store->readers);
}

void room_reclaim_if_due(struct store *store)
{
    if (store->limbo.retired.count >= LIMBO_BATCH ||
        store->limbo.retired.bytes >= store->budget.total / SLACK_PART / 2)
        room_reclaim(store);
}

/* ---- Closing gaps ---- */

/* Readers of the old copy keep it, as they would after an eviction. */
static void move_or_evict(struct store *store, heap_ref ref)
{
    struct heap *heap = &store->heap;
    const struct entry *entry = entry_at(heap, ref);
    heap_ref copy = has_ended(store, ref) ? 0 : heap_alloc(heap, entry_size(entry));
    if (copy == 0) {
        evict(store, ref);
        return;
    }
    entry_write(entry_at(heap, copy), entry_key(entry), entry_value(entry), entry->expiry,
                entry_marks(entry));
    policy_replace(&store->policy, heap, ref, copy);
    index_replace(&store->index, hash_of(store, ref), ref, copy);
    limbo_retire(&store->limbo, heap, ref);
}

/*
 * Advances the heap's hand over a run of blocks that covers `size` and can be emptied, and returns
 * its start, or 0. At first it passes over entries in use that no gap is large enough to take.
 */
static heap_ref find_run(struct store *store, size_t size)
{
    struct heap *heap = &store->heap;
    size_t largest_gap = heap_largest_free(heap);
    heap_ref start = heap->hand;
    unsigned restarts = 0;
    while ((heap->hand - start) * HEAP_GRANULE < size) {
        heap_ref ref = heap->hand;
        bool blocked = ref == heap->end;
        heap->hand = blocked ? HEAP_FIRST : heap_next(heap, ref);
        if (!blocked && !heap_is_free(heap, ref)) {
            const struct entry *entry = entry_at(heap, ref);
            if (entry->place == PLACE_BALLOON) {
                start = heap->hand; /* they come in long runs, which are quick to pass */
                continue;
            }
            blocked = entry->place == PLACE_RETIRED ||
                      (restarts < VACATE_RESTARTS / 2 && entry_size(entry) > largest_gap &&
                       (entry->place == PLACE_MAIN || entry_uses(entry) != 0));
        }
        if (blocked && ++restarts == VACATE_RESTARTS)
            return 0;
        if (blocked)
            start = heap->hand;
    }
    return start;
}

static void for_each_block(struct store *store, heap_ref start, bool free,
                           void (*act)(struct store *, heap_ref))
{
    for (heap_ref ref = start; ref != store->heap.hand; ref = heap_next(&store->heap, ref)) {
        if (heap_is_free(&store->heap, ref) == free)
            act(store, ref);
    }
}

static void withhold(struct store *store, heap_ref ref)
{
    heap_withhold(&store->heap, ref);
}

static void offer(struct store *store, heap_ref ref)
{
    heap_offer(&store->heap, ref);
}

static void vacate(struct store *store, size_t size)
{
    heap_ref start = find_run(store, size);
    if (start == 0)
        return;
    for_each_block(store, start, true, withhold);
    for_each_block(store, start, false, move_or_evict);
    for_each_block(store, start, true, offer);
}

/* ---- Taking a block ---- */

static size_t occupied(const struct store *store)
{
    return policy_bytes(&store->policy) + store->limbo.held.bytes;
}

static void evict_down_to(struct store *store, size_t bytes)
{
    while (occupied(store) > bytes && room_evict(store)) {
    }
}

static heap_ref reclaim_and_alloc(struct store *store, size_t size)
{
    room_reclaim(store);
    return heap_alloc(&store->heap, size);
}

heap_ref room_take(struct store *store, size_t size)
{
    size_t capacity = room_capacity(store);
    /* Values that were held may have been released since. Better to look than to evict for them. */
    if (store->limbo.held.bytes > capacity / SLACK_PART && occupied(store) + size > capacity)
        room_reclaim(store);
    evict_down_to(store, excess_u64(capacity, size));
    room_reclaim_if_due(store);

    heap_ref ref = heap_alloc(&store->heap, size);
    while (ref == 0 && budget_grow_heap(&store->budget, &store->heap))
        ref = heap_alloc(&store->heap, size);
    if (ref == 0)
        ref = reclaim_and_alloc(store, size);
    if (ref == 0) {
        /* The bytes are there, but in gaps. A few more of the policy's victims often join them. */
        evict_down_to(
            store, max_u64(excess_u64(occupied(store), 2 * size), capacity - capacity / GAPS_PART));
        ref = reclaim_and_alloc(store, size);
    }
    for (unsigned tries = 0; ref == 0 && tries < VACATE_TRIES; tries++) {
        vacate(store, size);
        ref = reclaim_and_alloc(store, size);
    }
    return ref;
}
