#include "allocations.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local size_t allocations;

size_t count_allocations(void)
{
    return allocations;
}

#if CAN_COUNT_ALLOCATIONS
/* Found by the first allocation, which comes before any second thread. */
static struct {
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
} next;

static void find_next(void *function, const char *name)
{
    void *address = dlsym(RTLD_NEXT, name);
    memcpy(function, &address, sizeof address);
}

static void count_one(void)
{
    static int has_searched;
    allocations++;
    if (has_searched)
        return;
    has_searched = 1;
    find_next(&next.malloc, "malloc");
    find_next(&next.calloc, "calloc");
    find_next(&next.realloc, "realloc");
}

void *malloc(size_t size)
{
    count_one();
    return next.malloc(size);
}

/* An older dlsym asks for memory itself, and can do without. */
void *calloc(size_t nmemb, size_t size)
{
    count_one();
    return next.calloc ? next.calloc(nmemb, size) : NULL;
}

void *realloc(void *ptr, size_t size)
{
    count_one();
    return next.realloc(ptr, size);
}
#endif
