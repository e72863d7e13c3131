#include "common/progress.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

/* Together they fit 80 columns: a line that wrapped could not be rewritten. */
enum {
    STAGE_SIZE = 46,
    DETAIL_SIZE = 33
};

#define ERASE_LINE "\r\033[K"

static char stage[STAGE_SIZE];

static void show(const char *detail)
{
    if (isatty(STDERR_FILENO))
        fprintf(stderr, ERASE_LINE "%s%s%s", stage, *detail ? ": " : "", detail);
}

void progress_stage(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(stage, sizeof stage, format, arguments);
    va_end(arguments);
    show("");
}

void progress_detail(const char *format, ...)
{
    char detail[DETAIL_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    show(detail);
}

void progress_clear(void)
{
    if (isatty(STDERR_FILENO))
        fputs(ERASE_LINE, stderr);
}
