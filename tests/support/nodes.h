/* Single servers of the fixture's deployment, for cases about topologies. */
#ifndef SUPPORT_NODES_H
#define SUPPORT_NODES_H

#include "fixture.h"

/* For deployment_detect_failures: brief, yet longer than a loaded machine stalls. */
enum {
    FAILURE_MS = 700
};

/* For the calls of deployment.h. */
#define assert_done(t, call) assert_true(is_done(t, call))
bool is_done(const fixture *t, bool succeeded); /* prints the cause of a failure */

/* A client for that server alone. It lasts until the next call of either function. */
redisContext *direct(const redis_server *server);

/* Likewise, for a change that no later case should find. */
redisContext *alter(fixture *t, const redis_server *server);

/* How often the server has given an error that starts with this word. */
long long count_errors(const redis_server *server, const char *word);

/* Outside a cluster, every key is in slot 0. */
unsigned slot_for(fixture *t, const char *key);
redis_server *owner_of(fixture *t, const char *key);
redis_server *replica_for(fixture *t, const char *key);

/* One of the cluster's first primaries, but not the key's. */
redis_server *stranger_to(fixture *t, const char *key);

/* NAME:N, for an N that puts it on that primary. It lasts for the case. */
const char *key_on(fixture *t, const redis_server *primary, const char *name);

/* A manual failover of the key's primary, until all agree on it. Returns the former primary. */
redis_server *fail_over(fixture *t, const char *key);

/* Points options.url at a copy of this URL, plus the deployment's ca_file if it has one. */
void use_url(fixture *t, const char *url);

/* Appends NAME=VALUE to options.url. */
void add_parameter(fixture *t, const char *parameter);

/* Reads, a write, and changes by the other client all work on the key through t->cache. */
void assert_coherent(fixture *t, const char *key);

#endif
