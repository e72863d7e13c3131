/*
 * What each reading thread publishes: the entries that it is using, and its counters.
 *
 * A thread protects an entry by writing its ref into one of its own slots and then checking that
 * the index still has it. The reclaimer first takes entries out of the index, then fences every
 * thread, then reads the slots. So either the reader's check fails, or the reclaimer sees the slot.
 * The fence is the kernel's, on the reclaimer's request, which leaves a hit with plain stores.
 * Where the kernel refuses that, readers fence for themselves.
 *
 * The records belong to the store and are found by thread number. A slot that is still in use when
 * its thread exits stays so, and the next thread with that number steps over it.
 */
#ifndef L1_STORE_READERS_H
#define L1_STORE_READERS_H

#include <stdatomic.h>

#include "base/pages.h"
#include "base/value.h"
#include "store/heap.h"

#define READER_SLOTS 128

struct reader {
    /* Two lines apart, since some processors fetch lines in pairs. */
    _Alignas(2 * CACHE_LINE) struct value_slot slots[READER_SLOTS];
    _Atomic uint64_t hits; /* also picks the next slot */
    _Atomic uint64_t misses;
    struct value_slot spare;  /* protects an entry while a hold is counted on it */
    struct value_slot anchor; /* protects one while its number is read */
    uint64_t full_until;      /* the value of `hits` before which a search for a slot is futile */
};

struct readers {
    struct pages records;
    bool fence_themselves;
};

/*
 * The calling thread's place among the records. It is 0, a record with no free slot, until
 * reader_join, and stays so for threads that must fence: both then leave the quick path.
 */
extern HIDDEN _Thread_local size_t reader_offset __attribute__((tls_model("initial-exec")));

ALWAYS_INLINE struct reader *reader_of_thread(const struct readers *readers)
{
    return (void *)(readers->records.start + reader_offset);
}

/* Relaxed: only the owner writes a counter, and sums of them need no order. */
ALWAYS_INLINE uint64_t counter_get(const _Atomic uint64_t *counter)
{
    return atomic_load_explicit(counter, memory_order_relaxed);
}

ALWAYS_INLINE void counter_set(_Atomic uint64_t *counter, uint64_t count)
{
    atomic_store_explicit(counter, count, memory_order_relaxed);
}

/* Acquire: another thread may have released the slot, and its reads must precede our next store. */
ALWAYS_INLINE bool slot_is_free(const struct value_slot *slot)
{
    return atomic_load_explicit(&slot->ref, memory_order_acquire) == 0;
}

/* Release: a reclaimer that sees this value knows that the slot's earlier use is over. */
ALWAYS_INLINE void slot_set(struct value_slot *slot, heap_ref ref)
{
    atomic_store_explicit(&slot->ref, ref, memory_order_release);
}

bool readers_init(struct readers *readers);
void readers_destroy(struct readers *readers);

/* The calling thread's own record, or NULL if there are too many threads. */
struct reader *reader_join(struct readers *readers);

/* Any free slot, or else the spare. */
struct value_slot *reader_find_slot(struct reader *reader);

/* A set of refs that may report one that was never added, but differently after each scan. */
struct protected_set {
    uint64_t salt;
    uint64_t bits[512];
};

/* Makes sure that a later scan sees every reader of entries that have left the index. */
bool readers_fence(const struct readers *readers);

void readers_scan(const struct readers *readers, uint64_t salt, struct protected_set *set);
bool protected_set_has(const struct protected_set *set, heap_ref ref);

void readers_sum(const struct readers *readers, uint64_t *hits, uint64_t *misses);

#endif
