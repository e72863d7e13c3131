#include "store/limbo.h"

#include "base/random.h"

void limbo_retire(struct limbo *limbo, const struct heap *heap, heap_ref ref)
{
    entry_at(heap, ref)->place = PLACE_RETIRED;
    queue_push(&limbo->retired, heap, ref);
}

static void examine(struct limbo *limbo, struct heap *heap, const struct protected_set *protected,
                    heap_ref ref)
{
    /*
     * Slots before holds, the reverse of a reader, which counts its hold and then clears the slot.
     * Acquire pairs with the drop of a hold.
     */
    if (protected_set_has(protected, ref) ||
        atomic_load_explicit(entry_holds(entry_at(heap, ref)), memory_order_acquire) != 0)
        queue_push(&limbo->held, heap, ref);
    else
        heap_free(heap, ref);
}

void limbo_reclaim(struct limbo *limbo, struct heap *heap, const struct readers *readers)
{
    size_t retired = limbo->retired.count;
    size_t held = min_u64(limbo->held.count, retired + LIMBO_BATCH);
    if (retired != 0 && !readers_fence(readers))
        retired = 0;
    if (retired + held == 0)
        return;

    struct protected_set protected;
    readers_scan(readers, random_up_to(&limbo->random, UINT64_MAX), &protected);
    while (held-- > 0)
        examine(limbo, heap, &protected, queue_pop(&limbo->held, heap));
    while (retired-- > 0)
        examine(limbo, heap, &protected, queue_pop(&limbo->retired, heap));
}
