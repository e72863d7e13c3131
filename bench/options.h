/* l1bench's command line. */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include "scenarios/scenario.h"

/* Returns the scenario to run. Exits after --help, or with the reason that it cannot be run. */
const struct scenario *options_parse(int argc, char **argv, struct settings *settings);

/* Records the settings that are in force, apart from the URL, which may hold a password. */
void options_report(const struct scenario *scenario, const struct settings *settings,
                    report_fields *setup);

#endif
