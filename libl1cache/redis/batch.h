/* Gathers requests, so that those for one connection go out together, and all servers' at once. */
#ifndef L1_REDIS_BATCH_H
#define L1_REDIS_BATCH_H

#include "redis/topology.h"

struct batch {
    struct topology *topology;
    struct request_list requests;
};

#define BATCH_INIT(batch)                                                                          \
    {                                                                                              \
        NULL, CK_STAILQ_HEAD_INITIALIZER((batch).requests)                                         \
    }

/* `read_until` is as for connection_submit. The batch is empty afterwards. */
static inline void batch_send(struct batch *batch, uint64_t read_until)
{
    if (batch->topology != NULL)
        topology_submit(batch->topology, &batch->requests, read_until);
}

/*
 * The caller keeps its reference. Requests keep their order only if none is redirected, so where
 * order matters, await one before sending the next.
 */
static inline void batch_add(struct batch *batch, struct topology *topology, unsigned slot,
                             struct request *request)
{
    batch->topology = topology;
    request->slot = (uint16_t)slot;
    request_retain(request);
    CK_STAILQ_INSERT_TAIL(&batch->requests, request, link);
}

#endif
