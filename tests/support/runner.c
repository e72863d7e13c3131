/*
 * The main function of each suite. A run is one case in one tracking mode and setting, and is named
 * like OPTIN:case or BCAST:CLUSTER:case. An argument such as '*CLUSTER:*flush*' picks runs by name,
 * and TEST_MATRIX=full picks them all. Otherwise is_sampled chooses.
 */
#include "child.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    EXIT_SKIPPED = 77, /* to meson */
    MAX_CASES = 64,
    BASIC_MODE_COUNT = 2,
    MODE_COUNT = 8,
    MAX_RUNS = MAX_CASES * MODE_COUNT * SETTING_COUNT
};

#if defined(__SANITIZE_ADDRESS__)
#define SANITIZER 1
#elif defined(__SANITIZE_THREAD__)
#define SANITIZER 2
#else
#define SANITIZER 0
#endif

#ifdef HAVE_OPENSSL
#define UNAVAILABLE_SETTINGS 0U
#else
#define UNAVAILABLE_SETTINGS ((unsigned)WITH_TLS)
#endif

typedef struct test_case {
    const char *name;
    case_fn body;
    unsigned settings;
} test_case;

typedef struct run {
    char name[160];
    case_fn body;
    uint32_t tracking_mode;
    unsigned setting;
    fixture *fixture;
    bool passed;
} run;

static const struct {
    const char *name;
    uint32_t flag;
} modes[MODE_COUNT] = {{"OPTIN", L1_TRACK_OPTIN},
                       {"BCAST", L1_TRACK_BCAST},
                       {"ALL", L1_TRACK_ALL},
                       {"OPTIN_REDIRECT", L1_TRACK_OPTIN | L1_TRACK_REDIRECT},
                       {"OPTOUT", L1_TRACK_OPTOUT},
                       {"BCAST_REDIRECT", L1_TRACK_BCAST | L1_TRACK_REDIRECT},
                       {"ALL_REDIRECT", L1_TRACK_ALL | L1_TRACK_REDIRECT},
                       {"OPTOUT_REDIRECT", L1_TRACK_OPTOUT | L1_TRACK_REDIRECT}};

static const char *const setting_names[SETTING_COUNT] = {
    "", "TLS:", "SENTINEL:", "CLUSTER:", "TLS_SENTINEL:", "TLS_CLUSTER:"};

static test_case cases[MAX_CASES];
static size_t case_count;
static run runs[MAX_RUNS];
static size_t run_count;

void register_case(const char *name, case_fn body, unsigned settings)
{
    if (case_count == MAX_CASES)
        abort();
    cases[case_count++] = (test_case){name, body, settings & ~UNAVAILABLE_SETTINGS};
}

/* From the name, so that a new case changes no other's sample. */
static unsigned draw_lot(const test_case *subject)
{
    unsigned lot = 0;
    for (const char *letter = subject->name; *letter; letter++)
        lot = (lot * 31 + (unsigned char)*letter) % 65521;
    return lot + SANITIZER;
}

/* The two sanitizers' lots are neighbours, so they differ in mode and mostly in setting. */
static unsigned draw_setting(const test_case *subject, unsigned lot)
{
    static const unsigned wheel[] = {ON_CLUSTER, ON_PLAIN, ON_SENTINEL, ON_CLUSTER,
                                     ON_PLAIN,   ON_TLS,   ON_PLAIN};
    while (!(subject->settings & wheel[lot % COUNT_OF(wheel)]))
        lot++;
    return wheel[lot % COUNT_OF(wheel)];
}

/*
 * A case runs on each of its settings and in each basic mode, though not in every pairing. Under a
 * sanitizer it runs in one mode, and on one setting unless it is about topologies.
 */
static bool is_paired(const test_case *subject, unsigned mode, unsigned setting)
{
    unsigned lot = draw_lot(subject);
    bool is_drawn_mode = mode == lot % BASIC_MODE_COUNT;
    if (SANITIZER)
        return is_drawn_mode &&
               (!(subject->settings & ON_PLAIN) || setting == draw_setting(subject, lot));
    if (subject->settings & IN_ONE_MODE)
        return is_drawn_mode;
    if ((subject->settings & ON_ONE_SERVER) != ON_ONE_SERVER)
        return true;
    return is_drawn_mode == (setting == ON_PLAIN || setting == ON_SENTINEL);
}

