/* Random choices that repeat from run to run. The environment variable TEST_SEED picks others. */
#ifndef SUPPORT_CHANCE_H
#define SUPPORT_CHANCE_H

#include <stdlib.h>

static inline unsigned test_seed(void)
{
    const char *chosen = getenv("TEST_SEED");
    return chosen ? (unsigned)strtoul(chosen, NULL, 10) : 1;
}

/* A number below `choices`. It leaves out the lowest bits, which are the least random. */
static inline unsigned draw(unsigned *random, size_t choices)
{
    return (unsigned)rand_r(random) / 16 % (unsigned)choices;
}

#endif
