/* Times calls that go to Redis: the library's, and a peer's on the same keys, in turns. */
#ifndef BENCH_CALL_RACE_H
#define BENCH_CALL_RACE_H

#include "harness/keyset.h"
#include "harness/rounds.h"
#include "harness/settings.h"

#include <hiredis.h>

/* What a call works with. A client has a cache or a connection, which are new for each turn. */
struct call {
    const struct keyset *keys;
    size_t first, count;
    l1_bytes value;
    uint64_t ttl_ms;
    l1_cache *cache;
    l1_source *source;
    redisContext *redis;
};

struct client {
    const char *name;
    void (*call)(const struct call *call);
    enum {
        LIBRARY,
        BARE_HIREDIS,
        TRACKED_HIREDIS
    } kind;
    const l1_source_options *source; /* NULL, or opened on the cache */
};

enum {
    BATCH_KEYS = 100,
    MAX_PEERS = 3
};

struct call_case {
    const char *name;
    size_t keys_per_call;
    const struct client *library;
    const struct client *peers[MAX_PEERS]; /* --peer chooses among them */
    bool crowded;                          /* --threads callers, instead of one */
    bool deletes;                          /* the target's keys are restored after each turn */
};

/* Adds a row for each peer and placement. No key is used twice in a turn. */
void call_race_run(const struct call_case *current, const struct keyset *keys,
                   const struct settings *settings, report *results);

void call_race_finish(report *results);

/* Calls that several scenarios time. A read that does not go to Redis ends the run. */
void call_get(const struct call *call);
void call_set(const struct call *call);

#endif
