#include "redis/connection.h"

#include "base/clock.h"
#include "base/socket.h"

/*
 * A system call costs more than Redis spends on a command. So once this many packets are
 * unanswered, small requests wait for the next reply and then share one. That is, on average, a
 * small part of a round trip away.
 */
#define MAX_PACKETS_IN_FLIGHT 4
#define WORTH_A_PACKET (8 * KIB)

/* Keeps one huge value from holding up a caller's deadline, or the I/O thread's other sockets. */
#define SENDS_PER_TURN 8
#define LARGEST_SEND (256 * KIB)

/* ---- Queues ---- */

void connection_enqueue(struct connection *connection, struct request *request, bool first)
{
    if (first)
        CK_STAILQ_INSERT_HEAD(&connection->unsent, request, link);
    else
        CK_STAILQ_INSERT_TAIL(&connection->unsent, request, link);
    /* Release pairs with request_await. */
    atomic_store_explicit(&request->via, connection, memory_order_release);
    connection->queued++;
    connection->queued_bytes += request->wire_len;
    connection->unsent_bytes += request->wire_len;
}

struct request *connection_dequeue(struct connection *connection, struct request_list *list)
{
    struct request *request = request_pop(list);
    if (request == NULL)
        return NULL;
    connection->queued--;
    connection->queued_bytes -= request->wire_len;
    if (list == &connection->unsent)
        connection->unsent_bytes -= request->wire_len;
    else
        connection->packets_in_flight -= request->ends_packet;
    return request;
}

void requests_complete(struct request_list *requests)
{
    for (struct request *request; (request = request_pop(requests)) != NULL;) {
        request_complete(request);
        request_announce(request);
    }
}

/* ---- State ---- */

static bool has_socket(const struct connection *connection)
{
    return connection->state == CONNECTION_READY || connection->state == CONNECTION_GREETING;
}

void connection_break(struct connection *connection, const struct error *cause)
{
    if (!has_socket(connection))
        return;
    connection->state = CONNECTION_BROKEN;
    connection->failure = *cause;
    poller_remove(&connection->hub->poller, connection->stream.fd);
    socket_interrupt(connection->stream.fd);
    poller_wake(&connection->hub->poller);
}

/* ---- Writing ---- */

static bool may_start_packet(const struct connection *connection)
{
    /* Only the handshake, which is first in line, goes out before its own reply. */
    if (connection->state == CONNECTION_GREETING)
        return connection->greeting_unsent;
    return connection->unsent_bytes >= WORTH_A_PACKET ||
           (connection->unsent_bytes != 0 && connection->packets_in_flight < MAX_PACKETS_IN_FLIGHT);
}

static bool has_output(const struct connection *connection)
{
    return connection->output_start != connection->output_end || connection->overflowing != NULL ||
           may_start_packet(connection);
}

/*
 * Nothing comes unasked on a connection that tracks nothing. So there the I/O thread does not
 * resume listening after a caller has read, which saves the next lone caller two system calls.
 */
static bool needs_listener(const struct connection *connection)
{
    if (connection->reader == READER_CALLER)
        return false;
    return connection->tracking != NULL || (connection->interest & POLLER_INPUT) != 0 ||
           connection->hung_up || connection->queued != 0 || connection->reader != READER_NONE ||
           connection->answering != NULL;
}

/* Tells the I/O thread what it has to look after, now that a role has changed hands. */
static void update_interest(struct connection *connection)
{
    if (connection->state == CONNECTION_BROKEN)
        poller_wake(&connection->hub->poller);
    if (!has_socket(connection))
        return;
    unsigned interest = (needs_listener(connection) ? POLLER_INPUT : 0U) |
                        (!connection->writing && has_output(connection) ? POLLER_OUTPUT : 0U);
    if (interest != connection->interest)
        poller_change(&connection->hub->poller, connection->stream.fd, interest, connection);
    connection->interest = interest;
}

/* Small requests share the buffer. What does not fit in it is sent from the request itself. */
static void copy_out(struct connection *connection, struct request *request)
{
    size_t length = min_u64(request->wire_len, sizeof connection->output - connection->output_end);
    memcpy(connection->output + connection->output_end, request->wire, length);
    connection->output_end += length;
    if (length < request->wire_len) {
        /* A reply may complete it while send still runs. */
        connection->overflowing = request_retain(request);
        connection->overflow_start = length;
    }
}

