/*
 * A private redis-server for a test, the demo or a benchmark. It listens on loopback only, saves
 * nothing and accepts DEBUG. The environment variable REDIS_SERVER names another program to run.
 */
#ifndef SUPPORT_SERVER_H
#define SUPPORT_SERVER_H

#include "certificates.h"

#include <stdbool.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum server_mode {
    MODE_STANDALONE,
    MODE_CLUSTER_NODE, /* reads nodes.conf in its directory, if there is one */
    MODE_SENTINEL      /* reads sentinel.conf there */
} server_mode;

enum {
    CLUSTER_BUS_OFFSET = 10000
};

typedef struct redis_server {
    int port;      /* on 127.0.0.1, and on ::1 if has_ipv6 */
    bool has_ipv6; /* false on a machine without an IPv6 loopback address */
    char url[32];  /* redis://127.0.0.1:PORT */
    char socket_path[108];
    pid_t pid; /* 0 while the server is not running */
    bool paused;
    char error[512]; /* why a call returned false */

    /* These apply from the next start. */
    const char *const *extra_arguments;
    const certificates *tls; /* if set, the port speaks TLS, and so do links to other servers */

    server_mode mode;
    char directory[SCRATCH_SIZE];
    int port_reservations[4];
} redis_server;

/*
 * Starts a server and waits until it answers PING. `extra_arguments` is NULL, or a NULL-terminated
 * list such as {"--requirepass", "secret", NULL} that outlives the server. The kernel kills the
 * server when the calling *thread* ends. On failure there is nothing to stop.
 */
bool redis_server_start(redis_server *server, const char *const *extra_arguments);

/* Finds a server its port and directory, and leaves it to redis_server_restart to start it. */
bool redis_server_prepare(redis_server *server, server_mode mode);

/* A paused server keeps its sockets open, and neither reads nor answers. */
void redis_server_pause(redis_server *server);
void redis_server_resume(redis_server *server);

/* Running, and not paused. */
bool redis_server_is_up(const redis_server *server);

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
