/* Gathers requests, so that those for one connection go out together. */
#ifndef L1_REDIS_BATCH_H
#define L1_REDIS_BATCH_H

#include "redis/connection.h"

struct batch {
    struct connection *connection;
    struct request_list requests;
};

#define BATCH_INIT(batch)                                                                          \
    {                                                                                              \
        NULL, CK_STAILQ_HEAD_INITIALIZER((batch).requests)                                         \
    }

/* `read_until` is as for connection_submit. The batch is empty afterwards. */
static inline void batch_send(struct batch *batch, uint64_t read_until)
{
    if (batch->connection != NULL)
        connection_submit(batch->connection, &batch->requests, read_until);
}

/* The caller keeps its reference. */
static inline void batch_add(struct batch *batch, struct connection *connection,
                             struct request *request)
{
    if (connection != batch->connection)
        batch_send(batch, DO_NOT_READ);
    batch->connection = connection;
    request_retain(request);
    CK_STAILQ_INSERT_TAIL(&batch->requests, request, link);
}

#endif
