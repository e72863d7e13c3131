/* What a lookup answers: the latest put, until it is removed, expires or loses its generation. */
#include "shelf.h"

#define KEYS 20000
#define ABSENT (DAMAGED - 1)

/* 0 where the store must have nothing. */
static uint32_t model[KEYS];

static void assert_agrees(const l1_value *value, uint32_t number, bool may_evict)
{
    if (value->status == L1_NOT_CACHED)
        assert_true(model[number] == 0 || may_evict);
    else
        assert_int_equal(value->status == L1_OK ? version_in(value, number) : ABSENT,
                         model[number]);
}

static void check_batch(struct shelf *shelf, uint32_t first, bool may_evict)
{
    enum {
        COUNT = 45
    };
    struct key keys[COUNT];
    l1_bytes bytes[COUNT];
    l1_value values[COUNT];
    for (uint32_t i = 0; i < COUNT; i++) {
        keys[i] = key_of((first + i) % KEYS);
        bytes[i] = BYTES(keys[i]);
    }
    size_t missed = store_get_many(&shelf->store, bytes, COUNT, LOOKUP_PLAIN, values);
    for (uint32_t i = 0; i < COUNT; i++) {
        assert_agrees(&values[i], (first + i) % KEYS, may_evict);
        missed -= values[i].status == L1_NOT_CACHED;
        value_release(&values[i]);
    }
    assert_int_equal(missed, 0);
}

static void compare_with_model(size_t max_memory, bool may_evict)
{
    struct shelf *shelf = shelf_open(max_memory);
    memset(model, 0, sizeof model);
    uint64_t random = max_memory;
    for (uint32_t step = 1; step < 200000; step++) {
        uint32_t number = (uint32_t)random_up_to(&random, KEYS - 1);
        uint64_t choice = random_up_to(&random, 99);
        /* Phases of mostly adding and mostly removing make the index grow and shrink. */
        uint64_t puts = step / 50000 % 2 == 0 ? 60 : 5;
        l1_value value;
        if (step % 110000 == 0) {
            shelf_flush(shelf);
            memset(model, 0, sizeof model);
        } else if (choice < puts) {
            size_t len = 4 + random_up_to(&random, choice == 0 ? 7000 : 120);
            assert_true(choice == 1 ? shelf_put_absent(shelf, number)
                                    : shelf_put(shelf, number, step, len));
            model[number] = choice == 1 ? ABSENT : step;
        } else if (choice < 70) {
            shelf_remove(shelf, number);
            model[number] = 0;
        } else if (choice == 70) {
            check_batch(shelf, number, may_evict);
            store_tidy(&shelf->store);
        } else {
            shelf_get(shelf, number, &value);
            assert_agrees(&value, number, may_evict);
            value_release(&value);
        }
        if (step % 1000 == 0)
            assert_true(shelf_stats(shelf).memory_used <= max_memory);
    }
    assert_int_equal(shelf_stats(shelf).evictions != 0, may_evict);
    shelf_close(shelf);
}

static void with_room_it_is_an_exact_map(void **state)
{
    (void)state;
    compare_with_model(64 * MIB, false);
}

static void without_room_it_forgets_but_is_never_wrong(void **state)
{
    (void)state;
    compare_with_model(STORE_MIN_MEMORY, true);
    compare_with_model(700 * KIB + 3, true);
}

static void the_empty_key_is_a_key_like_any_other(void **state)
{
    (void)state;
    struct shelf *shelf = shelf_open(MIB);
    struct store_item item = {.expiry = NEVER, .generation = shelf->generation};
    item.hash = store_hash(&shelf->store, item.key);
    l1_value value;
    assert_int_equal(store_get(&shelf->store, item.key, item.hash, &value), L1_NOT_CACHED);
    assert_true(store_put(&shelf->store, &item));
    assert_int_equal(store_get(&shelf->store, item.key, item.hash, &value), L1_OK);
    assert_string_equal(value.data, "");
    value_release(&value);
    shelf_close(shelf);
}

/* Whenever it is served, the read began before the deadline; until shortly before, it is served. */
static void assert_served_until(struct shelf *shelf, uint32_t number, uint64_t deadline)
{
    for (bool served = true; served;) {
        uint64_t began = clock_now();
        served = shelf_has(shelf, number);
        assert_true(served ? began < deadline : clock_now() + MILLISECOND >= deadline);
    }
}

