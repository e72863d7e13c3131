/* An HTTP product catalogue on SQLite and libl1cache. README.md describes it. */
#include "database.h"
#include "server.h"

#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#define LEAST_SECONDS_APART 10
#define MOST_SECONDS_APART 3600

/* Rebuilds drop deleted ids from the filter, and bring it back if Redis has lost it. */
static void tend_filter_until_stopped(struct catalogue *catalogue, const sigset_t *signals)
{
    for (int seconds = LEAST_SECONDS_APART;; seconds++) {
        int received = sigtimedwait(signals, NULL, &(struct timespec){.tv_sec = 1});
        if (received == SIGINT || received == SIGTERM)
            return;
        if (received == SIGHUP || seconds >= MOST_SECONDS_APART ||
            (seconds >= LEAST_SECONDS_APART && catalogue_needs_filter(catalogue))) {
            catalogue_rebuild_filter(catalogue);
            seconds = 0;
        }
    }
}

static bool serve(struct catalogue *catalogue, const struct settings *settings,
                  const sigset_t *signals)
{
    /* Before it listens, since the filter in Redis lacks any rows that were imported meanwhile. */
    catalogue_rebuild_filter(catalogue);
    struct server server;
    if (!server_start(&server, catalogue, settings))
        return false;
    tend_filter_until_stopped(catalogue, signals);
    server_stop(&server);
    return true;
}

int main(int argc, char **argv)
{
    struct settings settings = settings_read(argc, argv);
    if (setlocale(LC_CTYPE, "C.UTF-8") == NULL) {
        fprintf(stderr, "catalogue: the locale C.UTF-8 is missing\n");
        return EXIT_FAILURE;
    }
    /* Before any thread starts, so that only sigtimedwait takes them. */
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);

    if (!database_open(settings.database)) {
        fprintf(stderr, "catalogue: cannot open %s: %s\n", settings.database, database_error());
        return EXIT_FAILURE;
    }
    struct catalogue catalogue;
    bool is_open = catalogue_open(&catalogue, &settings) == L1_OK;
    if (!is_open)
        fprintf(stderr, "catalogue: %s\n", l1_last_error());
    bool has_served = is_open && serve(&catalogue, &settings, &signals);
    bool is_flushed = catalogue_close(&catalogue);
    database_close();
    return has_served && is_flushed ? EXIT_SUCCESS : EXIT_FAILURE;
}
