/* Reads a cluster's MOVED SLOT HOST:PORT, or ASK likewise. */
#ifndef L1_REDIS_REDIRECTION_H
#define L1_REDIS_REDIRECTION_H

#include "redis/address.h"
#include "redis/decoder.h"

struct redirection {
    bool is_move;
    unsigned slot; /* our own was a guess if the command is unknown */
    struct address target;
};

/* False for any other reply. `told` is the server that sent it. */
bool redirection_read(struct redirection *redirection, const struct reply_part *reply,
                      const struct address *told);

#endif
