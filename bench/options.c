#include "options.h"

#include "common/fatal.h"

#include <ctype.h>
#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KIB 1024.0
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

enum kind {
    FLAG,
    TEXT,
    CHOICE,
    COUNT,
    BYTES,
    SECONDS
};

struct option_spec {
    const char *name;
    const char *argument;
    const char *help;
    enum kind kind;
    size_t offset;
    double least, most;
    const char *choices;
};

#define FIELD(name) .offset = offsetof(struct settings, name)

static const struct option_spec specs[] = {
    {"url", "URL", "your Redis, as redis://... or unix://...; default: start a private one", TEXT,
     FIELD(url)},
    {"prefix", "TEXT", "with --url, how keys begin, before the run's own mark; default l1bench:",
     TEXT, FIELD(prefix)},
    {"tracking", "MODE", "how Redis tracks keys", CHOICE, FIELD(tracking),
     .choices = "optin bcast"},
    {"case", "NAME", "only the cases that begin with NAME", CHOICE, FIELD(only_case)},
    {"call", "NAME", "only the calls that begin with NAME, such as l1_mget", TEXT,
     FIELD(only_call)},
    {"peer", "NAME", "only the peers that begin with NAME", CHOICE, FIELD(only_peer)},
    {"processes", "N", "processes, each with a cache of its own", COUNT, FIELD(processes), 1, 64},
    {"threads", "N", "threads that read at once, in each process", COUNT, FIELD(threads), 1, 1024},
    {"clients", "N", "caches, all in this process", COUNT, FIELD(clients), 1, 4000},
    {"keys", "N", "distinct keys", COUNT, FIELD(keys), 1, 1e9},
    {"operations", "N", "calls by all processes together", COUNT, FIELD(operations), 1, 1e9},
    {"slots", "N", "hash slots that move", COUNT, FIELD(slots), 1, 5000},
    {"distribution", "NAME", "which keys are read", CHOICE, FIELD(distribution),
     .choices = "hot zipf uniform"},
    {"trace", "FILE", "instead, loop over a file with one key on each line, plain or .xz", TEXT,
     FIELD(trace)},
    {"key-size", "BYTES", "length of a key", BYTES, FIELD(key_size), 8, 65535},
    {"value-size", "BYTES", "length of a value", BYTES, FIELD(value_size), 8, 512 * MIB},
    {"read-rate", "N", "reads per second", COUNT, FIELD(read_rate), 1, 1e7},
    {"write-rate", "N", "writes per second by another connection", COUNT, FIELD(write_rate), 0,
     1e7},
    {"load-time", "SECONDS", "added to each query of the origin", SECONDS, FIELD(load_time), 0, 5},
    {"load-limit", "N", "the source's max_loads_per_second", COUNT, FIELD(load_limit), 1, 1e7},
    {"ttl", "SECONDS", "how long a loaded value is fresh", SECONDS, FIELD(ttl), 0.01, 3600},
    {"flush-interval", "SECONDS", "the source's flush_interval_ms", SECONDS, FIELD(flush_interval),
     0.001, 3600},
    {"kill-interval", "SECONDS", "mean time between two kills", SECONDS, FIELD(kill_interval), 0.01,
     3600},
    {"write-behind", NULL, "check for sources with L1_WRITE_BEHIND too", FLAG, FIELD(write_behind)},
    {"tags", NULL, "check for sources with L1_USE_TAGS too", FLAG, FIELD(tags)},
    {"memory", "BYTES", "the cache's max_memory, such as 256M or 1G", BYTES, FIELD(memory),
     64 * KIB, 32 * GIB},
    {"no-huge-pages", NULL, "open the cache with L1_NO_HUGE_PAGES", FLAG, FIELD(no_huge_pages)},
    {"max-staleness-ms", "N", "the cache's max_staleness_ms", COUNT, FIELD(max_staleness_ms), 1,
     864e5},
    {"duration", "SECONDS", "how long to measure", SECONDS, FIELD(duration), 0.001, 864e3},
    {"cold", NULL, "start with an empty cache, instead of reading each key once", FLAG,
     FIELD(cold)},
    {"rounds", "N", "how many turns each side takes", COUNT, FIELD(rounds), 1, 1e4},
    {"round-time", "SECONDS", "length of one turn", SECONDS, FIELD(round_time), 0.001, 60},
    {"json", NULL, "print JSON instead of tables", FLAG, FIELD(json)},
};

enum {
    SPEC_COUNT = sizeof specs / sizeof *specs,
    FIRST_SPEC_CODE = 256, /* above every short option */
    HELP_COLUMN = 28
};

