#include "redis/heartbeat.h"

#include "base/clock.h"
#include "redis/refusal.h"

#define BEATS_PER_STALENESS 4
#define MAX_INTERVAL SECOND

struct beat {
    struct request request;
    struct heartbeat *heartbeat;
    uint64_t sent_at;  /* never later than it really was */
    bool next_is_role; /* in the reply to HELLO */
};

/* An error, such as LOADING or BUSY, is no proof of anything. */
static void expect_pong(struct request *request, unsigned command, const struct reply_part *part)
{
    (void)command;
    if (part->depth == 0 && !(part->type == REPLY_STATUS && reply_says(part, "PONG")))
        request_refuse(request, part, "PING", NULL);
}

struct request *ping_new(uint64_t deadline)
{
    static const struct request_type type = {
        .size = sizeof(struct request), .repeatable = true, .reply = expect_pong};
    return request_new(&type, &COMMAND(WORD("PING")), 1, deadline);
}

void heartbeat_init(struct heartbeat *heartbeat, struct connection *connection,
                    void (*confirm)(struct connection *connection))
{
    heartbeat->connection = connection;
    heartbeat->confirm = confirm;
    heartbeat->interval =
        min_u64(connection->hub->settings->max_staleness / BEATS_PER_STALENESS, MAX_INTERVAL);
    heartbeat->due = clock_now() + heartbeat->interval;
    mutex_init(&heartbeat->lock);
}

void heartbeat_prove(struct heartbeat *heartbeat, uint64_t instant)
{
    /* Sequentially consistent: see node_confirm. */
    heartbeat->proven = max_u64(heartbeat->proven, instant);
    heartbeat->confirm(heartbeat->connection);
}

void heartbeat_destroy(struct heartbeat *heartbeat)
{
    pthread_mutex_destroy(&heartbeat->lock);
}

/* Both connections look the name up again, which by now may lead to its successor. */
static void leave_replica(struct beat *beat)
{
    static const char reason[] = "it has become a replica";
    struct connection *connection = beat->heartbeat->connection;
    struct error cause;
    error_format(&cause, L1_ERR_UNAVAILABLE, "lost the primary at %s: %s",
                 connection_server(connection).text, reason);
    request_fail(&beat->request, &cause);
    connection_restart(connection->partner, reason);
    connection_restart(connection, reason);
}

static void on_reply(struct request *request, unsigned command, const struct reply_part *part)
{
    struct beat *beat = CONTAINER_OF(request, struct beat, request);
    if (command + 1 == request->commands) {
        expect_pong(request, command, part);
    } else if (part->depth == 1) {
        if (beat->next_is_role && reply_says(part, "replica"))
            leave_replica(beat);
        beat->next_is_role = part->position % 2 == 0 && reply_says(part, "role");
    }
}

static void on_complete(struct request *request);

/* With the lock held. False if memory ran out. */
static bool prepare_next(struct heartbeat *heartbeat, uint64_t deadline)
{
    static const struct request_type type = {.size = sizeof(struct beat),
                                             .repeatable = true,
                                             .reply = on_reply,
                                             .complete = on_complete};
    if (heartbeat->next != NULL)
        return true;
    /* HELLO gives the role to any user, and ROLE does not. */
    const struct command commands[] = {COMMAND(WORD("HELLO"), WORD("3")), COMMAND(WORD("PING"))};
    const struct connection *connection = heartbeat->connection;
    bool asks_role =
        connection->purpose == FOR_TRACKING && connection->hub->deployment <= DEPLOYMENT_STANDALONE;
    struct beat *beat = request_new(&type, commands + !asks_role, 1U + asks_role, deadline);
    if (beat == NULL)
        return false;
    beat->heartbeat = heartbeat;
    heartbeat->next = &beat->request;
    return true;
}

/* Gives the lock up, and sends the next beat if there is one and it is its turn. */
static void unlock_and_send(struct heartbeat *heartbeat, uint64_t read_until)
{
    struct request *request = heartbeat->in_flight ? NULL : heartbeat->next;
    if (request != NULL) {
        uint64_t now = clock_now();
        CONTAINER_OF(request, struct beat, request)->sent_at = now;
        heartbeat->due = now + heartbeat->interval;
        heartbeat->in_flight = true;
        heartbeat->next = NULL;
    }
    pthread_mutex_unlock(&heartbeat->lock);
    if (request != NULL) {
        connection_submit_one(heartbeat->connection, request, read_until);
        request_release(request);
    }
}

static void on_complete(struct request *request)
{
    struct beat *beat = CONTAINER_OF(request, struct beat, request);
    struct heartbeat *heartbeat = beat->heartbeat;
    bool broadcast = heartbeat->connection->hub->settings->mode == TRACKING_BCAST;
    bool behind = false;
    if (request->status == L1_OK) {
        /* Only the beat in flight touches previous_sent_at, and the lock orders beats. */
        uint64_t proven = broadcast ? heartbeat->previous_sent_at : beat->sent_at;
        heartbeat->previous_sent_at = beat->sent_at;
        heartbeat_prove(heartbeat, proven);
        /* After a stall, L1 should not have to wait for the timer to serve again. */
        behind = proven != 0 && clock_now() - proven > 2 * heartbeat->interval;
    }
    pthread_mutex_lock(&heartbeat->lock);
    heartbeat->in_flight = false;
    if (behind)
        prepare_next(heartbeat, NEVER);
    unlock_and_send(heartbeat, DO_NOT_READ);
}

uint64_t heartbeat_tick(struct heartbeat *heartbeat, uint64_t now)
{
    bool ready = connection_is_ready(heartbeat->connection);
    pthread_mutex_lock(&heartbeat->lock);
    bool is_due = now >= heartbeat->due;
    uint64_t again_at = is_due ? now + heartbeat->interval : heartbeat->due;
    if (is_due && ready)
        prepare_next(heartbeat, NEVER);
    unlock_and_send(heartbeat, DO_NOT_READ);
    return again_at;
}

struct request *heartbeat_next(struct heartbeat *heartbeat, uint64_t deadline, uint64_t read_until)
{
    pthread_mutex_lock(&heartbeat->lock);
    struct request *request =
        prepare_next(heartbeat, deadline) ? request_retain(heartbeat->next) : NULL;
    unlock_and_send(heartbeat, read_until);
    return request;
}
