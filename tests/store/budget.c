/* The budget holds for the pages that the kernel really has resident, not just for our own sums. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "shelf.h"

static size_t resident_in(const struct pages *pages)
{
    size_t count = pages->mapping_size / page_size();
    unsigned char *present = calloc(count, 1);
    if (present == NULL || mincore(pages->mapping, pages->mapping_size, present) != 0)
        abort();
    size_t resident = 0;
    for (size_t i = 0; i < count; i++)
        resident += (present[i] & 1U) * page_size();
    free(present);
    return resident;
}

static size_t resident(const struct shelf *shelf)
{
    const struct store *store = &shelf->store;
    return sizeof *store + resident_in(&store->budget.range) +
           resident_in(&store->index.ranges[0]) + resident_in(&store->index.ranges[1]) +
           resident_in(&store->policy.ghost.rows);
}

static void assert_within_budget(const struct shelf *shelf, size_t budget)
{
    /* Each of the four ranges ends somewhere inside a page. */
    assert_in_range(resident(shelf), 0, budget + 4 * page_size());
    assert_in_range(shelf_stats(shelf).memory_used, 0, budget);
}

static void two_million_empty_values_level_off_at_the_limit(void **state)
{
    (void)state;
    const size_t budget = 16 * MIB;
    struct shelf *shelf = shelf_open(budget);
    for (uint32_t number = 0; number < 2000000; number++) {
        assert_true(shelf_put_until(shelf, number, 0, 0, number % 3 == 0 ? 1 : NEVER));
        if (number % 5 == 4)
            shelf_remove(shelf, number - 2);
        if (number % 50000 == 0)
            assert_within_budget(shelf, budget);
    }
    assert_in_range(shelf_stats(shelf).memory_used, budget * 95 / 100, budget);
    shelf_flush(shelf);
    shelf_tidy(shelf);
    /* Only the ghost table is left. */
    assert_in_range(shelf_stats(shelf).memory_used, 0, budget / 16);
    shelf_close(shelf);
}

static void shift_sizes(size_t budget, bool prefault)
{
    static const size_t least_lens[] = {10 * KIB, 10, 10 * KIB, 10};
    struct shelf *shelf = shelf_open_with(
        (struct store_options){.max_memory = budget, .prefault = prefault, .huge_pages = true});
    l1_value held[COUNT_OF(least_lens)];
    uint32_t held_numbers[COUNT_OF(least_lens)];
    uint64_t random = budget;
    uint32_t number = 0;
    for (size_t phase = 0; phase < COUNT_OF(least_lens); phase++) {
        for (int part = 0; part < 20; part++) {
            for (size_t passed = 0; passed < budget / 10;) {
                size_t len = least_lens[phase] + random_up_to(&random, 5 * least_lens[phase]);
                assert_true(shelf_put(shelf, ++number, 7, len));
                passed += len + 16;
            }
            assert_within_budget(shelf, budget);
        }
        assert_in_range(shelf_stats(shelf).memory_used, budget * 3 / 4, budget);
        held_numbers[phase] = number;
        assert_int_equal(shelf_get(shelf, number, &held[phase]), L1_OK);
    }

    size_t count = budget * 60 / 100 / (16 + 200);
    for (int pass = 0; pass < 5; pass++)
        shelf_read_range(shelf, number + 1, count, 200);
    assert_in_range(shelf_read_range(shelf, number + 1, count, 200), count * 98 / 100, count);
    assert_within_budget(shelf, budget);
    for (size_t phase = 0; phase < COUNT_OF(least_lens); phase++) {
        assert_int_equal(version_in(&held[phase], held_numbers[phase]), 7);
        value_release(&held[phase]);
    }
    shelf_close(shelf);
}

static void memory_follows_the_sizes_of_the_values(void **state)
{
    (void)state;
    shift_sizes(MIB, false);
    shift_sizes(7 * MIB, false);
    shift_sizes(5 * MIB, true);
}

static void memory_is_taken_as_the_store_fills_unless_prefaulted(void **state)
{
    (void)state;
    const size_t budget = 32 * MIB;
    struct shelf *shelf = shelf_open(budget);
    shelf_read_range(shelf, 0, 100, 64);
    assert_in_range(resident(shelf), 0, 16 * page_size());
    shelf_close(shelf);

    shelf = shelf_open_with((struct store_options){.max_memory = budget, .prefault = true});
    assert_in_range(resident(shelf), budget * 99 / 100, budget);
    shelf_close(shelf);
}

static void without_huge_pages_memory_is_taken_a_page_at_a_time(void **state)
{
    (void)state;
    struct shelf *shelf = shelf_open_with((struct store_options){.max_memory = 32 * MIB});
    shelf_read_range(shelf, 0, 25, 100 * KIB);
    assert_in_range(resident(shelf), 2500 * KIB, 2500 * KIB + 16 * page_size());
    shelf_close(shelf);
}

static void locking_future_memory_does_not_make_reservations_resident(void **state)
{
    (void)state;
    struct rlimit lockable;
    getrlimit(RLIMIT_MEMLOCK, &lockable);
    if ((geteuid() != 0 && lockable.rlim_cur < 64 * MIB) || mlockall(MCL_FUTURE) != 0)
        skip();
    struct shelf *shelf = shelf_open(MIB);
    size_t taken = resident(shelf) + resident_in(&shelf->store.readers.records);
    munlockall();
    assert_in_range(taken, 0, 16 * page_size());
    shelf_close(shelf);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_million_empty_values_level_off_at_the_limit),
        cmocka_unit_test(memory_follows_the_sizes_of_the_values),
        cmocka_unit_test(memory_is_taken_as_the_store_fills_unless_prefaulted),
        cmocka_unit_test(without_huge_pages_memory_is_taken_a_page_at_a_time),
        cmocka_unit_test(locking_future_memory_does_not_make_reservations_resident),
    };
    return cmocka_run_group_tests_name("budget", tests, NULL, NULL);
}
