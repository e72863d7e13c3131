#include "sweep.h"

#include "child.h"
#include "process.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    FAMINE_MS = 10,
    SAMPLE_SIZE = 4,
    MOST_REQUESTS = 10000
};

static trial current;

bool runs_in_full(void)
{
    const char *matrix = getenv("TEST_MATRIX");
    return matrix && strcmp(matrix, "full") == 0;
}

void forget_last_error(void)
{
    assert_invalid(l1_sync(NULL));
}

static bool names_a_shortage(const char *error)
{
    return strcasestr(error, "memory") || strstr(error, "cannot start a thread") ||
           strstr(error, "too many open files");
}

/* No famine lasts until a timeout, so a call that did has hung. */
bool is_no_failure(l1_status status, const char *what)
{
    if (status < 0 &&
        (!injector_has_struck() || status == L1_ERR_TIMEOUT || !names_a_shortage(l1_last_error())))
        fail_msg("%s gave %s: %s", what, l1_status_name(status), l1_last_error());
    return status >= 0;
}

void await_recovery(fixture *t)
{
    WAIT_UNTIL(l1_sync(t->cache) == L1_OK && set_text(t->cache, "probe", "value") == L1_OK);
}

holdings count_holdings(void)
{
    return (holdings){injector_count_held(), count_threads(), count_descriptors()};
}

/* A thread that was joined is listed for a moment longer, and a name lookup ends by itself. */
void assert_holds_no_more_than(holdings before)
{
    WAIT_UNTIL(count_threads() <= before.threads);
    assert_int_equal(injector_count_held(), before.blocks);
    assert_int_equal(count_descriptors(), before.descriptors);
}

static void act_and_verify(fixture *t)
{
    current.act(t);
    injector_disarm();
    current.verify(t);
}

static bool run_trial(fixture *t, uint64_t successes, uint64_t famine_ms)
{
    client_run(t->other, "FLUSHALL");
    origin_free(&t->origin);
    if (current.prepare)
        current.prepare(t);
    if (current.forks) {
        injector_arm_child(successes, famine_ms);
        run_in_child(t, act_and_verify);
        injector_disarm();
    } else {
        injector_arm(successes, famine_ms);
        act_and_verify(t);
    }
    close_caches(t);
    return injector_has_struck();
}

void sweep(fixture *t, trial steps)
{
    injector_disarm(); /* a case that failed may have left it armed */
    current = steps;
    assert_false(run_trial(t, UINT64_MAX, 0));
    holdings before = count_holdings();
    uint64_t requests = injector_count_requests();
    assert_true(requests > 0);

    /* Even turns fail one request, and odd ones start a famine. An odd stride has both. */
    uint64_t stride =
        (runs_in_full() || steps.is_unsampled ? steps.least_stride : 2 * requests / SAMPLE_SIZE) |
        1;
    bool struck = true;
    for (uint64_t turn = stride / 2; struck || turn / 2 < requests; turn += stride) {
        assert_true(turn / 2 < MOST_REQUESTS);
        print_message("request %" PRIu64 " fails%s\n", turn / 2, turn % 2 ? ", and the next" : "");
        struck = run_trial(t, turn / 2, turn % 2 * FAMINE_MS);
        assert_holds_no_more_than(before);
    }
}
