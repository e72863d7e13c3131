/* The command line. */
#ifndef CATALOGUE_SETTINGS_H
#define CATALOGUE_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

struct settings {
    const char *database, *redis_url, *address;
    uint16_t port;
    unsigned threads;
    uint64_t gather_ms; /* 0: each view goes to Redis at once */
    bool without_l1;
};

/* Ends the program after --help or a mistake. */
struct settings settings_read(int argc, char **argv);

#endif
