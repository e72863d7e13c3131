#include "redis/dial.h"

#include <errno.h>

#include "base/clock.h"
#include "base/socket.h"

/* Long enough for a handshake across the world, however short the callers' timeout is. */
#define MIN_WAIT (400 * MILLISECOND)

void dial_init(struct dial *dial, const struct redis_url *url, struct poller *poller,
               uint64_t patience)
{
    *dial = (struct dial){
        .url = url, .poller = poller, .patience = patience, .fd = -1, .deadline = NEVER};
}

static int take_socket(struct dial *dial)
{
    int fd = dial->fd;
    poller_remove(dial->poller, fd);
    dial->fd = -1;
    return fd;
}

void dial_reset(struct dial *dial)
{
    if (dial->fd >= 0)
        socket_close(take_socket(dial));
    resolver_free(dial->resolver);
    dial_init(dial, dial->url, dial->poller, dial->patience);
}

static void watch(struct dial *dial, int fd, uint64_t now)
{
    if (fd < 0) {
        dial->failure = fd;
        return;
    }
    dial->fd = fd;
    /* An address that swallows packets must leave time for the next. */
    dial->deadline = now + max_u64(dial->patience / (dial->untried != NULL ? 3 : 1), MIN_WAIT);
    dial->failure = poller_add(dial->poller, fd, POLLER_OUTPUT, NULL);
    if (dial->failure != 0)
        socket_close(take_socket(dial));
}

/* DIAL_CONNECTED here means that there are addresses to try. */
static enum dial_progress find_addresses(struct dial *dial, uint64_t now, struct error *error)
{
    if (dial->url->socket_path != NULL) {
        watch(dial, socket_connect_path(dial->url->socket_path), now);
        return DIAL_CONNECTED;
    }
    if (dial->resolver == NULL)
        dial->resolver = resolver_start(dial->url->host, dial->url->port, dial->poller);
    if (dial->resolver == NULL) {
        *error = *error_of_thread();
        return DIAL_FAILED;
    }
    const char *cause = NULL;
    if (!resolver_answer(dial->resolver, &dial->untried, &cause))
        return DIAL_PENDING;
    if (dial->untried != NULL)
        return DIAL_CONNECTED;
    error_format(error, L1_ERR_UNAVAILABLE, "cannot look the name up: %s; check the URL's host",
                 cause);
    return DIAL_FAILED;
}

static enum dial_progress try_addresses(struct dial *dial, uint64_t now, struct error *error)
{
    while (dial->fd >= 0 || dial->untried != NULL) {
        if (dial->fd < 0) {
            const struct addrinfo *address = dial->untried;
            dial->untried = address->ai_next;
            watch(dial, socket_connect(address->ai_addr, address->ai_addrlen), now);
            continue;
        }
        int result = socket_connect_result(dial->fd);
        if (result == 0)
            return DIAL_CONNECTED;
        if (result == -EINPROGRESS && now < dial->deadline)
            return DIAL_PENDING;
        dial->failure = result == -EINPROGRESS ? -ETIMEDOUT : result;
        socket_close(take_socket(dial));
    }
    int cause = -dial->failure;
    if (cause == EMFILE || cause == ENFILE || cause == ENOMEM)
        error_format(error, L1_ERR_NO_MEMORY, "%s", errno_phrase(cause).text);
    else
        error_format(error, L1_ERR_UNAVAILABLE,
                     "%s; check that the server is running and that the URL is right",
                     errno_phrase(cause).text);
    return DIAL_FAILED;
}

enum dial_progress dial_step(struct dial *dial, uint64_t now, int *fd, struct error *error)
{
    enum dial_progress progress = dial->started ? DIAL_CONNECTED : find_addresses(dial, now, error);
    dial->started = progress == DIAL_CONNECTED;
    if (dial->started)
        progress = try_addresses(dial, now, error);
    if (progress == DIAL_CONNECTED)
        *fd = take_socket(dial);
    if (progress != DIAL_PENDING)
        dial_reset(dial);
    return progress;
}
