/* Readers that take no lock, beside a writer that replaces, evicts, moves and resizes. */
#include <sys/mman.h>

#include "base/thread.h"
#include "shelf.h"

#define READERS 3
#define WATCHED 64
#define KEPT 160 /* more than a thread has slots */
#define OTHERS 1000

/* cmocka's assertions are for the main thread, so readers count what they saw. */
struct race {
    struct shelf *shelf;
    bool may_miss;
    atomic_bool over;
    _Atomic uint32_t oldest_allowed[WATCHED];
    _Atomic uint64_t hits, damaged, stale, lost;
};

static void *read_and_hold(void *argument)
{
    struct race *race = argument;
    l1_value kept[KEPT] = {{0}};
    uint32_t numbers[KEPT] = {0};
    uint64_t random = race->hits;
    for (size_t turn = 0; !race->over; turn++) {
        /* By turns a few values, so that slots are free, and many, so that holds are counted. */
        size_t i = turn % (turn / 5000 % 2 == 0 ? 2 : KEPT);
        race->damaged += kept[i].data != NULL && version_in(&kept[i], numbers[i]) == DAMAGED;
        value_release(&kept[i]);
        if (turn / 5000 % 2 == 0)
            value_release(&kept[2 + turn % (KEPT - 2)]);

        numbers[i] = (uint32_t)random_up_to(&random, WATCHED - 1);
        uint32_t oldest = race->oldest_allowed[numbers[i]];
        if (shelf_get(race->shelf, numbers[i], &kept[i]) == L1_OK) {
            race->hits++;
            race->stale += version_in(&kept[i], numbers[i]) < oldest;
        } else {
            race->lost += !race->may_miss;
        }
    }
    for (size_t i = 0; i < KEPT; i++)
        value_release(&kept[i]);
    return NULL;
}

static void run_race(struct shelf *shelf, bool may_miss, void (*write)(struct race *, uint32_t))
{
    struct race race = {.shelf = shelf, .may_miss = may_miss};
    shelf_read_range(shelf, 0, WATCHED, 40);
    pthread_t threads[READERS];
    for (size_t i = 0; i < READERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, read_and_hold, &race), 0);
    for (uint32_t step = 1; step < 150000 || race.hits < 200000; step++)
        write(&race, step);
    race.over = true;
    for (size_t i = 0; i < READERS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(race.damaged, 0);
    assert_int_equal(race.stale, 0);
    assert_int_equal(race.lost, 0);
    shelf_close(shelf);
}

static void churn(struct race *race, uint32_t step)
{
    uint32_t number = step / 4 % WATCHED;
    if (step % 4 == 0) {
        shelf_put(race->shelf, number, step, 8 + step % 300);
        race->oldest_allowed[number] = step;
    } else if (step % 4000 == 1) {
        shelf_flush(race->shelf);
        for (size_t i = 0; i < WATCHED; i++)
            race->oldest_allowed[i] = step;
    } else {
        shelf_put(race->shelf, OTHERS + step, 0, step % 201 == 0 ? 9 * KIB : 8);
    }
}

static void readers_never_see_a_replaced_or_reused_value(void **state)
{
    (void)state;
    run_race(shelf_open(256 * KIB), true, churn);
}

static void nor_do_readers_that_fence_for_themselves(void **state)
{
    (void)state;
    struct shelf *shelf = shelf_open(256 * KIB);
    shelf->store.readers.fence_themselves = true;
    run_race(shelf, true, churn);
}

static void grow_and_shrink(struct race *race, uint32_t step)
{
    enum {
        SWING = 3000
    };
    if (step / SWING % 2 == 0)
        shelf_put(race->shelf, OTHERS + step % SWING, 0, 8);
    else
        shelf_remove(race->shelf, OTHERS + step % SWING);
    if (step % 500 == 0)
        store_tidy(&race->shelf->store);
}

static void a_key_that_stays_is_found_throughout_every_resize(void **state)
{
    (void)state;
    run_race(shelf_open(16 * MIB), false, grow_and_shrink);
}

/* ---- Many threads ---- */

#define CROWD 256
#define WAVES 3

struct crowd {
    struct shelf *shelf;
    pthread_barrier_t all_there;
    _Atomic size_t hits;
};

static void *hit_every_key(void *argument)
{
    struct crowd *crowd = argument;
    crowd->hits += shelf_read_range(crowd->shelf, 0, WATCHED, 8);
    pthread_barrier_wait(&crowd->all_there);
    return NULL;
}

static void warm_hits_from_a_changing_crowd_write_only_their_own_records(void **state)
{
    (void)state;
    struct shelf *warm = shelf_open(MIB);
    for (unsigned pass = 0; pass <= ENTRY_MAX_USES; pass++)
        shelf_read_range(warm, 0, WATCHED, 8);
    uint64_t earlier_hits = shelf_stats(warm).hits;

    /* All that the threads share becomes read-only, so a write to it would be a crash. */
    struct pages copy;
    assert_true(pages_reserve(&copy, sizeof *warm));
    struct crowd crowd = {.shelf = memcpy(copy.start, warm, sizeof *warm)};
    const struct pages *shared[] = {&copy, &warm->store.budget.range, &warm->store.index.ranges[0],
                                    &warm->store.policy.ghost.rows};
    for (size_t i = 0; i < COUNT_OF(shared); i++)
        assert_int_equal(mprotect(shared[i]->mapping, shared[i]->mapping_size, PROT_READ), 0);

    pthread_barrier_init(&crowd.all_there, NULL, CROWD);
    for (int wave = 0; wave < WAVES; wave++) {
        pthread_t threads[CROWD];
        for (size_t i = 0; i < CROWD; i++)
            assert_int_equal(pthread_create(&threads[i], NULL, hit_every_key, &crowd), 0);
        for (size_t i = 0; i < CROWD; i++)
            pthread_join(threads[i], NULL);
    }
    pthread_barrier_destroy(&crowd.all_there);
    assert_int_equal(crowd.hits, WAVES * CROWD * WATCHED);
    assert_int_equal(shelf_stats(warm).hits - earlier_hits, crowd.hits);
    /* Records are reused: one for each of the crowd, one for this thread, and the unused first. */
    assert_int_equal(thread_number_end(), CROWD + 2);
    pages_unreserve(&copy);
    shelf_close(warm);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(readers_never_see_a_replaced_or_reused_value),
        cmocka_unit_test(nor_do_readers_that_fence_for_themselves),
        cmocka_unit_test(a_key_that_stays_is_found_throughout_every_resize),
        cmocka_unit_test(warm_hits_from_a_changing_crowd_write_only_their_own_records),
    };
    return cmocka_run_group_tests_name("concurrency", tests, NULL, NULL);
}
