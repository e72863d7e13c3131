/*
 * Shares max_memory between the heap and the tables beside it, in terms of resident pages.
 *
 * The heap grows as it fills, and never shrinks, since a held value may sit at its end. When the
 * tables need memory that the heap has taken, ordinary blocks become balloons: their pages go back
 * to the system while they keep their addresses.
 */
#ifndef L1_STORE_BUDGET_H
#define L1_STORE_BUDGET_H

#include "base/pages.h"
#include "store/queue.h"

struct budget {
    struct pages range;
    size_t total;
    size_t claimed;  /* by what lives outside the heap */
    size_t released; /* by the balloons */
    struct queue balloons;
    bool huge_pages;
};

bool budget_init(struct budget *budget, struct heap *heap, size_t total, bool huge_pages);
void budget_destroy(struct budget *budget);

/* The most that the heap's entries could take, with no gap between them. */
size_t budget_heap_capacity(const struct budget *budget);

/* Gives the heap one more step of memory, if there is any to spare. */
bool budget_grow_heap(struct budget *budget, struct heap *heap);

/* Gives the heap all there is, and makes it resident. */
void budget_prefault(struct budget *budget, struct heap *heap);

/* Claims up to `size` for use outside the heap, and returns how much it got. */
size_t budget_claim(struct budget *budget, const struct heap *heap, size_t size);
void budget_unclaim(struct budget *budget, size_t size);

/* Makes more available to budget_claim, given a block of budget_balloon_size. */
void budget_inflate(struct budget *budget, const struct heap *heap, heap_ref block);
size_t budget_balloon_size(const struct budget *budget);

#endif
