/*
 * A benchmark's results, printed as aligned tables or as JSON:
 *
 *   {"scenario": "...", "setup": {...}, "tables": {"NAME": [{...}, ...]}, "notes": ["..."]}
 *
 * Every row of a table has the same fields, in the same order. Their names, units included, are the
 * column headings.
 */
#ifndef BENCH_REPORT_H
#define BENCH_REPORT_H

#include "common/statistics.h"

#include <stdbool.h>

typedef struct cJSON report;
typedef struct cJSON report_fields; /* owned by its report */

/* The setup already names the processor and counts the cores. */
report *report_new(const char *scenario);

report_fields *report_setup(report *results);

/* Appends a row to a table, which its first row creates. */
report_fields *report_row(report *results, const char *table);

void report_text(report_fields *fields, const char *name, const char *text);

/* Keeps four significant digits, or all before the point. NaN stands for "does not apply". */
void report_number(report_fields *fields, const char *name, double number);

/* Adds p50_ns, p99_ns and p99.9_ns. */
void report_latency(report_fields *fields, const struct histogram *latency);

void report_note(report *results, const char *note);

bool report_is_empty(const report *results);

/* Prints to stdout, and frees the report. */
void report_finish(report *results, bool as_json);

#endif
