/* Memory that a process shares with the children that it forks afterwards. */
#ifndef BENCH_SHARED_H
#define BENCH_SHARED_H

#include <stddef.h>

/* Zeroed, and never NULL. Only the pages that are touched take memory. */
void *shared_allocate(size_t size);
void shared_free(void *memory, size_t size);

#endif
