/* Walks the keys of a server, or the members of a key, a page at a time. */
#ifndef L1_SOURCE_SCAN_H
#define L1_SOURCE_SCAN_H

#include "source/query.h"

struct scan {
    l1_source *source;
    uint64_t deadline; /* for all of it; each step also has the cache's timeout */
    /* Gets each page that is not empty. A failure ends the scan. */
    l1_status (*visit)(const struct scan *scan, const l1_bytes *items, size_t count);
    void *context;
};

/*
 * The string keys that match a glob pattern, on every primary. Both calls start over if a server is
 * replaced meanwhile, so a visit must be harmless to repeat.
 */
l1_status scan_keys(const struct scan *scan, l1_bytes pattern);

/* `command` is a literal, HSCAN or ZSCAN. The items come in pairs. */
l1_status scan_members(const struct scan *scan, const char *command, l1_bytes key);

#endif
