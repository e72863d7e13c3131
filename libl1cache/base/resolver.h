/* Looks a host up. getaddrinfo can be neither bounded nor cancelled, so names get a thread. */
#ifndef L1_BASE_RESOLVER_H
#define L1_BASE_RESOLVER_H

#include <netdb.h>

#include "base/poller.h"
#include "base/thread.h"

struct resolver;

/* Wakes the poller when the answer is there. NULL on failure, with the thread's error set. */
struct resolver *resolver_start(const char *host, uint16_t port, struct poller *poller,
                                const struct thread_hook *hook);

/* False until then. *addresses is the resolver's; if it is NULL, *cause says why. */
bool resolver_answer(struct resolver *resolver, const struct addrinfo **addresses,
                     const char **cause);

/* Never waits for a name server: a lookup under way is left to end by itself. NULL is ignored. */
void resolver_free(struct resolver *resolver);

#endif
