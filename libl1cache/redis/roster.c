#include "redis/roster.h"

#include <stdlib.h>

#include "base/clock.h"

/* For callers that were routed to a node just before it lost its slots, and for the next ASK. */
#define LINGER (2 * SECOND)

struct node *roster_find(const struct roster *roster, const struct address *address)
{
    for (size_t i = 0; i < roster->count; i++) {
        struct node *node = roster->nodes[i];
        if (!node->retired && address_equals(&node->tracking.address, address))
            return node;
    }
    return NULL;
}

static struct node *start_node(struct roster *roster, const struct address *address)
{
    for (size_t i = 0; i < roster->count; i++) {
        if (roster->nodes[i]->retired && node_aim(roster->nodes[i], address))
            return roster->nodes[i];
    }
    struct node *node =
        roster->count < COUNT_OF(roster->nodes) ? node_new(roster->hub, roster->listener) : NULL;
    if (node == NULL)
        return NULL;
    node_aim(node, address);
    roster->nodes[roster->count] = node;
    node->number = (uint16_t)(roster->count + 1);
    roster->count++;
    return node;
}

struct node *roster_engage(struct roster *roster, const struct address *address)
{
    struct node *node = roster_find(roster, address);
    if (node == NULL)
        node = start_node(roster, address);
    if (node != NULL)
        node->wanted_until = clock_now() + LINGER;
    return node;
}

static void note_last_slot_gone(struct roster *roster, struct node *loser, struct node *node)
{
    /* What is waiting to connect to it should rather go to the new owner at once. */
    loser->wanted_until = connection_is_ready(&loser->commands) ? clock_now() + LINGER : 0;
    if (node == NULL)
        return;
    node->is_successor |= loser->is_successor;
    log_line(roster->hub->settings->log, L1_LOG_INFO, "Redis at %s has taken over from %s",
             address_phrase(&node->tracking.address).text,
             address_phrase(&loser->tracking.address).text);
}

/* The table changes before the listener hears, so a fill that ends later sees the new owner. */
void roster_assign(struct roster *roster, unsigned first_slot, unsigned last_slot,
                   struct node *node)
{
    uint16_t number = node != NULL ? node->number : 0;
    for (unsigned first = first_slot, end = first; first <= last_slot; first = end) {
        uint16_t former = roster->owners[first];
        while (end <= last_slot && roster->owners[end] == former)
            end++;
        if (former == number)
            continue;
        if (node != NULL)
            node->slot_count += end - first;
        for (unsigned slot = first; slot < end; slot++)
            roster->owners[slot] = number;
        roster->hub->version++;
        if (former == 0)
            continue;
        struct node *loser = roster->nodes[former - 1];
        roster->listener->disown(roster->listener->context, loser, first, end - 1);
        /* Last, so that l1_sync heeds the node for as long as L1 has entries from it. */
        loser->slot_count -= end - first;
        if (loser->slot_count == 0)
            note_last_slot_gone(roster, loser, node);
    }
}

/* The end of the run of slots from `first` that have one owner in the view. */
static unsigned end_of_run(const struct view *view, unsigned first, const struct address **owner)
{
    unsigned end = first;
    while (end < view->slot_count && view->owners[end] == view->owners[first])
        end++;
    *owner = view->owners[first] != 0 ? &view->members[view->owners[first] - 1].address : NULL;
    return end;
}

bool roster_matches(const struct roster *roster, const struct view *view)
{
    for (unsigned slot = 0; slot < view->slot_count;) {
        const struct address *owner = NULL;
        unsigned end = end_of_run(view, slot, &owner);
        const struct node *node = owner != NULL ? roster_find(roster, owner) : NULL;
        for (; slot < end; slot++) {
            if (roster->owners[slot] != (node != NULL ? node->number : 0))
                return false;
        }
    }
    return true;
}

bool roster_adopt(struct roster *roster, const struct view *view, const struct view *before)
{
    for (size_t i = 0; i < view->member_count; i++) {
        struct node *node = view_shows_upheaval(view, i, before)
                                ? roster_find(roster, &view->members[i].address)
                                : NULL;
        if (node != NULL)
            roster->listener->reset(roster->listener->context, node, false);
    }
    bool is_whole = true;
    for (unsigned first = 0, end = 0; first < view->slot_count; first = end) {
        const struct address *owner = NULL;
        end = end_of_run(view, first, &owner);
        struct node *node = owner != NULL ? roster_engage(roster, owner) : NULL;
        roster_assign(roster, first, end - 1, node);
        is_whole = is_whole && (node != NULL || owner == NULL);
    }
    return is_whole;
}

uint64_t roster_tick(struct roster *roster, uint64_t now)
{
    uint64_t next = NEVER;
    for (size_t i = 0; i < roster->count; i++)
        next = min_u64(next, node_tick(roster->nodes[i], now));
    return next;
}

void roster_hang_up(struct roster *roster)
{
    for (size_t i = 0; i < roster->count; i++)
        node_destroy(roster->nodes[i]);
}

void roster_free(struct roster *roster)
{
    for (size_t i = 0; i < roster->count; i++)
        free(roster->nodes[i]);
}
