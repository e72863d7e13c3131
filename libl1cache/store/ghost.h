/* An approximate memory of the keys that left L1 lately, at two bytes each. */
#ifndef L1_STORE_GHOST_H
#define L1_STORE_GHOST_H

#include <stdint.h>

#include "base/pages.h"

/* Ages count in these parts of the cache's entries. */
#define GHOST_AGES_PER_TURNOVER 16

enum ghost_kind {
    GHOST_NONE,
    GHOST_SMALL,      /* evicted from the small queue */
    GHOST_MAIN,       /* evicted from the main queue */
    GHOST_INVALIDATED /* in good standing when its value changed */
};

struct ghost_clock {
    size_t departures;
    unsigned time;
};

struct ghost {
    struct pages rows;
    size_t row_count;
    struct ghost_clock clocks[GHOST_INVALIDATED + 1];
};

#define GHOST_ROW_SIZE sizeof(uint64_t)

bool ghost_init(struct ghost *ghost, size_t rows, size_t max_rows);
void ghost_destroy(struct ghost *ghost);

/* Forgets everything. */
void ghost_resize(struct ghost *ghost, size_t rows);

/* `entries` is how many the cache has. */
void ghost_remember(struct ghost *ghost, uint64_t hash, enum ghost_kind kind, size_t entries);

/* Also forgets the key. *age tells how many of its kind have left since. */
enum ghost_kind ghost_recall(struct ghost *ghost, uint64_t hash, unsigned *age);

#endif
