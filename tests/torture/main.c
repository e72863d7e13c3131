/* Checks the guarantees against a history of random calls under random faults. */
#include "soak.h"
#include "stage.h"

#include "wait.h"

#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

enum {
    EXIT_USAGE = 2
};

static const char usage[] =
    "Usage: ./dev torture [asan|tsan] [OPTION...]\n"
    "\n"
    "Runs rounds of random calls and faults on private servers, and checks each result against\n"
    "the guarantees. A seed fixes a round's settings, calls and faults, but not their timing.\n"
    "\n"
    "  --seconds N      Start no round after so long (default 300)\n"
    "  --rounds N       Or after so many\n"
    "  --round-ms N     How long a round starts new faults (default 3000)\n"
    "  --seed N         Of the first round; the next has N + 1 (default: from the clock)\n"
    "  --topology NAME  Only single, cluster or sentinel, or tls, tls-cluster or tls-sentinel\n"
    "  --no-failovers   Leave out the faults that take seconds\n"
    "  --soak           Instead, one round of --seconds (default 1200) with one client, which\n"
    "                   uses ever-new keys and must not grow in memory, threads or descriptors\n";

typedef struct choices {
    uint64_t seconds, rounds, round_ms, seed;
    unsigned topology;
    bool keeps_roles, soaks;
    uint64_t client, history_fd; /* for a process that the program starts itself */
} choices;

static volatile sig_atomic_t interrupted;

static void interrupt(int signal_number)
{
    interrupted = signal_number;
}

static uint64_t parse_number(const char *name, const char *text)
{
    char *end;
    uint64_t number = strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || *end != '\0' || number > UINT32_MAX)
        errx(EXIT_USAGE, "--%s takes a whole number below 2^32, not '%s'", name, text);
    return number;
}

static unsigned parse_topology(const char *text)
{
    for (unsigned i = 0; i < TOPOLOGY_COUNT; i++) {
        if (strcmp(text, topologies[i].name) == 0)
            return i;
    }
    errx(EXIT_USAGE, "unknown topology '%s'; see --help", text);
}

static choices parse_arguments(int argc, char **argv)
{
    static const struct option options[] = {{"seconds", required_argument, NULL, 'n'},
                                            {"rounds", required_argument, NULL, 'n'},
                                            {"round-ms", required_argument, NULL, 'n'},
                                            {"seed", required_argument, NULL, 'n'},
                                            {"client", required_argument, NULL, 'n'},
                                            {"history", required_argument, NULL, 'n'},
                                            {"topology", required_argument, NULL, 't'},
                                            {"no-failovers", no_argument, NULL, 'k'},
                                            {"help", no_argument, NULL, 'h'},
                                            {"soak", no_argument, NULL, 's'},
                                            {0}};
    choices chosen = {.seconds = UINT64_MAX,
                      .rounds = UINT64_MAX,
                      .round_ms = 3000,
                      .seed = (uint64_t)time(NULL) % 1000000 * 1000,
                      .topology = TOPOLOGY_COUNT,
                      .client = DIRECTOR};
    uint64_t *numbers[] = {&chosen.seconds, &chosen.rounds, &chosen.round_ms,
                           &chosen.seed,    &chosen.client, &chosen.history_fd};
    for (int kind, index = 0; (kind = getopt_long(argc, argv, "", options, &index)) != -1;) {
        if (kind == 'n') {
            *numbers[index] = parse_number(options[index].name, optarg);
        } else if (kind == 't') {
            chosen.topology = parse_topology(optarg);
        } else if (kind == 'k') {
            chosen.keeps_roles = true;
        } else if (kind == 's') {
            chosen.soaks = true;
        } else {
            fputs(usage, kind == 'h' ? stdout : stderr);
            exit(kind == 'h' ? EXIT_SUCCESS : EXIT_USAGE);
        }
    }
    if (optind < argc)
        errx(EXIT_USAGE, "unexpected argument '%s'; see --help", argv[optind]);
    if (chosen.seconds == UINT64_MAX)
        chosen.seconds = chosen.soaks ? 1200 : 300;
    if (chosen.soaks) {
        chosen.rounds = 1;
        chosen.round_ms = chosen.seconds * 1000;
    }
    return chosen;
}

