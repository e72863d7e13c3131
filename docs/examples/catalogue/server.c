#include "server.h"

#include "routes.h"

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_CONNECTIONS 900U        /* with SQLite's, within the usual limit of 1,024 descriptors */
#define MAX_DISCARDED_LEN (1 << 20) /* of a body that is too long, so as to answer it */
#define IDLE_SECONDS 30U
#define GRACE_MS 3000

struct body {
    size_t len; /* also of what did not fit */
    char bytes[MAX_JSON_LEN];
};

/* It is called for the headers, for each piece of the body, and once more at the end. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *piece, size_t *piece_len, void **state)
{
    (void)version;
    struct server *server = context;
    struct body *body = *state;
    if (body == NULL) {
        body = *state = malloc(sizeof *body);
        if (body == NULL)
            return MHD_NO;
        body->len = 0;
        server->open_requests++;
        return MHD_YES;
    }
    if (*piece_len != 0) {
        if (body->len + *piece_len <= MAX_JSON_LEN)
            memcpy(body->bytes + body->len, piece, *piece_len);
        body->len += *piece_len;
        *piece_len = 0;
        return body->len <= MAX_DISCARDED_LEN ? MHD_YES : MHD_NO;
    }
    struct request request = {server->catalogue, connection, method, path, body->bytes, body->len};
    return body->len > MAX_JSON_LEN
               ? refuse(&request, MHD_HTTP_CONTENT_TOO_LARGE, "a body may have 4096 bytes at most")
               : route(&request);
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode code)
{
    (void)connection;
    (void)code;
    struct server *server = context;
    if (*state != NULL)
        server->open_requests--;
    free(*state);
    *state = NULL;
}

/* No valid path has an escape, and a decoded %00 would cut one short. */
static size_t keep_escapes(void *context, struct MHD_Connection *connection, char *text)
{
    (void)context;
    (void)connection;
    return strlen(text);
}

bool server_start(struct server *server, struct catalogue *catalogue,
                  const struct settings *settings)
{
    char port[sizeof "65535"];
    snprintf(port, sizeof port, "%u", settings->port);
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    struct addrinfo *address;
    if (getaddrinfo(settings->address, port, &hints, &address) != 0) {
        fprintf(stderr, "catalogue: '%s' is not an IP address\n", settings->address);
        return false;
    }
    *server = (struct server){.catalogue = catalogue};
    /* Each thread has few connections, so poll serves as well as epoll. */
    unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC | MHD_USE_ERROR_LOG;
    if (address->ai_family == AF_INET6)
        flags |= MHD_USE_IPv6;
    /* clang-format off */
    server->daemon = MHD_start_daemon(flags, settings->port, NULL, NULL, on_request, server,
        MHD_OPTION_SOCK_ADDR, address->ai_addr,
        MHD_OPTION_THREAD_POOL_SIZE, settings->threads,
        MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, server,
        MHD_OPTION_UNESCAPE_CALLBACK, keep_escapes, NULL,
        MHD_OPTION_END);
    /* clang-format on */
    freeaddrinfo(address);
    if (server->daemon == NULL) {
        fprintf(stderr, "catalogue: cannot listen on %s port %s\n", settings->address, port);
        return false;
    }
    printf("listening on %s port %u\n", settings->address,
           MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_BIND_PORT)->port);
    fflush(stdout);
    return true;
}

void server_stop(struct server *server)
{
    MHD_socket listener = MHD_quiesce_daemon(server->daemon);
    for (int waited_ms = 0; server->open_requests != 0 && waited_ms < GRACE_MS; waited_ms++)
        usleep(1000);
    MHD_stop_daemon(server->daemon);
    close(listener);
}
