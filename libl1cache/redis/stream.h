/* The bytes to and from a server, plain or over TLS. One thread may send while one receives. */
#ifndef L1_REDIS_STREAM_H
#define L1_REDIS_STREAM_H

#include "base/socket.h"
#include "redis/tls.h"

struct stream {
    int fd;           /* -1 when it is closed */
    struct tls *tls;  /* or NULL */
    struct peer peer; /* none on a Unix socket */
};

/*
 * Each returns a number of bytes, which may be 0, or -1 with *error. Sending never waits, and must
 * be continued with the same bytes. Receiving needs room for 32 KiB, and may wait for `patience`.
 */
ssize_t stream_send(struct stream *stream, const char *bytes, size_t length, struct error *error);
ssize_t stream_receive(struct stream *stream, char *buffer, size_t size, uint64_t patience,
                       struct error *error);

void stream_close(struct stream *stream);

/* Puts a socket's negated errno, or 0 for its end, into words. Returns -1. */
ssize_t stream_explain(ssize_t result, struct error *error);

#endif
