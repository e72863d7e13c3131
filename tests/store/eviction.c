/* What stays when there is no room for everything. */
#include "shelf.h"

#define FITS 7000 /* roughly, in 1 MiB */
#define LEN 64
#define COLD 1000000

static void warm(struct shelf *shelf, size_t count, size_t len)
{
    for (int pass = 0; pass < 5; pass++)
        shelf_read_range(shelf, 0, count, len);
}

static void a_scan_leaves_the_keys_in_use(void **state)
{
    (void)state;
    for (size_t hot = 50; hot < FITS * 3 / 4; hot *= 9) {
        for (size_t earlier = 0; earlier <= (size_t)2 * FITS; earlier += (size_t)2 * FITS) {
            struct shelf *shelf = shelf_open(MIB);
            shelf_read_range(shelf, 2 * COLD, earlier, LEN);
            warm(shelf, hot, LEN);
            shelf_read_range(shelf, COLD, (size_t)10 * FITS, LEN);
            assert_in_range(shelf_read_range(shelf, 0, hot, LEN), hot * 95 / 100, hot);
            shelf_close(shelf);
        }
    }
}

static void a_scan_of_large_values_leaves_the_small_ones_in_use(void **state)
{
    (void)state;
    struct shelf *shelf = shelf_open(4 * MIB);
    /* Every fourth entry is hot, so no large value fits anywhere until some have moved. */
    for (uint32_t number = 0; number < FITS; number++) {
        for (int read = 0; read < 4; read++)
            shelf_read_range(shelf, number, 1, LEN);
        shelf_read_range(shelf, COLD + 3 * number, 3, LEN);
    }
    for (uint32_t number = 0; number < 1000; number++) {
        assert_true(shelf_put(shelf, 2 * COLD + number, 1, 20 * KIB));
        if (number % 100 == 0)
            shelf_read_range(shelf, 0, FITS, LEN);
    }
    assert_in_range(shelf_read_range(shelf, 0, FITS, LEN), FITS * 99 / 100, FITS);
    shelf_close(shelf);
}

static void a_new_working_set_replaces_the_old(void **state)
{
    (void)state;
    struct shelf *shelf = shelf_open(MIB);
    warm(shelf, FITS, LEN);
    size_t count = FITS * 3 / 4;
    for (int pass = 0; pass < 5; pass++)
        shelf_read_range(shelf, COLD, count, LEN);
    assert_in_range(shelf_read_range(shelf, COLD, count, LEN), count * 98 / 100, count);
    shelf_close(shelf);
}

static void a_hot_key_keeps_its_standing_when_it_is_refilled(void **state)
{
    (void)state;
    enum {
        HOT = 200
    };
    struct shelf *shelf = shelf_open(MIB);
    shelf_read_range(shelf, COLD, (size_t)2 * FITS, LEN);
    warm(shelf, HOT, LEN);
    for (uint32_t number = 0; number < HOT; number++)
        assert_true(shelf_remove(shelf, number));
    assert_int_equal(shelf_read_range(shelf, 0, HOT, LEN), 0);
    /* They have not been hit since, so only their standing can carry them through this. */
    shelf_read_range(shelf, 2 * COLD, (size_t)2 * FITS, LEN);
    assert_in_range(shelf_read_range(shelf, 0, HOT, LEN), HOT * 95 / 100, HOT);
    shelf_close(shelf);
}

static void an_oversized_value_evicts_only_its_own_old_value(void **state)
{
    (void)state;
    struct shelf *shelf = shelf_open(MIB);
    shelf_read_range(shelf, COLD, (size_t)2 * FITS, LEN);
    shelf_put(shelf, 1, 1, LEN);
    l1_stats before = shelf_stats(shelf);
    assert_false(shelf_put(shelf, 1, 2, MIB / 8 + 1));
    assert_false(shelf_has(shelf, 1));
    assert_int_equal(shelf_stats(shelf).entries, before.entries - 1);
    assert_true(shelf_put(shelf, 1, 3, MIB / 8 - KIB));
    shelf_close(shelf);
}

static void a_huge_value_gets_its_room_in_bounded_steps(void **state)
{
    (void)state;
    struct shelf *shelf = shelf_open(9 * MIB);
    shelf_read_range(shelf, COLD, 200000, 4);
    int tries = 0;
    for (bool stored = false; !stored; tries++) {
        assert_in_range(tries, 0, 6);
        uint64_t before = shelf_stats(shelf).evictions;
        stored = shelf_put(shelf, 1, 1, MIB);
        assert_in_range(shelf_stats(shelf).evictions - before, 0, 17000);
    }
    assert_in_range(tries, 2, 6);
    shelf_close(shelf);
}

static void flushed_entries_make_room_before_live_ones(void **state)
{
    (void)state;
    struct shelf *shelf = shelf_open(MIB);
    warm(shelf, FITS, LEN);
    shelf_flush(shelf);
    size_t count = FITS * 3 / 4;
    shelf_read_range(shelf, COLD, count, LEN);
    assert_int_equal(shelf_read_range(shelf, COLD, count, LEN), count);
    shelf_close(shelf);
}

static void max_entries_is_exact(void **state)
{
    (void)state;
    for (size_t limit = 1; limit < 20000; limit *= 11) {
        struct shelf *shelf =
            shelf_open_with((struct store_options){.max_memory = 16 * MIB, .max_entries = limit});
        shelf_read_range(shelf, 0, 3 * limit, LEN);
        assert_int_equal(shelf_stats(shelf).entries, limit);
        assert_int_equal(shelf_stats(shelf).evictions, 2 * limit);
        shelf_close(shelf);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_scan_leaves_the_keys_in_use),
        cmocka_unit_test(a_scan_of_large_values_leaves_the_small_ones_in_use),
        cmocka_unit_test(a_new_working_set_replaces_the_old),
        cmocka_unit_test(a_hot_key_keeps_its_standing_when_it_is_refilled),
        cmocka_unit_test(an_oversized_value_evicts_only_its_own_old_value),
        cmocka_unit_test(a_huge_value_gets_its_room_in_bounded_steps),
        cmocka_unit_test(flushed_entries_make_room_before_live_ones),
        cmocka_unit_test(max_entries_is_exact),
    };
    return cmocka_run_group_tests_name("eviction", tests, NULL, NULL);
}
