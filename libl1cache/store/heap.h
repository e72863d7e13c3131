/*
 * A segregated-fit allocator over one contiguous range. Blocks carry boundary tags, so neighbours
 * merge when freed and the range can be walked in address order. Every call takes constant time.
 */
#ifndef L1_STORE_HEAP_H
#define L1_STORE_HEAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/compiler.h"

/* A block's place in the range, in granules. 0 is no block, and reads as zeros. */
typedef uint32_t heap_ref;

#define HEAP_GRANULE ((size_t)8)
#define HEAP_MAX_SIZE (UINT32_MAX * HEAP_GRANULE)
#define HEAP_TAG_SIZE sizeof(uint32_t)
#define HEAP_FIRST ((heap_ref)(CACHE_LINE / HEAP_GRANULE))
#define HEAP_BIN_COUNT 832

struct heap {
    char *base;
    heap_ref end;  /* one past the last block */
    heap_ref hand; /* the owner's place in a walk; merging keeps it on the start of a block */
    uint64_t filled_bins[HEAP_BIN_COUNT / 64];
    heap_ref bins[HEAP_BIN_COUNT];
};

ALWAYS_INLINE void *heap_at(const struct heap *heap, heap_ref ref)
{
    return heap->base + (size_t)ref * HEAP_GRANULE;
}

/* The size of the block that holds `payload` bytes. All sizes below are block sizes. */
static inline size_t heap_size_for(size_t payload)
{
    return round_up(payload + HEAP_TAG_SIZE, HEAP_GRANULE);
}

/* How much of the range is in use, free blocks included. */
static inline size_t heap_extent(const struct heap *heap)
{
    return (size_t)heap->end * HEAP_GRANULE;
}

/* `base` is zeroed memory. The heap starts with no room. */
void heap_init(struct heap *heap, char *base);
void heap_extend(struct heap *heap, size_t size);

/* Returns a block of exactly `size`, or 0. */
heap_ref heap_alloc(struct heap *heap, size_t size);
void heap_free(struct heap *heap, heap_ref ref);

size_t heap_size(const struct heap *heap, heap_ref ref);
bool heap_is_free(const struct heap *heap, heap_ref ref);
heap_ref heap_next(const struct heap *heap, heap_ref ref);

/* A size that heap_alloc can satisfy now, close to the largest. */
size_t heap_largest_free(const struct heap *heap);

/* Keeps heap_alloc off a free block, and ends that. Nothing may be freed in between. */
void heap_withhold(struct heap *heap, heap_ref ref);
void heap_offer(struct heap *heap, heap_ref ref);

#endif
