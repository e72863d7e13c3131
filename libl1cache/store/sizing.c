#include "store/sizing.h"

#include "store/room.h"

/* Loads, in entries per bucket. Above the first, too many keys are not in their own bucket. */
#define GROW_LOAD 9
#define MAX_LOAD 11
#define SHRINK_LOAD 3.5
#define MIN_BUCKETS 64

/* The ghost table has room for this many times the new keys that would fill the cache. */
#define GHOST_TURNOVERS 1.5
#define MIN_GHOST_ROWS 128
#define GHOST_REVIEWS_PER_TURNOVER 4

/* What each put does for a resize: enough to end it well before MAX_LOAD. */
#define BALLOON_BYTES_PER_PUT 1024
#define MOVES_PER_PUT 16

/* Twice as many as could fit, which covers every plan below. */
static size_t most_entries(const struct store *store)
{
    return 2 * store->budget.total / entry_size_for(0, 0);
}

bool sizing_init(struct store *store, bool huge_pages)
{
    budget_claim(&store->budget, &store->heap,
                 MIN_BUCKETS * sizeof(struct bucket) + MIN_GHOST_ROWS * GHOST_ROW_SIZE);
    return index_init(&store->index, &store->heap, MIN_BUCKETS, most_entries(store) / GROW_LOAD,
                      huge_pages) &&
           ghost_init(&store->policy.ghost, MIN_GHOST_ROWS,
                      most_entries(store) / GHOST_KEYS_PER_ROW);
}

size_t sizing_entry_limit(const struct store *store)
{
    return min_u64(store->max_entries, index_view(&store->index).current.count * MAX_LOAD);
}

/* ---- Planning ---- */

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
        (double)policy_bytes(&store->policy) / entries + (double)sizeof(struct bucket) / GROW_LOAD;
    double final =
        (double)min_u64((size_t)((double)store->budget.total / entry_cost), store->max_entries);
    if (final > 1.8 * entries)
        return 1.5 * entries;
    return final > 1.15 * entries ? 1.05 * final : 1.2 * entries;
}

static void plan_index(struct store *store, size_t buckets)
{
    /* While a sweep runs, the count says nothing about what is to come. */
    double entries = entries_to_plan_for(store, buckets);
    if (entries == 0 || store->generations.ended.entries != 0)
        return;
    store->resize.buckets = max_u64((size_t)(entries / GROW_LOAD) + 1, MIN_BUCKETS);
    store->resize.needed = store->resize.buckets * sizeof(struct bucket);
}

/*
 * It follows the size of the keys that are arriving, not of those that are there. Otherwise a
 * few large, forgotten entries could keep a working set of small ones out for ever.
 */
static void plan_ghost(struct store *store)
{
    struct policy *policy = &store->policy;
    if (policy->admitted.bytes <= policy->capacity / GHOST_REVIEWS_PER_TURNOVER)
        return;
    size_t keys = policy->capacity / (policy->admitted.bytes / policy->admitted.entries);
    size_t rows =
        max_u64((size_t)(GHOST_TURNOVERS * (double)keys / GHOST_KEYS_PER_ROW), MIN_GHOST_ROWS);
    size_t present = policy->ghost.row_count;
    policy->admitted = (struct tally){0};
    /* A resize forgets every key, so it takes a clear change. */
    if (rows > present + present / 4 || rows < present / 3) {
        store->resize.ghost_rows = rows;
        store->resize.needed = excess_u64(rows, present) * GHOST_ROW_SIZE;
    }
}

/* ---- Carrying a plan out ---- */

/* Returns whether the plan has all its memory. */
static bool collect_memory(struct store *store, size_t puts)
{
    struct resize_plan *plan = &store->resize;
    plan->claimed += budget_claim(&store->budget, &store->heap, plan->needed - plan->claimed);
    if (plan->claimed == plan->needed)
        return true;

    size_t size = budget_balloon_size(&store->budget);
    plan->allowance += puts * BALLOON_BYTES_PER_PUT;
    if (plan->allowance >= size) {
        plan->allowance = 0;
        /* Where pages are large, a tiny cache would be emptied for it in vain. */
        heap_ref block = size <= room_capacity(store) / 3 ? room_take(store, size) : 0;
        if (block != 0)
            budget_inflate(&store->budget, &store->heap, block);
        plan->blocked = block == 0;
    }
    return false;
}

static void carry_out_plan(struct store *store, size_t old_buckets)
{
    struct resize_plan plan = store->resize;
    struct ghost *ghost = &store->policy.ghost;
    store->resize = (struct resize_plan){0};
    if (plan.ghost_rows != 0) {
        budget_unclaim(&store->budget,
                       excess_u64(ghost->row_count, plan.ghost_rows) * GHOST_ROW_SIZE);
        ghost_resize(ghost, plan.ghost_rows);
    } else if (plan.buckets < old_buckets && store->index.count > plan.buckets * GROW_LOAD) {
        /* The entries multiplied while the memory for a smaller table was collected. */
        budget_unclaim(&store->budget, plan.claimed);
    } else {
        index_begin_resize(&store->index, plan.buckets);
    }
}

static bool has_plan(const struct store *store)
{
    return store->resize.buckets != 0 || store->resize.ghost_rows != 0;
}

bool sizing_step(struct store *store, size_t puts)
{
    struct index_view view = index_view(&store->index);
    if (view.old.count != 0) {
        budget_unclaim(&store->budget, index_continue_resize(&store->index, puts * MOVES_PER_PUT));
        return true;
    }
    if (!has_plan(store))
        plan_index(store, view.current.count);
    if (!has_plan(store))
        plan_ghost(store);
    if (!has_plan(store))
        return false;
    if (collect_memory(store, puts))
        carry_out_plan(store, view.current.count);
    return !store->resize.blocked;
}
