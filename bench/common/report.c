#include "common/report.h"

#include "common/fatal.h"
#include "common/meters.h"
#include "common/progress.h"

#include <cJSON.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SIGNIFICANT_DIGITS = 4,
    MAX_DECIMALS = 6,
    NUMBER_SIZE = 48,
    PAGE_WIDTH = 100
};

static void *allocate_for_json(size_t size)
{
    return must_allocate(1, size);
}

report *report_new(const char *scenario)
{
    cJSON_InitHooks(&(cJSON_Hooks){.malloc_fn = allocate_for_json, .free_fn = free});
    report *results = cJSON_CreateObject();
    report_text(results, "scenario", scenario);
    report_fields *setup = cJSON_AddObjectToObject(results, "setup");
    cJSON_AddObjectToObject(results, "tables");
    cJSON_AddArrayToObject(results, "notes");

    char *processor = system_file_field("/proc/cpuinfo", "model name");
    report_text(setup, "processor", processor ? processor : "unknown");
    free(processor);
    report_number(setup, "cores", (double)sysconf(_SC_NPROCESSORS_ONLN));
    return results;
}

report_fields *report_setup(report *results)
{
    return cJSON_GetObjectItem(results, "setup");
}

report_fields *report_row(report *results, const char *table)
{
    cJSON *tables = cJSON_GetObjectItem(results, "tables");
    cJSON *rows = cJSON_GetObjectItem(tables, table);
    report_fields *row = cJSON_CreateObject();
    cJSON_AddItemToArray(rows ? rows : cJSON_AddArrayToObject(tables, table), row);
    return row;
}

void report_text(report_fields *fields, const char *name, const char *text)
{
    cJSON_AddStringToObject(fields, name, text);
}

static int decimals_for(double number)
{
    if (number == floor(number))
        return 0;
    double decimals = SIGNIFICANT_DIGITS - 1 - floor(log10(fabs(number)));
    return (int)fmin(fmax(decimals, 0), MAX_DECIMALS);
}

void report_number(report_fields *fields, const char *name, double number)
{
    if (!isfinite(number)) {
        cJSON_AddNullToObject(fields, name);
        return;
    }
    double scale = pow(10, decimals_for(number));
    cJSON_AddNumberToObject(fields, name, round(number * scale) / scale);
}

void report_latency(report_fields *fields, const struct histogram *latency)
{
    report_number(fields, "p50_ns", histogram_percentile(latency, 50));
    report_number(fields, "p99_ns", histogram_percentile(latency, 99));
    report_number(fields, "p99.9_ns", histogram_percentile(latency, 99.9));
}

void report_note(report *results, const char *note)
{
    cJSON_AddItemToArray(cJSON_GetObjectItem(results, "notes"), cJSON_CreateString(note));
}

bool report_is_empty(const report *results)
{
    return !cJSON_GetObjectItem(results, "tables")->child;
}

static const char *field_text(const cJSON *field, char buffer[NUMBER_SIZE])
{
    if (cJSON_IsString(field))
        return field->valuestring;
    if (!cJSON_IsNumber(field))
        return "-";
    snprintf(buffer, NUMBER_SIZE, "%.*f", decimals_for(field->valuedouble), field->valuedouble);
    return buffer;
}

static int column_width(const cJSON *rows, const char *name)
{
    size_t width = strlen(name);
    for (const cJSON *row = rows->child; row; row = row->next) {
        char buffer[NUMBER_SIZE];
        size_t len = strlen(field_text(cJSON_GetObjectItem(row, name), buffer));
        width = len > width ? len : width;
    }
    return (int)width;
}

static void print_line(const cJSON *rows, const cJSON *row, bool headings)
{
    for (const cJSON *field = row->child; field; field = field->next) {
        char buffer[NUMBER_SIZE];
        int width = column_width(rows, field->string);
        if (cJSON_IsString(field))
            width = field->next ? -width : 0;
        printf("%*s%s", width, headings ? field->string : field_text(field, buffer),
               field->next ? "  " : "\n");
    }
}

static void print_setup(const cJSON *setup)
{
    int column = 0;
    for (const cJSON *field = setup->child; field; field = field->next) {
        char buffer[NUMBER_SIZE];
        snprintf(buffer, sizeof buffer, "%.15g", field->valuedouble);
        const char *text = cJSON_IsString(field) ? field->valuestring : buffer;
        if (column + snprintf(NULL, 0, ", %s %s,", field->string, text) > PAGE_WIDTH) {
            printf(",\n");
            column = 0;
        }
        column += printf("%s%s %s", column ? ", " : "", field->string, text);
    }
    printf("\n");
}

static void print_tables(report *results)
{
    print_setup(report_setup(results));
    const cJSON *tables = cJSON_GetObjectItem(results, "tables");
    for (const cJSON *rows = tables->child; rows; rows = rows->next) {
        printf("\n");
        print_line(rows, rows->child, true);
        for (const cJSON *row = rows->child; row; row = row->next)
            print_line(rows, row, false);
    }
    const cJSON *notes = cJSON_GetObjectItem(results, "notes");
    for (const cJSON *note = notes->child; note; note = note->next)
        printf("%s%s\n", note == notes->child ? "\n" : "", note->valuestring);
}

void report_finish(report *results, bool as_json)
{
    progress_clear();
    if (as_json) {
        char *text = cJSON_Print(results);
        puts(text);
        free(text);
    } else {
        print_tables(results);
    }
    cJSON_Delete(results);
    if (fflush(stdout) != 0 || ferror(stdout))
        fatal("cannot write the results: %s", strerror(errno));
}
