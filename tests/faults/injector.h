/*
 * Stands between the library and whatever it can run out of: memory, address space, threads and
 * descriptors. The build renames those calls in a copy of the library, so the test's own go past.
 */
#ifndef FAULTS_INJECTOR_H
#define FAULTS_INJECTOR_H

#include <stdbool.h>
#include <stdint.h>

/* So many more requests succeed, on any thread. The next fails, as do all for `famine_ms` more. */
void injector_arm(uint64_t successes, uint64_t famine_ms);

/* The same, from the very start of the next child of fork, and only there. */
void injector_arm_child(uint64_t successes, uint64_t famine_ms);

void injector_disarm(void);

/* These two are since it was last armed, here or in the child. */
bool injector_has_struck(void);
uint64_t injector_count_requests(void);

/* The blocks and mappings that the library has not given back. */
long injector_count_held(void);

#endif
