#ifndef BENCH_CHECK_H
#define BENCH_CHECK_H

#include "common/report.h"

/* Adds the target's findings to the table "server_check", or a note of why there are none. */
void report_server_check(report *results);

#endif
