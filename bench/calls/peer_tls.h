/* TLS for a blocking hiredis connection, since not every build of hiredis comes with its own. */
#ifndef BENCH_PEER_TLS_H
#define BENCH_PEER_TLS_H

#include <hiredis.h>

/* Shakes hands and verifies the server's certificate. Any failure is fatal. */
void peer_secure(redisContext *redis, const char *ca_file);

#endif
