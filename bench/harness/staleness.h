/*
 * Checks reads against G2, with no clock and no shared write on the reader's side.
 *
 * A value repeats one 8-byte stamp: its key's number and its version. One writer raises versions.
 * Once Redis has acknowledged a version and the whole window has passed since, the writer publishes
 * it as the key's oldest allowed version. A reader loads that number before it begins to read, so
 * anything older that it is given had been replaced more than the window before the read began.
 *
 * The check never accuses a correct read. It lets a stale one pass only while a publication is
 * overdue, and the ledger records how long that was.
 */
#ifndef BENCH_STALENESS_H
#define BENCH_STALENESS_H

#include "common/statistics.h"

#include <l1cache.h>
#include <stdatomic.h>

struct stamp {
    uint32_t key;
    uint32_t version;
};

enum verdict {
    READ_CORRECT,
    READ_STALE,
    READ_WRONG_KEY,
    READ_TORN,
    READ_ABSENT,
    VERDICT_COUNT
};

struct ledger {
    _Atomic uint32_t *oldest_allowed; /* by key; the only field for readers */
    uint32_t *newest;
    uint64_t window_ns;
    struct acknowledged_write *unpublished; /* oldest first */
    struct histogram overdue;
};

/* `len` is at least the size of a stamp. */
void stamp_value(char *value, size_t len, uint32_t key, uint32_t version);

/* Every key starts at version 0. */
struct ledger *ledger_new(size_t key_count, uint64_t window_ns);
void ledger_free(struct ledger *ledger);

/* For the writer, which reads the time for each call after the event that it reports. */
uint32_t ledger_next_version(struct ledger *ledger, uint32_t key);
void ledger_acknowledge(struct ledger *ledger, struct stamp written, uint64_t time_ns);
void ledger_publish(struct ledger *ledger, uint64_t time_ns);

/* The least that a read of this key may return. Acquire keeps the read from starting earlier. */
static inline struct stamp ledger_expect(const struct ledger *ledger, uint32_t key)
{
    return (struct stamp){key,
                          atomic_load_explicit(&ledger->oldest_allowed[key], memory_order_acquire)};
}

/* value.data is NULL if the read found no key. */
static inline enum verdict judge_read(l1_bytes value, size_t stored_len, struct stamp expected)
{
    struct stamp found;
    if (!value.data)
        return READ_ABSENT;
    /* A value that repeats its stamp equals itself shifted by one stamp. */
    if (value.len != stored_len ||
        memcmp(value.data, (const char *)value.data + sizeof found, value.len - sizeof found) != 0)
        return READ_TORN;
    memcpy(&found, value.data, sizeof found);
    if (found.key != expected.key)
        return READ_WRONG_KEY;
    return found.version < expected.version ? READ_STALE : READ_CORRECT;
}

#endif
