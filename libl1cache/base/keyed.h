/* uthash's tables, for items that have a UT_hash_handle `hh`, by a key that is hashed already. */
#ifndef L1_BASE_KEYED_H
#define L1_BASE_KEYED_H

/* Otherwise uthash exits when memory runs out. */
#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* uthash passes keys to memcmp, which takes no NULL. */
#define KEYED_FIND(table, key, hash, found)                                                        \
    HASH_FIND_BYHASHVALUE(hh, table, (key).len != 0 ? (key).data : "", (unsigned)(key).len,        \
                          (unsigned)(hash), found)

/* The key's bytes must be the item's own. If memory runs out, KEYED_WAS_ADDED is false. */
#define KEYED_ADD(table, bytes, len, hash, item)                                                   \
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, table, bytes, (unsigned)(len), (unsigned)(hash), item)

#define KEYED_WAS_ADDED(item) ((item)->hh.tbl != NULL)

#endif
