/* Structs as a program that was built against another version of the headers has them. */
#ifndef ABI_GUARDED_H
#define ABI_GUARDED_H

#include <stddef.h>

enum {
    GARBAGE = 0xa5
};

/*
 * The first `size` bytes of a struct, with that as its size, just before a page that faults. Where
 * alignment leaves a gap, it holds GARBAGE. The next call overwrites the copy.
 */
void *guarded_copy(const void *original, size_t size);

#endif
