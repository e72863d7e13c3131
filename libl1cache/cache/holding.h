/*
 * What L1 holds from one node, as generations of the store, so that each kind of entry can be
 * dropped in constant time. All of it is under the cache's lock.
 */
#ifndef L1_CACHE_HOLDING_H
#define L1_CACHE_HOLDING_H

#include "cache/cache.h"

/* When a slot moves, the node's entries in its stripe go, and those in other stripes stay. */
#define STRIPES 32
#define ABSENCE_GENERATIONS 4

/* A generation is 0 until it is needed. */
struct holding {
    struct holding *next; /* in the cache's list of those with absences */
    bool listed;
    bool is_lost; /* until the node is ready again, it takes no entry and renews none */
    uint64_t confirmed;
    uint64_t confirmations;
    unsigned stripes[STRIPES];
    unsigned private_generation; /* of entries that Redis knows nothing of */

    /*
     * In a cluster, where l1_sync must end them. Ending a generation costs a sweep of the index, so
     * these are only switched off, and used again once all their entries have expired.
     */
    struct absences {
        unsigned generation;
        uint64_t expiry; /* the latest */
    } absences[ABSENCE_GENERATIONS], *current_absences;
};

/* For keys whose slot has no known owner, `node` is NULL. */
struct holding *holding_of(l1_cache *cache, struct node *node);

/* Each returns the generation for a new entry, or 0 if it cannot be kept. */
unsigned holding_for_slot(l1_cache *cache, struct holding *holding, unsigned slot);
unsigned holding_for_absence(l1_cache *cache, struct holding *holding, uint64_t expiry);
unsigned holding_for_private(l1_cache *cache, struct holding *holding);

/* Renews its entries, and drops the private ones. */
void holding_confirm(l1_cache *cache, struct holding *holding, uint64_t instant);

/* Absences and private entries go too, whatever their slots. */
void holding_drop(l1_cache *cache, struct holding *holding, unsigned first_slot,
                  unsigned last_slot);

/* With stale_if_down, a lost node's entries stay as stale ones until it is back. */
void holding_lose(l1_cache *cache, struct holding *holding);
void holding_regain(l1_cache *cache, struct holding *holding);

void holdings_end_absences(l1_cache *cache);

#endif
