/* TLS over a connected socket. tls_openssl.c provides it, or tls_absent.c refuses it. */
#ifndef L1_REDIS_TLS_H
#define L1_REDIS_TLS_H

#include <sys/types.h>

#include "redis/url.h"

struct tls_context;
struct tls;

/* Reads the files. The URL, whose hosts certificates may name, must outlive the context. */
l1_status tls_context_open(const struct redis_url *url, const struct tls_options *options,
                           struct tls_context **context);

/* NULL is ignored. */
void tls_context_close(struct tls_context *context);

/* NULL if memory ran out. The socket stays the caller's, and `host` must outlive the handshake. */
struct tls *tls_open(struct tls_context *context, int fd, const char *host);
void tls_close(struct tls *tls);

/* Never waits. Returns the poller interest to wait for, 0 when it is done, or -1 with *error. */
int tls_shake_hands(struct tls *tls, struct error *error);

/* As stream_send and stream_receive. */
ssize_t tls_send(struct tls *tls, const char *bytes, size_t length, struct error *error);
ssize_t tls_receive(struct tls *tls, char *buffer, size_t size, uint64_t patience,
                    struct error *error);

#endif
