#include "tls_front.h"

#include "buffer.h"
#include "listener.h"
#include "loopback.h"
#include "unit.h"

#include <openssl/ssl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

struct tls_front {
    listener *listener;
    SSL_CTX *settings;
    int plain_port;
    pthread_mutex_t lock; /* guards the names */
    buffer names;         /* each in angle brackets */
};

/* False once either side has ended. */
static bool pass_on(SSL *session, int plain)
{
    char bytes[16384];
    struct pollfd ends[] = {{.fd = SSL_get_fd(session), .events = POLLIN},
                            {.fd = plain, .events = POLLIN}};
    poll(ends, COUNT_OF(ends), -1);
    /* A record fits the buffer, so OpenSSL keeps nothing back that poll would miss. */
    if (ends[0].revents) {
        int len = SSL_read(session, bytes, sizeof bytes);
        if (len <= 0 || !socket_send_all(plain, bytes, (size_t)len))
            return false;
    }
    if (!ends[1].revents)
        return true;
    ssize_t len = recv(plain, bytes, sizeof bytes, 0);
    return len > 0 && SSL_write(session, bytes, (int)len) > 0;
}

static void serve(void *context, int fd)
{
    tls_front *self = context;
    /* OpenSSL's writes raise it, and cases check that the library's do not. */
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, NULL);

    SSL *session = SSL_new(self->settings);
    if (session && SSL_set_fd(session, fd) && SSL_accept(session) > 0) {
        const char *name = SSL_get_servername(session, TLSEXT_NAMETYPE_host_name);
        pthread_mutex_lock(&self->lock);
        buffer_append_text(&self->names, formatted("<%s>", name ? name : ""));
        pthread_mutex_unlock(&self->lock);
        int plain = loopback_connect(self->plain_port);
        while (plain >= 0 && pass_on(session, plain))
            ;
        if (plain >= 0)
            close(plain);
    }
    SSL_free(session);
}

tls_front *tls_front_start(const identity *shown, int plain_port)
{
    tls_front *self = allocate(1, sizeof *self);
    self->plain_port = plain_port;
    self->settings = SSL_CTX_new(TLS_server_method());
    assert_true(self->settings &&
                SSL_CTX_use_certificate_chain_file(self->settings, shown->cert_file) &&
                SSL_CTX_use_PrivateKey_file(self->settings, shown->key_file, SSL_FILETYPE_PEM));
    pthread_mutex_init(&self->lock, NULL);
    self->listener = listener_start(serve, self);
    return self;
}

void tls_front_stop(tls_front *self)
{
    listener_stop(self->listener);
    SSL_CTX_free(self->settings);
    pthread_mutex_destroy(&self->lock);
    buffer_free(&self->names);
    free(self);
}

int tls_front_port(const tls_front *self)
{
    return listener_port(self->listener);
}

size_t tls_front_count_asked(tls_front *self, const char *name)
{
    pthread_mutex_lock(&self->lock);
    size_t count = buffer_count(&self->names, 0, formatted("<%s>", name));
    pthread_mutex_unlock(&self->lock);
    return count;
}
