/*
 * Plain blocking hiredis, with a connection to each primary. It runs scripts such as
 * "GET key =nil | SET key value PX ttl" for a batch of keys. Each part is one pipelined round trip.
 *
 *   key, value, ttl   stand for those of each key in turn
 *   keys              all of them in one command, or in a cluster one in each
 *   =value, =nil      what the reply, or with `keys` each element, must be
 *   =0, =1            likewise
 *   =all              the reply must have a whole collection
 */
#ifndef BENCH_PEER_H
#define BENCH_PEER_H

#include "calls/row.h"

#include <deployment.h>
#include <hiredis.h>

struct script;

/* NULL gives NULL. The text outlives the script, which is freed with free. */
struct script *script_parse(const char *text);

/* The names of its commands. */
const char *script_summary(const struct script *script);

struct peer *peer_open(deployment *servers);
void peer_close(struct peer *peer);

/* Another to the same servers, without asking them again who serves what. */
struct peer *peer_clone(const struct peer *peer);

void peer_run(const struct script *script, const struct use *use);

/* Sends one command to every primary, and then awaits their replies. */
void peer_tell_all(const struct peer *peer, const char *command);
void peer_ping(const struct use *use);

redisContext *peer_link_for(const struct peer *peer, l1_bytes key);

/* NULL past the last. */
redisContext *peer_link_at(const struct peer *peer, size_t index);

#endif
