/* The verdicts reject a made-up history that breaks each guarantee, and accept its lawful twin. */
#include "soak.h"

#include "unit.h"

enum {
    STALENESS_MS = 1000 * 1000, /* so that no stall of the machine counts */
    STRING = STRINGS * FAMILY_SIZE,
    ROW = ROWS * FAMILY_SIZE,
    BEHIND_ROW = BEHIND_ROWS * FAMILY_SIZE
};

static int history_fd;

static int begin_history(void **state)
{
    (void)state;
    history_fd = history_create(&(round_plan){.staleness_ms = STALENESS_MS});
    forget_what_was_known();
    return 0;
}

static int end_history(void **state)
{
    (void)state;
    history_detach(history_fd);
    return 0;
}

static void pass_time(uint64_t ms)
{
    past->start_ns -= ms * NS_PER_MS;
}

static write_record *begin(unsigned key, write_effect effect, uint64_t ttl_ms)
{
    pass_time(1);
    return write_begin(PLAIN_CLIENT, "a made-up write", key, effect, ttl_ms);
}

static write_record *confirm(write_record *write)
{
    assert_true(write_confirm(write));
    pass_time(1);
    return write;
}

static write_record *store(unsigned key)
{
    return confirm(begin(key, STORES, 0));
}

static void read_back(const write_record *write)
{
    char buffer[VALUE_SIZE];
    read_record read = read_begin(0, "a made-up read", write->key);
    judge_read(&read, write->effect == STORES ? value_of(write, buffer) : (l1_bytes){0});
}

#define assert_accepted(step) (step, assert_false(past->violated))

#define assert_rejected(step, guarantee)                                                           \
    do {                                                                                           \
        assert_false(past->violated);                                                              \
        step;                                                                                      \
        assert_true(past->violated);                                                               \
        assert_non_null(strstr(past->violation, guarantee));                                       \
        past->violated = false;                                                                    \
    } while (0)

#define TEST(name) static void name(__attribute__((unused)) void **state)

TEST(g1_a_read_goes_back_behind_an_earlier_one)
{
    write_record *older = store(STRING);
    write_record *newer = store(STRING);
    assert_accepted(read_back(older));
    assert_accepted(read_back(newer));
    assert_rejected(read_back(older), "G1");
}

TEST(g1_a_read_ignores_an_invalidation_that_has_arrived)
{
    past->plan.cache_flags = L1_TRACK_BCAST | L1_TRACK_REDIRECT;
    write_record *absence = confirm(begin(STRING, REMOVES, 0));
    write_record *older = store(STRING);
    write_record *newer = store(STRING);
    assert_accepted(read_back(newer));
    assert_accepted(read_back(older));
    note_invalidation(newer);
    assert_rejected(read_back(older), "G1");
    assert_rejected(read_back(absence), "G1");
}

TEST(g2_a_replaced_value_outlasts_the_staleness)
{
    write_record *older = store(STRING);
    store(STRING);
    pass_time(STALENESS_MS / 2);
    assert_accepted(read_back(older));
    pass_time(STALENESS_MS / 2);
    assert_rejected(read_back(older), "G2");
}

TEST(g3_a_read_misses_its_own_write)
{
    write_record *older = store(STRING);
    write_record *own = begin(STRING, STORES, 0);
    assert_accepted(read_back(older));
    note_own_write(own);
    assert_rejected(read_back(older), "G3");
}

TEST(g4_a_read_misses_a_write_from_before_a_sync)
{
    write_record *older = store(STRING);
    note_sync(history_now());
    store(STRING);
    assert_accepted(read_back(older));
    note_sync(history_now());
    assert_rejected(read_back(older), "G4");
}

TEST(g5_a_value_outlasts_its_ttl)
{
    write_record *brief = confirm(begin(STRING, STORES, STALENESS_MS));
    assert_accepted(read_back(brief));
    pass_time(2 * STALENESS_MS);
    assert_rejected(read_back(brief), "G5");
}

