/* What some private servers have used so far, by their own INFO and by the system's count. */
#ifndef BENCH_SERVER_LOAD_H
#define BENCH_SERVER_LOAD_H

#include <deployment.h>

struct server_load {
    double time_ns; /* of the reading */
    double cpu_ns[MAX_NODES], total_cpu_ns;
    double connections, commands, network_bytes;
    double used_bytes; /* Redis's own count, which leaves out OpenSSL's; NaN for Sentinels */
    double resident_bytes;
};

struct server_load server_load_of(redis_server *servers, size_t count);

/* User and system time. Reading it costs the servers nothing. */
double server_cpu_ns(const redis_server *servers, size_t count);

/* A number from INFO, or NaN if it has none. */
double server_info(redis_server *server, const char *field);

#endif
