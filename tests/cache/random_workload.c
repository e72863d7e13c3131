/* G2, G3 and G4 while the cache is too small, and its tracking connection stalls and breaks. */
#include "workload.h"

enum {
    STALENESS_MS = 40,
    REST_US = 50,
    DISTURBANCES = 6,
    READS_PER_CALM = 600
};

CASE(no_read_breaks_a_guarantee)
{
    t->options.max_memory = 64 * KIB;
    t->options.max_staleness_ms = STALENESS_MS;
    open_through_proxy(t);
    workload_start(t, REST_US);
    workload_excuse(EXCUSE_FAILED_READS);
    for (int round = 0; round < DISTURBANCES; round++) {
        workload_await_progress(READS_PER_CALM, 1);
        proxy_hold(t->proxy, TRACKING_REPLIES);
        wait_out(now_ms(), 2 * STALENESS_MS);
        if (round % 3 == 1)
            proxy_cut(t->proxy, TRACKING_LINK);
        proxy_release(t->proxy, TRACKING_REPLIES);
    }

    assert_string_equal(workload_stop(), "");
    l1_stats stats = stats_of(t->cache);
    assert_true(stats.hits > 0);
    assert_true(stats.evictions > 0);
    assert_true(stats.invalidations > 0);
    assert_true(stats.reconnects > 0);
    assert_in_range(stats.memory_used, 1, 64 * KIB);
}
