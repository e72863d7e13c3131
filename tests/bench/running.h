/* Runs l1bench as a user does, and reads its results. */
#ifndef TESTS_BENCH_RUNNING_H
#define TESTS_BENCH_RUNNING_H

#include "client.h"
#include "unit.h"

#include <cJSON.h>

#define BRIEF_ROUNDS "--keys 100 --rounds 1 --round-time 0.002"

enum {
    OUTPUT_SIZE = 1 << 16,
    DIED_OF_SIGNAL = 128
};

extern const char *l1bench; /* its path */

/* The user's Redis, and one run of l1bench. */
extern struct bench_run {
    redis_server server;
    redisContext *other;
    pid_t child;
    int output, errors;
    char printed[OUTPUT_SIZE], complaints[OUTPUT_SIZE];
    cJSON *json;
} t;

/* The arguments go through the shell. */
void start(const char *arguments);
void expect_end(int expected_status, const char *complaint);

/* Both, expecting success. */
void run(const char *arguments);

double figure_in_row(const char *table, int row, const char *name);
double figure(const char *table, const char *name);

/* Returns its URL. It holds one key, l1bench:foreign. */
const char *start_users_redis(void);

int clean_up(void **state);

#define CASE_WITH_CLEAN_UP(name) cmocka_unit_test_teardown(name, clean_up)

#endif
