/*
 * A round's history, in memory that all its processes share. Any of them may be paused or killed at
 * any point, so nothing here takes a lock. Atomics are sequentially consistent throughout, because
 * the checks reason about the order of events in different processes.
 *
 * Only writes are kept. Each value names its write, and a read is judged as soon as it returns.
 * One write replaces another only if the other had landed before it began and Redis is sure to
 * keep it. So a write of unknown outcome neither replaces nor is replaced.
 */
#ifndef TORTURE_HISTORY_H
#define TORTURE_HISTORY_H

#include "plan.h"

#include <l1cache.h>
#include <stdatomic.h>

typedef enum key_family {
    STRINGS,
    COLLECTIONS,
    ROWS,        /* of the origin, behind a write-through source */
    BEHIND_ROWS, /* likewise write-behind */
    FAMILY_COUNT
} key_family;

enum {
    FAMILY_SIZE = 16,
    KEY_COUNT = FAMILY_COUNT * FAMILY_SIZE,
    GROUP_COUNT = 4, /* keys with the same remainder share a cluster slot */
    COUNTER_COUNT = 4,
    STAMPEDE_KEYS = 8,
    MAX_WRITES = 1 << 14, /* for a key in a round */
    MAX_MARKS = 1 << 14,  /* for a group in a round */
    NUMBER_BITS = 24,     /* of `flushed` */
    NAME_SIZE = 48,
    VALUE_SIZE = 6000,

    CACHE_CLIENTS = 3,
    ALL_CACHES = (1 << CACHE_CLIENTS) - 1,
    PLAIN_CLIENT = CACHE_CLIENTS,
    CLIENT_COUNT,
    DIRECTOR = CLIENT_COUNT
};

#define NS_PER_MS UINT64_C(1000000)
#define NEVER UINT64_MAX

typedef enum write_effect {
    NOT_BEGUN,
    STORES,
    REMOVES
} write_effect;

/* Times are in nanoseconds since the round began. */
typedef struct write_record {
    unsigned key, number, client;
    char call[24];
    uint64_t ttl_ms;
    unsigned era;
    _Atomic write_effect effect; /* set last, when the fields above can be read */
    _Atomic unsigned replaced_by;
    _Atomic uint64_t began;
    _Atomic uint64_t landed;    /* by then it had taken effect, if it ever does */
    _Atomic uint64_t confirmed; /* acknowledged, by a Redis that will not lose it */
} write_record;

typedef struct key_history {
    _Atomic unsigned count;
    _Atomic unsigned row;     /* the write that the origin has; the first is an absence */
    _Atomic uint64_t flushed; /* for write-behind instead: its version, then its number */
    write_record writes[MAX_WRITES];
} key_history;

typedef struct counter_history {
    _Atomic uint64_t attempted, confirmed;
    _Atomic uint64_t highest; /* of the confirmed totals */
    _Atomic uint64_t flushed; /* as for a key, with the total as its number */
} counter_history;

typedef enum round_phase {
    STAMPEDE, /* all read the same missing keys */
    TURMOIL,
    AUDIT /* the faults are over, and every key is read after a sync */
} round_phase;

typedef enum tally_kind {
    READS,
    WRITES,
    SYNCS,
    UNANSWERED, /* failures, and peeks that L1 could not answer */
    MARKS_HEARD,
    TALLY_KINDS
} tally_kind;

typedef struct history {
    round_plan plan;
    uint64_t start_ns;
    uint64_t start_version; /* below that of every write-behind write in the round */
    char urls[CACHE_CLIENTS][URL_SIZE];
    char sockets[MAX_NODES][sizeof((redis_server *)0)->socket_path];
    unsigned node_count;
    _Atomic unsigned primary, importer; /* nodes, for the plain client */

    _Atomic round_phase phase;
    _Atomic unsigned connected, stampeded, resting; /* sets of caches */
    /* Odd while Redis may lose what it acknowledges: to caches, and to the plain client. */
    _Atomic unsigned cache_era, plain_era;
    /* Each ends some checks for the rest of the round. */
    _Atomic bool lost_pending_writes, lost_tags, keys_moved, stampede_excused;
    _Atomic bool announces_unchanged_keys;
    _Atomic bool violated;
    char violation[1024];

    _Atomic uint64_t tallies[TALLY_KINDS];
    _Atomic unsigned stampede_loads[STAMPEDE_KEYS];
    _Atomic unsigned mark_counts[GROUP_COUNT], marks[GROUP_COUNT * MAX_MARKS]; /* see marks.c */
    counter_history counters[COUNTER_COUNT];
    key_history keys[KEY_COUNT];
} history;

/* This process's mapping. */
extern history *past;

/* Returns the descriptor that other processes attach to. Each exits on failure. */
int history_create(const round_plan *plan);
void history_attach(int fd);
void history_detach(int fd);

uint64_t history_now(void);
void raise_to(_Atomic uint64_t *highest, uint64_t value);

/* The number of a flushed write, or a counter's total. */
unsigned flushed_number(uint64_t flushed);

key_family family_of(unsigned key);
l1_bytes key_name(unsigned key);
unsigned key_named(l1_bytes name);

/* NULL once the key's history is full, and then the write must not be made. */
write_record *write_begin(unsigned client, const char *call, unsigned key, write_effect effect,
                          uint64_t ttl_ms);

/* It has taken effect by now, or never will. */
void write_landed(write_record *write);

/* It was acknowledged. False if Redis may lose it all the same. */
bool write_confirm(write_record *write);

/* Whether Redis will keep what it has acknowledged to a cache since `era` was read. */
bool era_is_safe(unsigned era);

l1_bytes value_of(const write_record *write, char buffer[VALUE_SIZE]);

/* The write of this key that has exactly these bytes, or NULL. */
const write_record *write_of(unsigned key, l1_bytes value);

void write_print(const char *role, const write_record *write);

/* True for the round's first violation, which is printed. The caller may then print more. */
bool violation(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
