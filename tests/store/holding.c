/* A held value stays intact, and pins its own block and nothing else. */
#include "shelf.h"

#define LEN 64
#define OTHERS 1000000

static l1_value held[UINT16_MAX + 2 * READER_SLOTS];

static void release_intact(size_t count, uint32_t stride)
{
    for (uint32_t i = 0; i < count; i++) {
        assert_int_equal(version_in(&held[i], i * stride), 1);
        value_release(&held[i]);
    }
}

static void values_held_all_over_the_heap_stall_nothing(void **state)
{
    (void)state;
    enum {
        HELD = 5 * READER_SLOTS,
        STRIDE = 40,
        WORKING_SET = 20000
    };
    struct shelf *shelf = shelf_open(4 * MIB);
    for (uint32_t number = 0; number < HELD * STRIDE; number++) {
        shelf_put(shelf, number, 1, LEN);
        if (number % STRIDE == 0)
            assert_int_equal(shelf_get(shelf, number, &held[number / STRIDE]), L1_OK);
    }
    shelf_flush(shelf);
    for (uint32_t number = 0; number < 200000; number++)
        assert_true(shelf_put(shelf, OTHERS + number, 2, number % 50 == 0 ? 2 * KIB : LEN));
    for (int pass = 0; pass < 5; pass++)
        shelf_read_range(shelf, 2 * OTHERS, WORKING_SET, LEN);
    assert_in_range(shelf_read_range(shelf, 2 * OTHERS, WORKING_SET, LEN), WORKING_SET * 98 / 100,
                    WORKING_SET);
    release_intact(HELD, STRIDE);
    shelf_close(shelf);
}

static void when_everything_is_held_puts_are_declined_until_the_release(void **state)
{
    (void)state;
    struct shelf *shelf = shelf_open(MIB);
    uint32_t count = 0;
    for (; shelf_put(shelf, count, 1, LEN); count++) {
        assert_in_range(count, 0, MIB / LEN);
        assert_int_equal(shelf_get(shelf, count, &held[count]), L1_OK);
    }
    assert_in_range(shelf_stats(shelf).memory_used, MIB * 9 / 10, MIB);
    shelf_tidy(shelf);
    release_intact(count, 1);

    shelf_read_range(shelf, OTHERS, count * 3 / 4, LEN);
    assert_int_equal(shelf_read_range(shelf, OTHERS, count * 3 / 4, LEN), count * 3 / 4);
    shelf_close(shelf);
}

static void one_value_held_past_its_counter_is_a_miss_and_never_freed(void **state)
{
    (void)state;
    struct shelf *shelf = shelf_open(MIB);
    shelf_put(shelf, 0, 1, LEN);
    size_t count = 0;
    while (count < COUNT_OF(held) && shelf_get(shelf, 0, &held[count]) == L1_OK)
        count++;
    assert_int_equal(count, UINT16_MAX + READER_SLOTS);
    assert_int_equal(shelf_stats(shelf).hits, count);
    shelf_remove(shelf, 0);
    /* The last is counted in the entry, and alone has to keep it. */
    for (size_t i = 0; i < count - 1; i++)
        value_release(&held[i]);
    held[0] = held[count - 1];
    shelf_read_range(shelf, OTHERS, 30000, LEN);
    release_intact(1, 1);
    shelf_close(shelf);
}

static void a_large_held_value_does_not_make_every_put_fence(void **state)
{
    (void)state;
    enum {
        PUTS = 50000
    };
    struct shelf *shelf = shelf_open(4 * MIB);
    shelf_put(shelf, 0, 1, 400 * KIB);
    assert_int_equal(shelf_get(shelf, 0, &held[0]), L1_OK);
    shelf_remove(shelf, 0);
    shelf_read_range(shelf, OTHERS, PUTS, LEN);
    /* Each scan of the readers draws one random number. */
    uint64_t scans_before = shelf->store.limbo.random;
    shelf_read_range(shelf, 2 * OTHERS, PUTS, LEN);
    assert_in_range(shelf->store.limbo.random - scans_before, 1, PUTS / 100);
    release_intact(1, 1);
    shelf_close(shelf);
}

static void released_memory_comes_back_without_further_puts(void **state)
{
    (void)state;
    struct shelf *shelf = shelf_open(MIB);
    uint64_t empty = shelf_stats(shelf).memory_used;
    shelf_put(shelf, 0, 1, 100 * KIB);
    assert_int_equal(shelf_get(shelf, 0, &held[0]), L1_OK);
    shelf_remove(shelf, 0);
    shelf_tidy(shelf);
    assert_in_range(shelf_stats(shelf).memory_used, empty + 100 * KIB, empty + 101 * KIB);
    release_intact(1, 1);
    shelf_tidy(shelf);
    assert_int_equal(shelf_stats(shelf).memory_used, empty);
    shelf_close(shelf);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_held_all_over_the_heap_stall_nothing),
        cmocka_unit_test(when_everything_is_held_puts_are_declined_until_the_release),
        cmocka_unit_test(one_value_held_past_its_counter_is_a_miss_and_never_freed),
        cmocka_unit_test(a_large_held_value_does_not_make_every_put_fence),
        cmocka_unit_test(released_memory_comes_back_without_further_puts),
    };
    return cmocka_run_group_tests_name("holding", tests, NULL, NULL);
}
