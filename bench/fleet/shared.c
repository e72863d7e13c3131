#include "fleet/shared.h"

#include "common/fatal.h"

#include <sys/mman.h>

void *shared_allocate(size_t size)
{
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        fatal("out of memory for %zu shared bytes", size);
    return memory;
}

void shared_free(void *memory, size_t size)
{
    munmap(memory, size);
}
