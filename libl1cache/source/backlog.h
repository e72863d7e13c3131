/*
 * The pending writes of a write-behind source, in a few Redis keys of their own that share one
 * cluster slot. The layout is the same on every topology. docs/format.md describes it.
 */
#ifndef L1_SOURCE_BACKLOG_H
#define L1_SOURCE_BACKLOG_H

#include "source/query.h"

enum backlog_key {
    BACKLOG_RECORDS,
    BACKLOG_QUEUE,
    BACKLOG_ASIDE,
    BACKLOG_HELD,
    BACKLOG_TIMERS,
    BACKLOG_NOTES,
    BACKLOG_LINGERING,
    BACKLOG_ENDS,
    BACKLOG_KEYS
};

/* Starts the fields of the records that are keys. */
#define BACKLOG_KEY_MARK '='

struct backlog {
    char *stem, *memory;
    l1_bytes keys[BACKLOG_KEYS];
    /* Relaxed: each is a hint that any recent value serves. */
    _Atomic uint64_t highest_version; /* keeps versions growing if Redis loses data and time */
    atomic_bool server_is_safe;       /* when its eviction policy was last seen */
    _Atomic uint64_t seen_pending, seen_set_aside, seen_age_ms; /* for statistics */
};

l1_status backlog_init(l1_source *source);
void backlog_destroy(struct backlog *backlog);

/* source_use, and L1_ERR_INVALID unless it is write-behind. */
l1_status backlog_require(l1_source *source);

unsigned backlog_slot(const l1_source *source);

/* Whether one script can reach both the key and the backlog. */
bool backlog_is_beside(const l1_source *source, l1_bytes key);

/* As names_join. A trace is a counter's flushed total, or the claim to its start. */
char *backlog_traces(const l1_source *source, const l1_bytes *keys, size_t count, l1_bytes *names);

/* Runs one of the scripts that take all of its keys. */
l1_status backlog_run(l1_source *source, struct lua lua, struct command arguments,
                      uint64_t deadline, struct query **reply);

void backlog_note_version(struct backlog *backlog, uint64_t version);

/* The write borrows both. */
l1_write backlog_decode(l1_bytes key, l1_bytes record);

/* As query_start. Its text is the key's record, and L1_NOT_STORED means that there is none. */
struct query *backlog_find(l1_source *source, l1_bytes key, struct batch *batch);

struct backlog_state {
    uint64_t latest_version, pending, set_aside;
    uint64_t oldest_version, oldest_age_ms; /* of the writes that are not set aside; 0 if none */
};

l1_status backlog_read_state(l1_source *source, uint64_t deadline, struct backlog_state *state);

/* Keeps the statistics recent without waiting. The housekeeper owns it, and releases the query. */
struct backlog_survey {
    struct query *query;
    uint64_t due;
};

void backlog_survey(l1_source *source, struct backlog_survey *survey);

/* Whether its server, or every primary, is safe from evicting it. */
l1_status backlog_check_server(l1_source *source, bool every_primary, uint64_t deadline);

#endif
