#include "base/random.h"

#include <sys/random.h>

#include "base/clock.h"
#include "base/hash.h"

uint64_t random_seed(void)
{
    /* Early in boot the kernel has no entropy, and waiting for it would break the timeout. */
    uint64_t seed = 0;
    return getrandom(&seed, sizeof seed, GRND_NONBLOCK) == sizeof seed ? seed : clock_now();
}

uint64_t random_up_to(uint64_t *state, uint64_t most)
{
    ++*state;
    uint64_t draw = XXH3_64bits(state, sizeof *state);
    return most == UINT64_MAX ? draw : draw % (most + 1);
}

static _Thread_local uint64_t thread_state;

uint64_t thread_random_up_to(uint64_t most)
{
    if (thread_state == 0)
        thread_state = random_seed();
    return random_up_to(&thread_state, most);
}

void thread_random_forget(void)
{
    thread_state = 0;
}
