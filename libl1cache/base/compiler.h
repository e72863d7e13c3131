/* Compiler hints and small arithmetic that every layer uses. */
#ifndef L1_BASE_COMPILER_H
#define L1_BASE_COMPILER_H

#include <stddef.h>
#include <stdint.h>

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ASSUME(condition) ((condition) ? (void)0 : __builtin_unreachable())
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NEVER_INLINE __attribute__((noinline))
#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
/* Lets other files of the library reach a variable without going through the GOT. */
#define HIDDEN __attribute__((visibility("hidden")))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#define CACHE_LINE 64
#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* a - b, or 0 if that would be negative. */
static inline uint64_t excess_u64(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

/* Maps all of 64 bits evenly onto the numbers below `limit`, mostly by the high ones. */
ALWAYS_INLINE uint64_t scale_down(uint64_t bits, uint64_t limit)
{
    return (uint64_t)(__extension__(unsigned __int128) bits * limit >> 64);
}

/* `unit` is a power of two. */
static inline size_t round_down(size_t size, size_t unit)
{
    return size & ~(unit - 1);
}

static inline size_t round_up(size_t size, size_t unit)
{
    return round_down(size + unit - 1, unit);
}

#endif
