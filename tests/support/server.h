/*
 * A private redis-server for a test, the demo or a benchmark. It listens on loopback only, saves
 * nothing and accepts DEBUG. The environment variable REDIS_SERVER names another program to run.
 */
#ifndef SUPPORT_SERVER_H
#define SUPPORT_SERVER_H

#include <stdbool.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct redis_server {
    int port;      /* on 127.0.0.1, and on ::1 if has_ipv6 */
    bool has_ipv6; /* false on a machine without an IPv6 loopback address */
    char url[32];  /* redis://127.0.0.1:PORT */
    char socket_path[108];
    pid_t pid;       /* 0 while the server is not running */
    char error[512]; /* why a call returned false */

    char directory[80];
    const char *const *extra_arguments;
    int port_reservations[2];
} redis_server;

/*
 * Starts a server and waits until it answers PING. `extra_arguments` is NULL, or a NULL-terminated
 * list such as {"--requirepass", "secret", NULL} that outlives the server. The kernel kills the
 * server when the calling *thread* ends. On failure there is nothing to stop.
 */
bool redis_server_start(redis_server *server, const char *const *extra_arguments);

/* Ends the process as a crash would. Its port stays reserved, and refuses connections. */
void redis_server_kill(redis_server *server);

/* Kills the server if it is running, and starts an empty one at the same addresses. */
bool redis_server_restart(redis_server *server);

/* Ends the process, and gives back its port and files. */
void redis_server_stop(redis_server *server);

#ifdef __cplusplus
}
#endif

#endif
