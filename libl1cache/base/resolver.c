#include "base/resolver.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/thread.h"

struct resolver {
    pthread_mutex_t lock;
    pthread_t thread;
    struct poller *poller; /* NULL once the owner has given up, and the thread must clean up */
    bool has_thread, answered;
    int failure;
    struct addrinfo *addresses;
    char port[sizeof "65535"];
    char host[];
};

static void look_up(struct resolver *resolver, int flags)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV | flags};
    resolver->failure = getaddrinfo(resolver->host, resolver->port, &hints, &resolver->addresses);
    if (resolver->failure != 0)
        resolver->addresses = NULL;
}

static void destroy(struct resolver *resolver)
{
    if (resolver->addresses != NULL)
        freeaddrinfo(resolver->addresses);
    pthread_mutex_destroy(&resolver->lock);
    free(resolver);
}

static void *resolve_name(void *argument)
{
    struct resolver *resolver = argument;
    look_up(resolver, 0);
    pthread_mutex_lock(&resolver->lock);
    resolver->answered = true;
    bool abandoned = resolver->poller == NULL;
    if (!abandoned)
        poller_wake(resolver->poller);
    pthread_mutex_unlock(&resolver->lock);
    if (abandoned)
        destroy(resolver);
    return NULL;
}

struct resolver *resolver_start(const char *host, uint16_t port, struct poller *poller,
                                const struct thread_hook *hook)
{
    size_t host_size = strlen(host) + 1;
    struct resolver *resolver = calloc(1, sizeof *resolver + host_size);
    if (resolver == NULL) {
        error_no_memory();
        return NULL;
    }
    mutex_init(&resolver->lock);
    resolver->poller = poller;
    memcpy(resolver->host, host, host_size);
    (void)snprintf(resolver->port, sizeof resolver->port, "%u", (unsigned)port);

    look_up(resolver, AI_NUMERICHOST);
    resolver->answered = resolver->failure == 0;
    resolver->has_thread = !resolver->answered;
    if (resolver->has_thread &&
        thread_start(hook, &resolver->thread, "l1cache-dns", resolve_name, resolver) != L1_OK) {
        destroy(resolver);
        return NULL;
    }
    return resolver;
}

bool resolver_answer(struct resolver *resolver, const struct addrinfo **addresses,
                     const char **cause)
{
    pthread_mutex_lock(&resolver->lock);
    bool answered = resolver->answered;
    pthread_mutex_unlock(&resolver->lock);
    if (answered) {
        *addresses = resolver->addresses;
        *cause = gai_strerror(resolver->failure);
    }
    return answered;
}

void resolver_free(struct resolver *resolver)
{
    if (resolver == NULL)
        return;
    pthread_mutex_lock(&resolver->lock);
    pthread_t thread = resolver->thread;
    bool answered = resolver->answered;
    resolver->poller = NULL;
    pthread_mutex_unlock(&resolver->lock);
    if (!answered) {
        pthread_detach(thread);
        return;
    }
    if (resolver->has_thread)
        pthread_join(thread, NULL);
    destroy(resolver);
}
