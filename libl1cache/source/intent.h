/*
 * Brings the cache up to date with a write that takes place elsewhere: in the origin, or in the
 * backlog's cluster slot. The intent is noted in the companion before, and the value is cached
 * after only if that note is untouched. Then every other write that has ended did so before this
 * one began, and any that has not will find its own note gone, and delete the key.
 */
#ifndef L1_SOURCE_INTENT_H
#define L1_SOURCE_INTENT_H

#include "source/standing.h"

enum put_kind {
    PUT_VALUE = 'v',
    PUT_DELETE = 'd',
    PUT_COUNTER = 'c'
};

/* What came of an increment. */
struct counting {
    int64_t total;
    bool may_have_counted; /* even if the call failed */
};

/* One call's write, checked. */
struct put {
    l1_source *source;
    enum put_kind kind;
    l1_bytes key, value;
    l1_put_options options;
    struct counting *counting; /* for PUT_COUNTER */
    struct companion_name companion;
};

/* Otherwise the key is deleted from the cache. */
bool put_is_cached(const struct put *put);

struct intent {
    struct record record; /* empty unless it was noted */
    char digest[CHANGE_MAX_TEXT_LEN + 1];
    uint64_t tag_stamp;
};

/*
 * For write-through it also cuts the old value's freshness to INTENT_LIFE, and the write may go
 * ahead whatever it returns. For write-behind it shows that the key may be written.
 */
l1_status intent_begin(const struct put *put, struct intent *intent, uint64_t deadline);

/*
 * Caches the value or else invalidates the key, and logs and retries a failure. It fails only if
 * there was no room to keep the key for a retry.
 */
l1_status intent_finish(const struct put *put, const struct intent *intent, l1_bytes value,
                        uint64_t deadline);

#endif
