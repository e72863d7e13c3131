/*
 * The right to load a key, for the whole fleet: a random token in the key's companion. Each call
 * adds one script to the batch, and returns as change_by_script.
 */
#ifndef L1_SOURCE_LEASE_H
#define L1_SOURCE_LEASE_H

#include "cache/change.h"
#include "source/standing.h"

struct lease {
    struct companion_name companion;
    struct record record, old_record;
    uint64_t companion_ms;
    char marker[MARKER_LEN + 1];          /* empty without L1_EXCLUSIVE_KEYS */
    char digest[CHANGE_MAX_TEXT_LEN + 1]; /* of the key, as the claim left it */
};

/* L1_NOT_STORED if Redis is no longer as the load's snapshot saw it. The text is the digest. */
struct change *lease_claim(l1_load *load, struct batch *batch);

struct change *lease_renew(const l1_load *load, struct batch *batch);

/* Stores the load's result, on its terms. The integer says whether it did. */
struct change *lease_store(const l1_load *load, struct batch *batch);

/* Stores nothing, but the integer says whether it could have. */
struct change *lease_return(const l1_load *load, struct batch *batch);

/* Gives the lease up, if it is ours; so it is safe after a claim whose outcome is unknown. */
void lease_release(const l1_load *load, struct batch *batch);

#endif
