/* Judges the reads of this process's cache against the history. */
#ifndef TORTURE_VERDICT_H
#define TORTURE_VERDICT_H

#include "history.h"

/* What the cache was bound to know when a read began. */
typedef struct read_record {
    unsigned client, key;
    const char *call;
    unsigned own_write;       /* the latest that it had made (G3) */
    unsigned seen_write;      /* the latest that it had returned, where that implies G1 */
    unsigned announced_write; /* the latest whose invalidation had arrived (G1) */
    uint64_t synced;          /* when the latest sync that had succeeded began (G4) */
    uint64_t began;
} read_record;

read_record read_begin(unsigned client, const char *call, unsigned key);

/* The read gave these bytes as fresh, or an absence if their data is NULL. */
void judge_read(const read_record *read, l1_bytes value);

/* A value that is marked stale need only have been written. */
void judge_stale_read(const read_record *read, l1_bytes value);

/* The cache acknowledged this write. */
void note_own_write(write_record *write);

void note_sync(uint64_t began);
void note_invalidation(const write_record *write);
void forget_what_was_known(void);

/* After the stampede. */
void judge_load_counts(void);

/* What the origin has, after a flush that succeeded. */
void judge_flushed_row(unsigned client, unsigned key, uint64_t flush_began);

/* It is at least `least`, and no more than the increments that were attempted. */
void judge_total(const char *what, unsigned counter, uint64_t total, uint64_t least);

#endif
