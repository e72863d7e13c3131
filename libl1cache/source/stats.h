/* A source's statistics, and the cache's list of sources by which metrics find them. */
#ifndef L1_SOURCE_STATS_H
#define L1_SOURCE_STATS_H

#include "base/pages.h"
#include "store/readers.h"

/* Each thread counts its hits at this fraction of its reader_offset, in lines of its own. */
#define HIT_COUNTER_SHRINK 4
_Static_assert(sizeof(struct reader) / HIT_COUNTER_SHRINK >= 2 * CACHE_LINE &&
                   sizeof(struct reader) / HIT_COUNTER_SHRINK % sizeof(uint64_t) == 0,
               "hit counters are aligned, and two lines apart");

ALWAYS_INLINE _Atomic uint64_t *hit_counter(const struct pages *counters, size_t offset)
{
    return (void *)(counters->start + offset / HIT_COUNTER_SHRINK);
}

/* Under the cache's lock, which may be taken with the source's but not before it. */
struct listing {
    l1_source *prev, *next;
    char *label;   /* its name, as from label_of */
    unsigned copy; /* tells open sources of one name apart, from 1 */
    l1_histogram load_latency;
};

l1_status stats_init(l1_source *source, const char *name);

/* Once it is open. */
void stats_list(l1_source *source);
void stats_destroy(l1_source *source);

void stats_time_load(l1_source *source, uint64_t duration);

/* With the cache's lock held. */
l1_source_stats stats_of_source(const l1_source *source);

#endif
