/* A read in progress, its keys, and the ways in which a key's part in it can end. */
#ifndef L1_SOURCE_WANT_H
#define L1_SOURCE_WANT_H

#include "source/load.h"

/* A flag of our own for l1_read_options: a result that was overtaken is marked stale. */
#define READ_FENCED (UINT32_C(1) << 31)

struct want {
    l1_bytes key;
    /* Until it is done, this may hold an old value to fall back on. */
    l1_value *value;
    bool done;
    bool waited;
    bool is_personal;        /* the loader meant its result for this reader alone */
    uint64_t fresh_until;    /* the old value is not stale yet */
    uint64_t servable_until; /* it is served rather than wait at all */
    uint64_t error_until;    /* it is served if the origin fails or is slow */
    uint64_t due_before;     /* a value that is fresh for longer needs no early refresh */

    /* For one round. */
    struct fill *snapshot; /* NULL while Redis cannot be used for the key */
    uint64_t leased_until;
    l1_load *load;
    bool leads;
};

struct call {
    l1_source *source;
    const l1_read_options *how;
    l1_load **ticket;
    uint64_t began, slow_at, deadline;
    const l1_value *first_failed; /* in the order of the keys */
    struct error failure;
};

static inline bool want_has_old_value(const struct want *want)
{
    return want->value->status == L1_OK;
}

static inline bool want_is_servable(const struct want *want, uint64_t now)
{
    return want_has_old_value(want) && now < want->servable_until;
}

/* Ends with the value that it has. */
void want_serve(struct call *call, struct want *want, uint64_t now);

/* Ends with a status that has no value. A failure's cause is the thread's error. */
void want_end(struct call *call, struct want *want, l1_status status);

/* Ends because there will be no new value in time, for the reason in the thread's error. */
void want_give_up(struct call *call, struct want *want);

/* Ends with the outcome of a load, if it has one. */
void want_take_result(struct call *call, struct want *want, const l1_load *load);

/* Until when the key may wait for a limit or for someone else's load. */
uint64_t want_patience(const struct call *call, const struct want *want, uint64_t now);

#endif