static void start_servers(deployment *servers, const topology *layout)
{
    static const char *const arguments[] = {"--maxmemory-policy", "volatile-random", NULL};
    if (!deployment_start(servers, (deployment_plan){layout->shape, layout->tls, arguments}))
        errx(EXIT_FAILURE, "cannot start the servers: %s", servers->error);
}

typedef struct totals {
    uint64_t tallies[TALLY_KINDS];
    uint64_t rounds, violations, abandoned;
} totals;

static void add_round(totals *sum, const round_plan *plan, const round_outcome *outcome,
                      const deployment *servers)
{
    sum->rounds++;
    sum->violations += outcome->violated;
    sum->abandoned += outcome->servers_failed;
    for (size_t kind = 0; kind < TALLY_KINDS; kind++)
        sum->tallies[kind] += outcome->tallies[kind];
    if (outcome->servers_failed)
        printf("  cut short, since the servers did not do as told: %s\n", servers->error);
    if (outcome->violated || outcome->servers_failed)
        print_round_faults();
    if (outcome->violated)
        printf("  repeat with: ./dev torture --seed %" PRIu64 " --topology %s %s\n", plan->seed,
               topologies[plan->topology].name, plan->soaks ? "--soak" : "--rounds 1");
}

static void print_totals(const totals *sum)
{
    const uint64_t *tallies = sum->tallies;
    printf(
        "\n%12" PRIu64 " reads\n%12" PRIu64 " writes\n%12" PRIu64 " syncs and flushes\n%12" PRIu64
        " more calls that failed or found nothing in L1\n%12" PRIu64
        " invalidations that were traced to their write\n\n",
        tallies[READS], tallies[WRITES], tallies[SYNCS], tallies[UNANSWERED], tallies[MARKS_HEARD]);
    uint64_t faults = print_fault_totals();
    printf("\n%" PRIu64 " operations and %" PRIu64 " faults in %" PRIu64 " rounds (%" PRIu64
           " cut short): %" PRIu64 " violations\n",
           tallies[READS] + tallies[WRITES] + tallies[SYNCS], faults, sum->rounds, sum->abandoned,
           sum->violations);
}

static int direct(const choices *chosen)
{
    static deployment servers;
    unsigned running = TOPOLOGY_COUNT;
    totals sum = {0};
    for (uint64_t start_ms = now_ms(); !interrupted && sum.rounds < chosen->rounds &&
                                       now_ms() - start_ms < chosen->seconds * 1000;) {
        round_plan plan =
            (chosen->soaks ? plan_soak : plan_round)(chosen->seed + sum.rounds, chosen->topology);
        plan_print(&plan);
        if (running != plan.topology) {
            deployment_stop(&servers);
            start_servers(&servers, &topologies[plan.topology]);
        }
        round_outcome outcome = run_round(&servers, &plan, chosen->round_ms, chosen->keeps_roles);
        add_round(&sum, &plan, &outcome, &servers);
        running = outcome.servers_failed ? TOPOLOGY_COUNT : plan.topology;
    }
    deployment_stop(&servers);
    print_totals(&sum);
    return sum.violations == 0 && sum.abandoned < sum.rounds ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    choices chosen = parse_arguments(argc, argv);
    setvbuf(stdout, NULL, _IOLBF, 0);
    signal(SIGPIPE, SIG_IGN);
    /* An interrupt ends the run after its round, so that the servers' files are removed. */
    signal(SIGINT, interrupt);
    if (chosen.client >= DIRECTOR)
        return direct(&chosen);
    history_attach((int)chosen.history_fd);
    if (chosen.client == PLAIN_CLIENT)
        run_plain_client();
    else if (past->plan.soaks)
        run_soak_client();
    else
        run_cache_client((unsigned)chosen.client);
    return EXIT_SUCCESS;
}
