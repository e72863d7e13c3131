/* Whether a process's footprint stays level. */
#include "soak.h"

#include "process.h"
#include "unit.h"

#include <err.h>
#include <malloc.h>
#include <stdlib.h>

enum {
    QUARTERS = 4
};

/* What is in flight when a sample is taken varies by this much. */
static const struct {
    const char *name;
    size_t allowance;
} gauges[GAUGE_COUNT] = {
    [RESIDENT_KIB] = {"resident KiB", 512},
    [HEAP_KIB] = {"heap KiB in use", 64},
    [THREADS] = {"threads", 1},
    [DESCRIPTORS] = {"descriptors", 2},
};

/* Without the shared history and the code, whose pages the kernel drops as it likes. */
static size_t resident_kib(void)
{
    static const char label[] = "RssAnon:";
    char line[256];
    size_t kib = 0;
    FILE *status = fopen("/proc/self/status", "re");
    while (status && kib == 0 && fgets(line, sizeof line, status)) {
        if (strncmp(line, label, strlen(label)) == 0)
            kib = strtoul(line + strlen(label), NULL, 10);
    }
    if (kib == 0)
        errx(EXIT_FAILURE, "cannot read the resident memory");
    fclose(status);
    return kib;
}

footprint measure_footprint(void)
{
    struct mallinfo2 heap = mallinfo2();
    return (footprint){{[RESIDENT_KIB] = resident_kib(),
                        [HEAP_KIB] = (heap.uordblks + heap.hblkhd) >> 10,
                        [THREADS] = count_threads(),
                        [DESCRIPTORS] = count_descriptors()}};
}

static int compare_sizes(const void *left, const void *right)
{
    size_t a = *(const size_t *)left;
    size_t b = *(const size_t *)right;
    return (a > b) - (a < b);
}

static size_t median(const footprint *samples, size_t count, size_t which)
{
    size_t *sorted = allocate(count, sizeof *sorted);
    for (size_t i = 0; i < count; i++)
        sorted[i] = samples[i].of[which];
    qsort(sorted, count, sizeof *sorted, compare_sizes);
    size_t middle = sorted[count / 2];
    free(sorted);
    return middle;
}

void judge_growth(const footprint *samples, size_t count)
{
    size_t span = count / QUARTERS;
    if (span == 0) {
        violation("the soak was too short to judge");
        return;
    }
    printf("\nMedians of each quarter of %zu samples:\n", count);
    for (size_t which = 0; which < GAUGE_COUNT; which++) {
        size_t medians[QUARTERS];
        for (size_t quarter = 0; quarter < QUARTERS; quarter++) {
            medians[quarter] = median(samples + quarter * span, span, which);
            printf("%12zu", medians[quarter]);
        }
        printf(" %s\n", gauges[which].name);
        if (medians[QUARTERS - 1] > medians[1] + gauges[which].allowance)
            violation("growth: %s went from %zu to %zu", gauges[which].name, medians[1],
                      medians[QUARTERS - 1]);
    }
}
