#include "store/budget.h"

#define SMALL_STEP (64 * KIB)
#define MAX_BALLOON (256 * KIB)
#define MIN_BALLOON_PAGES 3
#define BALLOONS_IN_TOTAL 32

bool budget_init(struct budget *budget, struct heap *heap, size_t total, bool huge_pages)
{
    budget->total = min_u64(total, HEAP_MAX_SIZE);
    budget->huge_pages = huge_pages;
    if (!pages_reserve(&budget->range, total))
        return false;
    heap_init(heap, budget->range.start);
    return true;
}

void budget_destroy(struct budget *budget)
{
    pages_unreserve(&budget->range);
}

static size_t spare(const struct budget *budget, const struct heap *heap)
{
    return excess_u64(budget->total + budget->released, budget->claimed + heap_extent(heap));
}

size_t budget_heap_capacity(const struct budget *budget)
{
    return excess_u64(budget->total + budget->released, budget->claimed + budget->balloons.bytes);
}

size_t budget_claim(struct budget *budget, const struct heap *heap, size_t size)
{
    size_t granted = min_u64(size, spare(budget, heap));
    budget->claimed += granted;
    return granted;
}

void budget_unclaim(struct budget *budget, size_t size)
{
    budget->claimed -= size;
}

/* ---- Balloons ---- */

size_t budget_balloon_size(const struct budget *budget)
{
    size_t size = round_down(min_u64(budget->total / BALLOONS_IN_TOTAL, MAX_BALLOON), page_size());
    return max_u64(size, MIN_BALLOON_PAGES * page_size());
}

/* A balloon is shaped like an entry with no key. Its value is the part that may be released. */
static size_t hollow_offset(heap_ref balloon)
{
    return balloon * HEAP_GRANULE + entry_value_offset(0);
}

static size_t hollow_pages(const struct heap *heap, heap_ref balloon)
{
    return pages_inside(hollow_offset(balloon), entry_at(heap, balloon)->value_len);
}

void budget_inflate(struct budget *budget, const struct heap *heap, heap_ref block)
{
    struct entry *balloon = entry_at(heap, block);
    balloon->place = PLACE_BALLOON;
    balloon->key_len = 0;
    entry_set_marks(balloon, 0);
    balloon->value_len = (uint32_t)(heap_size(heap, block) - entry_size_for(0, 0));
    queue_push(&budget->balloons, heap, block);
    pages_release(&budget->range, hollow_offset(block), balloon->value_len);
    budget->released += hollow_pages(heap, block);
}

static bool deflate(struct budget *budget, struct heap *heap)
{
    size_t hollow = hollow_pages(heap, budget->balloons.oldest);
    if (hollow > spare(budget, heap))
        return false;
    budget->released -= hollow;
    heap_free(heap, queue_pop(&budget->balloons, heap));
    if (budget->huge_pages && budget->balloons.count == 0)
        pages_set_huge(&budget->range, 0, heap_extent(heap), true);
    return true;
}

/* ---- Growth ---- */

static bool extend(struct budget *budget, struct heap *heap, bool whole_huge_page)
{
    size_t extent = heap_extent(heap);
    size_t step = round_up(extent + 1, whole_huge_page ? HUGE_PAGE : SMALL_STEP) - extent;
    step = min_u64(step, round_down(spare(budget, heap), HEAP_GRANULE));
    if (step == 0)
        return false;
    if (budget->huge_pages)
        pages_set_huge(&budget->range, extent, step, true);
    heap_extend(heap, step);
    return true;
}

bool budget_grow_heap(struct budget *budget, struct heap *heap)
{
    if (budget->balloons.count != 0)
        return deflate(budget, heap);
    /* The first steps are small, so that a cache with few entries takes little. */
    return extend(budget, heap, heap_extent(heap) >= HUGE_PAGE);
}

void budget_prefault(struct budget *budget, struct heap *heap)
{
    while (extend(budget, heap, true)) {
    }
    pages_touch(&budget->range, 0, heap_extent(heap));
}
