/* The parts of l1bench that its verdicts and figures rest on. */
#include "common/statistics.h"
#include "harness/rounds.h"
#include "harness/sequence.h"
#include "harness/staleness.h"
#include "unit.h"

#include <math.h>

enum {
    WINDOW_NS = 1000,
    VALUE_LEN = 21 /* ends in part of a stamp */
};

static enum verdict judge_version(struct stamp expected, uint32_t version)
{
    char value[VALUE_LEN];
    stamp_value(value, sizeof value, expected.key, version);
    return judge_read((l1_bytes){value, sizeof value}, sizeof value, expected);
}

static void write_key(struct ledger *ledger, uint32_t key, uint64_t acknowledged_ns)
{
    struct stamp written = {key, ledger_next_version(ledger, key)};
    ledger_acknowledge(ledger, written, acknowledged_ns);
}

static void a_replaced_value_is_stale_only_after_the_window(void **state)
{
    (void)state;
    struct ledger *ledger = ledger_new(2, WINDOW_NS);
    write_key(ledger, 1, 500);
    write_key(ledger, 1, 900);
    ledger_publish(ledger, 500 + WINDOW_NS);
    struct stamp read_begun_in_window = ledger_expect(ledger, 1);
    assert_int_equal(judge_version(read_begun_in_window, 0), READ_CORRECT);

    ledger_publish(ledger, 501 + WINDOW_NS);
    assert_int_equal(judge_version(ledger_expect(ledger, 1), 0), READ_STALE);
    assert_int_equal(judge_version(ledger_expect(ledger, 1), 1), READ_CORRECT);
    assert_int_equal(judge_version(ledger_expect(ledger, 1), 2), READ_CORRECT);
    assert_int_equal(judge_version(ledger_expect(ledger, 0), 0), READ_CORRECT);
    assert_int_equal(judge_version(read_begun_in_window, 0), READ_CORRECT);
    ledger_free(ledger);
}

static void a_write_that_is_not_acknowledged_makes_nothing_stale(void **state)
{
    (void)state;
    struct ledger *ledger = ledger_new(1, WINDOW_NS);
    ledger_next_version(ledger, 0);
    ledger_publish(ledger, UINT64_MAX);
    assert_int_equal(judge_version(ledger_expect(ledger, 0), 0), READ_CORRECT);
    ledger_free(ledger);
}

static void torn_foreign_and_absent_values_are_caught(void **state)
{
    (void)state;
    const struct stamp expected = {7, 0};
    char value[VALUE_LEN];
    const l1_bytes read = {value, sizeof value};
    for (size_t at = 0; at < sizeof value; at++) {
        stamp_value(value, sizeof value, 7, 3);
        value[at] ^= 1;
        assert_int_equal(judge_read(read, sizeof value, expected), READ_TORN);
    }
    stamp_value(value, sizeof value, 8, 3);
    assert_int_equal(judge_read(read, sizeof value, expected), READ_WRONG_KEY);
    assert_int_equal(judge_read((l1_bytes){value, 16}, sizeof value, expected), READ_TORN);
    assert_int_equal(judge_read((l1_bytes){NULL, 0}, sizeof value, expected), READ_ABSENT);
}

static void percentiles_are_within_one_percent(void **state)
{
    (void)state;
    static struct histogram latency;
    assert_true(isnan(histogram_percentile(&latency, 50)));
    for (uint64_t ns = 1; ns <= 100000; ns++)
        histogram_add(&latency, ns);
    assert_in_range(histogram_percentile(&latency, 0.1), 100, 100);
    assert_in_range(histogram_percentile(&latency, 50), 49500, 50000);
    assert_in_range(histogram_percentile(&latency, 99.9), 98901, 99900);
    histogram_add(&latency, UINT64_MAX);
    assert_true(histogram_percentile(&latency, 100) > 0.99 * (double)UINT64_MAX);
}

static double scripted_turn(void *context, size_t contender, size_t round)
{
    (void)context;
    static const double costs[2][3] = {{10, 20, 100}, {40, 30, 200}};
    return costs[contender][round];
}

static void a_speedup_is_the_median_of_each_rounds_ratio(void **state)
{
    (void)state;
    struct standing standings[2];
    play_rounds(scripted_turn, NULL, 2, 3, standings);
    assert_float_equal(standings[0].ns, 20, 1e-6);
    assert_float_equal(standings[1].speedup.median, 2, 1e-6);
    assert_float_equal(standings[1].speedup.lowest, 1.5, 1e-6);
    assert_float_equal(standings[1].speedup.highest, 4, 1e-6);
    assert_float_equal(standings[1].speedup.geometric_mean, cbrt(12), 1e-6);
}

/* Of 10,000 keys. */
static double share_of_commonest_key(const char *distribution)
{
    size_t counts[10000] = {0};
    size_t most = 0;
    struct trace order = sequence_draw(distribution, COUNT_OF(counts), 16);
    for (size_t i = 0; i < order.length; i++) {
        assert_in_range(order.requests[i], 0, COUNT_OF(counts) - 1);
        if (++counts[order.requests[i]] > most)
            most++;
    }
    double share = (double)most / (double)order.length;
    trace_free(&order);
    return share;
}

static void distributions_have_their_shape(void **state)
{
    (void)state;
    assert_float_equal(share_of_commonest_key("hot"), 1, 1e-6);
    /* The sum of rank^-0.99 over 10,000 ranks is 10.22. */
    assert_float_equal(share_of_commonest_key("zipf"), 1 / 10.22F, 0.003F);
    assert_true(share_of_commonest_key("uniform") < 0.0003);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_replaced_value_is_stale_only_after_the_window),
        cmocka_unit_test(a_write_that_is_not_acknowledged_makes_nothing_stale),
        cmocka_unit_test(torn_foreign_and_absent_values_are_caught),
        cmocka_unit_test(percentiles_are_within_one_percent),
        cmocka_unit_test(a_speedup_is_the_median_of_each_rounds_ratio),
        cmocka_unit_test(distributions_have_their_shape),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
