/* Prints what l1_check_server finds. */
#include "scenarios/check.h"
#include "scenarios/scenario.h"

#include "harness/cache.h"
#include "harness/target.h"

#include <stdio.h>

struct listing {
    report *results;
    size_t findings;
};

static void list_finding(void *context, const l1_finding *finding)
{
    struct listing *listing = context;
    report_fields *row = report_row(listing->results, "server_check");
    report_text(row, "server", finding->server);
    report_text(row, "kind", "problem");
    report_text(row, "text", finding->problem);
    row = report_row(listing->results, "server_check");
    report_text(row, "server", finding->server);
    report_text(row, "kind", "remedy");
    report_text(row, "text", finding->remedy);
    listing->findings++;
}

static l1_status list_findings(uint32_t source_flags, struct listing *listing)
{
    l1_cache *cache = target_open_cache(0, 0);
    l1_status status = l1_check_server(cache, source_flags, list_finding, listing);
    l1_close(cache);
    return status;
}

void report_server_check(report *results)
{
    if (list_findings(0, &(struct listing){results, 0}) == L1_OK)
        return;
    char note[512];
    snprintf(note, sizeof note, "The server's set-up could not be checked: %s", l1_last_error());
    report_note(results, note);
}

static const char *run_check(const struct settings *settings, report *results)
{
    struct listing listing = {results, 0};
    uint32_t flags =
        (settings->write_behind ? L1_WRITE_BEHIND : 0U) | (settings->tags ? L1_USE_TAGS : 0U);
    cache_require(list_findings(flags, &listing), "l1_check_server");
    report_number(report_row(results, "summary"), "findings", (double)listing.findings);
    return NULL;
}

const struct scenario check_scenario = {
    .name = "check",
    .summary = "what in a server's set-up will hurt, and how to fix it",
    .method = "Prints the findings of l1_check_server for every primary, and changes nothing. The\n"
              "URL may be any that the library takes. Findings do not change the exit status.\n",
    .options = "url write-behind tags",
    .run = run_check};
