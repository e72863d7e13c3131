#include "wait.h"

#include <time.h>
#include <unistd.h>

enum {
    REST_US = 500
};

uint64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

void wait_out(uint64_t start_ms, uint64_t duration_ms)
{
    /* Both readings are rounded down, so one more millisecond makes sure. */
    while (now_ms() <= start_ms + duration_ms + 1)
        usleep(REST_US);
}

bool keep_waiting(uint64_t start_ms)
{
    usleep(REST_US);
    return now_ms() - start_ms < PATIENCE_MS;
}