static void fill_output(struct connection *connection)
{
    connection->output_start = 0;
    connection->output_end = 0;
    struct request *last = NULL;
    bool more = may_start_packet(connection);
    while (more && !CK_STAILQ_EMPTY(&connection->unsent)) {
        last = request_pop(&connection->unsent);
        connection->unsent_bytes -= last->wire_len;
        CK_STAILQ_INSERT_TAIL(&connection->sent, last, link);
        last->attempts++;
        copy_out(connection, last);
        more = connection->state == CONNECTION_READY &&
               connection->output_end < sizeof connection->output;
    }
    if (last != NULL) {
        last->ends_packet = true;
        connection->packets_in_flight++;
        connection->greeting_unsent = false;
    }
}

static l1_bytes next_output(struct connection *connection)
{
    const struct request *request = connection->overflowing;
    if (connection->output_start == connection->output_end && request != NULL)
        return (l1_bytes){request->wire + connection->overflow_start,
                          min_u64(request->wire_len - connection->overflow_start, LARGEST_SEND)};
    if (connection->output_start == connection->output_end)
        fill_output(connection);
    return (l1_bytes){connection->output + connection->output_start,
                      connection->output_end - connection->output_start};
}

static void advance_output(struct connection *connection, size_t sent)
{
    if (connection->output_start != connection->output_end) {
        connection->output_start += sent;
        return;
    }
    /* The server is taking a large request in, though it has nothing to say yet. */
    connection->progress++;
    connection->overflow_start += sent;
    struct request *request = connection->overflowing;
    if (connection->overflow_start < request->wire_len)
        return;
    connection->overflowing = NULL;
    pthread_mutex_unlock(&connection->lock);
    request_release(request);
    pthread_mutex_lock(&connection->lock);
}

static void write_output(struct connection *connection)
{
    for (int turn = 0; turn < SENDS_PER_TURN && has_socket(connection) && has_output(connection);
         turn++) {
        l1_bytes bytes = next_output(connection);
        pthread_mutex_unlock(&connection->lock);
        struct error cause;
        ssize_t sent = stream_send(&connection->stream, bytes.data, bytes.len, &cause);
        pthread_mutex_lock(&connection->lock);
        /* A server that turns us away may have said why, which the reader is about to find. */
        if (sent < 0 && connection->state == CONNECTION_GREETING)
            sent = (ssize_t)bytes.len;
        if (sent < 0)
            connection_break(connection, &cause);
        if (sent <= 0)
            return;
        advance_output(connection, (size_t)sent);
    }
}

void connection_flush(struct connection *connection)
{
    if (!connection->writing) {
        connection->writing = true;
        write_output(connection);
        connection->writing = false;
    }
    update_interest(connection);
}

/* ---- Reading ---- */

/* The request whose reply has begun or is next, if any. */
static struct request *answering(struct connection *connection)
{
    if (connection->answering == NULL) {
        pthread_mutex_lock(&connection->lock);
        connection->answering = connection_dequeue(connection, &connection->sent);
        pthread_mutex_unlock(&connection->lock);
    }
    return connection->answering;
}

static void end_answer(struct connection *connection)
{
    struct request *request = connection->answering;
    connection->answering = NULL;
    request->session = connection->session;
    request_complete(request);
    CK_STAILQ_INSERT_TAIL(&connection->answered, request, link);
}

static bool on_reply_part(void *context, const struct reply_part *part)
{
    struct request *request = answering(context);
    if (request != NULL && request->type->reply != NULL)
        request->type->reply(request, request->replies, part);
    return request != NULL;
}

static void on_reply_end(void *context)
{
    struct connection *connection = context;
    if (++connection->answering->replies == connection->answering->commands)
        end_answer(connection);
}

static void on_invalidate(void *context, const l1_bytes *key)
{
    struct connection *connection = context;
    if (connection->tracking != NULL)
        connection->tracking->invalidate(connection, key);
}

static void on_message(void *context)
{
    hub_suspect(((struct connection *)context)->hub);
}

const struct decoder_handlers connection_handlers = {on_reply_part, on_reply_end, on_invalidate,
                                                     NULL};
const struct decoder_handlers sentinel_handlers = {on_reply_part, on_reply_end, NULL, on_message};

/* Sent again, it would only cost the next connection too. The other requests are not to blame. */
static void refuse_oversized_reply(struct connection *connection, struct error *cause)
{
    if (answering(connection) != NULL) {
        request_fail(connection->answering, cause);
        end_answer(connection);
    }
    cause->status = L1_ERR_SERVER;
}

