/* The keys that are tracked: those under a set of prefixes, none of which overlap. */
#ifndef L1_REDIS_PREFIXES_H
#define L1_REDIS_PREFIXES_H

#include <l1cache.h>

struct prefixes {
    l1_bytes *sorted;
    size_t count;       /* 0: every key */
    l1_bytes *excluded; /* likewise sorted, but 0 is no key */
    size_t excluded_count;
};

/* Copies the strings, and drops those that a shorter one covers, which Redis would refuse. */
l1_status prefixes_init(struct prefixes *prefixes, const l1_options *options);
void prefixes_destroy(struct prefixes *prefixes);

bool prefixes_cover(const struct prefixes *prefixes, l1_bytes key);

#endif
