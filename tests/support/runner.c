/* The main function of each suite. An argument such as 'BCAST:*flush*' picks cases by name. */
#include "fixture.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_RUNS = 128
};

/* One case in one setting. */
typedef struct run {
    char name[160];
    case_fn body;
    uint32_t tracking_mode;
    fixture *fixture;
} run;

static const struct {
    const char *name;
    uint32_t flag;
} modes[] = {{"OPTIN", L1_TRACK_OPTIN}, {"BCAST", L1_TRACK_BCAST}};

static run runs[MAX_RUNS];
static size_t run_count;

void register_case(const char *name, case_fn body)
{
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        if (run_count == MAX_RUNS)
            abort();
        run *added = &runs[run_count++];
        *added = (run){.body = body, .tracking_mode = modes[i].flag};
        snprintf(added->name, sizeof added->name, "%s:%s", modes[i].name, name);
    }
}

static int set_up(void **state)
{
    run *current = *state;
    current->fixture = fixture_create(current->tracking_mode);
    return 0;
}

static void run_body(void **state)
{
    run *current = *state;
    current->body(current->fixture);
}

static int tear_down(void **state)
{
    run *current = *state;
    fixture_destroy(current->fixture);
    return 0;
}

int main(int argc, char **argv)
{
    static struct CMUnitTest tests[MAX_RUNS];
    for (size_t i = 0; i < run_count; i++)
        tests[i] = (struct CMUnitTest){runs[i].name, run_body, set_up, tear_down, &runs[i]};
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    int failures = _cmocka_run_group_tests(argv[0], tests, run_count, NULL, NULL);
    return run_count > 0 && failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