/* For the reader, who does not have the lock yet, and has it afterwards. */
static void read_input_and_lock(struct connection *connection, uint64_t patience)
{
    struct error cause;
    ssize_t received = stream_receive(&connection->stream, connection->input,
                                      sizeof connection->input, patience, &cause);
    bool failed = received < 0 || decoder_feed(&connection->decoder, connection->input,
                                               (size_t)received, &cause) != L1_OK;
    if (failed && cause.status == L1_ERR_TOO_LARGE)
        refuse_oversized_reply(connection, &cause);
    pthread_mutex_lock(&connection->lock);
    if (failed)
        connection_break(connection, &cause);
    else
        connection->progress += received > 0;
}

/*
 * Waking a thread takes longer than handling its reply, and may cost us the processor. So the
 * server gets its next requests first, and the wake-ups come in one burst.
 */
static void flush_and_announce(struct connection *connection)
{
    connection_flush(connection);
    if (CK_STAILQ_EMPTY(&connection->answered))
        return;
    pthread_mutex_unlock(&connection->lock);
    for (struct request *request; (request = request_pop(&connection->answered)) != NULL;)
        request_announce(request);
    pthread_mutex_lock(&connection->lock);
}

void connection_serve(struct connection *connection, bool input)
{
    pthread_mutex_lock(&connection->lock);
    connection->hung_up = input && connection->reader == READER_CALLER;
    if (input && has_socket(connection) && connection->reader == READER_NONE) {
        connection->reader = READER_IO_THREAD;
        pthread_mutex_unlock(&connection->lock);
        read_input_and_lock(connection, 0);
        flush_and_announce(connection);
        connection->reader = READER_NONE;
    }
    connection_flush(connection);
    pthread_mutex_unlock(&connection->lock);
}

/* ---- Submitting ---- */

/* An event loop sends calls with different deadlines together. */
static bool any_can_wait(const struct request_list *requests, uint64_t until)
{
    const struct request *request = CK_STAILQ_FIRST(requests);
    while (request != NULL && request->deadline <= until)
        request = CK_STAILQ_NEXT(request, link);
    return request != NULL;
}

static bool must_refuse(const struct connection *connection, const struct request_list *requests,
                        struct error *cause)
{
    if (connection->state == CONNECTION_CLOSED ||
        (connection->attempt_failed &&
         (connection->hub->settings->fail_fast || !any_can_wait(requests, connection->retry_at)))) {
        *cause = connection->refusal;
        return true;
    }
    if (connection->queued < MAX_QUEUED && connection->queued_bytes < MAX_QUEUED_BYTES)
        return false;
    error_format(cause, L1_ERR_LIMITED,
                 "%zu requests of %zu bytes in all are already waiting for Redis at %s; try again "
                 "when it has caught up",
                 connection->queued, connection->queued_bytes,
                 address_phrase(&connection->address).text);
    return true;
}

static void read_until_done(struct connection *connection, struct request *last, uint64_t deadline)
{
    while (connection->state == CONNECTION_READY && !latch_is_open(&last->done)) {
        uint64_t patience = excess_u64(deadline, clock_now());
        if (patience == 0)
            break;
        pthread_mutex_unlock(&connection->lock);
        read_input_and_lock(connection, patience);
        flush_and_announce(connection);
    }
    connection->reader = READER_NONE;
    update_interest(connection);
}

void connection_submit(struct connection *connection, struct request_list *requests,
                       uint64_t read_until)
{
    struct request *request = CK_STAILQ_FIRST(requests);
    if (request == NULL)
        return;
    struct error cause;
    pthread_mutex_lock(&connection->lock);
    if (must_refuse(connection, requests, &cause)) {
        pthread_mutex_unlock(&connection->lock);
        CK_STAILQ_FOREACH(request, requests, link)
        request_fail(request, &cause);
        requests_complete(requests);
        return;
    }
    bool reads = read_until != DO_NOT_READ && connection->state == CONNECTION_READY &&
                 connection->reader == READER_NONE && connection->queued == 0;
    for (struct request *next; (next = request_pop(requests)) != NULL; request = next)
        connection_enqueue(connection, next, false);
    if (reads) {
        request_retain(request);
        connection->reader = READER_CALLER;
        /* Before sending, or a quick reply would wake the I/O thread after all. */
        if (connection->interest != 0)
            poller_change(&connection->hub->poller, connection->stream.fd, 0, connection);
        connection->interest = 0;
    }
    if (has_socket(connection))
        connection_flush(connection);
    if (reads)
        read_until_done(connection, request, read_until);
    pthread_mutex_unlock(&connection->lock);
    if (reads)
        request_release(request);
}

void connection_submit_one(struct connection *connection, struct request *request,
                           uint64_t read_until)
{
    struct request_list one = CK_STAILQ_HEAD_INITIALIZER(one);
    request_retain(request);
    CK_STAILQ_INSERT_TAIL(&one, request, link);
    connection_submit(connection, &one, read_until);
}
