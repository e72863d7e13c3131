/* What any thread may ask about a connection, and about a request that is on one. */
#include "redis/connection.h"

enum connection_state connection_state(struct connection *connection)
{
    pthread_mutex_lock(&connection->lock);
    enum connection_state state = connection->state;
    pthread_mutex_unlock(&connection->lock);
    return state;
}

bool connection_is_ready(struct connection *connection)
{
    return connection_state(connection) == CONNECTION_READY;
}

size_t connection_backlog(struct connection *connection)
{
    pthread_mutex_lock(&connection->lock);
    size_t queued = connection->queued;
    pthread_mutex_unlock(&connection->lock);
    return queued;
}

bool connection_is_busy(struct connection *connection)
{
    pthread_mutex_lock(&connection->lock);
    bool busy = connection->state == CONNECTION_READY &&
                (connection->queued != 0 || connection->reader != READER_NONE ||
                 connection->answering != NULL);
    pthread_mutex_unlock(&connection->lock);
    return busy;
}

l1_status connection_attempt(struct connection *connection, struct error *cause)
{
    pthread_mutex_lock(&connection->lock);
    l1_status status = connection->attempt_failed ? connection->refusal.status : L1_OK;
    if (status != L1_OK && cause != NULL)
        *cause = connection->refusal;
    pthread_mutex_unlock(&connection->lock);
    return status;
}

struct phrase connection_server(struct connection *connection)
{
    pthread_mutex_lock(&connection->lock);
    struct phrase server = address_phrase(&connection->address);
    pthread_mutex_unlock(&connection->lock);
    return server;
}

static l1_status time_out(struct request *request)
{
    /* Acquire pairs with the store: the connection is whole, and lasts until the cache closes. */
    struct connection *via = atomic_load_explicit(&request->via, memory_order_acquire);
    const char *caveat = request->type->repeatable ? "" : ". The write may still land";
    if (via == NULL)
        return error_set(L1_ERR_TIMEOUT,
                         "timed out waiting for word of which Redis is primary; check the servers "
                         "in the URL, or raise the timeout%s",
                         caveat);
    pthread_mutex_lock(&via->lock);
    error_set(L1_ERR_TIMEOUT, "timed out waiting for Redis at %s; %s, or raise the timeout%s",
              address_phrase(&via->address).text,
              via->is_securing
                  ? "it has not answered the TLS handshake, so check that the port speaks TLS"
                  : "check the server and the network",
              caveat);
    pthread_mutex_unlock(&via->lock);
    return L1_ERR_TIMEOUT;
}

l1_status request_await(struct request *request, uint64_t deadline)
{
    if (!latch_wait(&request->done, deadline))
        return time_out(request);
    if (request->status >= 0)
        return request->status;
    if (request->error == NULL)
        return error_set(request->status, "a request to Redis failed, and memory ran out");
    return error_raise(request->error);
}
