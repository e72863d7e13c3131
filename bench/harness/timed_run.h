/* Runs the same work on several threads for a fixed time. For the main thread. */
#ifndef BENCH_TIMED_RUN_H
#define BENCH_TIMED_RUN_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct timed_run {
    /*
     * Does enough operations to dwarf one reading of the clock, and returns how many. Zero ends
     * this thread's part early. Every thread takes at least one step.
     */
    size_t (*step)(void *context, size_t thread);
    void *context;
    size_t threads;
    /* Threads that share a core take turns, and so would hide each other's contention. */
    bool core_each;
};

struct pace {
    uint64_t operations;
    double per_second; /* of all threads together */
    double ns_each;    /* as one thread sees it */
};

struct pace run_for(const struct timed_run *run, double seconds);

/* Sleeps, counting down on the progress line, until the deadline or an interrupt. */
void wait_until(uint64_t deadline_ns);

pthread_t start_thread(void *(*body)(void *), void *argument);

#endif
