/* What the test's own process holds. */
#ifndef SUPPORT_PROCESS_H
#define SUPPORT_PROCESS_H

#include <stddef.h>

/* No case has a descriptor this high. */
enum {
    MAX_DESCRIPTOR = 256
};

size_t count_threads(void);
size_t count_descriptors(void);
size_t count_descriptors_that_exec_keeps(void);

#endif
