#include "base/fork.h"

#include <stdlib.h>
#include <utlist.h>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/random.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct heirloom *heirlooms; /* newest first */
static bool handlers_installed;
static unsigned depth; /* changes only while the process has one thread */

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
    for (struct heirloom *heirloom = heirlooms; heirloom != NULL; heirloom = heirloom->next)
        pthread_mutex_lock(heirloom->lock);
    descriptors_freeze();
}

static void after_fork(void)
{
    descriptors_thaw();
    for (struct heirloom *heirloom = heirlooms; heirloom != NULL; heirloom = heirloom->next)
        pthread_mutex_unlock(heirloom->lock);
    pthread_mutex_unlock(&lock);
}

static void in_child(void)
{
    depth++;
    descriptors_close_all();
    thread_random_forget();
    after_fork();
    for (struct heirloom *heirloom = heirlooms; heirloom != NULL; heirloom = heirloom->next) {
        if (!heirloom_is_dormant(heirloom))
            heirloom->disown(heirloom);
        /* Relaxed: there is no other thread yet. */
        atomic_store_explicit(&heirloom->dormant, true, memory_order_relaxed);
    }
}

/* Not under `lock`: libc holds its own lock while before_fork waits for ours. */
static void install_handlers(void)
{
    handlers_installed = pthread_atfork(before_fork, after_fork, in_child) == 0;
}

l1_status heirloom_enrol(struct heirloom *heirloom)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handlers);
    if (!handlers_installed)
        return error_no_memory();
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
