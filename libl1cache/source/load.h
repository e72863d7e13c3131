/*
 * One key's load, from when a reader takes it on until it ends. A source lists at most one for a
 * key, and other readers in the process wait for that one instead of asking Redis for the lease.
 */
#ifndef L1_SOURCE_LOAD_H
#define L1_SOURCE_LOAD_H

#include "cache/coherence.h"
#include "source/lease.h"

struct l1_load {
    l1_source *source;
    l1_bytes key;
    unsigned depth; /* the fork_depth at which it began */

    /* Under the source's lock. */
    UT_hash_handle hh;
    l1_load *prev, *next; /* in the refresh queue */
    size_t references;
    bool listed, queued, has_permit, is_ticket;
    const void *runner;  /* names the thread that is inside the loader */
    uint64_t renewed_at; /* 0 unless there is a lease to renew */
    bool finished;       /* it has ended, and its result may be read */
    struct latch ended;

    /* The leader's. The lease is fixed while it is renewed. */
    struct fill *snapshot; /* what the claim expects to find; NULL to load without Redis */
    struct lease lease;
    struct watch watch; /* fences a load without a lease */
    struct change *change;
    struct query *query;
    uint64_t tag_stamp;
    struct terms terms;
    bool is_refresh;
    bool needs_verdict;  /* on whether it was overtaken, even if it is not to be stored */
    uint64_t due_before; /* a queued refresh is for a value that is fresh no longer than this */
    uint64_t deadline, began;
    void *bearer; /* of a ticket that an event loop holds, for l1_load_finish */

    /* The result: L1_NOT_CACHED while there is none, and if it ends without one. */
    l1_status outcome;
    struct error failure;
    char *value;
    size_t value_len;
    uint64_t ttl_ms;
    uint64_t shareable_until; /* without Redis, reads that began before this may copy it */
    l1_bytes *tags;           /* room for L1_MAX_TAGS, each from malloc */
    size_t tag_count;
    bool may_be_outdated; /* by a pending write that could not be looked for */
    bool do_not_store, stored, was_current, ran_out_of_time;

    char key_bytes[]; /* and a NUL, for loaders that take the key as a string */
};

static inline bool load_is_offline(const l1_load *load)
{
    return load->snapshot == NULL;
}

/* Nothing local could tell of another process's pending write, so then a result is not kept. */
static inline bool load_is_watched(const l1_load *load)
{
    return load_is_offline(load) && !source_has(load->source, L1_WRITE_BEHIND);
}

/* Its lease and its place in the source are then the parent's. */
static inline bool load_is_inherited(const l1_load *load)
{
    return load->depth != fork_depth();
}

/* ---- With the source's lock held ---- */

l1_load *load_find(l1_source *source, l1_bytes key);

/* Lists a load and returns its one reference, or NULL with the error set. */
l1_load *load_new(l1_source *source, l1_bytes key);

/* Lets its waiters go on, and makes room for another load of the key. Harmless to repeat. */
void load_unlist(l1_load *load);

/* ---- Without it ---- */

void load_end(l1_load *load);
void load_release(l1_load *load);

/* Records the calling thread's error as the outcome, unless there is a failure already. */
void load_take_error(l1_load *load);

#endif
