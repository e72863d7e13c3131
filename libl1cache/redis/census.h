/*
 * Finds out, again and again, who owns the slots under Sentinel or in a cluster.
 *
 * A primary that has been superseded may not know, and answers heartbeats with old data behind
 * them. So others are asked, in rounds: every Sentinel that can be reached, since only the one that
 * led a failover knows at first, or two nodes of a cluster, since at most one is the primary in
 * question. The view with the highest epoch wins. The roster takes it over, and only then is the
 * round's start vouched for, which is what lets heartbeats count and requests go out.
 */
#ifndef L1_REDIS_CENSUS_H
#define L1_REDIS_CENSUS_H

#include "redis/question.h"
#include "redis/scouts.h"

struct witness {
    struct question *question; /* in flight */
    uint64_t round;            /* in which it was last asked */
};

struct census_round {
    uint64_t number, started;
    bool open;
    size_t asked, heard;
    uint64_t first_witness;
    struct view best;
    bool is_behind;       /* the best, of the view that was adopted */
    struct error failure; /* the most telling; its status is L1_OK while there is none */
};

struct census {
    struct hub *hub;
    struct roster *roster;

    /* The I/O thread's. */
    struct scouts scouts;
    struct witness witnesses[URL_MAX_HOSTS + MAX_NODES]; /* the scouts, then the nodes */
    size_t turn;
    struct census_round round;
    struct view view;        /* the latest that was adopted */
    uint64_t outdated_since; /* when rounds began to find only older epochs than that, or 0 */
    uint64_t interval, due;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint64_t wanted;      /* callers wait for a round that starts no earlier */
    uint64_t settled;     /* hub->vouched, once the listener knows */
    struct error trouble; /* why the latest round failed, or status L1_OK */
    atomic_bool troubled;
};

/* *census is zeroed. */
void census_init(struct census *census, struct hub *hub, struct roster *roster);
void census_destroy(struct census *census);

/* For the I/O thread. With `urgent`, requests are held up. Returns when to call it again. */
uint64_t census_tick(struct census *census, uint64_t now, bool urgent);

/* Has a round start at `instant` or later, without waiting for it. */
void census_request(struct census *census, uint64_t instant);

/* Waits until `instant` is vouched for. Unless `patient`, a round that fails ends the wait. */
l1_status census_await(struct census *census, uint64_t instant, uint64_t deadline, bool patient);

/* The status of the latest round. For a failure it fills in *cause. */
l1_status census_trouble(struct census *census, struct error *cause);

#endif
