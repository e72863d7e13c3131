/*
 * Carries handles across fork. The child has their memory but none of their threads, so fork only
 * marks each one, and the child's first call that needs it starts it again.
 */
#ifndef L1_BASE_FORK_H
#define L1_BASE_FORK_H

#include "base/compiler.h"
#include "base/thread.h"

struct heirloom {
    /* Held across fork, so that the child finds what it guards whole. Later heirlooms' go first. */
    pthread_mutex_t *lock;
    /*
     * Runs in the child, inside fork, with the lock free again. It forgets whatever is the parent's
     * or was on another thread's stack. It may not block, allocate or start a thread.
     */
    void (*disown)(struct heirloom *heirloom);
    /* Runs in the child's first heirloom_use, one at a time, and again after a failure. */
    l1_status (*revive)(struct heirloom *heirloom);

    atomic_bool dormant;
    struct heirloom *prev, *next;
};

/* With the first three fields set, and no lock of the library held. */
l1_status heirloom_enrol(struct heirloom *heirloom);

/* Harmless on one that is zeroed. */
void heirloom_withdraw(struct heirloom *heirloom);

static inline bool heirloom_is_dormant(const struct heirloom *heirloom)
{
    /* Acquire pairs with heirloom_revive: what it started is visible. */
    return atomic_load_explicit(&heirloom->dormant, memory_order_acquire);
}

l1_status heirloom_revive(struct heirloom *heirloom);

/* Call it first wherever threads or connections are needed, with no lock of the library held. */
static inline l1_status heirloom_use(struct heirloom *heirloom)
{
    return LIKELY(!heirloom_is_dormant(heirloom)) ? L1_OK : heirloom_revive(heirloom);
}

/* Installs the fork handlers, unless an earlier call has. heirloom_enrol calls it too. */
l1_status fork_prepare(void);

/*
 * Around a call into another library, whose own locks a child must not inherit while they are
 * taken. After fork_prepare only, never nested, and with no heirloom's lock taken in between.
 */
void fork_hold_off(void);
void fork_allow(void);

/* Higher in a child than in its parent, which tells work that the parent began from its own. */
unsigned fork_depth(void);

/* Leaves memory alone for good, because threads that the child lacks may have been changing it. */
void fork_abandon(void *memory);

#endif
