/* Times the hits of the library and of its peers on the same keys, in the same order. */
#ifndef BENCH_HIT_RACE_H
#define BENCH_HIT_RACE_H

#include "harness/rounds.h"
#include "harness/settings.h"
#include "subjects/subject.h"

struct hit_race {
    const struct settings *settings;
    report *results;
    const struct subject *library;
    const struct subject *const *peers; /* up to a NULL; --peer chooses among them */
    bool against_redis;                 /* also a hiredis GET, for the hot key on one thread */
    bool peers_are_ours;                /* other ways to use the library */
    struct score *scores;               /* starts as NULL */
    size_t score_count;
};

struct hit_shape {
    size_t key_len, value_len;
};

/* Adds a row for each distribution that --case selects, each peer and each number of threads. */
void hit_race_run(struct hit_race *race, const char *prefix, struct hit_shape shape);

/* Adds each peer's geometric mean and worst case. */
void hit_race_finish(struct hit_race *race);

/* Both of those, with 16-byte keys. */
const char *hit_race_standard_keys(struct hit_race race);

#endif