/* The first is the default. */
static const struct scenario *const scenarios[] = {
    &workload_scenario,     &hits_scenario,         &sizes_scenario,
    &mget_scenario,         &churn_scenario,        &misses_scenario,
    &calls_scenario,        &invalidation_scenario, &memory_scenario,
    &growth_scenario,       &source_hits_scenario,  &field_hits_scenario,
    &dropping_scenario,     &loop_hits_scenario,    &loop_misses_scenario,
    &stampede_scenario,     &expiry_scenario,       &penetration_scenario,
    &avalanche_scenario,    &races_scenario,        &write_through_scenario,
    &write_behind_scenario, &counters_scenario,     &groups_scenario,
    &resharding_scenario,   &failover_scenario,     &topology_hits_scenario,
    &clients_scenario,      &check_scenario,        NULL};

static bool has_word(const char *words, const char *word, bool beginning_will_do)
{
    size_t len = strlen(word);
    while (*words && len > 0) {
        size_t listed_len = strcspn(words, " ");
        if ((beginning_will_do ? len <= listed_len : len == listed_len) &&
            memcmp(words, word, len) == 0)
            return true;
        words += listed_len + (words[listed_len] == ' ');
    }
    return false;
}

static bool takes(const struct scenario *scenario, const struct option_spec *spec)
{
    return strcmp(spec->name, "json") == 0 || has_word(scenario->options, spec->name, false);
}

static const char *choices_of(const struct scenario *scenario, const struct option_spec *spec)
{
    if (spec->choices)
        return spec->choices;
    return strcmp(spec->name, "case") == 0 ? scenario->cases : scenario->peers;
}

/* An option's value, as text or as a number. Zero and NULL leave the choice to the scenario. */
struct value {
    const char *text;
    double number;
};

static struct value value_of(const struct settings *settings, const struct option_spec *spec)
{
    const void *field = (const char *)settings + spec->offset;
    switch (spec->kind) {
    case FLAG:
        return (struct value){.text = *(const bool *)field ? "yes" : NULL};
    case TEXT:
    case CHOICE:
        return (struct value){.text = *(const char *const *)field};
    case SECONDS:
        return (struct value){.number = *(const double *)field};
    default:
        return (struct value){.number = (double)*(const size_t *)field};
    }
}

static void print_option(const struct scenario *scenario, const struct option_spec *spec)
{
    int width = printf("  --%s %s", spec->name, spec->argument ? spec->argument : "");
    printf("%*s%s", HELP_COLUMN - width, "", spec->help);
    if (spec->choices)
        printf(": %s", spec->choices);
    else if (spec->kind == CHOICE)
        printf(":\n%*s%s", HELP_COLUMN + 2, "", choices_of(scenario, spec));
    struct value preset = value_of(&scenario->defaults, spec);
    if (preset.text)
        printf("; default %s", preset.text);
    else if (preset.number >= MIB && spec->kind == BYTES)
        printf("; default %.10gM", preset.number / MIB);
    else if (preset.number > 0)
        printf("; default %.10g", preset.number);
    printf("\n");
}

static void print_help(const struct scenario *scenario)
{
    bool is_default = scenario == scenarios[0];
    printf("Usage: l1bench %s [OPTION]...\n\n%s\nOptions:\n",
           is_default ? "[SCENARIO]" : scenario->name, scenario->method);
    for (size_t i = 0; i < SPEC_COUNT; i++) {
        if (takes(scenario, &specs[i]))
            print_option(scenario, &specs[i]);
    }
    if (!is_default)
        return;
    printf("\nScenarios, each with a --help of its own:\n");
    for (const struct scenario *const *listed = scenarios; *listed; listed++)
        printf("  %-17s%s\n", (*listed)->name, (*listed)->summary);
    printf(
        "\nOn your Redis, l1bench touches only keys under a prefix that is new for each run. They\n"
        "have a TTL, and it removes them when it ends, fails or is interrupted.\n"
        "Exit status: 0 if all is well, 1 after a wrong read or an error, 2 for bad usage.\n");
}

/* 0 if the suffix is not a unit. */
static double byte_unit(const char *suffix)
{
    static const char multiples[] = "KMG";
    const char *multiple = *suffix ? strchr(multiples, toupper((unsigned char)*suffix)) : NULL;
    const char *rest = multiple ? suffix + 1 : suffix;
    if (*rest && strcasecmp(rest, "B") != 0 && !(multiple && strcasecmp(rest, "iB") == 0))
        return 0;
    return multiple ? pow(KIB, (double)(multiple - multiples + 1)) : 1;
}

static double parse_number(const struct option_spec *spec, const char *text)
{
    char *suffix;
    double number = strtod(text, &suffix);
    double unit = spec->kind == BYTES ? byte_unit(suffix) : *suffix == '\0';
    number *= unit;
    if (suffix != text && unit > 0 && number >= spec->least && number <= spec->most &&
        (spec->kind != COUNT || number == floor(number)))
        return number;
    fatal_usage("--%s takes %s from %.12g to %.12g, not \"%s\"", spec->name,
                spec->kind == COUNT   ? "a whole number"
                : spec->kind == BYTES ? "a number of bytes, which may end in K, M or G,"
                                      : "a number of seconds",
                spec->least, spec->most, text);
}

