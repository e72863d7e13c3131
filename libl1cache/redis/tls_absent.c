/* For a build without OpenSSL. No context can be opened, so no session ever exists. */
#include "redis/tls.h"

#define ABSENT "this libl1cache was built without TLS; install OpenSSL's headers and build it again"

l1_status tls_context_open(const struct redis_url *url, const struct tls_options *options,
                           struct tls_context **context)
{
    (void)url, (void)options, (void)context;
    return error_set(L1_ERR_INVALID, ABSENT);
}

void tls_context_close(struct tls_context *context)
{
    (void)context;
}

struct tls *tls_open(struct tls_context *context, int fd, const char *host)
{
    (void)context, (void)fd, (void)host;
    return NULL;
}

void tls_close(struct tls *tls)
{
    (void)tls;
}

int tls_shake_hands(struct tls *tls, struct error *error)
{
    (void)tls;
    return error_format(error, L1_ERR_INVALID, ABSENT);
}

ssize_t tls_send(struct tls *tls, const char *bytes, size_t length, struct error *error)
{
    (void)bytes, (void)length;
    return tls_shake_hands(tls, error);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the signature is tls.h's. */
ssize_t tls_receive(struct tls *tls, char *buffer, size_t size, uint64_t patience,
                    struct error *error)
{
    (void)patience;
    return tls_send(tls, buffer, size, error);
}
