#include "base/pages.h"

#include <sys/mman.h>
#include <unistd.h>

size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

bool pages_reserve(struct pages *pages, size_t size)
{
    size_t padded = round_up(size, HUGE_PAGE) + HUGE_PAGE;
    char *mapping =
        mmap(NULL, padded, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED)
        return false;
    pages->mapping = mapping;
    pages->mapping_size = padded;
    pages->start = mapping + (round_up((uintptr_t)mapping, HUGE_PAGE) - (uintptr_t)mapping);
    /* Some systems default to huge pages, which would take 2 MiB for the first byte written. */
    madvise(mapping, padded, MADV_NOHUGEPAGE);
    /* After mlockall, a writable mapping would be resident at once, and in whole. */
    munlock(mapping, padded);
    return mprotect(mapping, padded, PROT_READ | PROT_WRITE) == 0;
}

void pages_unreserve(struct pages *pages)
{
    if (pages->mapping != NULL)
        munmap(pages->mapping, pages->mapping_size);
    *pages = (struct pages){0};
}

void pages_set_huge(struct pages *pages, size_t offset, size_t size, bool huge)
{
    size_t from = (huge ? round_up : round_down)(offset, HUGE_PAGE);
    size_t to = (huge ? round_down : round_up)(offset + size, HUGE_PAGE);
    if (from < to)
        madvise(pages->start + from, to - from, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

size_t pages_inside(size_t offset, size_t size)
{
    return excess_u64(round_down(offset + size, page_size()), round_up(offset, page_size()));
}

void pages_release(struct pages *pages, size_t offset, size_t size)
{
    char *from = pages->start + round_up(offset, page_size());
    size_t length = pages_inside(offset, size);
    /* Otherwise the kernel would fill the gap again, to rebuild the huge page around it. */
    pages_set_huge(pages, offset, size, false);
    /* It is refused for locked memory, as after a later mlockall, and callers rely on the zeros. */
    if (madvise(from, length, MADV_DONTNEED) != 0)
        __builtin_memset(from, 0, length);
}

void pages_touch(struct pages *pages, size_t offset, size_t size)
{
    size_t step = page_size();
    volatile char *bytes = pages->start;
    for (size_t at = round_up(offset, step); at < offset + size; at += step)
        bytes[at] = bytes[at];
}
