#include "store/room.h"

#include "base/clock.h"

#define SLACK_PART 64
#define SWEEP_BUCKETS_PER_EVICTION 4

/* Up to this part of the heap may lie in gaps before entries are moved to close them. */
#define GAPS_PART 8
#define VACATE_TRIES 4
#define VACATE_RESTARTS 64

/*
 * The most evictions, and the most moves, for one block: a few milliseconds. A value that needs
 * more is declined, and finds the room that was made for it when it is read again.
 */
#define EFFORT 16384

size_t room_capacity(const struct store *store)
{
    size_t capacity = budget_heap_capacity(&store->budget);
    return capacity - capacity / SLACK_PART;
}

static uint64_t hash_of(const struct store *store, heap_ref ref)
{
    return index_hash_of(&store->index, entry_at(&store->heap, ref));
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
    return !generation_is_open(&store->generations, entry_at(&store->heap, ref));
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
    bool counts = !has_ended(store, ref);
    store->evictions_of_expired += counts && entry_at(&store->heap, ref)->expiry <= clock_coarse();
    room_discard(store, ref, hash_of(store, ref), counts);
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
    store->taken_since_reclaim = 0;
    limbo_reclaim(&store->limbo, &store->heap, &store->readers);
}

/* Half the slack. */
static size_t limbo_limit(const struct store *store)
{
    return store->budget.total / SLACK_PART / 2;
}

/* A fence should free at least this much. */
static size_t worth_a_fence(const struct store *store)
{
    return min_u64(limbo_limit(store) / 2, 32 * KIB);
}

void room_reclaim_if_due(struct store *store)
{
    if (store->limbo.retired.count >= LIMBO_BATCH ||
        store->limbo.retired.bytes >= limbo_limit(store))
        room_reclaim(store);
}

/* ---- Closing gaps ---- */

/* Readers of the old copy keep it, as they would after an eviction. */
static void move_or_evict(struct store *store, heap_ref ref)
{
    struct heap *heap = &store->heap;
    struct entry *entry = entry_at(heap, ref);
    heap_ref copy = has_ended(store, ref) ? 0 : heap_alloc(heap, entry_size(entry));
    if (copy == 0) {
        evict(store, ref);
        return;
    }
    entry_write(entry_at(heap, copy), entry_key(entry), entry_value(entry), entry->expiry,
                entry_marks(entry), entry_note(entry));
    policy_replace(&store->policy, heap, ref, copy);
    index_replace(&store->index, hash_of(store, ref), ref, copy);
    limbo_retire(&store->limbo, heap, ref);
}

/* An entry in use is spared when no gap is large enough to take it. */
static bool is_in_the_way(const struct entry *entry, size_t largest_gap)
{
    return entry->place == PLACE_RETIRED || entry->place == PLACE_BALLOON ||
           (entry_size(entry) > largest_gap &&
            (entry->place == PLACE_MAIN || entry_uses(entry) != 0));
}

/*
 * Advances the heap's hand over a run of blocks that can be emptied, and returns its start, or 0.
 * The run covers `size` unless *effort runs out, and more if that is needed to be worth a fence.
 */
static heap_ref find_run(struct store *store, size_t size, size_t *effort)
{
    struct heap *heap = &store->heap;
    size_t largest_gap = heap_largest_free(heap);
    heap_ref start = heap->hand;
    for (unsigned restarts = 0; restarts < VACATE_RESTARTS;) {
        heap_ref ref = heap->hand;
        bool at_end = ref == heap->end;
        const struct entry *entry = at_end || heap_is_free(heap, ref) ? NULL : entry_at(heap, ref);
        bool picky = restarts < VACATE_RESTARTS / 2;
        bool blocked =
            at_end || (entry != NULL && is_in_the_way(entry, picky ? largest_gap : SIZE_MAX));
        size_t covered = (ref - start) * HEAP_GRANULE;
        if (*effort == 0 || (covered >= size && (blocked || covered >= worth_a_fence(store))))
            return start;

        heap->hand = at_end ? HEAP_FIRST : heap_next(heap, ref);
        if (blocked) {
            start = heap->hand;
            /* Balloons come in long rows, which are quick to pass. */
            restarts += at_end || entry->place != PLACE_BALLOON;
        }
        *effort -= entry != NULL;
    }
    return 0;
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

static void vacate(struct store *store, size_t size, size_t *effort)
{
    heap_ref start = find_run(store, size, effort);
    if (start == 0)
        return;
    for_each_block(store, start, true, withhold);
    for_each_block(store, start, false, move_or_evict);
    for_each_block(store, start, true, offer);
    if (*effort == 0)
        store->heap.hand = start;
}

/* ---- Taking a block ---- */

static size_t occupied(const struct store *store)
{
    return policy_bytes(&store->policy) + store->limbo.held.bytes;
}

static void evict_down_to(struct store *store, size_t bytes, size_t *effort)
{
    while (occupied(store) > bytes && *effort != 0 && room_evict(store))
        --*effort;
}

static heap_ref reclaim_and_alloc(struct store *store, size_t size)
{
    room_reclaim(store);
    return heap_alloc(&store->heap, size);
}

/* The bytes are there, but in gaps. */
static heap_ref close_gaps(struct store *store, size_t size, size_t effort)
{
    /* A few more of the policy's victims often join some, and are the cheapest to lose. */
    size_t capacity = room_capacity(store);
    size_t more = max_u64(2 * size, worth_a_fence(store));
    evict_down_to(store,
                  max_u64(excess_u64(occupied(store), more), capacity - capacity / GAPS_PART),
                  &effort);
    heap_ref ref = reclaim_and_alloc(store, size);
    effort = EFFORT;
    for (unsigned tries = 0; ref == 0 && tries < VACATE_TRIES && effort != 0; tries++) {
        vacate(store, size, &effort);
        ref = reclaim_and_alloc(store, size);
    }
    return ref;
}

heap_ref room_take(struct store *store, size_t size)
{
    size_t capacity = room_capacity(store);
    /* Values that were held may have been released since. Better to look than to evict for them. */
    store->taken_since_reclaim += size;
    if (min_u64(store->limbo.held.bytes, store->taken_since_reclaim) > capacity / SLACK_PART)
        room_reclaim(store);
    size_t effort = EFFORT;
    evict_down_to(store, excess_u64(capacity, size), &effort);
    room_reclaim_if_due(store);
    if (effort == 0)
        return 0;

    heap_ref ref = heap_alloc(&store->heap, size);
    while (ref == 0 && budget_grow_heap(&store->budget, &store->heap))
        ref = heap_alloc(&store->heap, size);
    if (ref == 0 && store->limbo.retired.bytes >= worth_a_fence(store))
        ref = reclaim_and_alloc(store, size);
    return ref != 0 ? ref : close_gaps(store, size, effort);
}
