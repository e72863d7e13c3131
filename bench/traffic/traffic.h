/*
 * Steady, checked reads and writes through one cache, while a scenario disturbs the deployment.
 *
 * G2, G4  Another client writes and deletes some keys, which the cache keeps reading. A write to a
 *         primary that is about to fail counts only once its replica has it, since Redis may lose
 *         the others. So the checks never accuse a correct read.
 * G3      The cache writes other keys, and reads each back. An older value is excused only if the
 *         promoted replica lacks the write too.
 */
#ifndef BENCH_TRAFFIC_H
#define BENCH_TRAFFIC_H

#include "common/report.h"
#include "harness/settings.h"
#include "harness/topologies.h"

struct traffic_plan {
    const struct settings *settings;
    const char *url;
    int first_port;             /* of any primary */
    int victim_port, heir_port; /* a primary that will fail, and its replica; or 0 */
};

enum guarantee {
    BOUNDED_STALENESS,
    OWN_WRITES,
    SYNC,
    GUARANTEE_COUNT
};

struct traffic_outcome {
    uint64_t calls, failed;
    double longest_write_ns; /* with its read */
    uint64_t checked[GUARANTEE_COUNT], broken[GUARANTEE_COUNT];
    uint64_t lost_by_redis; /* own writes that the heir never got */
    /* When a write that began after the heir was named had reached it, and been read back; or 0. */
    uint64_t served_ns;
    /* Of unchanging keys on other shards than the victim's; NaN if there are none. */
    double longest_gap_ns;
    char first_failure[256];
};

/* Returns once the cache is warm and all threads run. For the main thread, as are the rest. */
struct traffic *traffic_start(const struct traffic_plan *plan);

/* The first Sentinel or node has named the heir, and later all of them have. */
void traffic_heir_is_named(struct traffic *traffic);
void traffic_heir_is_agreed(struct traffic *traffic);

bool traffic_is_served_again(const struct traffic *traffic);

struct traffic_outcome traffic_stop(struct traffic *traffic);

/* Adds a row to the table "checks", and returns whether every guarantee held. */
bool traffic_report(const struct traffic_outcome *seen, const char *name, report *results);

#define TRAFFIC_OPTIONS "tracking case keys read-rate write-rate max-staleness-ms duration"
#define TRAFFIC_DEFAULTS                                                                           \
    .tracking = "optin", .keys = 3000, .read_rate = 10000, .write_rate = 2000,                     \
    .max_staleness_ms = 1000, .duration = 3
#define TRAFFIC_METHOD                                                                             \
    "From --duration before until as long after, one cache with the default timeout reads keys\n"  \
    "that another client writes and deletes, writes others and reads them back, and calls\n"       \
    "l1_sync. Every read is checked, and so is all of L1, a hundred times a second.\n"
#define TRAFFIC_NOTE                                                                               \
    "g2, g3, g4: reads checked against bounded staleness, own writes and l1_sync; then those "     \
    "that broke it."

#endif