TEST(g6_a_key_is_loaded_twice)
{
    for (size_t i = 0; i < STAMPEDE_KEYS; i++)
        past->stampede_loads[i] = 1;
    assert_accepted(judge_load_counts());
    past->stampede_loads[STAMPEDE_KEYS - 1]++;
    assert_rejected(judge_load_counts(), "G6");
}

TEST(g6_and_g7_redis_keeps_a_row_that_was_overtaken)
{
    write_record *overtaken = store(ROW);
    write_record *latest = store(ROW);
    note_sync(history_now());
    assert_accepted(read_back(latest));
    assert_rejected(read_back(overtaken), "G6 or G7");
}

TEST(g7_an_accepted_write_is_not_in_the_origin_after_a_flush)
{
    past->keys[BEHIND_ROW].flushed = store(BEHIND_ROW)->number;
    uint64_t flush_began = history_now();
    store(BEHIND_ROW);
    assert_accepted(judge_flushed_row(0, BEHIND_ROW, flush_began));
    assert_rejected(judge_flushed_row(0, BEHIND_ROW, history_now()), "G7");
}

TEST(g7_an_increment_is_lost_or_counts_twice)
{
    past->counters[0].attempted = 5;
    assert_accepted(judge_total("a made-up total", 0, 4, 4));
    assert_accepted(judge_total("a made-up total", 0, 5, 4));
    assert_rejected(judge_total("a made-up total", 0, 3, 4), "G7");
    assert_rejected(judge_total("a made-up total", 0, 6, 4), "G7");
}

TEST(a_value_is_torn_or_belongs_to_another_key)
{
    char buffer[VALUE_SIZE];
    l1_bytes value = value_of(store(STRING), buffer);
    store(STRING + 1);
    read_record read = read_begin(0, "a made-up read", STRING + 1);
    assert_rejected(judge_read(&read, value), "nobody wrote");
    read.key = STRING;
    assert_accepted(judge_read(&read, value));
    buffer[value.len - 1]++;
    assert_rejected(judge_read(&read, value), "nobody wrote");
}

TEST(a_write_of_unknown_outcome_may_land_at_any_time)
{
    write_record *timed_out = begin(STRING, STORES, 0);
    note_own_write(begin(STRING, STORES, 0));
    pass_time(2 * STALENESS_MS);
    note_sync(history_now());
    assert_accepted(read_back(timed_out));
}

TEST(a_footprint_grows_after_the_warm_up)
{
    for (size_t which = 0; which < GAUGE_COUNT; which++) {
        footprint samples[12] = {0};
        for (size_t i = 3; i < COUNT_OF(samples); i++)
            samples[i].of[which] = 10000;
        samples[10].of[which] = 20000;
        assert_accepted(judge_growth(samples, COUNT_OF(samples)));
        samples[11].of[which] = 11000;
        assert_rejected(judge_growth(samples, COUNT_OF(samples)), "growth");
    }
}

#define ON_A_NEW_HISTORY(test) cmocka_unit_test_setup_teardown(test, begin_history, end_history)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_A_NEW_HISTORY(g1_a_read_goes_back_behind_an_earlier_one),
        ON_A_NEW_HISTORY(g1_a_read_ignores_an_invalidation_that_has_arrived),
        ON_A_NEW_HISTORY(g2_a_replaced_value_outlasts_the_staleness),
        ON_A_NEW_HISTORY(g3_a_read_misses_its_own_write),
        ON_A_NEW_HISTORY(g4_a_read_misses_a_write_from_before_a_sync),
        ON_A_NEW_HISTORY(g5_a_value_outlasts_its_ttl),
        ON_A_NEW_HISTORY(g6_a_key_is_loaded_twice),
        ON_A_NEW_HISTORY(g6_and_g7_redis_keeps_a_row_that_was_overtaken),
        ON_A_NEW_HISTORY(g7_an_accepted_write_is_not_in_the_origin_after_a_flush),
        ON_A_NEW_HISTORY(g7_an_increment_is_lost_or_counts_twice),
        ON_A_NEW_HISTORY(a_value_is_torn_or_belongs_to_another_key),
        ON_A_NEW_HISTORY(a_write_of_unknown_outcome_may_land_at_any_time),
        ON_A_NEW_HISTORY(a_footprint_grows_after_the_warm_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
