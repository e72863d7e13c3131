#include "redis/barrier.h"

#include "base/clock.h"

/* A request to each node that has slots. The others have NULL. */
struct roll_call {
    size_t count;
    struct request *requests[MAX_NODES];
};

static bool has_census(const struct census *census)
{
    return census->hub->deployment > DEPLOYMENT_STANDALONE;
}

static void release_all(struct roll_call *call)
{
    for (size_t i = 0; i < call->count; i++) {
        if (call->requests[i] != NULL)
            request_release(call->requests[i]);
    }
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
    l1_status status = await_connection(&node->tracking, deadline);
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

static l1_status send_beats(struct census *census, struct roll_call *call, uint64_t deadline)
{
    struct roster *roster = census->roster;
    l1_status status = L1_OK;
    call->count = roster->count;
    for (size_t i = 0; i < call->count; i++) {
        struct node *node = roster->nodes[i];
        bool wanted = node->slot_count != 0;
        call->requests[i] = wanted ? heartbeat_next(&node->heartbeat, deadline,
                                                    has_census(census) ? DO_NOT_READ : deadline)
                                   : NULL;
        if (wanted && call->requests[i] == NULL)
            status = L1_ERR_NO_MEMORY;
    }
    return status;
}

/*
 * A node without slots has nothing left in L1. One that has been given slots since the beats went
 * out has only what it read after that.
 */
static l1_status await_beats(struct roster *roster, struct roll_call *call, uint64_t deadline)
{
    for (size_t i = 0; i < call->count; i++) {
        if (call->requests[i] == NULL || roster->nodes[i]->slot_count == 0)
            continue;
        l1_status status = request_await(call->requests[i], deadline);
        if (status != L1_OK && roster->nodes[i]->slot_count != 0)
            return status;
    }
    return L1_OK;
}

l1_status barrier_sync(struct census *census, uint64_t deadline)
{
    const struct redis_settings *settings = census->hub->settings;
    uint64_t began = clock_now();
    if (has_census(census))
        census_request(census, began);
    l1_status status = L1_OK;
    for (int beat = 0; beat < (settings->broadcast ? 2 : 1) && status == L1_OK; beat++) {
        struct roll_call call;
        status = send_beats(census, &call, deadline);
        bool had_census = has_census(census);
        if (status == L1_OK && had_census)
            status = census_await(census, began, deadline, !settings->fail_fast);
        if (status == L1_OK)
            status = await_beats(census->roster, &call, deadline);
        release_all(&call);
        /* The server turned out to be in a cluster, so nothing has been read yet. */
        if (!had_census && has_census(census))
            return barrier_await_owners(census, deadline);
    }
    return status;
}
