/* Takes a socket that has just connected through its handshake, and renews its login. */
#include "base/clock.h"
#include "redis/connection.h"
#include "redis/logins.h"

/* Its caller has been told that it timed out, and it would now overwrite whatever came since. */
static void drop_overdue_writes(struct connection *connection, struct request_list *failed)
{
    struct error overdue;
    error_format(&overdue, L1_ERR_TIMEOUT, "timed out connecting to Redis at %s",
                 address_phrase(&connection->address).text);
    for (size_t left = connection->queued; left > 0; left--) {
        struct request *request = connection_dequeue(connection, &connection->unsent);
        if (!request->type->repeatable && request->deadline <= connection->ready_since)
            request_fail_into(failed, request, &overdue);
        else
            connection_enqueue(connection, request, false);
    }
}

/* The newer lookup wins. The partner takes its result, or the two could chase each other. */
static void bring_partner_along(const struct connection *connection)
{
    struct connection *partner = connection->partner;
    const struct peer *peer = &connection->stream.peer;
    if (partner == NULL || partner->ready_since == 0 ||
        (partner->stream.peer.length == peer->length &&
         memcmp(&partner->stream.peer.address, &peer->address, peer->length) == 0))
        return;
    partner->dial.pinned = *peer;
    connection_restart(partner, "its name now leads to another address");
}

static void on_greeted(void *context, const struct introduction *server,
                       const struct error *failure)
{
    struct connection *connection = context;
    struct request_list failed = CK_STAILQ_HEAD_INITIALIZER(failed);
    if (failure == NULL) {
        connection->ready_since = clock_now();
        connection->server = *server;
        bring_partner_along(connection);
        if (connection->purpose == FOR_COMMANDS)
            connection->session = ++connection->hub->version;
        if (connection->tracking != NULL)
            connection->tracking->ready(connection);
        log_line(connection_log(connection), L1_LOG_INFO, "%s connection to Redis at %s is ready",
                 connection_role(connection), address_phrase(&connection->address).text);
    }
    if (failure != NULL && strcmp(failure->message, HANDSHAKE_TARGET_GONE) == 0) {
        connection_restart(connection->target, HANDSHAKE_TARGET_GONE);
        connection_restart(connection, HANDSHAKE_TARGET_GONE);
    }
    pthread_mutex_lock(&connection->lock);
    if (failure != NULL) {
        connection_break(connection, failure);
    } else if (connection->state == CONNECTION_GREETING) {
        connection->state = CONNECTION_READY;
        connection->attempt_failed = false;
        drop_overdue_writes(connection, &failed);
        poller_wake(&connection->hub->poller); /* the census may be waiting for it */
    }
    pthread_mutex_unlock(&connection->lock);
    requests_complete(&failed);
}

static const struct credentials *login_of(struct connection *connection)
{
    const struct redis_url *url = &connection->hub->settings->url;
    if (connection->dial.plan.fetches_login)
        return logins_latest(connection->hub->logins, &connection->renewals);
    return connection->purpose == FOR_SENTINEL ? &url->sentinel_login : &url->login;
}

void connection_renew_login(struct connection *connection)
{
    uint64_t renewals = connection->renewals;
    const struct credentials *login = login_of(connection);
    if (connection->renewals == renewals)
        return;
    struct request *renewal = handshake_renewal_new(connection->hub, login);
    if (renewal == NULL) {
        connection->renewals = renewals;
        return;
    }
    connection_enqueue(connection, renewal, false);
    connection_flush(connection);
}

bool connection_greet(struct connection *connection, uint64_t now)
{
    struct greeting greeting = {
        .purpose = connection->purpose,
        .login = login_of(connection),
        .redirect_id = connection->target != NULL ? connection->target->server.client_id : 0,
        .done = on_greeted,
        .context = connection,
    };
    struct request *handshake = handshake_new(connection->hub, &greeting);
    const struct decoder_handlers *handlers =
        connection->purpose == FOR_SENTINEL ? &sentinel_handlers : &connection_handlers;
    if (handshake == NULL || !decoder_open(&connection->decoder, handlers, connection) ||
        poller_add(&connection->hub->poller, connection->stream.fd, POLLER_INPUT, connection) !=
            0) {
        if (handshake != NULL)
            request_release(handshake);
        decoder_close(&connection->decoder);
        stream_close(&connection->stream);
        return false;
    }
    connection->progress_at_greeting = connection->progress;
    connection->interest = POLLER_INPUT;
    connection->state = CONNECTION_GREETING;
    connection->silence = 0;
    connection->watched_at = now;
    connection->greeting_unsent = true;
    connection_enqueue(connection, handshake, true);
    connection_flush(connection);
    return true;
}