static void an_entry_ends_at_its_expiry_whatever_the_coarse_clock_says(void **state)
{
    (void)state;
    struct shelf *shelf = shelf_open(MIB);
    for (uint64_t life = MILLISECOND; life < 100 * MILLISECOND; life *= 3) {
        uint64_t expiry = clock_now() + life;
        shelf_put_until(shelf, 1, 1, 8, expiry);
        assert_served_until(shelf, 1, expiry);
    }
    shelf_close(shelf);
}

static void a_generation_is_hidden_past_its_deadline_and_returns_when_renewed(void **state)
{
    (void)state;
    struct shelf *shelf = shelf_open(MIB);
    shelf_put(shelf, 1, 1, 8);
    uint64_t deadline = clock_now() + 40 * MILLISECOND;
    store_renew_generation(&shelf->store, shelf->generation, deadline);
    assert_served_until(shelf, 1, deadline);
    store_renew_generation(&shelf->store, shelf->generation, NEVER);
    assert_true(shelf_has(shelf, 1));
    shelf_close(shelf);
}

static void ending_one_generation_leaves_the_others(void **state)
{
    (void)state;
    struct shelf *shelf = shelf_open(MIB);
    shelf_read_range(shelf, 0, 500, 8);
    shelf->generation = 0;
    shelf_flush(shelf);
    shelf_read_range(shelf, 500, 700, 8);
    shelf_flush(shelf);
    assert_int_equal(shelf_stats(shelf).entries, 500);
    shelf_tidy(shelf);
    for (uint32_t number = 0; number < 1200; number++)
        assert_int_equal(shelf_has(shelf, number), number < 500);
    shelf_close(shelf);
}

static void a_reused_generation_number_revives_nothing(void **state)
{
    (void)state;
    struct shelf *shelf = shelf_open(MIB);
    for (uint32_t flushes = 0; flushes < 3 * GENERATION_LIMIT; flushes++) {
        shelf_put(shelf, flushes, 1, 8);
        assert_true(shelf_has(shelf, flushes));
        shelf_flush(shelf);
        for (uint32_t number = 0; number <= flushes; number++)
            assert_false(shelf_has(shelf, number));
    }
    shelf_close(shelf);
}

static void a_note_outlives_the_expiry_and_stays_with_a_moved_entry(void **state)
{
    (void)state;
    struct shelf *shelf = shelf_open(256 * KIB);
    struct store *store = &shelf->store;
    struct entry_note note = {.kept_until = NEVER, .fresh_until = 7, .leased_until = 8};
    struct store_item item = {.key = l1_str("noted"),
                              .value = l1_str("v"),
                              .expiry = NEVER,
                              .generation = shelf->generation,
                              .note = &note,
                              .is_private = true};
    item.hash = store_hash(store, item.key);
    l1_value value;
    store_put(store, &item);
    assert_int_equal(store_get(store, item.key, item.hash, &value), L1_NOT_CACHED);

    heap_ref first_place = index_find(&store->index, item.key, item.hash, 0);
    uint64_t expiry = 0;
    for (uint32_t number = 0; index_find(&store->index, item.key, item.hash, 0) == first_place;
         number++) {
        assert_in_range(number, 0, 1000000);
        shelf_put(shelf, number, 1, number % 500 == 0 ? 30 * KIB : 8);
        store_get_noted(store, item.key, item.hash, &value, &note, &expiry);
        value_release(&value);
    }
    note = (struct entry_note){0};
    assert_int_equal(store_get_noted(store, item.key, item.hash, &value, &note, &expiry), L1_OK);
    assert_true(note.fresh_until == 7 && note.leased_until == 8);
    value_release(&value);

    item.expiry = 1;
    item.is_private = false;
    store_put(store, &item);
    assert_int_equal(store_get(store, item.key, item.hash, &value), L1_NOT_CACHED);
    assert_int_equal(store_get_noted(store, item.key, item.hash, &value, &note, &expiry), L1_OK);
    value_release(&value);
    shelf_close(shelf);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_room_it_is_an_exact_map),
        cmocka_unit_test(without_room_it_forgets_but_is_never_wrong),
        cmocka_unit_test(the_empty_key_is_a_key_like_any_other),
        cmocka_unit_test(an_entry_ends_at_its_expiry_whatever_the_coarse_clock_says),
        cmocka_unit_test(a_generation_is_hidden_past_its_deadline_and_returns_when_renewed),
        cmocka_unit_test(ending_one_generation_leaves_the_others),
        cmocka_unit_test(a_reused_generation_number_revives_nothing),
        cmocka_unit_test(a_note_outlives_the_expiry_and_stays_with_a_moved_entry),
    };
    return cmocka_run_group_tests_name("lookup", tests, NULL, NULL);
}
