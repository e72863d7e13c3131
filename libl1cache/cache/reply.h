/*
 * Builds the tree behind l1_reply. It is one block with no pointers in it, so that it can be copied
 * into L1 and moved there like any other value.
 */
#ifndef L1_CACHE_REPLY_H
#define L1_CACHE_REPLY_H

#include "redis/decoder.h"

#define REPLY_MAX_DEPTH 32

/* Zeroed, it is empty. `bytes` is the caller's to free, and has a NUL after `len`. */
struct reply_builder {
    char *bytes;
    size_t len, room;
    uint32_t elements_at[REPLY_MAX_DEPTH + 1]; /* for the aggregate that is open at each depth */
};

/* A part of depth 0 starts over. After a failure, which fills in *error, add no more to it. */
l1_status reply_add(struct reply_builder *builder, const struct reply_part *part,
                    struct error *error);

/* Instead of a tree, just the string. */
l1_status reply_set_bare(struct reply_builder *builder, l1_bytes string, struct error *error);

#endif
