/* Mocks that play the nodes of a cluster, or Sentinels and their primaries. For cases ON_PLAIN. */
#ifndef SUPPORT_MOCK_NODES_H
#define SUPPORT_MOCK_NODES_H

#include "nodes.h"

/* Another name for 127.0.0.1, which takes no name server to look up. Each node announces it. */
#define ALIAS "127.1"

/* It is in the middle shard. */
#define SLOT_OF_K "7629"

/* Every key on a node holds the node's name, which is its role in lower case. */
typedef enum role {
    FIRST,
    MIDDLE,
    LAST,
    HEIR, /* to the middle shard */
    ROLE_COUNT
} role;

/* These replace the nodes of an earlier call, so close the caches first. */
void start_mock_nodes(void);
mock *mock_node(role played);
const char *name_of(role played);
int port_of(role played);

/* ---- A cluster of three shards ---- */

typedef struct story {
    role middle;
    int middle_epoch, last_epoch;
    const char *middle_slots; /* if not the usual ones */
} story;

#define USUAL_STORY ((story){MIDDLE, 2, 3, NULL})

/* Every node tells that story, and options.url leads to the first. */
void start_mock_cluster(fixture *t, const char *seed_host, story told);

/* The node answers CLUSTER NODES with the story, in which it takes itself for `self`. */
void tell_as(role teller, role self, story told);
void tell(role teller, story told);
void keep_quiet(role teller);

/* ---- Sentinels ---- */

/* Makes the node a Sentinel, if it is not one yet. */
void name_primary(role sentinel, role primary, int epoch);

#endif
