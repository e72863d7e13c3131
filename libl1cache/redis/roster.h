/*
 * The nodes, and which owns each slot. Only the I/O thread changes it. A node is never freed before
 * the roster, so other threads need no lock or count to use one that they found here.
 */
#ifndef L1_REDIS_ROSTER_H
#define L1_REDIS_ROSTER_H

#include "redis/node.h"
#include "redis/slot.h"
#include "redis/view.h"

/* Every primary may be replaced at once. */
#define MAX_NODES (2 * MAX_PRIMARIES)

/* Sequentially consistent: a node is whole before its number or the count shows. */
struct roster {
    struct hub *hub;
    const struct node_listener *listener;
    _Atomic size_t count;
    struct node *nodes[MAX_NODES];
    _Atomic uint16_t owners[SLOTS]; /* one more than an index, or 0 */
};

/* NULL if nobody is known to own it. Outside a cluster there is only slot 0. */
static inline struct node *roster_owner(const struct roster *roster, unsigned slot)
{
    unsigned number = roster->owners[roster->hub->deployment == DEPLOYMENT_CLUSTER ? slot : 0];
    return number != 0 ? roster->nodes[number - 1] : NULL;
}

/* ---- For the I/O thread ---- */

/* The node that is in use for a server, or NULL. */
struct node *roster_find(const struct roster *roster, const struct address *address);

/* Likewise, but it starts one if need be, and keeps it for a while. NULL if memory ran out. */
struct node *roster_engage(struct roster *roster, const struct address *address);

/* `node` may be NULL. */
void roster_assign(struct roster *roster, unsigned first_slot, unsigned last_slot,
                   struct node *node);

bool roster_matches(const struct roster *roster, const struct view *view);

/*
 * `before` is the view that was adopted last, and may be empty. False if there was no room for an
 * owner, whose slots then have none.
 */
bool roster_adopt(struct roster *roster, const struct view *view, const struct view *before);

/* Returns when to call it again. */
uint64_t roster_tick(struct roster *roster, uint64_t now);

/* Completes every request that is on a connection. Free it once all others are complete too. */
void roster_hang_up(struct roster *roster);
void roster_free(struct roster *roster);

#endif
