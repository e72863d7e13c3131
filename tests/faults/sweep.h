/* Repeats a trial, and each time has another of the library's requests for a resource fail. */
#ifndef FAULTS_SWEEP_H
#define FAULTS_SWEEP_H

#include "injector.h"
#include "writing.h"

/* A lease that could not be given back holds readers up until it ends. */
enum {
    SHORT_LEASE_MS = 30
};

/* Redis and the origin start out empty, and the sweep closes what a trial leaves open. */
typedef struct trial {
    case_fn prepare; /* optional */
    case_fn act;     /* the only step in which anything fails */
    case_fn verify;
    bool forks; /* after `prepare`, and the rest is the child's */
    bool is_unsampled;
    unsigned least_stride; /* for one that makes the same requests a thousand times over */
} trial;

/*
 * With TEST_MATRIX=full, every request fails in turn: alone, and as the start of a famine.
 * Otherwise a sample does.
 */
void sweep(fixture *t, trial steps);

bool runs_in_full(void);

/* Only a full run takes the time to start the other topologies. */
#define FAULT_CASE(name) CASE_ON(runs_in_full() ? EVERYWHERE : ON_PLAIN, name)

/* Whether the call did not fail. It may fail only after a fault, and must then name the cause. */
#define succeeds(call) (forget_last_error(), is_no_failure(call, #call))

void forget_last_error(void);
bool is_no_failure(l1_status status, const char *what);

/* A read that may fail likewise, but gives nothing other than `expected`. It uses `value`. */
#define assert_gives_or_fails(read, expected)                                                      \
    do {                                                                                           \
        l1_value value;                                                                            \
        if (succeeds(read))                                                                        \
            assert_string_equal(consume_value(value.status, &value), expected);                    \
    } while (0)

/* Waits until the connections of t->cache that a fault broke are back. */
void await_recovery(fixture *t);

/* What the process has now, of all that a cache could leak. */
typedef struct holdings {
    long blocks;
    size_t threads, descriptors;
} holdings;

holdings count_holdings(void);
void assert_holds_no_more_than(holdings before);

#endif
