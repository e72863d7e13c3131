/*
 * Each tag lists its keys in Redis. A value's tags are known only once it has been read, so a log
 * of invalidated tags fences it: its stamp is taken before the read, and checked when the key is
 * listed. From then on an invalidation finds the key, and revokes its lease.
 */
#ifndef L1_SOURCE_TAGS_H
#define L1_SOURCE_TAGS_H

#include "source/query.h"

#define RECENT_TAGS 64

struct tags {
    char *stem; /* NULL without L1_USE_TAGS */
    char *memory;
    l1_bytes log, lasting;
    uint64_t next_round; /* of the lasting lists; the housekeeper's */
    /* Under the source's lock: lists that were added to, for tags_prune. */
    struct recent_tag {
        char *memory;
        l1_bytes name;
    } recent[RECENT_TAGS];
    size_t next_recent;
};

l1_status tags_init(l1_source *source);
void tags_destroy(struct tags *tags);

/* Whether the source takes this tag, as one of `count`. */
l1_status tags_check(const l1_source *source, l1_bytes tag, size_t count);

/* The stamp for a read or write of the origin that starts now. 0, which always fences, if none. */
uint64_t tags_watch(l1_source *source, uint64_t deadline);

struct tagging {
    l1_bytes key;
    const l1_bytes *tags;
    size_t count;
    uint64_t stamp;
    uint64_t ms; /* the TTL that the value will get; 0 is none */
};

/* As query_start. L1_NOT_STORED if it is fenced. */
struct query *tags_attach(l1_source *source, const struct tagging *tagging, struct batch *batch);

/* Waits for that and releases it, and returns whether the value may be stored, right now. */
bool tags_await(l1_source *source, struct query *attachment, uint64_t began, uint64_t deadline);

l1_status tags_invalidate(l1_source *source, l1_bytes tag, uint64_t deadline);

/* For the housekeeper: takes some keys that were deleted before their TTL off a list. */
void tags_prune(l1_source *source, uint64_t deadline);

#endif
