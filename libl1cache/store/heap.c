/*
 * A block is a 32-bit tag and a payload; its ref names the payload. A free block keeps its list
 * links in the payload and repeats its length in its last word, where the next block can find it.
 * A free block of one granule has no room for links, and waits unlisted until a neighbour is freed.
 */
#include "store/heap.h"

#define TAG_FREE 1U
#define TAG_FOLLOWS_FREE 2U
#define TAG_LENGTH_SHIFT 2
#define MAX_LENGTH (UINT32_MAX >> TAG_LENGTH_SHIFT)

#define BIN_BITS 5 /* each doubling of the length is cut into 2^BIN_BITS bins */
#define BIN_TRIES 4

struct links {
    heap_ref previous, next;
};

static uint32_t *tag_of(const struct heap *heap, heap_ref ref)
{
    return (uint32_t *)heap_at(heap, ref) - 1;
}

static uint32_t *length_before(const struct heap *heap, heap_ref ref)
{
    return tag_of(heap, ref) - 1;
}

static uint32_t length_of(const struct heap *heap, heap_ref ref)
{
    return *tag_of(heap, ref) >> TAG_LENGTH_SHIFT;
}

static struct links *links_of(const struct heap *heap, heap_ref ref)
{
    return heap_at(heap, ref);
}

static unsigned bin_of(uint32_t length)
{
    if (length < 2U << BIN_BITS)
        return length;
    unsigned shift = 31U - (unsigned)__builtin_clz(length) - BIN_BITS;
    return (shift << BIN_BITS) + (length >> shift);
}

size_t heap_size(const struct heap *heap, heap_ref ref)
{
    return length_of(heap, ref) * HEAP_GRANULE;
}

bool heap_is_free(const struct heap *heap, heap_ref ref)
{
    return (*tag_of(heap, ref) & TAG_FREE) != 0;
}

heap_ref heap_next(const struct heap *heap, heap_ref ref)
{
    return ref + length_of(heap, ref);
}

void heap_offer(struct heap *heap, heap_ref ref)
{
    if (length_of(heap, ref) == 1)
        return;
    unsigned bin = bin_of(length_of(heap, ref));
    heap_ref next = heap->bins[bin];
    *links_of(heap, ref) = (struct links){.next = next};
    if (next != 0)
        links_of(heap, next)->previous = ref;
    heap->bins[bin] = ref;
    heap->filled_bins[bin / 64] |= UINT64_C(1) << (bin % 64);
}

void heap_withhold(struct heap *heap, heap_ref ref)
{
    if (length_of(heap, ref) == 1)
        return;
    struct links links = *links_of(heap, ref);
    if (links.next != 0)
        links_of(heap, links.next)->previous = links.previous;
    if (links.previous != 0) {
        links_of(heap, links.previous)->next = links.next;
        return;
    }
    unsigned bin = bin_of(length_of(heap, ref));
    heap->bins[bin] = links.next;
    if (links.next == 0)
        heap->filled_bins[bin / 64] &= ~(UINT64_C(1) << (bin % 64));
}

static void set_tag(struct heap *heap, heap_ref ref, uint32_t length, uint32_t flags)
{
    *tag_of(heap, ref) = length << TAG_LENGTH_SHIFT | flags;
}

static uint32_t follows_free(const struct heap *heap, heap_ref ref)
{
    return *tag_of(heap, ref) & TAG_FOLLOWS_FREE;
}

static void make_free(struct heap *heap, heap_ref ref, uint32_t length, uint32_t flags)
{
    set_tag(heap, ref, length, flags | TAG_FREE);
    *length_before(heap, ref + length) = length;
    *tag_of(heap, ref + length) |= TAG_FOLLOWS_FREE;
    heap_offer(heap, ref);
}

void heap_free(struct heap *heap, heap_ref ref)
{
    uint32_t length = length_of(heap, ref);
    heap_ref next = ref + length;
    if (heap_is_free(heap, next) && length + length_of(heap, next) <= MAX_LENGTH) {
        heap_withhold(heap, next);
        length += length_of(heap, next);
    }
    if (follows_free(heap, ref) != 0 && length + *length_before(heap, ref) <= MAX_LENGTH) {
        ref -= *length_before(heap, ref);
        heap_withhold(heap, ref);
        length += length_of(heap, ref);
    }
    if (heap->hand > ref && heap->hand < ref + length)
        heap->hand = ref;
    make_free(heap, ref, length, follows_free(heap, ref));
}

static heap_ref find_fit(const struct heap *heap, uint32_t length)
{
    /* The length's own bin may hold shorter blocks too, but is where an exact fit would be. */
    unsigned bin = bin_of(length);
    heap_ref ref = heap->bins[bin];
    for (int tries = 0; ref != 0 && tries < BIN_TRIES; tries++) {
        if (length_of(heap, ref) >= length)
            return ref;
        ref = links_of(heap, ref)->next;
    }
    uint64_t wanted = ~UINT64_C(1) << (bin % 64);
    for (size_t word = bin / 64; word < COUNT_OF(heap->filled_bins); word++) {
        uint64_t filled = heap->filled_bins[word] & wanted;
        if (filled != 0)
            return heap->bins[word * 64 + (size_t)__builtin_ctzll(filled)];
        wanted = UINT64_MAX;
    }
    return 0;
}

heap_ref heap_alloc(struct heap *heap, size_t size)
{
    uint32_t length = (uint32_t)(size / HEAP_GRANULE);
    heap_ref ref = find_fit(heap, length);
    if (ref == 0)
        return 0;
    heap_withhold(heap, ref);
    uint32_t spare = length_of(heap, ref) - length;
    set_tag(heap, ref, length, follows_free(heap, ref));
    if (spare != 0)
        make_free(heap, ref + length, spare, 0);
    else
        *tag_of(heap, ref + length) &= ~TAG_FOLLOWS_FREE;
    return ref;
}

size_t heap_largest_free(const struct heap *heap)
{
    for (size_t word = COUNT_OF(heap->filled_bins); word-- > 0;) {
        uint64_t filled = heap->filled_bins[word];
        if (filled != 0)
            return heap_size(heap, heap->bins[word * 64 + 63 - (size_t)__builtin_clzll(filled)]);
    }
    return 0;
}

void heap_init(struct heap *heap, char *base)
{
    /* The zero tag at the end reads as a used block, so nothing merges past it. */
    *heap = (struct heap){.end = HEAP_FIRST, .hand = HEAP_FIRST};
    heap->base = base;
}

void heap_extend(struct heap *heap, size_t size)
{
    heap_ref added = heap->end;
    uint32_t length = (uint32_t)(size / HEAP_GRANULE);
    heap->end += length;
    set_tag(heap, heap->end, 0, 0);
    set_tag(heap, added, length, follows_free(heap, added));
    heap_free(heap, added);
}
