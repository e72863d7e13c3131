/* The allocator: blocks never overlap, and freed memory always comes together again. */
#include "shelf.h"

#define BLOCKS 512

static void assert_walk_is_sound(const struct heap *heap, size_t used)
{
    bool previous_free = false;
    bool met_hand = heap->hand == heap->end;
    heap_ref ref = HEAP_FIRST;
    for (; ref < heap->end; ref = heap_next(heap, ref)) {
        bool is_free = heap_is_free(heap, ref);
        assert_false(is_free && previous_free);
        used -= is_free ? 0 : heap_size(heap, ref);
        previous_free = is_free;
        met_hand = met_hand || ref == heap->hand;
    }
    assert_int_equal(ref, heap->end);
    assert_int_equal(used, 0);
    assert_true(met_hand);
}

static void random_use_keeps_blocks_apart_and_merges_the_free_ones(void **state)
{
    (void)state;
    struct pages range;
    assert_true(pages_reserve(&range, 2 * MIB));
    struct heap heap;
    heap_init(&heap, range.start);
    heap_extend(&heap, MIB / 2);
    heap_extend(&heap, MIB / 2);

    heap_ref blocks[BLOCKS] = {0};
    size_t used = 0;
    uint64_t random = 2;
    for (int step = 0; step < 30000; step++) {
        size_t i = random_up_to(&random, BLOCKS - 1);
        if (blocks[i] != 0) {
            const uint8_t *bytes = heap_at(&heap, blocks[i]);
            size_t size = heap_size(&heap, blocks[i]);
            assert_int_equal(bytes[0], i % 256);
            assert_int_equal(memcmp(bytes, bytes + 1, size - HEAP_TAG_SIZE - 1), 0);
            heap.hand = blocks[i];
            heap_free(&heap, blocks[i]);
            blocks[i] = 0;
            used -= size;
        } else {
            size_t size = heap_size_for(12 + random_up_to(&random, step % 4 == 0 ? 30000 : 100));
            bool must_fit = size <= heap_largest_free(&heap);
            blocks[i] = heap_alloc(&heap, size);
            assert_true(blocks[i] != 0 || !must_fit);
            if (blocks[i] != 0) {
                memset(heap_at(&heap, blocks[i]), (int)(i % 256), size - HEAP_TAG_SIZE);
                used += size;
            }
        }
        if (step % 16 == 0)
            assert_walk_is_sound(&heap, used);
    }
    for (size_t i = 0; i < BLOCKS; i++) {
        if (blocks[i] != 0)
            heap_free(&heap, blocks[i]);
    }
    assert_int_equal(heap_alloc(&heap, MIB), HEAP_FIRST);
    pages_unreserve(&range);
}

static void the_largest_heap_works_to_its_last_byte(void **state)
{
    (void)state;
    enum {
        PARTS = 8
    };
    const size_t part = STORE_MAX_MEMORY / PARTS - CACHE_LINE;
    struct pages range;
    assert_true(pages_reserve(&range, STORE_MAX_MEMORY));
    struct heap heap;
    heap_init(&heap, range.start);
    /* Together the parts are longer than a tag can say. */
    for (int i = 0; i < PARTS; i++)
        heap_extend(&heap, part);
    for (int round = 0; round < 2; round++) {
        heap_ref blocks[PARTS];
        for (int i = 0; i < PARTS; i++) {
            blocks[i] = heap_alloc(&heap, part);
            assert_int_not_equal(blocks[i], 0);
        }
        assert_int_equal(heap_largest_free(&heap), 0);
        for (int i = 0; i < PARTS; i++)
            heap_free(&heap, blocks[i]);
    }
    pages_unreserve(&range);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_use_keeps_blocks_apart_and_merges_the_free_ones),
        cmocka_unit_test(the_largest_heap_works_to_its_last_byte),
    };
    return cmocka_run_group_tests_name("heap", tests, NULL, NULL);
}
