/*
 * The second key that a source keeps beside a key, as far as the cache has to know of it: a write
 * deletes it, and its invalidations apply to its key. docs/format.md defines the names and
 * contents.
 */
#ifndef L1_CACHE_COMPANION_H
#define L1_CACHE_COMPANION_H

#include <l1cache.h>

#define COMPANION_MAX_LEN 103

#define COMPANION_SUFFIX_LEN 6

/* Writes the name into `text`, which has room for the key and the suffix. */
l1_bytes companion_spell(char *text, l1_bytes key);

struct companion_name {
    l1_bytes bytes;
    char *allocated;
    char room[240];
};

/* It must not move afterwards. False, with the error set, if memory ran out. */
bool companion_name_init(struct companion_name *name, l1_bytes key);

/* Harmless on a zeroed struct. */
void companion_name_destroy(struct companion_name *name);

/* If *name is a companion's, shortens it to its key. */
bool companion_to_key(l1_bytes *name);

/* What a load parks in an absent key is this, and then its token. */
#define MARKER_START "\xffl1v1 marker 7c3e91d4a85f26b0 "
#define MARKER_LEN (sizeof MARKER_START - 1 + 16)

static inline bool companion_is_marker(l1_bytes value)
{
    return value.len == MARKER_LEN &&
           memcmp(value.data, MARKER_START, sizeof MARKER_START - 1) == 0;
}

#endif
