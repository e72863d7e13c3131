#include "harness/staleness.h"

#include "common/fatal.h"

#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

struct acknowledged_write {
    struct stamp stamp;
    uint64_t due_ns;
    struct acknowledged_write *prev, *next;
};

void stamp_value(char *value, size_t len, uint32_t key, uint32_t version)
{
    struct stamp stamp = {key, version};
    for (size_t at = 0; at < len; at += sizeof stamp)
        memcpy(value + at, &stamp, MIN(sizeof stamp, len - at));
}

struct ledger *ledger_new(size_t key_count, uint64_t window_ns)
{
    struct ledger *ledger = must_allocate(1, sizeof *ledger);
    ledger->oldest_allowed = must_allocate(key_count, sizeof *ledger->oldest_allowed);
    ledger->newest = must_allocate(key_count, sizeof *ledger->newest);
    ledger->window_ns = window_ns;
    return ledger;
}

static void drop_oldest(struct ledger *ledger)
{
    struct acknowledged_write *oldest = ledger->unpublished;
    DL_DELETE(ledger->unpublished, oldest);
    free(oldest);
}

void ledger_free(struct ledger *ledger)
{
    while (ledger->unpublished)
        drop_oldest(ledger);
    free(ledger->newest);
    free(ledger->oldest_allowed);
    free(ledger);
}

uint32_t ledger_next_version(struct ledger *ledger, uint32_t key)
{
    return ++ledger->newest[key];
}

void ledger_acknowledge(struct ledger *ledger, struct stamp written, uint64_t time_ns)
{
    struct acknowledged_write *entry = must_allocate(1, sizeof *entry);
    entry->stamp = written;
    entry->due_ns = time_ns + ledger->window_ns;
    DL_APPEND(ledger->unpublished, entry);
}

void ledger_publish(struct ledger *ledger, uint64_t time_ns)
{
    while (ledger->unpublished && ledger->unpublished->due_ns < time_ns) {
        struct stamp stamp = ledger->unpublished->stamp;
        atomic_store_explicit(&ledger->oldest_allowed[stamp.key], stamp.version,
                              memory_order_release);
        histogram_add(&ledger->overdue, time_ns - ledger->unpublished->due_ns);
        drop_oldest(ledger);
    }
}
