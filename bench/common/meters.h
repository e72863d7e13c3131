/* What the system can tell about this process: time, CPU time and memory. */
#ifndef BENCH_METERS_H
#define BENCH_METERS_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#define NS_PER_MILLISECOND UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

static inline uint64_t read_clock_ns(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t now_ns(void)
{
    return read_clock_ns(CLOCK_MONOTONIC);
}

static inline uint64_t to_ns(double seconds)
{
    return (uint64_t)(seconds * (double)NS_PER_SECOND);
}

static inline double to_seconds(uint64_t ns)
{
    return (double)ns / (double)NS_PER_SECOND;
}

/* Until now_ns reaches the deadline, or a signal is caught. */
void sleep_until(uint64_t deadline_ns);

/* Resident bytes that no file backs: heap, stacks and anonymous mappings. */
size_t resident_bytes(void);
size_t resident_bytes_of(pid_t process);

/* The value on the first "name: value" line of a file in /proc, or NULL. The caller frees it. */
char *system_file_field(const char *path, const char *name);

#endif
