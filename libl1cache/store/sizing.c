#include "store/sizing.h"

#include "store/room.h"

/* Loads, in entries per bucket. Above the first, too many keys are not in their own bucket. */
#define GROW_LOAD 9
#define MAX_LOAD 11
#define SHRINK_LOAD 3.5
#define MIN_BUCKETS 64

#define GHOST_ROWS_PER_BUCKET 3
#define GHOST_BYTES_PER_BUCKET (GHOST_ROWS_PER_BUCKET * GHOST_ROW_SIZE)
#define BYTES_PER_BUCKET (sizeof(struct bucket) + GHOST_BYTES_PER_BUCKET)

/* What each put does for a resize: enough to end it well before MAX_LOAD. */
#define BALLOON_BYTES_PER_PUT 1024
#define MOVES_PER_PUT 16

/* Twice what the smallest entries would need, which covers every plan below. */
static size_t max_buckets(const struct store *store)
{
    return 2 * store->budget.total / entry_size_for(0, 0) / GROW_LOAD;
}

bool sizing_init(struct store *store, bool huge_pages)
{
    size_t most = max_buckets(store);
    budget_claim(&store->budget, &store->heap, MIN_BUCKETS * BYTES_PER_BUCKET);
    return index_init(&store->index, &store->heap, MIN_BUCKETS, most, huge_pages) &&
           ghost_init(&store->policy.ghost, (size_t)MIN_BUCKETS * GHOST_ROWS_PER_BUCKET,
                      most * GHOST_ROWS_PER_BUCKET);
}

size_t sizing_entry_limit(const struct store *store)
{
    return min_u64(store->max_entries, index_view(&store->index).current.count * MAX_LOAD);
}

/* How many entries to size the index for, or 0 to leave it. */
static double entries_to_plan_for(const struct store *store, size_t buckets)
{
    double entries = (double)store->index.count;
    if (buckets > MIN_BUCKETS && entries < SHRINK_LOAD * (double)buckets)
        return 1.3 * entries + 1;
    if (store->index.count <= GROW_LOAD * buckets)
        return 0;
    /*
     * Both tables take memory during a resize, and in a full cache that costs entries. So once the
     * final size is in sight, go straight to it.
     */
    double entry_cost =
        (double)policy_bytes(&store->policy) / entries + (double)BYTES_PER_BUCKET / GROW_LOAD;
    double final =
        (double)min_u64((size_t)((double)store->budget.total / entry_cost), store->max_entries);
    if (final > 1.8 * entries)
        return 1.5 * entries;
    return final > 1.15 * entries ? 1.05 * final : 1.2 * entries;
}

/* Returns whether the plan has all its memory. */
static bool collect_memory(struct store *store, size_t puts)
{
    struct resize_plan *plan = &store->resize;
    size_t needed = plan->buckets * BYTES_PER_BUCKET;
    plan->claimed += budget_claim(&store->budget, &store->heap, needed - plan->claimed);
    if (plan->claimed == needed)
        return true;

    size_t size = budget_balloon_size(&store->budget);
    plan->allowance += puts * BALLOON_BYTES_PER_PUT;
    if (plan->allowance >= size) {
        plan->allowance = 0;
        heap_ref block = room_take(store, size);
        if (block != 0)
            budget_inflate(&store->budget, &store->heap, block);
        plan->blocked = block == 0;
    }
    return false;
}

static void carry_out_plan(struct store *store, size_t old_buckets)
{
    size_t buckets = store->resize.buckets;
    store->resize = (struct resize_plan){0};
    /* The entries may have multiplied while the memory for a smaller table was collected. */
    if (buckets < old_buckets && store->index.count > buckets * GROW_LOAD) {
        budget_unclaim(&store->budget, buckets * BYTES_PER_BUCKET);
        return;
    }
    ghost_resize(&store->policy.ghost, buckets * GHOST_ROWS_PER_BUCKET);
    budget_unclaim(&store->budget, old_buckets * GHOST_BYTES_PER_BUCKET);
    index_begin_resize(&store->index, buckets);
}

bool sizing_step(struct store *store, size_t puts)
{
    struct index_view view = index_view(&store->index);
    if (view.old.count != 0) {
        budget_unclaim(&store->budget, index_continue_resize(&store->index, puts * MOVES_PER_PUT));
        return true;
    }
    if (store->resize.buckets == 0) {
        /* While a sweep runs, the count says nothing about what is to come. */
        double entries = entries_to_plan_for(store, view.current.count);
        if (entries == 0 || store->generations.ended.entries != 0)
            return false;
        size_t buckets = max_u64((size_t)(entries / GROW_LOAD) + 1, MIN_BUCKETS);
        store->resize.buckets = min_u64(buckets, max_buckets(store));
    }
    if (collect_memory(store, puts))
        carry_out_plan(store, view.current.count);
    return !store->resize.blocked;
}
