#include "listener.h"

#include "loopback.h"
#include "unit.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

typedef struct session {
    struct session *next;
    listener *owner;
    pthread_t thread;
    int fd; /* -1 once closed */
} session;

struct listener {
    serve_fn serve;
    void *context;
    int fd;
    int port;
    char url[32];
    pthread_t acceptor;
    atomic_size_t accepted;
    session *sessions;       /* the acceptor's, until it has ended */
    pthread_mutex_t closing; /* keeps listener_stop off a descriptor that was closed */
};

static void *run_session(void *argument)
{
    session *connection = argument;
    listener *self = connection->owner;
    self->serve(self->context, connection->fd);
    pthread_mutex_lock(&self->closing);
    close(connection->fd);
    connection->fd = -1;
    pthread_mutex_unlock(&self->closing);
    return NULL;
}

static void *accept_connections(void *argument)
{
    listener *self = argument;
    for (;;) {
        int fd = accept4(self->fd, NULL, NULL, SOCK_CLOEXEC);
        if (fd < 0 && (errno == EINTR || errno == ECONNABORTED))
            continue;
        if (fd < 0)
            return NULL;
        socket_disable_nagle(fd);
        session *connection = allocate(1, sizeof *connection);
        *connection = (session){.next = self->sessions, .owner = self, .fd = fd};
        self->sessions = connection;
        self->accepted++;
        if (pthread_create(&connection->thread, NULL, run_session, connection) != 0)
            abort();
    }
}

listener *listener_start(serve_fn serve, void *context)
{
    listener *self = allocate(1, sizeof *self);
    self->serve = serve;
    self->context = context;
    self->fd = loopback_bind(AF_INET, &self->port);
    assert_return_code(listen(self->fd, SOMAXCONN), errno);
    snprintf(self->url, sizeof self->url, "redis://127.0.0.1:%d", self->port);
    pthread_mutex_init(&self->closing, NULL);
    assert_int_equal(pthread_create(&self->acceptor, NULL, accept_connections, self), 0);
    return self;
}

const char *listener_url(const listener *self)
{
    return self->url;
}

int listener_port(const listener *self)
{
    return self->port;
}

size_t listener_count_accepted(const listener *self)
{
    return self->accepted;
}

void listener_stop(listener *self)
{
    shutdown(self->fd, SHUT_RDWR);
    pthread_join(self->acceptor, NULL);
    while (self->sessions) {
        session *connection = self->sessions;
        self->sessions = connection->next;
        pthread_mutex_lock(&self->closing);
        if (connection->fd >= 0)
            shutdown(connection->fd, SHUT_RDWR);
        pthread_mutex_unlock(&self->closing);
        pthread_join(connection->thread, NULL);
        free(connection);
    }
    close(self->fd);
    pthread_mutex_destroy(&self->closing);
    free(self);
}
