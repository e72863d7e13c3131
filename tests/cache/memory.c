/* G8: L1 keeps within its budget, and spends it on what is read again. */
#include "fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void open_with_budget(fixture *t, size_t max_memory)
{
    t->options.max_memory = max_memory;
    open_cache(t);
}

CASE_ON(ON_PLAIN, memory_stays_within_budget_as_value_sizes_shift)
{
    static const size_t sizes[] = {0, 40, 1000, 20 * KIB, 100 * KIB, 40};
    open_with_budget(t, MIB);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        size_t count = 3 * MIB / (sizes[i] + 300);
        key_set set = keys_create(t->other, formatted("round%zu", i), count, sizes[i]);
        assert_reads_all(t->cache, &set);
        assert_in_range(stats_of(t->cache).memory_used, 1, MIB);
        assert_true(keys_count_cached(&set, t->cache) > 0);
    }
    assert_true(stats_of(t->cache).evictions > 0);
}

CASE(the_smallest_budget_works)
{
    key_set set = keys_create(t->other, "k", 2000, 100);
    open_with_budget(t, 64 * KIB);
    assert_reads_all(t->cache, &set);
    assert_in_range(stats_of(t->cache).memory_used, 1, 64 * KIB);
    assert_in_range(keys_count_cached(&set, t->cache), 1, 64 * KIB / 100);
}

CASE(remembered_absences_are_within_the_budget)
{
    key_set missing = keys_name("missing", 10000);
    open_with_budget(t, 64 * KIB);
    assert_int_equal(keys_count_wrong(&missing, t->cache), missing.count);
    assert_in_range(keys_count_cached(&missing, t->cache), 1, 64 * KIB / strlen("missing:0"));
    assert_in_range(stats_of(t->cache).memory_used, 1, 64 * KIB);
}

CASE(max_entries_is_a_second_limit)
{
    key_set set = keys_create(t->other, "k", 1000, 10);
    t->options.max_entries = 100;
    open_cache(t);
    assert_reads_all(t->cache, &set);
    assert_int_equal(stats_of(t->cache).entries, 100);
    assert_int_equal(keys_count_cached(&set, t->cache), 100);
}

CASE(an_oversized_value_is_returned_and_evicts_nothing)
{
    key_set small = keys_create(t->other, "small", 3000, 1000);
    key_set oversized[] = {keys_create(t->other, "over", 3, MIB / 8 + 1),
                           keys_create(t->other, "huge", 1, 4 * MIB)};
    open_with_budget(t, MIB);
    assert_reads_all(t->cache, &small);
    size_t cached = keys_count_cached(&small, t->cache);
    uint64_t evictions = stats_of(t->cache).evictions;

    for (size_t i = 0; i < COUNT_OF(oversized); i++) {
        assert_reads_all(t->cache, &oversized[i]);
        assert_int_equal(keys_count_cached(&oversized[i], t->cache), 0);
    }
    assert_int_equal(stats_of(t->cache).evictions, evictions);
    assert_int_equal(keys_count_cached(&small, t->cache), cached);
}

CASE_ON(ON_PLAIN, a_value_of_an_eighth_of_the_budget_is_kept)
{
    key_set largest = keys_create(t->other, "k", 1, MIB / 8);
    open_with_budget(t, MIB);
    assert_reads_all(t->cache, &largest);
    assert_int_equal(keys_count_cached(&largest, t->cache), 1);
}

CASE_ON(ON_PLAIN, a_scan_does_not_displace_keys_that_are_read_often)
{
    key_set hot = keys_create(t->other, "hot", 200, 1000);
    key_set scan = keys_create(t->other, "scan", 5000, 1000);
    open_with_budget(t, MIB);
    for (int round = 0; round < 5; round++)
        assert_reads_all(t->cache, &hot);
    assert_reads_all(t->cache, &scan);
    assert_in_range(keys_count_cached(&hot, t->cache), hot.count * 9 / 10, hot.count);
}

CASE_ON(ON_PLAIN, a_held_value_does_not_stall_eviction)
{
    key_set churn = keys_create(t->other, "churn", 5000, 1000);
    key_set later = keys_create(t->other, "later", 300, 1000);
    open_with_budget(t, MIB);
    put_in_l1(t, "held", "v1");
    l1_value held;
    assert_ok(l1_get(t->cache, l1_str("held"), &held));
    client_run(t->other, "DEL held");

    assert_reads_all(t->cache, &churn);
    WAIT_UNTIL(keys_count_wrong(&later, t->cache) == 0 &&
               keys_count_cached(&later, t->cache) == later.count);
    assert_in_range(stats_of(t->cache).memory_used, 1, MIB);
    assert_string_equal(value_text(&held), "v1");
    l1_release(&held);
}

CASE(reads_succeed_while_callers_hold_the_whole_budget)
{
    key_set set = keys_create(t->other, "k", 500, 1000);
    open_with_budget(t, 64 * KIB);
    l1_value held[500];
    for (size_t i = 0; i < set.count; i++) {
        get_text(t->cache, set.keys[i].data);
        assert_ok(l1_get(t->cache, set.keys[i], &held[i]));
    }
    assert_in_range(stats_of(t->cache).memory_used, 1, 64 * KIB);
    for (size_t i = 0; i < set.count; i++)
        assert_true(keys_match(&set, i, &held[i]));

    release_all(held, set.count);
    put_in_l1(t, "afterwards", "fits");
}

static size_t resident_bytes(void)
{
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    assert_non_null(fgets(line, sizeof line, file));
    fclose(file);
    return strtoul(strchr(line, ' '), NULL, 10) * (size_t)sysconf(_SC_PAGESIZE);
}

CASE_ON(ON_PLAIN, the_process_does_not_grow_with_what_passes_through)
{
    if (UNDER_SANITIZER)
        skip(); /* a sanitizer's own memory would swamp the figure */
    key_set set = keys_create(t->other, "k", 16000, 4000);
    size_t before = resident_bytes();
    open_with_budget(t, 4 * MIB);
    assert_reads_all(t->cache, &set);
    assert_in_range(resident_bytes(), 0, before + 12 * MIB);
}

CASE_ON(ON_PLAIN, prefault_takes_the_budget_at_open)
{
    size_t before = resident_bytes();
    t->options.flags |= L1_PREFAULT | L1_NO_HUGE_PAGES;
    open_with_budget(t, 32 * MIB);
    assert_true(resident_bytes() > before + 24 * MIB);
    put_in_l1(t, "k", "v");
}

CASE_ON(ON_PLAIN, memory_is_otherwise_taken_as_l1_fills)
{
    size_t before = resident_bytes();
    open_with_budget(t, 1024 * MIB);
    put_in_l1(t, "k", "v");
    assert_in_range(resident_bytes(), 0, before + 64 * MIB);
}
