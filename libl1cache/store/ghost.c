/* A row is a FIFO of four 16-bit records: fingerprint, kind and time of leaving. */
#include "store/ghost.h"

#define RECORD_BITS 16
#define TIME_BITS 5
#define KIND_BITS 2
#define PRINT_SHIFT (TIME_BITS + KIND_BITS)
#define MASK(bits) ((1U << (bits)) - 1)

bool ghost_init(struct ghost *ghost, size_t rows, size_t max_rows)
{
    ghost->row_count = rows;
    return pages_reserve(&ghost->rows, max_rows * GHOST_ROW_SIZE);
}

void ghost_destroy(struct ghost *ghost)
{
    pages_unreserve(&ghost->rows);
}

void ghost_resize(struct ghost *ghost, size_t rows)
{
    pages_release(&ghost->rows, 0, round_up(ghost->row_count * GHOST_ROW_SIZE, page_size()));
    ghost->row_count = rows;
    ghost->used = false;
}

static uint64_t *row_of(const struct ghost *ghost, uint64_t hash)
{
    return (uint64_t *)(void *)ghost->rows.start + scale_down(hash, ghost->row_count);
}

static unsigned fingerprint(uint64_t hash)
{
    return (unsigned)hash & MASK(RECORD_BITS - PRINT_SHIFT);
}

void ghost_remember(struct ghost *ghost, uint64_t hash, enum ghost_kind kind, size_t size,
                    size_t capacity)
{
    struct ghost_clock *clock = &ghost->clocks[kind];
    size_t bytes_per_age = capacity / GHOST_AGES_PER_TURNOVER + 1;
    clock->departed_bytes += size;
    for (; clock->departed_bytes >= bytes_per_age; clock->departed_bytes -= bytes_per_age)
        clock->time++;
    ghost->used = true;
    uint64_t *row = row_of(ghost, hash);
    *row = *row << RECORD_BITS | fingerprint(hash) << PRINT_SHIFT | (unsigned)kind << TIME_BITS |
           (clock->time & MASK(TIME_BITS));
}

enum ghost_kind ghost_recall(struct ghost *ghost, uint64_t hash, unsigned *age)
{
    uint64_t *row = row_of(ghost, hash);
    for (unsigned shift = 0; ghost->used && shift < 64; shift += RECORD_BITS) {
        unsigned record = (unsigned)(*row >> shift) & MASK(RECORD_BITS);
        enum ghost_kind kind = record >> TIME_BITS & MASK(KIND_BITS);
        if (kind != GHOST_NONE && record >> PRINT_SHIFT == fingerprint(hash)) {
            uint64_t newer = (UINT64_C(1) << shift) - 1;
            *row = (*row & newer) | (*row >> RECORD_BITS & ~newer);
            *age = (ghost->clocks[kind].time - record) & MASK(TIME_BITS);
            return kind;
        }
    }
    return GHOST_NONE;
}
