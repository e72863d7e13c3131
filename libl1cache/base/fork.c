#include "base/fork.h"

#include <stdlib.h>
#include <utlist.h>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/random.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct heirloom *heirlooms; /* newest first */
static pthread_rwlock_t foreign_calls = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static unsigned depth; /* changes only while the process has one thread */

/* Threads that race in fork_prepare each install the handlers, of which only the first may act. */
static _Thread_local bool is_forking;

static void before_fork(void)
{
    if (is_forking)
        return;
    is_forking = true;
    pthread_mutex_lock(&lock);
    for (struct heirloom *heirloom = heirlooms; heirloom != NULL; heirloom = heirloom->next)
        pthread_mutex_lock(heirloom->lock);
    pthread_rwlock_wrlock(&foreign_calls);
    descriptors_freeze();
}

static void after_fork(void)
{
    if (!is_forking)
        return;
    is_forking = false;
    descriptors_thaw();
    pthread_rwlock_unlock(&foreign_calls);
    for (struct heirloom *heirloom = heirlooms; heirloom != NULL; heirloom = heirloom->next)
        pthread_mutex_unlock(heirloom->lock);
    pthread_mutex_unlock(&lock);
}

static void in_child(void)
{
    if (!is_forking)
        return;
    depth++;
    descriptors_close_all();
    thread_random_forget();
    after_fork();
    /* The lock may still count waiters that the child lacks. */
    foreign_calls = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    for (struct heirloom *heirloom = heirlooms; heirloom != NULL; heirloom = heirloom->next) {
        if (!heirloom_is_dormant(heirloom))
            heirloom->disown(heirloom);
        /* Relaxed: there is no other thread yet. */
        atomic_store_explicit(&heirloom->dormant, true, memory_order_relaxed);
    }
}

/* Under no lock: libc holds its own while before_fork waits for ours, and a child needs this. */
l1_status fork_prepare(void)
{
    /* Acquire and release: whoever skips the call comes after one that succeeded. */
    static atomic_bool installed;
    if (atomic_load_explicit(&installed, memory_order_acquire))
        return L1_OK;
    if (pthread_atfork(before_fork, after_fork, in_child) != 0)
        return error_no_memory();
    atomic_store_explicit(&installed, true, memory_order_release);
    return L1_OK;
}

void fork_hold_off(void)
{
    pthread_rwlock_rdlock(&foreign_calls);
}

void fork_allow(void)
{
    pthread_rwlock_unlock(&foreign_calls);
}

l1_status heirloom_enrol(struct heirloom *heirloom)
{
    l1_status status = fork_prepare();
    if (status != L1_OK)
        return status;
    pthread_mutex_lock(&lock);
    DL_PREPEND(heirlooms, heirloom);
    pthread_mutex_unlock(&lock);
    return L1_OK;
}

void heirloom_withdraw(struct heirloom *heirloom)
{
    pthread_mutex_lock(&lock);
    if (heirloom->prev != NULL)
        DL_DELETE(heirlooms, heirloom);
    pthread_mutex_unlock(&lock);
}

l1_status heirloom_revive(struct heirloom *heirloom)
{
    pthread_mutex_lock(&lock);
    l1_status status = heirloom_is_dormant(heirloom) ? heirloom->revive(heirloom) : L1_OK;
    /* Release pairs with heirloom_is_dormant. */
    if (status == L1_OK)
        atomic_store_explicit(&heirloom->dormant, false, memory_order_release);
    pthread_mutex_unlock(&lock);
    return status;
}

unsigned fork_depth(void)
{
    return depth;
}

void fork_abandon(void *memory)
{
    /* Reachable, so that a leak checker in the child does not blame the program. */
    static struct abandoned {
        struct abandoned *next;
        void *memory;
    } * _Atomic all;
    struct abandoned *added = memory != NULL ? malloc(sizeof *added) : NULL;
    if (added != NULL) {
        added->memory = memory;
        /* Relaxed: nothing ever follows the list. */
        added->next = atomic_exchange_explicit(&all, added, memory_order_relaxed);
    }
}
