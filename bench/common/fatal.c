#include "common/fatal.h"

#include "common/progress.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void (*tidy_up_hook)(void);
static atomic_int caught_signal;

void on_early_exit(void (*tidy_up)(void))
{
    tidy_up_hook = tidy_up;
}

/* The first thread to fail speaks for all. It may come back, if tidying up fails too. */
static void claim_exit(void)
{
    static atomic_flag claimed = ATOMIC_FLAG_INIT;
    static _Thread_local bool claimed_here;
    while (!claimed_here && atomic_flag_test_and_set(&claimed))
        pause();
    claimed_here = true;
    progress_clear();
}

static __attribute__((noreturn)) void finish(int status)
{
    void (*tidy_up)(void) = tidy_up_hook;
    tidy_up_hook = NULL;
    fflush(stdout);
    if (tidy_up)
        tidy_up();
    if (interrupted())
        raise(caught_signal);
    /* Not exit: destructors would pull libraries from under the threads that are still running. */
    _exit(status);
}

static __attribute__((format(printf, 1, 0))) void complain(const char *format, va_list arguments)
{
    claim_exit();
    fprintf(stderr, "%s: ", program_invocation_short_name);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
}

void fatal(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    finish(EXIT_FAILURE);
}

void fatal_usage(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    finish(EXIT_USAGE);
}

static void note_signal(int number)
{
    caught_signal = number;
}

void catch_interrupts(void)
{
    struct sigaction once = {.sa_handler = note_signal,
                             .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);
    sigaction(SIGHUP, &once, NULL);
    /* hiredis would die of a lost connection, before it could be reported. */
    signal(SIGPIPE, SIG_IGN);
}

bool interrupted(void)
{
    return atomic_load_explicit(&caught_signal, memory_order_relaxed) != 0;
}

void exit_if_interrupted(void)
{
    if (!interrupted())
        return;
    claim_exit();
    finish(EXIT_FAILURE);
}

static void *or_out_of_memory(void *memory, size_t count, size_t size)
{
    if (!memory)
        fatal("out of memory for %zu items of %zu bytes", count, size);
    return memory;
}

void *must_allocate(size_t count, size_t size)
{
    return or_out_of_memory(calloc(count ? count : 1, size), count, size);
}

void *must_reallocate(void *memory, size_t count, size_t size)
{
    return or_out_of_memory(reallocarray(memory, count, size), count, size);
}