static void apply(const struct scenario *scenario, const struct option_spec *spec, const char *text,
                  struct settings *settings)
{
    if (!takes(scenario, spec))
        fatal_usage("`%s` does not take --%s%s; see l1bench %s --help", scenario->name, spec->name,
                    strcmp(spec->name, "url") == 0 ? ", as it needs a private Redis" : "",
                    scenario->name);
    /* As when the option before --url=URL lacks its value. Errors and reports would quote it. */
    if (strcmp(spec->name, "url") != 0 && (strstr(text, "://") || strstr(text, "--url=")))
        fatal_usage("a URL goes after --url, not --%s", spec->name);
    if (spec->kind == CHOICE && !has_word(choices_of(scenario, spec), text, !spec->choices))
        fatal_usage("--%s takes one of these, not \"%s\": %s%s", spec->name, text,
                    choices_of(scenario, spec),
                    strcmp(text, "hyperclock") == 0 ? " (hyperclock needs -Drocksdb_prefix)" : "");
    void *field = (char *)settings + spec->offset;
    if (spec->kind == FLAG)
        *(bool *)field = true;
    else if (spec->kind == TEXT || spec->kind == CHOICE)
        *(const char **)field = text;
    else if (spec->kind == SECONDS)
        *(double *)field = parse_number(spec, text);
    else
        *(size_t *)field = (size_t)parse_number(spec, text);
}

static const struct scenario *find_scenario(const char *name)
{
    for (const struct scenario *const *scenario = scenarios; *scenario; scenario++) {
        if (strcmp((*scenario)->name, name) == 0)
            return *scenario;
    }
    /* A stray URL is not echoed, as it may hold a password. */
    if (strpbrk(name, ":@="))
        fatal_usage("a URL goes after --url");
    fatal_usage("there is no scenario \"%s\"; l1bench --help lists them", name);
}

static void settle_conflicts(const char *const given[SPEC_COUNT], struct settings *settings)
{
    if (settings->prefix && !settings->url)
        fatal_usage("--prefix is for your own Redis, and needs --url");
    if (!settings->trace)
        return;
    for (size_t i = 0; i < SPEC_COUNT; i++) {
        if (given[i] && has_word("keys distribution", specs[i].name, false))
            fatal_usage("--trace decides which keys are read; leave out --%s", specs[i].name);
    }
    settings->keys = 0;
    settings->distribution = NULL;
}

static void refuse_option(int code, const char *word)
{
    if (optopt != 0 && optopt < FIRST_SPEC_CODE)
        fatal_usage("there is no option -%c; see l1bench --help", optopt);
    fatal_usage("%.*s %s; see l1bench --help", (int)strcspn(word, "=: "), word,
                code == ':' ? "needs a value"
                : optopt    ? "takes no value"
                            : "is not an option, or is short for several");
}

const struct scenario *options_parse(int argc, char **argv, struct settings *settings)
{
    struct option options[SPEC_COUNT + 2] = {[SPEC_COUNT] = {"help", no_argument, NULL, 'h'}};
    for (int i = 0; i < SPEC_COUNT; i++)
        options[i] =
            (struct option){specs[i].name, specs[i].argument ? required_argument : no_argument,
                            NULL, FIRST_SPEC_CODE + i};
    const char *given[SPEC_COUNT] = {0};
    bool wants_help = false;
    /* getopt's own complaint would quote the value too, which may hold a password. */
    for (int code; (code = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (code >= FIRST_SPEC_CODE)
            given[code - FIRST_SPEC_CODE] = optarg ? optarg : "";
        else if (code == 'h')
            wants_help = true;
        else
            refuse_option(code, argv[optind - 1]);
    }
    const struct scenario *scenario = scenarios[0];
    for (int i = optind; i < argc; i++)
        scenario = find_scenario(argv[i]);
    if (argc - optind > 1)
        fatal_usage("name one scenario at a time");
    if (wants_help) {
        print_help(scenario);
        exit(EXIT_SUCCESS);
    }
    *settings = scenario->defaults;
    for (size_t i = 0; i < SPEC_COUNT; i++) {
        if (given[i])
            apply(scenario, &specs[i], given[i], settings);
    }
    settle_conflicts(given, settings);
    return scenario;
}

void options_report(const struct scenario *scenario, const struct settings *settings,
                    report_fields *setup)
{
    for (size_t i = 0; i < SPEC_COUNT; i++) {
        if (!takes(scenario, &specs[i]) || has_word("url prefix json", specs[i].name, false))
            continue;
        struct value value = value_of(settings, &specs[i]);
        if (value.text)
            report_text(setup, specs[i].name, value.text);
        else if (value.number > 0)
            report_number(setup, specs[i].name, value.number);
    }
}
