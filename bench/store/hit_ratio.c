/* Replays traces through the store, and sets its hit ratio beside those of other policies. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "bare_store.h"
#include "common/fatal.h"
#include "common/report.h"
#include "common/trace.h"

#define USAGE                                                                                      \
    "usage: hit_ratio TABLE [--json]\n"                                                            \
    "TABLE is tab-separated, with columns named trace, capacity (in entries), lru and caffeine.\n" \
    "Each trace is the file NAME.txt.xz beside it."

#define SEPARATORS "\t\r\n \""
#define VALUE_LEN 64

enum column {
    TRACE,
    CAPACITY,
    LRU,
    CAFFEINE,
    COLUMNS
};

static const char *const headings[COLUMNS] = {"trace", "capacity", "lru", "caffeine"};

#define MAX_FIELDS 64

/* Returns how many fields the next line that has any has. */
static size_t read_fields(FILE *table, char **line, size_t *size, char *fields[MAX_FIELDS])
{
    size_t count = 0;
    while (count == 0 && getline(line, size, table) > 0) {
        char *rest = NULL;
        for (char *field = strtok_r(*line, SEPARATORS, &rest); field != NULL && count < MAX_FIELDS;
             field = strtok_r(NULL, SEPARATORS, &rest))
            fields[count++] = field;
    }
    return count;
}

static double number_in(const char *field)
{
    char *end = NULL;
    double number = strtod(field, &end);
    if (end == field || *end != '\0' || !(number >= 0))
        fatal("\"%s\" in the table is not a number", field);
    return number;
}

static double replay(const char *table_path, const char *name, size_t capacity)
{
    const char *slash = strrchr(table_path, '/');
    char *path = NULL;
    if (asprintf(&path, "%.*s%s.txt.xz", slash != NULL ? (int)(slash + 1 - table_path) : 0,
                 table_path, name) < 0)
        fatal("out of memory");
    struct trace trace;
    const char *problem = trace_read(path, &trace);
    if (problem != NULL)
        fatal("%s: %s", path, problem);
    free(path);

    static struct bare_store bare;
    bare_store_open(&bare, STORE_MAX_MEMORY, capacity);
    size_t hits = 0;
    for (size_t i = 0; i < trace.length; i++)
        hits += bare_store_read(&bare, trace.requests[i], VALUE_LEN);
    store_destroy(&bare.store);
    double ratio = (double)hits / (double)trace.length;
    trace_free(&trace);
    return ratio;
}

static void add_row(report *results, const char *table, const char *trace, double capacity,
                    const double ratios[3])
{
    report_fields *row = report_row(results, table);
    report_text(row, "trace", trace);
    report_number(row, "entries", capacity);
    report_number(row, "l1cache_%", 100 * ratios[0]);
    report_number(row, "lru_%", 100 * ratios[1]);
    report_number(row, "caffeine_%", 100 * ratios[2]);
    report_number(row, "points_over_lru", 100 * (ratios[0] - ratios[1]));
}

int main(int argc, char **argv)
{
    bool json = argc == 3 && strcmp(argv[2], "--json") == 0;
    FILE *table = argc == 2 || json ? fopen(argv[1], "re") : NULL;
    if (table == NULL)
        fatal_usage(USAGE);
    char *line = NULL;
    size_t size = 0;
    char *fields[MAX_FIELDS];
    size_t width = read_fields(table, &line, &size, fields);
    size_t at[COLUMNS] = {0};
    for (int column = 0; column < COLUMNS; column++) {
        while (at[column] < width && strcasecmp(fields[at[column]], headings[column]) != 0)
            at[column]++;
        if (at[column] == width)
            fatal("the table's first line has no column \"%s\"", headings[column]);
    }

    report *results = report_new("hit_ratio");
    double means[3] = {0};
    double rows = 0;
    for (size_t count; (count = read_fields(table, &line, &size, fields)) != 0;) {
        if (count != width)
            fatal("the row of \"%s\" has %zu fields, not %zu", fields[0], count, width);
        double capacity = number_in(fields[at[CAPACITY]]);
        const double ratios[] = {replay(argv[1], fields[at[TRACE]], (size_t)capacity),
                                 number_in(fields[at[LRU]]), number_in(fields[at[CAFFEINE]])};
        add_row(results, "traces", fields[at[TRACE]], capacity, ratios);
        rows++;
        for (size_t i = 0; i < COUNT_OF(means); i++)
            means[i] += (ratios[i] - means[i]) / rows;
    }
    if (rows == 0)
        fatal("the table has no rows; its lines must end in LF or CRLF");
    add_row(results, "mean", "all", NAN, means);
    report_finish(results, json);
    free(line);
    return fclose(table);
}
