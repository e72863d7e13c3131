#include "redis/scouts.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/random.h"

#define MIN_CLUSTER_SCOUTS 3

l1_status scouts_init(struct scouts *scouts, struct hub *hub)
{
    const struct redis_url *url = &hub->settings->url;
    bool sentinels = url->service != NULL;
    size_t count = max_u64(url->host_count, sentinels ? 1 : MIN_CLUSTER_SCOUTS);
    scouts->connections = calloc(count, sizeof *scouts->connections);
    if (scouts->connections == NULL)
        return error_no_memory();
    scouts->count = count;
    scouts->next_candidate = thread_random_up_to(UINT16_MAX);
    for (size_t i = 0; i < count; i++) {
        connection_init(&scouts->connections[i], hub, sentinels ? FOR_SENTINEL : FOR_SCOUTING,
                        NULL);
        if (sentinels)
            connection_aim(&scouts->connections[i], &url->hosts[i]);
    }
    return L1_OK;
}

void scouts_destroy(struct scouts *scouts)
{
    for (size_t i = 0; i < scouts->count; i++)
        connection_destroy(&scouts->connections[i]);
    free(scouts->connections);
}

static bool is_covered(struct scouts *scouts, const struct roster *roster,
                       const struct address *address)
{
    for (size_t i = 0; i < scouts->count; i++) {
        struct connection *scout = &scouts->connections[i];
        if (connection_state(scout) != CONNECTION_CLOSED &&
            address_equals(&scout->address, address))
            return true;
    }
    const struct node *node = roster_find(roster, address);
    return node != NULL && node->slot_count != 0;
}

/* They take turns, so that a dead one keeps no scout from a living one. */
static const struct address *next_candidate(struct scouts *scouts, const struct roster *roster,
                                            const struct view *view)
{
    const struct redis_url *url = &roster->hub->settings->url;
    size_t count = url->host_count + view->member_count;
    for (size_t tried = 0; tried < count; tried++) {
        size_t index = scouts->next_candidate++ % count;
        const struct address *address = index < url->host_count
                                            ? &url->hosts[index]
                                            : &view->members[index - url->host_count].address;
        if (!is_covered(scouts, roster, address))
            return address;
    }
    return NULL;
}

void scouts_send_out(struct scouts *scouts, const struct roster *roster, const struct view *view)
{
    for (size_t i = 0; i < scouts->count; i++) {
        struct connection *scout = &scouts->connections[i];
        enum connection_state state = connection_state(scout);
        if (state != CONNECTION_CLOSED &&
            (state != CONNECTION_RESTING || connection_attempt(scout, NULL) == L1_OK))
            continue;
        const struct address *address = next_candidate(scouts, roster, view);
        if (address == NULL)
            return;
        connection_aim(scout, address);
    }
}

void scouts_recall(struct scouts *scouts)
{
    for (size_t i = 0; i < scouts->count; i++)
        connection_close(&scouts->connections[i]);
}

uint64_t scouts_tick(struct scouts *scouts, uint64_t now)
{
    uint64_t next = NEVER;
    for (size_t i = 0; i < scouts->count; i++)
        next = min_u64(next, connection_tick(&scouts->connections[i], now));
    return next;
}
