/* The choices of a source's read. */
#ifndef L1_SOURCE_READ_H
#define L1_SOURCE_READ_H

#include <l1cache.h>

#define BUSY_FLAGS (L1_BUSY_STALE | L1_BUSY_DEFAULT | L1_BUSY_FAIL)

/* Copies and checks them, and the source. `how` may be NULL. */
l1_status source_read_options(const l1_source *source, const l1_read_options *how,
                              bool needs_loader, l1_read_options *options);

/* Whether they are valid, and matter only after a miss. */
static inline bool source_read_is_ordinary(const l1_read_options *how)
{
    return how == NULL || (how->size == sizeof *how && (how->flags & ~(uint32_t)BUSY_FLAGS) == 0 &&
                           (~how->flags & (L1_BUSY_DEFAULT | L1_BUSY_FAIL)) != 0);
}

#endif
