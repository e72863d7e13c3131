#include "base/clock.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#ifdef __aarch64__
#define VDSO_CLOCK "__kernel_clock_gettime"
#else
#define VDSO_CLOCK "__vdso_clock_gettime"
#endif

/* One CPU advances the coarse clock; if it stalls, Linux has another step in after five ticks. */
#define LAG_TICKS 6

int (*clock_read)(clockid_t, struct timespec *) = clock_gettime;

static uint64_t coarse_lag;

static void find_clock(void)
{
    void *vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void *direct = vdso != NULL ? dlsym(vdso, VDSO_CLOCK) : NULL;
    if (direct != NULL)
        memcpy((void *)&clock_read, (void *)&direct, sizeof clock_read);

    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    coarse_lag = LAG_TICKS * (uint64_t)tick.tv_nsec;
}

void clock_init(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_clock);
}

uint64_t clock_coarse_lag(void)
{
    return coarse_lag;
}
