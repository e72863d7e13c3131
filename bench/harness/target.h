/*
 * The Redis that a run works against: the user's, or a private one. A run creates keys only through
 * a keyset, and the target removes them however the run ends. There is one target in a process.
 */
#ifndef BENCH_TARGET_H
#define BENCH_TARGET_H

#include "harness/keyset.h"
#include "harness/settings.h"

#include <hiredis.h>
#include <l1cache.h>
#include <server.h>

/* What every private server is started with. */
extern const char *const target_server_arguments[];

/* Starts a private server unless settings->url names one. The settings outlive the target. */
void target_open(const struct settings *settings);
void target_close(void);

/* NULL if the server is the user's, which must never be flushed, pinned or reconfigured. */
redis_server *target_private_server(void);

/* The start of every key: unique to this run, or plain "user:" on a private server. */
const char *target_prefix(void);

/* Numbered keys under that prefix. Free them with keyset_free. */
struct keyset target_keyset(size_t count, size_t value_len);

/* How long keys live: longer than the run, so that it only matters if the run is killed. */
uint64_t target_ttl_ms(void);

/* The caller frees it. NULL for TLS, Sentinels and a list of nodes. */
char *target_version(void);

/* Only then can the calls below that use hiredis work. */
bool target_is_one_plain_server(void);

/* A blocking connection, logged in and in the URL's database. Close it with redisFree. */
redisContext *target_connect(void);

/* For a cache that follows the settings. --memory overrides `max_memory`; 0 is the default. */
l1_options target_cache_options(size_t max_memory, uint32_t flags);
l1_cache *target_open_cache(size_t max_memory, uint32_t flags);

/* Stores version 0 of every key. One keyset is loaded at a time, and must live until unloaded. */
void target_load(const struct keyset *keys);
void target_unload(void);

#endif
