/* Stream sockets that keep deadlines and raise no signal. Failures are negated errno values. */
#ifndef L1_BASE_SOCKET_H
#define L1_BASE_SOCKET_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/types.h>

#define SOCKET_MAX_PATH_LEN 107

struct peer {
    socklen_t length; /* 0 for none */
    struct sockaddr_storage address;
};

/* These return a descriptor for descriptor_close, whose connection may still be in progress. */
int socket_connect(const struct sockaddr *address, socklen_t length);
int socket_connect_path(const char *path);

/* 0 once connected, or -EINPROGRESS. */
int socket_connect_result(int fd);

/* Never waits: -EAGAIN if there is no room. */
ssize_t socket_send(int fd, const void *bytes, size_t length);

/* Waits for at most `patience`, and maybe less, before it gives -EAGAIN. 0 is the stream's end. */
ssize_t socket_receive(int fd, void *buffer, size_t size, uint64_t patience);

/* Wakes any thread that waits on the socket, and keeps the descriptor's number taken. */
void socket_interrupt(int fd);

#endif
