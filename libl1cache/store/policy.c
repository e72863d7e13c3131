#include "store/policy.h"

#define FIRST_SMALL_SHARE 0.1
#define MIN_SMALL_SHARE 0.01
#define MAX_SMALL_SHARE 0.9
#define NEW_PART_OF_SMALL 4
#define NEAR_MISS_AGE 2

/* Bounds one eviction when nearly every entry has been hit. */
#define MAX_REPRIEVES 512

void policy_init(struct policy *policy)
{
    policy->small_share = FIRST_SMALL_SHARE;
}

static size_t small_bytes(const struct policy *policy)
{
    return policy->queues[PLACE_NEW].bytes + policy->queues[PLACE_SMALL].bytes;
}

size_t policy_bytes(const struct policy *policy)
{
    return small_bytes(policy) + policy->queues[PLACE_MAIN].bytes;
}

static size_t small_target(const struct policy *policy, size_t capacity)
{
    return (size_t)(policy->small_share * (double)capacity);
}

static void push(struct policy *policy, const struct heap *heap, heap_ref ref,
                 enum entry_place place)
{
    entry_at(heap, ref)->place = (uint8_t)place;
    queue_push(&policy->queues[place], heap, ref);
}

static void move_oldest(struct policy *policy, const struct heap *heap, enum entry_place from,
                        enum entry_place to, unsigned uses)
{
    heap_ref ref = queue_pop(&policy->queues[from], heap);
    entry_set_uses(entry_at(heap, ref), uses);
    push(policy, heap, ref, to);
}

/* A key that returns just after its eviction shows which queue was too short. */
static void adapt(struct policy *policy, enum ghost_kind kind, double weight)
{
    double share = policy->small_share + (kind == GHOST_SMALL ? weight : -weight);
    if (share >= MIN_SMALL_SHARE && share <= MAX_SMALL_SHARE)
        policy->small_share = share;
}

void policy_admit(struct policy *policy, const struct heap *heap, heap_ref ref, uint64_t hash)
{
    size_t size = entry_size(entry_at(heap, ref));
    policy->admitted.entries++;
    policy->admitted.bytes += size;
    unsigned age = 0;
    enum ghost_kind kind = ghost_recall(&policy->ghost, hash, &age);
    if ((kind == GHOST_SMALL || kind == GHOST_MAIN) && age < NEAR_MISS_AGE)
        adapt(policy, kind, (double)size / (double)policy->capacity);

    size_t target = small_target(policy, policy->capacity);
    if (kind == GHOST_INVALIDATED || (kind == GHOST_SMALL && age <= GHOST_AGES_PER_TURNOVER) ||
        (!policy->full && small_bytes(policy) >= target)) {
        push(policy, heap, ref, PLACE_MAIN);
        return;
    }
    push(policy, heap, ref, PLACE_NEW);
    /* A hit or two that follow the miss closely are one burst, and say little about the future. */
    while (policy->queues[PLACE_NEW].bytes > target / NEW_PART_OF_SMALL) {
        unsigned uses = entry_uses(entry_at(heap, policy->queues[PLACE_NEW].oldest));
        move_oldest(policy, heap, PLACE_NEW, PLACE_SMALL, uses == ENTRY_MAX_USES ? uses : 0);
    }
}

static enum entry_place queue_to_shorten(const struct policy *policy)
{
    if (policy->queues[PLACE_MAIN].count != 0 &&
        small_bytes(policy) < max_u64(small_target(policy, policy_bytes(policy)), 1))
        return PLACE_MAIN;
    return policy->queues[PLACE_SMALL].count != 0 ? PLACE_SMALL : PLACE_NEW;
}

heap_ref policy_victim(struct policy *policy, const struct heap *heap, uint64_t now)
{
    policy->full = true;
    for (unsigned reprieves = 0;; reprieves++) {
        enum entry_place place = queue_to_shorten(policy);
        heap_ref ref = policy->queues[place].oldest;
        const struct entry *entry = entry_at(heap, ref);
        unsigned uses = entry_uses(entry);
        __builtin_prefetch(entry_at(heap, entry->newer));
        if (uses == 0 || entry->expiry <= now || reprieves == MAX_REPRIEVES)
            return ref;
        move_oldest(policy, heap, place, PLACE_MAIN, place == PLACE_MAIN ? uses - 1 : 0);
    }
}

void policy_remove(struct policy *policy, const struct heap *heap, heap_ref ref, uint64_t hash,
                   bool evicted)
{
    const struct entry *entry = entry_at(heap, ref);
    bool in_main = entry->place == PLACE_MAIN;
    queue_remove(&policy->queues[entry->place], heap, ref);
    enum ghost_kind kind = GHOST_NONE;
    if (evicted)
        kind = in_main ? GHOST_MAIN : GHOST_SMALL;
    else if (policy->full && (in_main || entry_uses(entry) != 0))
        kind = GHOST_INVALIDATED;
    if (kind != GHOST_NONE)
        ghost_remember(&policy->ghost, hash, kind, entry_size(entry), policy->capacity);
    if (policy_bytes(policy) == 0)
        policy->full = false;
}

void policy_replace(struct policy *policy, const struct heap *heap, heap_ref ref, heap_ref copy)
{
    queue_replace(&policy->queues[entry_at(heap, ref)->place], heap, ref, copy);
}