static bool can_run_in(const test_case *subject, unsigned mode)
{
    bool is_barred = (subject->settings & NO_REDIRECT) && (modes[mode].flag & L1_TRACK_REDIRECT);
    return mode < BASIC_MODE_COUNT || (&is_for_every_mode && !is_barred);
}

/*
 * The other modes add no runs: they take the place of a basic one over TLS and under Sentinel,
 * which tracking is blind to, and under a sanitizer. A case's draws are neighbours, and so differ.
 */
static unsigned draw_mode(const test_case *subject, unsigned basic_mode, unsigned setting)
{
    if (!can_run_in(subject, BASIC_MODE_COUNT) || !(SANITIZER || setting & (ON_TLS | ON_SENTINEL)))
        return basic_mode;
    unsigned lot = draw_lot(subject) + (SANITIZER ? 1 : setting == ON_SENTINEL);
    while (!can_run_in(subject, BASIC_MODE_COUNT + lot % (MODE_COUNT - BASIC_MODE_COUNT)))
        lot++;
    return BASIC_MODE_COUNT + lot % (MODE_COUNT - BASIC_MODE_COUNT);
}

static bool is_sampled(const test_case *subject, unsigned mode, unsigned setting)
{
    for (unsigned basic_mode = 0; basic_mode < BASIC_MODE_COUNT; basic_mode++) {
        if (is_paired(subject, basic_mode, setting) &&
            mode == draw_mode(subject, basic_mode, setting))
            return true;
    }
    return subject->settings & UNSAMPLED;
}

static void consider(const test_case *subject, unsigned mode, unsigned index, const char *filter)
{
    run next = {.body = subject->body, .tracking_mode = modes[mode].flag, .setting = 1U << index};
    snprintf(next.name, sizeof next.name, "%s:%s%s", modes[mode].name, setting_names[index],
             subject->name);
    if ((subject->settings & next.setting) && can_run_in(subject, mode) &&
        (filter ? fnmatch(filter, next.name, 0) == 0 : is_sampled(subject, mode, next.setting)))
        runs[run_count++] = next;
}

static int set_up(void **state)
{
    run *current = *state;
    settings_stop(current->setting - 1);
    current->fixture = fixture_create(current->tracking_mode, current->setting);
    return 0;
}

static void run_body(void **state)
{
    run *current = *state;
    current->body(current->fixture);
    current->passed = true;
}

static int tear_down(void **state)
{
    run *current = *state;
    if (!current->passed && current->fixture->deployment)
        current->fixture->deployment->altered = true;
    fixture_destroy(current->fixture);
    return 0;
}

int main(int argc, char **argv)
{
    if (&every_case_forks && !CAN_FORK)
        return EXIT_SKIPPED;
    const char *matrix = getenv("TEST_MATRIX");
    const char *filter = matrix && strcmp(matrix, "full") == 0 ? "*" : NULL;
    for (unsigned index = 0; index < SETTING_COUNT; index++) {
        for (size_t i = 0; i < case_count * MODE_COUNT; i++)
            consider(&cases[i / MODE_COUNT], i % MODE_COUNT, index, argc > 1 ? argv[1] : filter);
    }

    static struct CMUnitTest tests[MAX_RUNS];
    unsigned needed = 0;
    for (size_t i = 0; i < run_count; i++) {
        tests[i] = (struct CMUnitTest){runs[i].name, run_body, set_up, tear_down, &runs[i]};
        needed |= runs[i].setting;
    }
    /* A new cluster refuses commands for two seconds, in which the other settings can run. */
    if (needed & ON_CLUSTER)
        setting_warm_up(ON_CLUSTER);
    int failures = _cmocka_run_group_tests(argv[0], tests, run_count, NULL, NULL);
    settings_stop(needed);
    return run_count > 0 && failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
