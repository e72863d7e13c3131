/* A connection's life on the I/O thread: dial, greet, watch for silence, tear down, back off. */
#include "base/clock.h"
#include "base/random.h"
#include "redis/connection.h"

#define FIRST_BACKOFF (10 * MILLISECOND)
/* Under the default timeout, so that a call always sees an attempt. */
#define MAX_BACKOFF (500 * MILLISECOND)
/* A connection that lasts this long clears the backoff; one that keeps dropping does not. */
#define STABLE_AFTER SECOND

/* A late reply only suspends L1, while a reconnect empties it. So be slow to give up. */
#define MIN_PATIENCE (5 * SECOND)
#define WATCH_INTERVAL SECOND

const char *connection_role(const struct connection *connection)
{
    static const char *const roles[] = {[FOR_COMMANDS] = "command",
                                        [FOR_TRACKING] = "tracking",
                                        [FOR_READS] = "read",
                                        [FOR_SCOUTING] = "topology",
                                        [FOR_SENTINEL] = "Sentinel"};
    return roles[connection->purpose];
}

struct log *connection_log(const struct connection *connection)
{
    return connection->purpose != FOR_SCOUTING ? connection->hub->settings->log : NULL;
}

static uint64_t finite_timeout(const struct redis_settings *settings)
{
    return settings->timeout < NEVER / 2 ? settings->timeout : MIN_PATIENCE;
}

void connection_init(struct connection *connection, struct hub *hub, enum purpose purpose,
                     const struct connection_hooks *tracking)
{
    const struct redis_url *url = &hub->settings->url;
    connection->hub = hub;
    connection->purpose = purpose;
    connection->tracking = tracking;
    connection->stream.fd = -1;
    connection->random = random_seed();
    mutex_init(&connection->lock);
    CK_STAILQ_INIT(&connection->unsent);
    CK_STAILQ_INIT(&connection->sent);
    CK_STAILQ_INIT(&connection->answered);
    dial_init(&connection->dial,
              (struct dial_plan){
                  .hub = hub,
                  .address = &connection->address,
                  .patience = finite_timeout(hub->settings),
                  .secure = purpose == FOR_SENTINEL ? url->sentinel_tls : url->tls,
                  .fetches_login = purpose != FOR_SENTINEL && hub->logins != NULL,
              });
}

bool connection_aim(struct connection *connection, const struct address *address)
{
    pthread_mutex_lock(&connection->lock);
    bool free = connection->state == CONNECTION_CLOSED || connection->state == CONNECTION_RESTING;
    if (connection->state == CONNECTION_CLOSED) {
        connection->setbacks = 0;
        connection->retry_at = 0;
    }
    if (free) {
        connection->state = CONNECTION_RESTING;
        connection->address = *address;
        connection->attempt_failed = false;
        connection->closing = false;
    }
    pthread_mutex_unlock(&connection->lock);
    return free;
}

/* ---- Going down ---- */

static void fail_unsent(struct connection *connection, struct request_list *failed)
{
    for (struct request *request;
         (request = connection_dequeue(connection, &connection->unsent)) != NULL;)
        request_fail_into(failed, request, &connection->refusal);
}

/* Reads go back in line. A write may have been carried out, so it is never sent again. */
static void recall_sent(struct connection *connection, struct request_list *failed)
{
    struct error lost;
    error_format(&lost, connection->failure.status, "lost the connection to Redis at %s: %s",
                 address_phrase(&connection->address).text, connection->failure.message);
    struct error unknown;
    error_format(&unknown, L1_ERR_UNAVAILABLE, "%s" WRITE_IS_IN_DOUBT, lost.message);

    struct request *request = connection->answering;
    connection->answering = NULL;
    if (request == NULL)
        request = connection_dequeue(connection, &connection->sent);
    for (; request != NULL; request = connection_dequeue(connection, &connection->sent)) {
        if (request->type->repeatable && request->attempts < MAX_ATTEMPTS) {
            request_rewind(request);
            connection_enqueue(connection, request, false);
        } else {
            request_fail_into(failed, request, request->type->repeatable ? &lost : &unknown);
        }
    }
}

