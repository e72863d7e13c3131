#include "redis/barrier.h"

#include "base/clock.h"

static bool has_census(const struct census *census)
{
    return census->hub->deployment > DEPLOYMENT_STANDALONE;
}

/* ---- Connecting ---- */

static l1_status await_connection(struct connection *connection, uint64_t deadline)
{
    if (connection_is_ready(connection))
        return L1_OK;
    struct error cause;
    if (connection->hub->deployment == DEPLOYMENT_CLUSTER &&
        connection_attempt(connection, &cause) != L1_OK)
        return error_raise(&cause);
    struct request *ping = ping_new(deadline);
    if (ping == NULL)
        return L1_ERR_NO_MEMORY;
    connection_submit_one(connection, ping, DO_NOT_READ);
    l1_status status = request_await(ping, deadline);
    request_release(ping);
    return status;
}

static l1_status await_node(struct node *node, uint64_t deadline)
{
    l1_status status = await_connection(node_connection(node, true), deadline);
    return status == L1_OK ? await_connection(&node->commands, deadline) : status;
}

/* They connect side by side. One that is down is no reason to do without the others. */
static l1_status await_nodes(struct roster *roster, uint64_t deadline)
{
    l1_status outcome = L1_ERR_UNAVAILABLE;
    struct error cause = {outcome, "no primary is known"};
    for (size_t i = 0; i < roster->count; i++) {
        if (roster->nodes[i]->slot_count == 0)
            continue;
        l1_status status = await_node(roster->nodes[i], deadline);
        if (status != L1_OK && status != L1_ERR_UNAVAILABLE && status != L1_ERR_TIMEOUT)
            return status;
        if (status == L1_OK)
            outcome = L1_OK;
        else
            cause = *error_of_thread();
    }
    return outcome == L1_OK ? L1_OK : error_raise(&cause);
}

/* The first reply may show that the URL's host is in a cluster. */
static l1_status await_roster(struct census *census, uint64_t instant, uint64_t deadline)
{
    if (!has_census(census)) {
        l1_status status = await_node(census->roster->nodes[0], deadline);
        if (!has_census(census))
            return status;
    }
    census_request(census, instant);
    l1_status status = census_await(census, instant, deadline, false);
    return status == L1_OK ? await_nodes(census->roster, deadline) : status;
}

l1_status barrier_await_ready(struct census *census, uint64_t deadline)
{
    return await_roster(census, 1, deadline);
}

l1_status barrier_await_owners(struct census *census, uint64_t deadline)
{
    return await_roster(census, clock_now(), deadline);
}

/* ---- Syncing ---- */

/* One beat of each of a node's heartbeats, or none. */
struct beats {
    struct request *requests[2];
};

struct roll_call {
    size_t count;
    struct beats beats[MAX_NODES];
};

static int beats_needed(const struct hub *hub)
{
    return hub->settings->mode == TRACKING_BCAST ? 2 : 1;
}

/* False if memory ran out. */
static bool send_beats(struct node *node, struct beats *beats, uint64_t deadline, bool reads)
{
    bool sent = true;
    for (size_t i = 0; i < node->heartbeat_count; i++) {
        bool is_last = i + 1 == node->heartbeat_count;
        beats->requests[i] = heartbeat_next(&node->heartbeats[i], deadline,
                                            reads && is_last ? deadline : DO_NOT_READ);
        sent = sent && beats->requests[i] != NULL;
    }
    return sent;
}

/* Releases them, and waits for them only while the status so far is L1_OK. */
static l1_status collect_beats(struct beats *beats, l1_status status, uint64_t deadline)
{
    for (size_t i = 0; i < COUNT_OF(beats->requests); i++) {
        if (beats->requests[i] == NULL)
            continue;
        if (status == L1_OK)
            status = request_await(beats->requests[i], deadline);
        request_release(beats->requests[i]);
    }
    return status;
}

static l1_status call_roll(struct census *census, struct roll_call *call, uint64_t deadline)
{
    struct roster *roster = census->roster;
    l1_status status = L1_OK;
    call->count = roster->count;
    for (size_t i = 0; i < call->count; i++) {
        call->beats[i] = (struct beats){{NULL}};
        if (roster->nodes[i]->slot_count != 0 &&
            !send_beats(roster->nodes[i], &call->beats[i], deadline, !has_census(census)))
            status = L1_ERR_NO_MEMORY;
    }
    return status;
}

/*
 * A node without slots has nothing left in L1. One that has been given slots since the beats went
 * out has only what it read after that.
 */
static l1_status hear_roll(struct roster *roster, struct roll_call *call, l1_status status,
                           uint64_t deadline)
{
    for (size_t i = 0; i < call->count; i++) {
        struct node *node = roster->nodes[i];
        l1_status outcome = collect_beats(&call->beats[i],
                                          node->slot_count != 0 ? status : L1_NOT_CACHED, deadline);
        if (status == L1_OK && outcome < 0 && node->slot_count != 0)
            status = outcome;
    }
    return status;
}

l1_status barrier_sync_node(struct node *node, uint64_t deadline)
{
    struct error callers = *error_of_thread();
    l1_status status = L1_OK;
    for (int beat = 0; beat < beats_needed(node->tracking.hub) && status == L1_OK; beat++) {
        struct beats beats = {{NULL}};
        status = collect_beats(
            &beats, send_beats(node, &beats, deadline, true) ? L1_OK : L1_ERR_NO_MEMORY, deadline);
    }
    *error_of_thread() = callers;
    return status;
}

l1_status barrier_sync(struct census *census, uint64_t deadline)
{
    const struct redis_settings *settings = census->hub->settings;
    uint64_t began = clock_now();
    if (has_census(census))
        census_request(census, began);
    l1_status status = L1_OK;
    for (int beat = 0; beat < beats_needed(census->hub) && status == L1_OK; beat++) {
        struct roll_call call;
        status = call_roll(census, &call, deadline);
        bool had_census = has_census(census);
        if (status == L1_OK && had_census)
            status = census_await(census, began, deadline, !settings->fail_fast);
        status = hear_roll(census->roster, &call, status, deadline);
        /* The server turned out to be in a cluster, so nothing has been read yet. */
        if (!had_census && has_census(census))
            return barrier_await_owners(census, deadline);
    }
    return status;
}
