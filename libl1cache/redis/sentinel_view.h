/* Reads a Sentinel's view from its replies to SENTINEL MASTER and GET-MASTER-ADDR-BY-NAME. */
#ifndef L1_REDIS_SENTINEL_VIEW_H
#define L1_REDIS_SENTINEL_VIEW_H

#include "redis/decoder.h"
#include "redis/view.h"

/* It starts out zeroed, but for the service. */
struct sentinel_reading {
    l1_bytes service;
    bool next_is_epoch;
    uint64_t epoch;
    struct address primary;
};

/* Takes each part of reply 0 and then of reply 1, until one fails. The port fills in the view. */
l1_status sentinel_view_read(struct sentinel_reading *reading, unsigned reply,
                             const struct reply_part *part, struct view *view, struct error *error);

#endif
