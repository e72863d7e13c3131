/* Where one server listens. */
#ifndef L1_REDIS_ADDRESS_H
#define L1_REDIS_ADDRESS_H

#include "base/error.h"

#define MAX_HOST_LEN 253

struct address {
    char host[MAX_HOST_LEN + 1]; /* a name, an IP address or, with port 0, a socket's path */
    uint16_t port;
};

/* These are false if the host is neither a name nor an address, or the port is not a port. */
bool address_set_host(struct address *address, l1_bytes host);
bool address_set_port(struct address *address, l1_bytes port);

/* Reads HOST:PORT as a server writes it. An empty host is that of the server that `told` us. */
bool address_parse(struct address *address, l1_bytes text, const struct address *told);

bool address_equals(const struct address *one, const struct address *other);
bool host_is_numeric(const char *host);

struct phrase address_phrase(const struct address *address);

#endif
