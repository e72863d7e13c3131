#include "calls/peer_tls.h"

#include "common/fatal.h"

#ifdef HAVE_OPENSSL
#include <openssl/ssl.h>

static ssize_t read_securely(redisContext *redis, char *buffer, size_t size)
{
    size_t len = 0;
    if (!SSL_read_ex(redis->privctx, buffer, size, &len))
        fatal("cannot read from Redis over TLS");
    return (ssize_t)len;
}

static ssize_t write_securely(redisContext *redis)
{
    size_t len = 0;
    if (!SSL_write_ex(redis->privctx, redis->obuf, sdslen(redis->obuf), &len))
        fatal("cannot write to Redis over TLS");
    return (ssize_t)len;
}

static void free_session(void *session)
{
    SSL_free(session);
}

void peer_secure(redisContext *redis, const char *ca_file)
{
    static redisContextFuncs transport;
    transport = *redis->funcs;
    transport.read = read_securely;
    transport.write = write_securely;
    transport.free_privctx = free_session;

    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *session = context && SSL_CTX_load_verify_file(context, ca_file) ? SSL_new(context) : NULL;
    SSL_CTX_free(context);
    if (session)
        SSL_set_verify(session, SSL_VERIFY_PEER, NULL);
    if (!session || !SSL_set_fd(session, redis->fd) || SSL_connect(session) != 1)
        fatal("cannot connect to Redis over TLS");
    redis->privctx = session;
    redis->funcs = &transport;
}

#else

void peer_secure(redisContext *redis, const char *ca_file)
{
    (void)redis;
    (void)ca_file;
    fatal("this build has no TLS");
}

#endif
