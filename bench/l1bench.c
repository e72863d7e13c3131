#include "common/fatal.h"
#include "harness/target.h"
#include "options.h"
#include "scenarios/check.h"

#include <stdlib.h>

int main(int argc, char **argv)
{
    static struct settings settings;
    const struct scenario *scenario = options_parse(argc, argv, &settings);
    target_open(&settings);
    if (scenario != &check_scenario && !target_is_one_plain_server())
        fatal_usage("`%s` compares with plain hiredis, so --url must name one server without TLS; "
                    "only `check` takes any URL",
                    scenario->name);

    report *results = report_new(scenario->name);
    char *version = target_version();
    report_text(report_setup(results), "redis", version ? version : "unknown");
    free(version);
    report_text(report_setup(results), "server", settings.url ? "yours" : "private");
    options_report(scenario, &settings, report_setup(results));

    if (settings.url && scenario == &workload_scenario)
        report_server_check(results);
    const char *fault = scenario->run(&settings, results);
    target_close();
    exit_if_interrupted();
    if (report_is_empty(results))
        fatal_usage("no case runs with these options; see l1bench %s --help", scenario->name);
    report_finish(results, settings.json);
    if (fault)
        fatal("%s", fault);
    return EXIT_SUCCESS;
}
