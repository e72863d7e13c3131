/* Address space that costs memory only where it is written. */
#ifndef L1_BASE_PAGES_H
#define L1_BASE_PAGES_H

#include <stdbool.h>
#include <stddef.h>

#include "base/compiler.h"

#define HUGE_PAGE (2 * MIB)

struct pages {
    char *start; /* aligned to HUGE_PAGE */
    void *mapping;
    size_t mapping_size;
};

size_t page_size(void);

/* The range reads as zeros, and is on small pages. Unreserve it even after a failure. */
bool pages_reserve(struct pages *pages, size_t size);

/* Harmless on a zeroed struct. */
void pages_unreserve(struct pages *pages);

/*
 * Allows huge pages where one lies wholly inside the range, or forbids them wherever one overlaps
 * it. Either way none takes memory outside the range.
 */
void pages_set_huge(struct pages *pages, size_t offset, size_t size, bool huge);

/* Gives back the whole pages inside the range, which then read as zeros. */
void pages_release(struct pages *pages, size_t offset, size_t size);

/* How many bytes pages_release gives back for a range. */
size_t pages_inside(size_t offset, size_t size);

/* Takes the memory for a range that nobody else is using. */
void pages_touch(struct pages *pages, size_t offset, size_t size);

#endif
