/* What the directing process holds during a round: servers, a proxy and the client processes. */
#ifndef TORTURE_STAGE_H
#define TORTURE_STAGE_H

#include "history.h"
#include "proxy.h"

typedef struct stage {
    deployment *servers;
    proxy *proxy; /* before the first client, or NULL where TLS hides the servers' addresses */
    int history_fd;
    pid_t clients[CLIENT_COUNT];
    uint64_t random;
    bool keeps_roles; /* no failovers, which take seconds */
} stage;

typedef struct round_outcome {
    bool violated;
    bool servers_failed; /* they did not do as they were told, and must be replaced */
    uint64_t tallies[TALLY_KINDS];
} round_outcome;

/* The servers must be empty, and are left so. */
round_outcome run_round(deployment *servers, const round_plan *plan, uint64_t duration_ms,
                        bool keeps_roles);

void start_client(stage *self, unsigned client);
void kill_client(stage *self, unsigned client);

/* ---- Faults. Each is healed when it returns. False if the servers did not do as told. ---- */

bool strike(stage *self);

/* Runs a command on every primary. */
bool tell_primaries(stage *self, const char *command);

/* Lets a fault last for a while, at times for longer than max_staleness_ms. */
void linger(stage *self);

bool move_slot(stage *self);
bool seize_slot(stage *self);
bool hand_over(stage *self);
bool crash_primary(stage *self);

void print_round_faults(void);
void forget_round_faults(void);
uint64_t print_fault_totals(void);

#endif
