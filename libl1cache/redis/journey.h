/*
 * Carries one request to whichever server will take it. Each attempt is a leg: a request of its own
 * that passes real replies on, and keeps redirections to itself. A write is sent again only when a
 * server has said that it did not carry it out, or when it never left.
 */
#ifndef L1_REDIS_JOURNEY_H
#define L1_REDIS_JOURNEY_H

#include "redis/node.h"

enum detour {
    DETOUR_NONE,
    DETOUR_NEXT_STEP, /* on to the next command, at the slot's owner */
    DETOUR_MOVED,     /* the slot now belongs to `target` */
    DETOUR_ASK,       /* the key has gone ahead of its slot, to `target` */
    DETOUR_LATER
};

struct journey {
    CK_STAILQ_ENTRY(journey) link;
    struct request *request;
    /* Called when a leg is over and the request is not, with no lock but a connection's held. */
    void (*halt)(struct journey *journey);
    void *owner;
    uint64_t began, resume_at;
    unsigned slot, detours;

    enum detour detour;
    uint8_t owed;       /* a bit for each command that has had no real reply */
    bool stepwise;      /* one command at a time */
    struct error cause; /* of the latest detour; its status is L1_OK before the first */
    struct address target;
};

/* Takes over one reference to the request. If memory runs out, it fails it and returns NULL. */
struct journey *journey_new(struct request *request, void (*halt)(struct journey *journey),
                            void *owner, uint64_t now);

/* The next leg, for the node's connection. If memory runs out, it fails and returns NULL. */
struct request *journey_leg(struct journey *journey, struct node *node);

/* Ends the request, and frees the journey. */
void journey_fail(struct journey *journey, const struct error *cause);

#endif
