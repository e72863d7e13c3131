/* Tests wait for a condition or for the clock to pass a deadline, never for a guessed time. */
#ifndef SUPPORT_WAIT_H
#define SUPPORT_WAIT_H

#include "unit.h"

#include <stdbool.h>

/* Long enough for anything that should happen at all, on a loaded machine under a sanitizer. */
enum {
    PATIENCE_MS = 20000
};

uint64_t now_ms(void);

/* Returns once more than `duration_ms` have gone by since `start_ms`. */
void wait_out(uint64_t start_ms, uint64_t duration_ms);

/* Rests for a moment. False once PATIENCE_MS have gone by since `start_ms`. */
bool keep_waiting(uint64_t start_ms);

/* Fails the test if the condition does not come true. */
#define WAIT_UNTIL(condition)                                                                      \
    for (uint64_t wait_start_ms = now_ms(); !(condition);)                                         \
    assert_true(keep_waiting(wait_start_ms) && "gave up waiting until " #condition)

/* For a callback, on any thread. It asserts nothing, and goes on after PATIENCE_MS. */
#define BLOCK_WHILE(condition)                                                                     \
    for (uint64_t block_start_ms = now_ms(); (condition) && keep_waiting(block_start_ms);)         \
    continue

#endif
