/* Sockets on the loopback addresses, for the servers and proxies that tests start. */
#ifndef SUPPORT_LOOPBACK_H
#define SUPPORT_LOOPBACK_H

#include <stdbool.h>
#include <stddef.h>

/*
 * Binds a socket to *port, or to a free port that it stores there if *port is 0. `family` is
 * AF_INET or AF_INET6. Returns the socket, or -1 with errno set.
 */
int loopback_bind(int family, int *port);

/* Connects to a port on 127.0.0.1. Returns the socket, or -1 with errno set. */
int loopback_connect(int port);

/* Likewise to a Unix socket. */
int local_connect(const char *path);

/* Makes each write leave at once, as a packet of its own. */
void socket_disable_nagle(int fd);

/* Blocks until all bytes are written. False if the peer has gone. */
bool socket_send_all(int fd, const void *data, size_t len);

#endif
