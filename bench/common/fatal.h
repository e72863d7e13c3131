/* How a benchmark ends early. Whatever the cause, it first undoes what it did outside itself. */
#ifndef BENCH_FATAL_H
#define BENCH_FATAL_H

#include <stdbool.h>
#include <stddef.h>

enum {
    EXIT_USAGE = 2
};

/* `tidy_up` runs once, on the thread that fails, while other threads may still be running. */
void on_early_exit(void (*tidy_up)(void));

/* Prints the message, tidies up and exits with EXIT_FAILURE. Any thread may call it. */
__attribute__((noreturn, format(printf, 1, 2))) void fatal(const char *format, ...);

/* The same for a mistake in the command line, with EXIT_USAGE. */
__attribute__((noreturn, format(printf, 1, 2))) void fatal_usage(const char *format, ...);

/* From here on SIGINT, SIGTERM and SIGHUP only set `interrupted`; a repeated one kills. */
void catch_interrupts(void);
bool interrupted(void);

/* After an interrupt, tidies up and dies of that signal. Call it where no write is in flight. */
void exit_if_interrupted(void);

/* These never return NULL. Memory from must_allocate is zeroed. */
void *must_allocate(size_t count, size_t size);
void *must_reallocate(void *memory, size_t count, size_t size);

#endif
