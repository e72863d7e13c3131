/* A connection's life on the I/O thread: dial, greet, watch for silence, tear down, back off. */
#include "base/clock.h"
#include "base/random.h"
#include "base/socket.h"
#include "redis/connection.h"
#include "redis/handshake.h"

#define FIRST_BACKOFF (10 * MILLISECOND)
/* Under the default timeout, so that a call always sees an attempt. */
#define MAX_BACKOFF (500 * MILLISECOND)
/* A connection that lasts this long clears the backoff; one that keeps dropping does not. */
#define STABLE_AFTER SECOND

/* A late reply only suspends L1, while a reconnect empties it. So be slow to give up. */
#define MIN_PATIENCE (5 * SECOND)
#define WATCH_INTERVAL SECOND

/* A read that has been on this many lost connections may be what kills them. */
#define MAX_ATTEMPTS 3

static const char *role_of(const struct connection *connection)
{
    return connection->tracking != NULL ? "tracking" : "command";
}

static uint64_t finite_timeout(const struct redis_settings *settings)
{
    return settings->timeout < NEVER / 2 ? settings->timeout : MIN_PATIENCE;
}

void connection_init(struct connection *connection, const struct redis_settings *settings,
                     const struct connection_hooks *tracking, const char *server,
                     struct poller *poller)
{
    connection->settings = settings;
    connection->tracking = tracking;
    connection->server = server;
    connection->poller = poller;
    connection->fd = -1;
    connection->random = random_seed();
    mutex_init(&connection->lock);
    CK_STAILQ_INIT(&connection->unsent);
    CK_STAILQ_INIT(&connection->sent);
    CK_STAILQ_INIT(&connection->answered);
    dial_init(&connection->dial, &settings->url, poller, finite_timeout(settings));
}

/* ---- Going down ---- */

static void fail_into(struct request_list *failed, struct request *request, const struct error *why)
{
    request_fail(request, why);
    CK_STAILQ_INSERT_TAIL(failed, request, link);
}

static void fail_unsent(struct connection *connection, struct request_list *failed)
{
    for (struct request *request;
         (request = connection_dequeue(connection, &connection->unsent)) != NULL;)
        fail_into(failed, request, &connection->refusal);
}

/* Reads go back in line. A write may have been carried out, so it is never sent again. */
static void recall_sent(struct connection *connection, struct request_list *failed)
{
    struct error lost;
    error_format(&lost, connection->failure.status, "lost the connection to Redis at %s: %s",
                 connection->server, connection->failure.message);
    struct error unknown;
    error_format(&unknown, L1_ERR_UNAVAILABLE, "%s. The write may or may not have landed",
                 lost.message);

    struct request *request = connection->answering;
    connection->answering = NULL;
    if (request == NULL)
        request = connection_dequeue(connection, &connection->sent);
    for (; request != NULL; request = connection_dequeue(connection, &connection->sent)) {
        if (request->type->repeatable && request->attempts < MAX_ATTEMPTS) {
            request_rewind(request);
            connection_enqueue(connection, request, false);
        } else {
            fail_into(failed, request, request->type->repeatable ? &lost : &unknown);
        }
    }
}

static void close_socket(struct connection *connection, struct request_list *failed)
{
    socket_close(connection->fd);
    connection->fd = -1;
    decoder_close(&connection->decoder);
    if (connection->partly_copied != NULL)
        request_release(connection->partly_copied);
    connection->partly_copied = NULL;
    connection->copied = 0;
    connection->output_start = 0;
    connection->output_end = 0;
    recall_sent(connection, failed);
}

static void rest(struct connection *connection, uint64_t now)
{
    uint64_t backoff = 0;
    if (connection->setbacks != 0)
        backoff = min_u64(FIRST_BACKOFF << min_u64(connection->setbacks - 1, 16), MAX_BACKOFF);
    connection->setbacks++;
    connection->retry_at = now + backoff - random_up_to(&connection->random, backoff / 2);
    connection->state = CONNECTION_RESTING;
}

static void fail_attempt(struct connection *connection, const struct error *cause, uint64_t now,
                         struct request_list *failed)
{
    struct error refusal;
    error_format(&refusal, cause->status, "cannot connect to Redis at %s: %s", connection->server,
                 cause->message);
    /* An outage is logged once, and again only when its cause changes. */
    if (!connection->attempt_failed || strcmp(refusal.message, connection->refusal.message) != 0)
        log_line(connection->settings->log,
                 cause->status == L1_ERR_UNAVAILABLE ? L1_LOG_WARNING : L1_LOG_ERROR,
                 "%s connection: %s", role_of(connection), refusal.message);
    connection->refusal = refusal;
    connection->attempt_failed = true;
    connection->setbacks += connection->setbacks == 0;
    fail_unsent(connection, failed);
    rest(connection, now);
}

static void tear_down(struct connection *connection, uint64_t now, struct request_list *failed)
{
    uint64_t ready_since = connection->ready_since;
    connection->ready_since = 0;
    if (ready_since != 0 && connection->tracking != NULL) {
        pthread_mutex_unlock(&connection->lock);
        connection->tracking->lost(connection);
        pthread_mutex_lock(&connection->lock);
    }
    close_socket(connection, failed);
    if (ready_since == 0) {
        fail_attempt(connection, &connection->failure, now, failed);
        return;
    }
    log_line(connection->settings->log, L1_LOG_WARNING,
             "lost the %s connection to Redis at %s: %s; reconnecting", role_of(connection),
             connection->server, connection->failure.message);
    if (now >= ready_since + STABLE_AFTER)
        connection->setbacks = 0;
    rest(connection, now);
}

/* ---- Coming up ---- */

