/*
 * Each entry belongs to a generation, which has one freshness deadline for all its entries. Ending
 * a generation hides them in constant time. Its number is reused only when the last has been swept.
 */
#ifndef L1_STORE_GENERATIONS_H
#define L1_STORE_GENERATIONS_H

#include "store/entry.h"

#define GENERATION_LIMIT 1024

struct generations {
    _Alignas(CACHE_LINE) _Atomic uint64_t fresh_until[GENERATION_LIMIT];
    struct generation {
        struct tally tally;
        bool open;
    } * all;
    unsigned count;     /* fewer under a small budget */
    struct tally ended; /* what awaits the sweep */
};

/* Acquire pairs with generation_renew: the removals that came before a renewal show with it. */
ALWAYS_INLINE uint64_t generation_deadline(const struct generations *generations, unsigned number)
{
    return atomic_load_explicit(&generations->fresh_until[number], memory_order_acquire);
}

bool generations_init(struct generations *generations, size_t max_memory);
void generations_destroy(struct generations *generations);

static inline bool generation_is_open(const struct generations *generations,
                                      const struct entry *entry)
{
    return generations->all[entry_generation(entry)].open;
}

void generation_renew(struct generations *generations, unsigned number, uint64_t deadline);

/* Returns a generation that is not fresh yet, or 0 if none is free. */
unsigned generation_begin(struct generations *generations);
void generation_end(struct generations *generations, unsigned number);

void generation_add(struct generations *generations, const struct entry *entry);
void generation_remove(struct generations *generations, const struct entry *entry);

#endif
