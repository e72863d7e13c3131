/* Randomness for hash seeds and jitter. */
#ifndef L1_BASE_RANDOM_H
#define L1_BASE_RANDOM_H

#include <stdint.h>

/* From the kernel, so it differs between processes that start together. */
uint64_t random_seed(void);

/* A cheap draw from 0 to `most`, which advances *state. */
uint64_t random_up_to(uint64_t *state, uint64_t most);

/* The same from a state of the calling thread's own. */
uint64_t thread_random_up_to(uint64_t most);

/* After fork, or the child would draw what its parent draws. */
void thread_random_forget(void);

#endif
