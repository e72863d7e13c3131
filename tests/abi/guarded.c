#include "guarded.h"

#include "unit.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void *guarded_copy(const void *original, size_t size)
{
    static char *page;
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    if (page == NULL) {
        page = mmap(NULL, 2 * page_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_int_equal(mprotect(page, page_size, PROT_READ | PROT_WRITE), 0);
    }
    memset(page, GARBAGE, page_size);
    char *copy = page + (page_size - size) / sizeof size * sizeof size;
    memcpy(copy, original, size);
    return memcpy(copy, &size, sizeof size);
}
