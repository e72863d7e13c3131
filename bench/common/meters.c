#include "common/meters.h"

#include "common/fatal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void sleep_until(uint64_t deadline_ns)
{
    struct timespec deadline = {.tv_sec = (time_t)(deadline_ns / NS_PER_SECOND),
                                .tv_nsec = (long)(deadline_ns % NS_PER_SECOND)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL);
}

/* smaps_rollup walks the page tables, whereas the counters behind statm are updated in batches. */
size_t resident_bytes_of(pid_t process)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/smaps_rollup", (int)process);
    char *kibibytes = system_file_field(path, "Anonymous");
    if (!kibibytes)
        fatal("cannot read the resident memory from %s", path);
    size_t bytes = strtoull(kibibytes, NULL, 10) * 1024;
    free(kibibytes);
    return bytes;
}

size_t resident_bytes(void)
{
    return resident_bytes_of(getpid());
}

char *system_file_field(const char *path, const char *name)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    char line[256];
    char *value = NULL;
    while (!value && fgets(line, sizeof line, file)) {
        if (strncmp(line, name, strlen(name)) != 0)
            continue;
        const char *rest = line + strlen(name);
        rest += strspn(rest, ": \t");
        value = strndup(rest, strcspn(rest, "\n"));
    }
    fclose(file);
    return value;
}
