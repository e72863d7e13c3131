/*
 * A pipelined connection that any thread may send requests on, and that reconnects by itself.
 *
 * Two roles touch the socket, and each has one holder at a time, who works without the lock. The
 * writer is whoever has just queued a request. The reader is normally the I/O thread, but a caller
 * that finds the connection idle reads its own reply, which saves it two wake-ups. Only the I/O
 * thread opens and closes the socket, and it closes it only when both roles are free.
 *
 * connection.c moves requests and replies; reconnect.c and greeting.c take the connection through
 * its states.
 */
#ifndef L1_REDIS_CONNECTION_H
#define L1_REDIS_CONNECTION_H

#include "redis/dial.h"
#include "redis/handshake.h"

/* Ends the error of a request that was sent on a connection now lost, and is not repeatable. */
#define WRITE_IS_IN_DOUBT ". The write may or may not have landed"

#define CONNECTION_BUFFER_SIZE (64 * KIB)

/* A request is refused when this much is waiting already. */
#define MAX_QUEUED 262144
#define MAX_QUEUED_BYTES (256 * MIB)

/* A read that has been on this many lost connections may be what kills them. */
#define MAX_ATTEMPTS 3

/* For connections that carry invalidations or tracked reads. They run one at a time, in stream
 * order, with no lock held. */
struct connection_hooks {
    void (*ready)(struct connection *connection);
    void (*lost)(struct connection *connection);
    /* NULL means every key. */
    void (*invalidate)(struct connection *connection, const l1_bytes *key);
};

enum connection_state {
    CONNECTION_CLOSED,  /* until it is aimed at a server */
    CONNECTION_RESTING, /* until retry_at */
    CONNECTION_DIALING,
    CONNECTION_GREETING,
    CONNECTION_READY,
    CONNECTION_BROKEN /* waits for the roles to be given up */
};

enum connection_reader {
    READER_NONE,
    READER_IO_THREAD,
    READER_CALLER
};

struct connection {
    struct hub *hub;
    enum purpose purpose;
    const struct connection_hooks *tracking; /* NULL on a connection that tracks nothing */
    /* The one that its invalidations go to. It connects only while that is ready. */
    struct connection *target;
    /* The one that must reach the same server, though the name may have several, or have moved. */
    struct connection *partner;

    pthread_mutex_t lock;
    enum connection_state state;
    struct address address; /* it changes only while there is no socket */
    struct stream stream;
    unsigned interest;
    bool hung_up; /* the poller may have said so while a caller was reading, and will not again */
    enum connection_reader reader;
    bool writing;
    struct request_list unsent, sent;
    size_t queued, queued_bytes; /* both lists */
    size_t unsent_bytes;
    unsigned packets_in_flight;
    uint64_t progress; /* grows whenever the server shows a sign of life */
    bool greeting_unsent;
    bool restarting;      /* it was broken on purpose, which is no failed attempt */
    bool is_securing;     /* it is in the TLS handshake */
    struct error failure; /* why it is BROKEN, or the latest attempt failed */
    bool attempt_failed;  /* the latest attempt did not get as far as READY */
    struct error refusal; /* what callers are told about that */
    uint64_t retry_at;

    /* The writer's. */
    struct request *overflowing; /* its rest follows the output buffer */
    size_t overflow_start;
    size_t output_start, output_end;

    /* The reader's. */
    struct decoder decoder;
    uint64_t session;
    struct request *answering;
    struct request_list answered; /* complete, with their waiters still to be woken */

    /* The I/O thread's. */
    struct dial dial;
    struct introduction server; /* while ready_since is not 0 */
    bool closing;               /* once it is torn down */
    uint64_t renewals;          /* of the login, as of its latest */
    unsigned setbacks;
    uint64_t random;
    uint64_t ready_since; /* 0 unless this socket got as far as READY */
    uint64_t progress_at_greeting, progress_seen, watched_at, silence;

    char output[CONNECTION_BUFFER_SIZE];
    char input[CONNECTION_BUFFER_SIZE];
};

/* ---- For any thread ---- */

#define DO_NOT_READ 0

/*
 * Takes one reference to each request and empties the list; a refusal completes them. If the
 * connection is idle, the caller then reads until they are complete, or until `read_until`.
 */
void connection_submit(struct connection *connection, struct request_list *requests,
                       uint64_t read_until);

/* The same for one request, but the caller keeps its reference. */
void connection_submit_one(struct connection *connection, struct request *request,
                           uint64_t read_until);

/* Hangs up, and connects again. */
void connection_restart(struct connection *connection, const char *reason);

enum connection_state connection_state(struct connection *connection);
bool connection_is_ready(struct connection *connection);

/* Requests that are still to be sent or answered. */
size_t connection_backlog(struct connection *connection);

/* The status of the latest attempt to connect. For a failure it fills in *cause, unless NULL. */
l1_status connection_attempt(struct connection *connection, struct error *cause);

struct phrase connection_server(struct connection *connection);

/* Waits, and returns the status. A failure becomes the calling thread's error. */
l1_status request_await(struct request *request, uint64_t deadline);

/* ---- For the I/O thread ---- */

/* *connection is zeroed, and stays closed. */
void connection_init(struct connection *connection, struct hub *hub, enum purpose purpose,
                     const struct connection_hooks *tracking);

/* Gives a connection that is closed or resting another server. False if it is neither. */
bool connection_aim(struct connection *connection, const struct address *address);

/* Hangs up, fails what is left, and refuses requests. It takes effect in the next ticks. */
void connection_close(struct connection *connection);

/* Whether it has a socket on which a request is still to be sent or answered. */
bool connection_is_busy(struct connection *connection);

/* Fails what is left. Nobody else may be using the connection. */
void connection_destroy(struct connection *connection);

/* After the poller reported the connection. */
void connection_serve(struct connection *connection, bool input);

/* After the poller was woken, and by the time that this returns. */
uint64_t connection_tick(struct connection *connection, uint64_t now);

/* ---- Between those files; the lock is held ---- */

extern const struct decoder_handlers connection_handlers, sentinel_handlers;

void connection_enqueue(struct connection *connection, struct request *request, bool first);

/* Takes the oldest request off one of the two lists, or returns NULL. */
struct request *connection_dequeue(struct connection *connection, struct request_list *list);

/* Sends what may be sent, during which it gives the lock up. */
void connection_flush(struct connection *connection);

/* Only the first cause counts. */
void connection_break(struct connection *connection, const struct error *cause);

/* Starts the handshake on its new stream, which it closes if memory runs out. */
bool connection_greet(struct connection *connection, uint64_t now);

/* Logs in again, if there are new credentials for that. */
void connection_renew_login(struct connection *connection);

const char *connection_role(const struct connection *connection);

/* NULL for scouts, which go from server to server. What they find is logged once, as a whole. */
struct log *connection_log(const struct connection *connection);

/* Without the lock. */
void requests_complete(struct request_list *requests);

#endif
