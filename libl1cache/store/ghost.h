/* An approximate memory of the keys that left L1 lately, at two bytes each. */
#ifndef L1_STORE_GHOST_H
#define L1_STORE_GHOST_H

#include <stdint.h>

#include "base/pages.h"

/* Ages count in these parts of the cache's capacity. */
#define GHOST_AGES_PER_TURNOVER 16

enum ghost_kind {
    GHOST_NONE,
    GHOST_SMALL,      /* evicted from the small queue */
    GHOST_MAIN,       /* evicted from the main queue */
    GHOST_INVALIDATED /* in good standing when its value changed */
};

struct ghost_clock {
    size_t departed_bytes;
    unsigned time;
};

struct ghost {
    struct pages rows;
    size_t row_count;
    bool used; /* until then its pages are left untouched */
    struct ghost_clock clocks[GHOST_INVALIDATED + 1];
};

#define GHOST_ROW_SIZE sizeof(uint64_t)
#define GHOST_KEYS_PER_ROW 4

bool ghost_init(struct ghost *ghost, size_t rows, size_t max_rows);
void ghost_destroy(struct ghost *ghost);

/* Forgets everything. */
void ghost_resize(struct ghost *ghost, size_t rows);

/* `size` is the entry's, and `capacity` the cache's. */
void ghost_remember(struct ghost *ghost, uint64_t hash, enum ghost_kind kind, size_t size,
                    size_t capacity);

/* Also forgets the key. *age tells how much of its kind has left since. */
enum ghost_kind ghost_recall(struct ghost *ghost, uint64_t hash, unsigned *age);

#endif