/* Its caller has been told that it timed out, and it would now overwrite whatever came since. */
static void drop_overdue_writes(struct connection *connection, struct request_list *failed)
{
    struct error overdue;
    error_format(&overdue, L1_ERR_TIMEOUT, "timed out connecting to Redis at %s",
                 connection->server);
    for (size_t left = connection->queued; left > 0; left--) {
        struct request *request = connection_dequeue(connection, &connection->unsent);
        if (!request->type->repeatable && request->deadline <= connection->ready_since)
            fail_into(failed, request, &overdue);
        else
            connection_enqueue(connection, request, false);
    }
}

static void on_greeted(void *context, const struct error *failure)
{
    struct connection *connection = context;
    struct request_list failed = CK_STAILQ_HEAD_INITIALIZER(failed);
    if (failure == NULL) {
        connection->ready_since = clock_now();
        if (connection->tracking != NULL)
            connection->tracking->ready(connection);
        log_line(connection->settings->log, L1_LOG_INFO, "%s connection to Redis at %s is ready",
                 role_of(connection), connection->server);
    }
    pthread_mutex_lock(&connection->lock);
    if (failure != NULL) {
        connection_break(connection, failure);
    } else if (connection->state == CONNECTION_GREETING) {
        connection->state = CONNECTION_READY;
        connection->attempt_failed = false;
        drop_overdue_writes(connection, &failed);
    }
    pthread_mutex_unlock(&connection->lock);
    requests_complete(&failed);
}

static bool greet(struct connection *connection, int fd, uint64_t now)
{
    struct request *handshake =
        handshake_new(connection->settings, connection->tracking != NULL, on_greeted, connection);
    if (handshake == NULL ||
        !decoder_open(&connection->decoder, &connection_handlers, connection) ||
        poller_add(connection->poller, fd, POLLER_INPUT, connection) != 0) {
        if (handshake != NULL)
            request_release(handshake);
        decoder_close(&connection->decoder);
        socket_close(fd);
        return false;
    }
    connection->fd = fd;
    connection->interest = POLLER_INPUT;
    connection->state = CONNECTION_GREETING;
    connection->silence = 0;
    connection->watched_at = now;
    connection->greeting_unsent = true;
    connection_enqueue(connection, handshake, true);
    connection_flush(connection);
    return true;
}

static void dial(struct connection *connection, uint64_t now, struct request_list *failed)
{
    int fd = -1;
    struct error cause;
    connection->state = CONNECTION_DIALING;
    pthread_mutex_unlock(&connection->lock);
    enum dial_progress progress = dial_step(&connection->dial, now, &fd, &cause);
    pthread_mutex_lock(&connection->lock);
    if (progress == DIAL_CONNECTED && !greet(connection, fd, now)) {
        error_format(&cause, L1_ERR_NO_MEMORY, "out of memory");
        progress = DIAL_FAILED;
    }
    if (progress == DIAL_FAILED)
        fail_attempt(connection, &cause, now, failed);
}

/* ---- Watching ---- */

static void watch_for_silence(struct connection *connection, uint64_t now)
{
    /* The reader owns `answering`, so while a caller reads, assume that a reply is outstanding. */
    const struct request *oldest = CK_STAILQ_FIRST(&connection->sent);
    bool expecting =
        oldest != NULL || connection->reader != READER_NONE || connection->answering != NULL;
    /* Time in which this process was paused is not the server's silence. */
    connection->silence += min_u64(now - connection->watched_at, 2 * WATCH_INTERVAL);
    connection->watched_at = now;
    if (!expecting || connection->progress != connection->progress_seen) {
        connection->progress_seen = connection->progress;
        connection->silence = 0;
    }
    uint64_t patience = max_u64(finite_timeout(connection->settings), MIN_PATIENCE);
    bool write_is_awaited = connection->state == CONNECTION_READY && oldest != NULL &&
                            !oldest->type->repeatable && oldest->deadline > now;
    if (connection->silence < patience || write_is_awaited)
        return;
    struct error cause;
    error_format(&cause, L1_ERR_UNAVAILABLE, "no reply for %llu ms",
                 (unsigned long long)(patience / MILLISECOND));
    connection_break(connection, &cause);
}

uint64_t connection_tick(struct connection *connection, uint64_t now)
{
    struct request_list failed = CK_STAILQ_HEAD_INITIALIZER(failed);
    pthread_mutex_lock(&connection->lock);
    if (connection->state == CONNECTION_READY || connection->state == CONNECTION_GREETING)
        watch_for_silence(connection, now);
    if (connection->state == CONNECTION_BROKEN && connection->reader == READER_NONE &&
        !connection->writing)
        tear_down(connection, now, &failed);
    if (connection->state == CONNECTION_DIALING ||
        (connection->state == CONNECTION_RESTING && now >= connection->retry_at))
        dial(connection, now, &failed);

    uint64_t next = min_u64(now + WATCH_INTERVAL, connection->dial.deadline);
    if (connection->state == CONNECTION_RESTING)
        next = connection->retry_at;
    pthread_mutex_unlock(&connection->lock);
    requests_complete(&failed);
    return next;
}

void connection_destroy(struct connection *connection)
{
    struct request_list failed = CK_STAILQ_HEAD_INITIALIZER(failed);
    connection->state = CONNECTION_CLOSED;
    error_format(&connection->refusal, L1_ERR_UNAVAILABLE, "the cache is closed");
    connection->failure = connection->refusal;
    dial_reset(&connection->dial);
    if (connection->fd >= 0)
        close_socket(connection, &failed);
    fail_unsent(connection, &failed);
    requests_complete(&failed);
    explicit_bzero(connection->output, sizeof connection->output); /* the password went through */
    pthread_mutex_destroy(&connection->lock);
}
