#include "base/thread.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"

struct launch {
    const struct thread_hook *hook;
    const char *name;
    void *(*run)(void *);
    void *argument;
    sem_t hooked;
};

static void *run_hook_first(void *argument)
{
    struct launch *launch = argument;
    pthread_setname_np(pthread_self(), launch->name);
    launch->hook->call(launch->hook->context, launch->name);
    void *(*run)(void *) = launch->run;
    argument = launch->argument;
    sem_post(&launch->hooked);
    return run(argument);
}

l1_status thread_start(const struct thread_hook *hook, pthread_t *thread, const char *name,
                       void *(*run)(void *), void *argument)
{
    struct launch launch = {.hook = hook, .name = name, .run = run, .argument = argument};
    sem_init(&launch.hooked, 0, 0);
    sigset_t all;
    sigset_t callers;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    int failure = hook->call != NULL ? pthread_create(thread, NULL, run_hook_first, &launch)
                                     : pthread_create(thread, NULL, run, argument);
    while (failure == 0 && hook->call != NULL && sem_wait(&launch.hooked) != 0) {
    }
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    sem_destroy(&launch.hooked);
    if (failure != 0)
        return error_set(L1_ERR_NO_MEMORY, "cannot start a thread: %s", errno_phrase(failure).text);
    if (hook->call == NULL)
        pthread_setname_np(*thread, name);
    return L1_OK;
}

void mutex_init(pthread_mutex_t *mutex)
{
    pthread_mutexattr_t adaptive;
    pthread_mutexattr_init(&adaptive);
    pthread_mutexattr_settype(&adaptive, PTHREAD_MUTEX_ADAPTIVE_NP);
    pthread_mutex_init(mutex, &adaptive);
    pthread_mutexattr_destroy(&adaptive);
}

bool condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t deadline)
{
    struct timespec until = timespec_of(deadline);
    return pthread_cond_timedwait(condition, mutex, &until) != ETIMEDOUT;
}

void condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &monotonic);
    pthread_condattr_destroy(&monotonic);
}

/* ---- Numbers ---- */

static atomic_bool number_taken[THREAD_NUMBER_LIMIT];
static _Atomic uint32_t number_end = 1;
static _Atomic(void (*)(void)) forget_number;
static _Thread_local uint32_t own_number;

static void return_number(void *unused)
{
    (void)unused;
    if (own_number == 0)
        return;
    /* Relaxed: this thread stored the same pointer itself. */
    atomic_load_explicit(&forget_number, memory_order_relaxed)();
    /* Release: the next owner continues from whatever this thread left under the number. */
    atomic_store_explicit(&number_taken[own_number], false, memory_order_release);
    own_number = 0;
}

/* The key is made on first use, and again after a failure. Of threads that race, one keeps its. */
static bool return_number_at_exit(void)
{
    /* Acquire and release: whoever uses the key comes after its creation. */
    static _Atomic int64_t exit_key = -1;
    int64_t known = atomic_load_explicit(&exit_key, memory_order_acquire);
    if (known < 0) {
        pthread_key_t made;
        if (pthread_key_create(&made, return_number) != 0)
            return false;
        if (atomic_compare_exchange_strong_explicit(&exit_key, &known, made, memory_order_acq_rel,
                                                    memory_order_acquire))
            known = made;
        else
            pthread_key_delete(made);
    }
    /* Any value but NULL makes the key's destructor run. */
    return pthread_setspecific((pthread_key_t)known, &own_number) == 0;
}

static uint32_t take_number(void)
{
    for (uint32_t number = 1; number < THREAD_NUMBER_LIMIT; number++) {
        /* The load is only a hint. Acquire pairs with return_number. */
        if (!atomic_load_explicit(&number_taken[number], memory_order_relaxed) &&
            !atomic_exchange_explicit(&number_taken[number], true, memory_order_acquire))
            return number;
    }
    return 0;
}

uint32_t thread_number(void (*forget)(void))
{
    if (own_number != 0)
        return own_number;

    uint32_t number = return_number_at_exit() ? take_number() : 0;
    if (number == 0)
        return 0;
    /* Relaxed: every thread stores the same pointer. */
    atomic_store_explicit(&forget_number, forget, memory_order_relaxed);
    /* Sequentially consistent: a scan must cover the number before the thread first uses it. */
    uint32_t end = atomic_load(&number_end);
    while (end <= number && !atomic_compare_exchange_weak(&number_end, &end, number + 1)) {
    }
    own_number = number;
    return number;
}

uint32_t thread_number_end(void)
{
    return atomic_load(&number_end);
}

/* ---- The asymmetric barrier ---- */

bool threads_barrier_enable(void)
{
    return syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
}

bool threads_barrier(void)
{
    return syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0;
}

/* ---- Latches ---- */

enum {
    LATCH_CLOSED,
    LATCH_AWAITED,
    LATCH_OPEN
};

void latch_open(struct latch *latch)
{
    /* Release publishes the opener's writes to latch_is_open. */
    if (atomic_exchange_explicit(&latch->state, LATCH_OPEN, memory_order_release) == LATCH_AWAITED)
        syscall(SYS_futex, &latch->state, FUTEX_WAKE_PRIVATE, INT_MAX);
}

bool latch_is_open(struct latch *latch)
{
    /* Acquire pairs with latch_open. */
    return atomic_load_explicit(&latch->state, memory_order_acquire) == LATCH_OPEN;
}

bool latch_wait(struct latch *latch, uint64_t deadline)
{
    struct timespec until = timespec_of(deadline);
    while (!latch_is_open(latch)) {
        /* Relaxed: it only asks the opener for a wake-up, and the kernel compares again. */
        uint32_t closed = LATCH_CLOSED;
        atomic_compare_exchange_strong_explicit(&latch->state, &closed, LATCH_AWAITED,
                                                memory_order_relaxed, memory_order_relaxed);
        if (syscall(SYS_futex, &latch->state, FUTEX_WAIT_BITSET_PRIVATE, LATCH_AWAITED,
                    deadline == NEVER ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY) != 0 &&
            errno == ETIMEDOUT)
            return latch_is_open(latch);
    }
    return true;
}
