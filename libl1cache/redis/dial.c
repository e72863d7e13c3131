#include "redis/dial.h"

#include <errno.h>

#include "base/clock.h"
#include "base/socket.h"
#include "redis/logins.h"

/* Long enough for a handshake across the world, however short the callers' timeout is. */
#define MIN_WAIT (400 * MILLISECOND)
/* TLS takes more round trips, and a server that a whole fleet reconnects to is slow at it. */
#define MIN_TLS_WAIT (5 * SECOND)

void dial_init(struct dial *dial, struct dial_plan plan)
{
    *dial = (struct dial){.plan = plan, .stream.fd = -1, .deadline = NEVER};
}

static struct poller *poller_of(const struct dial *dial)
{
    return &dial->plan.hub->poller;
}

static void hang_up(struct dial *dial)
{
    if (dial->stream.fd >= 0)
        poller_remove(poller_of(dial), dial->stream.fd);
    stream_close(&dial->stream);
}

void dial_reset(struct dial *dial)
{
    hang_up(dial);
    resolver_free(dial->resolver);
    dial_init(dial, dial->plan);
}

static void watch(struct dial *dial, int fd, uint64_t now)
{
    if (fd < 0) {
        dial->failure = fd;
        return;
    }
    dial->stream.fd = fd;
    /* An address that swallows packets must leave time for the next. */
    dial->deadline = now + max_u64(dial->plan.patience / (dial->untried != NULL ? 3 : 1), MIN_WAIT);
    dial->failure = poller_add(poller_of(dial), fd, POLLER_OUTPUT, NULL);
    if (dial->failure != 0)
        hang_up(dial);
}

static void connect_to(struct dial *dial, const struct sockaddr *address, socklen_t length,
                       uint64_t now)
{
    dial->stream.peer.length = length;
    memcpy(&dial->stream.peer.address, address, length);
    watch(dial, socket_connect(address, length), now);
}

/* ---- The stages. Each returns the next, or itself while it waits. ---- */

static enum dial_stage look_up(struct dial *dial, uint64_t now, struct error *error)
{
    const struct address *address = dial->plan.address;
    if (address->port == 0) {
        watch(dial, socket_connect_path(address->host), now);
        return DIAL_CONNECTING;
    }
    if (dial->pinned.length != 0) {
        connect_to(dial, (const struct sockaddr *)&dial->pinned.address, dial->pinned.length, now);
        return DIAL_CONNECTING;
    }
    if (dial->resolver == NULL)
        dial->resolver = resolver_start(address->host, address->port, poller_of(dial),
                                        &dial->plan.hub->settings->thread_hook);
    if (dial->resolver == NULL) {
        *error = *error_of_thread();
        return DIAL_FAILED;
    }
    const char *cause = NULL;
    if (!resolver_answer(dial->resolver, &dial->untried, &cause))
        return DIAL_LOOKING_UP;
    if (dial->untried != NULL)
        return DIAL_CONNECTING;
    error_format(error, L1_ERR_UNAVAILABLE, "cannot look the name up: %s; check the URL's host",
                 cause);
    return DIAL_FAILED;
}

static enum dial_stage try_addresses(struct dial *dial, uint64_t now, struct error *error)
{
    while (dial->stream.fd >= 0 || dial->untried != NULL) {
        if (dial->stream.fd < 0) {
            const struct addrinfo *address = dial->untried;
            dial->untried = address->ai_next;
            connect_to(dial, address->ai_addr, address->ai_addrlen, now);
            continue;
        }
        int result = socket_connect_result(dial->stream.fd);
        if (result == 0)
            return DIAL_SECURING;
        if (result == -EINPROGRESS && now < dial->deadline)
            return DIAL_CONNECTING;
        dial->failure = result == -EINPROGRESS ? -ETIMEDOUT : result;
        hang_up(dial);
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

static enum dial_stage secure(struct dial *dial, uint64_t now, struct error *error)
{
    struct stream *stream = &dial->stream;
    if (dial->plan.secure && stream->tls == NULL) {
        stream->tls = tls_open(dial->plan.hub->settings->tls, stream->fd, dial->plan.address->host);
        dial->deadline = now + max_u64(dial->plan.patience, MIN_TLS_WAIT);
        if (stream->tls == NULL) {
            error_format(error, L1_ERR_NO_MEMORY, "out of memory");
            return DIAL_FAILED;
        }
    }
    int interest = stream->tls != NULL ? tls_shake_hands(stream->tls, error) : 0;
    if (interest == 0) {
        poller_remove(poller_of(dial), stream->fd);
        dial->deadline = NEVER;
        return DIAL_FETCHING_LOGIN;
    }
    if (interest > 0 && now < dial->deadline) {
        poller_change(poller_of(dial), stream->fd, (unsigned)interest, NULL);
        return DIAL_SECURING;
    }
    if (interest > 0)
        error_format(error, L1_ERR_UNAVAILABLE,
                     "no reply to the TLS handshake; check that the port speaks TLS");
    return DIAL_FAILED;
}

/* Last, so that an outage of Redis does not become a flood for whoever issues the tokens. */
static enum dial_stage fetch_login(struct dial *dial, uint64_t now, struct error *error)
{
    (void)now;
    struct logins *logins = dial->plan.hub->logins;
    if (!dial->plan.fetches_login)
        return DIAL_CONNECTED;
    if (dial->login_ticket == 0)
        dial->login_ticket = logins_ask(logins);
    l1_status status = logins_answer(logins, dial->login_ticket, error);
    if (status == L1_NOT_CACHED)
        return DIAL_FETCHING_LOGIN;
    return status == L1_OK ? DIAL_CONNECTED : DIAL_FAILED;
}

enum dial_stage dial_step(struct dial *dial, uint64_t now, struct stream *stream,
                          struct error *error)
{
    static enum dial_stage (*const stages[])(struct dial *, uint64_t, struct error *) = {
        [DIAL_LOOKING_UP] = look_up,
        [DIAL_CONNECTING] = try_addresses,
        [DIAL_SECURING] = secure,
        [DIAL_FETCHING_LOGIN] = fetch_login,
    };
    enum dial_stage stage = dial->stage;
    while (stage < DIAL_CONNECTED) {
        dial->stage = stage;
        stage = stages[stage](dial, now, error);
        if (stage == dial->stage)
            return stage;
    }
    if (stage == DIAL_CONNECTED) {
        *stream = dial->stream;
        dial->stream = (struct stream){.fd = -1};
    }
    dial_reset(dial);
    return stage;
}
