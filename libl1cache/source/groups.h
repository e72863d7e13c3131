/* Invalidation of all the keys under a prefix or a tag. */
#ifndef L1_SOURCE_GROUPS_H
#define L1_SOURCE_GROUPS_H

#include <l1cache.h>

enum target {
    TARGET_KEY,
    TARGET_PREFIX,
    TARGET_TAG
};

/* Of a prefix or a tag, once. */
l1_status group_invalidate(l1_source *source, enum target target, l1_bytes name, uint64_t deadline);

#endif