static void close_socket(struct connection *connection, struct request_list *failed)
{
    stream_close(&connection->stream);
    decoder_close(&connection->decoder);
    if (connection->overflowing != NULL)
        request_release(connection->overflowing);
    connection->overflowing = NULL;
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
    error_format(&refusal, cause->status, "cannot connect to Redis at %s: %s",
                 address_phrase(&connection->address).text, cause->message);
    /* An outage is logged once, and again only when its cause changes. */
    if (!connection->attempt_failed || strcmp(refusal.message, connection->refusal.message) != 0)
        log_line(connection_log(connection),
                 cause->status == L1_ERR_UNAVAILABLE ? L1_LOG_WARNING : L1_LOG_ERROR,
                 "%s connection: %s", connection_role(connection), refusal.message);
    connection->failure = *cause;
    connection->refusal = refusal;
    connection->attempt_failed = true;
    connection->setbacks += connection->setbacks == 0;
    fail_unsent(connection, failed);
    rest(connection, now);
    poller_wake(&connection->hub->poller); /* the census may be waiting for it */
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
    bool was_cut_short = connection->restarting && ready_since == 0;
    connection->restarting = false;
    if (connection->closing || was_cut_short) {
        rest(connection, now);
        return;
    }
    if (ready_since == 0) {
        /* Such a server hangs up at the first bytes that are not TLS. */
        if (!connection->dial.plan.secure &&
            connection->progress == connection->progress_at_greeting)
            error_format(&connection->failure, connection->failure.status,
                         "%s; if the server needs TLS, write rediss://",
                         connection->failure.message);
        fail_attempt(connection, &connection->failure, now, failed);
        return;
    }
    log_line(connection_log(connection), L1_LOG_WARNING,
             "lost the %s connection to Redis at %s: %s; reconnecting", connection_role(connection),
             address_phrase(&connection->address).text, connection->failure.message);
    if (now >= ready_since + STABLE_AFTER)
        connection->setbacks = 0;
    rest(connection, now);
}

/* It has no socket, or nobody else is using it. */
static void shut(struct connection *connection, const char *reason, struct request_list *failed)
{
    connection->state = CONNECTION_CLOSED;
    error_format(&connection->refusal, L1_ERR_UNAVAILABLE, "%s", reason);
    connection->failure = connection->refusal;
    dial_reset(&connection->dial);
    if (connection->stream.fd >= 0)
        close_socket(connection, failed);
    fail_unsent(connection, failed);
}

#define NOT_NEEDED "the server is no longer a primary"

void connection_close(struct connection *connection)
{
    pthread_mutex_lock(&connection->lock);
    if (!connection->closing && connection->state != CONNECTION_CLOSED) {
        connection->closing = true;
        connection_break(connection, &(struct error){L1_ERR_UNAVAILABLE, NOT_NEEDED});
        poller_wake(&connection->hub->poller);
    }
    pthread_mutex_unlock(&connection->lock);
}

void connection_restart(struct connection *connection, const char *reason)
{
    struct error cause;
    error_format(&cause, L1_ERR_UNAVAILABLE, "%s", reason);
    pthread_mutex_lock(&connection->lock);
    connection->restarting = connection->stream.fd >= 0;
    connection_break(connection, &cause);
    pthread_mutex_unlock(&connection->lock);
}

/* ---- Coming up ---- */

static void dial(struct connection *connection, uint64_t now, struct request_list *failed)
{
    struct stream stream;
    struct error cause;
    connection->state = CONNECTION_DIALING;
    /* Only this thread changes these fields of a connection that is not ready. */
    const struct connection *target = connection->target;
    if (target != NULL && target->ready_since == 0) {
        dial_reset(&connection->dial);
        connection->is_securing = target->is_securing;
        if (target->attempt_failed && target->stream.fd < 0)
            fail_attempt(connection, &target->failure, now, failed);
        return;
    }
    if (target != NULL)
        connection->dial.pinned = target->stream.peer;
    pthread_mutex_unlock(&connection->lock);
    enum dial_stage stage = dial_step(&connection->dial, now, &stream, &cause);
    pthread_mutex_lock(&connection->lock);
    connection->is_securing = stage == DIAL_SECURING;
    if (stage == DIAL_CONNECTED)
        connection->stream = stream;
    if (stage == DIAL_CONNECTED && !connection_greet(connection, now)) {
        error_format(&cause, L1_ERR_NO_MEMORY, "out of memory");
        stage = DIAL_FAILED;
    }
    if (stage == DIAL_FAILED)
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
    uint64_t patience = max_u64(finite_timeout(connection->hub->settings), MIN_PATIENCE);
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
    if (connection->state == CONNECTION_READY)
        connection_renew_login(connection);
    if (connection->state == CONNECTION_BROKEN && connection->reader == READER_NONE &&
        !connection->writing)
        tear_down(connection, now, &failed);
    if (connection->closing && connection->stream.fd < 0 && connection->state != CONNECTION_CLOSED)
        shut(connection, NOT_NEEDED, &failed);
    if (connection->state == CONNECTION_DIALING ||
        (connection->state == CONNECTION_RESTING && now >= connection->retry_at))
        dial(connection, now, &failed);

    uint64_t next = min_u64(now + WATCH_INTERVAL, connection->dial.deadline);
    if (connection->state == CONNECTION_RESTING)
        next = connection->retry_at;
    else if (connection->state == CONNECTION_CLOSED)
        next = NEVER;
    pthread_mutex_unlock(&connection->lock);
    requests_complete(&failed);
    return next;
}

void connection_destroy(struct connection *connection)
{
    struct request_list failed = CK_STAILQ_HEAD_INITIALIZER(failed);
    shut(connection, "the cache is closed", &failed);
    requests_complete(&failed);
    explicit_bzero(connection->output, sizeof connection->output); /* the password went through */
    pthread_mutex_destroy(&connection->lock);
}
