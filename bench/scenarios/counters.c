/*
 * Write-behind counters, whose writers and flushers keep being killed.
 *
 * Each writer adds to a bit field of its own in every counter, and goes over the counters in order.
 * So it knows what its field must be after each call, and checks that. If it dies in a call, its
 * successor reads the field to learn whether the call took effect, and repeats it if not. No
 * increment is left in doubt, and a lost one cannot be hidden by one that counts twice.
 */
#include "scenarios/scenario.h"

#include "common/fatal.h"
#include "common/meters.h"
#include "common/progress.h"
#include "fleet/fleet.h"
#include "fleet/shared.h"
#include "harness/cache.h"
#include "harness/target.h"

#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    COUNTER_BITS = 62,
    FIRST_COUNT = 7, /* of every field, in the origin */
    LARGEST_BATCH = 10000,
    LEASE_MS = 200,
    FLUSH_TIMEOUT_MS = 60000,
    DEFAULTS_SHARE = 5 /* the case with the default flushing makes a fifth of the increments */
};

/* In shared memory. */
struct books {
    const struct keyset *keys;
    size_t writers, operations;
    unsigned field_bits;
    l1_source_options source;
    _Atomic uint64_t flushers_killed, in_flight, in_flight_landed, wrong_totals;
    /* By writer: twice its finished calls, plus one during a call. One store, so never torn. */
    _Atomic uint64_t steps[];
};

static uint64_t quota_of(const struct books *books, size_t writer)
{
    return (books->operations + books->writers - 1 - writer) / books->writers;
}

/* A writer's field in a counter, after that writer's first `calls`. */
static uint64_t field_after(const struct books *books, uint64_t calls, size_t counter)
{
    return FIRST_COUNT + (calls + books->keys->count - 1 - counter) / books->keys->count;
}

static uint64_t field_of(const struct books *books, uint64_t total, size_t writer)
{
    return (total >> (writer * books->field_bits)) & ((UINT64_C(1) << books->field_bits) - 1);
}

static uint64_t parse_total(l1_bytes value)
{
    char text[24] = "";
    if (value.data)
        memcpy(text, value.data, MIN(value.len, sizeof text - 1));
    return strtoull(text, NULL, 10);
}

/* One flush in six dies before its commit, and one after it, before Redis has been told. */
static l1_status store_or_die(void *context, l1_batch *batch)
{
    struct books *books = context;
    unsigned short seed[3] = {0, (unsigned short)now_ns(), (unsigned short)getpid()};
    long fate = nrand48(seed) % 6;
    l1_status status = fate == 0 ? L1_OK : origin_store(NULL, batch);
    if (fate <= 1) {
        books->flushers_killed++;
        raise(SIGKILL);
    }
    return status;
}

/* Opening the cache took round trips, so Redis has by now run whatever the dead writer sent. */
static void settle_call_in_flight(struct books *books, l1_source *source, size_t writer)
{
    uint64_t call = books->steps[writer] / 2;
    size_t counter = call % books->keys->count;
    l1_value value;
    cache_require(l1_source_get(source, keyset_key(books->keys, counter), &value), "a read");
    uint64_t field = field_of(books, parse_total((l1_bytes){value.data, value.len}), writer);
    l1_release(&value);
    bool landed = field != field_after(books, call, counter);
    books->wrong_totals += landed && field != field_after(books, call + 1, counter);
    books->steps[writer] = 2 * (call + landed);
    books->in_flight++;
    books->in_flight_landed += landed;
}

static void run_writer(struct books *books, size_t writer)
{
    origin_connect();
    l1_cache *cache = target_open_cache(0, 0);
    l1_source *source = cache_open_source(cache, &books->source);
    if (books->steps[writer] % 2)
        settle_call_in_flight(books, source, writer);
    for (uint64_t call = books->steps[writer] / 2; call < quota_of(books, writer); call++) {
        size_t counter = call % books->keys->count;
        int64_t total;
        books->steps[writer] = 2 * call + 1;
        cache_require(l1_source_increment(source, keyset_key(books->keys, counter),
                                          INT64_C(1) << (writer * books->field_bits), &total),
                      "l1_source_increment");
        books->wrong_totals +=
            field_of(books, (uint64_t)total, writer) != field_after(books, call + 1, counter);
        books->steps[writer] = 2 * call + 2;
    }
    /* Only the last to finish flushes, so that there is one final flush and not one for each. */
    bool all_done = true;
    for (size_t other = 0; other < books->writers; other++)
        all_done = all_done && books->steps[other] == 2 * quota_of(books, other);
    if (all_done)
        cache_require(l1_source_flush(source, FLUSH_TIMEOUT_MS), "l1_source_flush");
    l1_source_close(source);
    l1_close(cache);
    origin_disconnect();
}

static pid_t start_writer(struct books *books, size_t writer)
{
    pid_t child = fleet_fork();
    if (child > 0)
        return child;
    run_writer(books, writer);
    _exit(EXIT_SUCCESS);
}

/* The writers go first, or each would complain of the server's end. */
static void abandon(const pid_t *children, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (children[i])
            kill(children[i], SIGKILL);
    }
    exit_if_interrupted();
}

/* Replaces each writer that is killed, until all have finished. Returns how many were. */
static uint64_t supervise(struct books *books, double kill_interval)
{
    unsigned short seed[3] = {0};
    pid_t *children = must_allocate(books->writers, sizeof *children);
    for (size_t i = 0; i < books->writers; i++)
        children[i] = start_writer(books, i);
    uint64_t killed = 0;
    uint64_t next_kill_ns = now_ns() + to_ns(kill_interval);
    for (size_t left = books->writers; left > 0;) {
        if (interrupted())
            abandon(children, books->writers);
        sleep_until(now_ns() + 2 * NS_PER_MILLISECOND);
        size_t victim = (size_t)nrand48(seed) % books->writers;
        /* One that has finished is spared: on a slow machine its last flush would never end. */
        if (now_ns() >= next_kill_ns && children[victim] &&
            books->steps[victim] < 2 * quota_of(books, victim)) {
            kill(children[victim], SIGKILL);
            next_kill_ns = now_ns() + to_ns(2 * erand48(seed) * kill_interval);
        }
        for (size_t i = 0; i < books->writers; i++) {
            int status;
            if (!children[i] || waitpid(children[i], &status, WNOHANG) != children[i])
                continue;
            if (status != 0 && !(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL))
                fatal("a writer failed");
            killed += status != 0;
            left -= status == 0;
            children[i] = status == 0 ? 0 : start_writer(books, i);
        }
    }
    free(children);
    return killed;
}

static void create_counters(const struct books *books)
{
    uint64_t total = 0;
    for (size_t writer = 0; writer < books->writers; writer++)
        total |= (uint64_t)FIRST_COUNT << (writer * books->field_bits);
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, total);
    origin_create(books->keys, 0, 0);
    origin_connect();
    for (size_t counter = 0; counter < books->keys->count; counter++)
        origin_write(keyset_key(books->keys, counter), l1_str(text));
    origin_disconnect();
}

/* Returns whether SQLite has counted each increment once. */
static bool audit(const struct books *books, report_fields *row)
{
    uint64_t lost = 0;
    uint64_t surplus = 0;
    origin_connect();
    for (size_t counter = 0; counter < books->keys->count; counter++) {
        uint64_t total = parse_total(origin_peek(keyset_key(books->keys, counter)));
        for (size_t writer = 0; writer < books->writers; writer++) {
            uint64_t due = field_after(books, quota_of(books, writer), counter);
            uint64_t found = field_of(books, total, writer);
            lost += MAX(due, found) - found;
            surplus += MAX(due, found) - due;
        }
    }
    origin_disconnect();
    report_number(row, "lost", (double)lost);
    report_number(row, "surplus", (double)surplus);
    report_number(row, "wrong_totals", (double)books->wrong_totals);
    return lost + surplus + books->wrong_totals == 0;
}

static bool report_case(const char *name, const struct books *books, uint64_t killed,
                        double seconds, report *results)
{
    double origin_writes = (double)origin_read_meter().writes;
    report_fields *row = report_row(results, "cases");
    report_text(row, "case", name);
    report_number(row, "increments", (double)books->operations);
    report_number(row, "per_s", (double)books->operations / seconds);
    report_number(row, "origin_writes", origin_writes);
    report_number(row, "times_fewer", (double)books->operations / origin_writes);
    bool exact = audit(books, row);
    row = report_row(results, "kills");
    report_text(row, "case", name);
    report_number(row, "processes", (double)killed);
    report_number(row, "mid_flush", (double)books->flushers_killed);
    report_number(row, "mid_call", (double)books->in_flight);
    report_number(row, "call_had_landed", (double)books->in_flight_landed);
    return exact;
}

static bool run_case(const char *name, bool coalescing, const struct settings *settings,
                     const struct keyset *keys, report *results)
{
    progress_stage("%s", name);
    size_t size = sizeof(struct books) + settings->processes * sizeof(uint64_t);
    struct books *books = shared_allocate(size);
    books->keys = keys;
    books->writers = settings->processes;
    books->operations = MAX(1, settings->operations / (coalescing ? 1 : DEFAULTS_SHARE));
    books->field_bits = (unsigned)(COUNTER_BITS / books->writers);
    if ((field_after(books, quota_of(books, 0), 0) + 1) >> books->field_bits)
        fatal_usage("a counter has too few bits for so many writers' counts; lower --processes or "
                    "--operations, or raise --keys");
    books->source = reader_source_options(target_ttl_ms());
    books->source.flags = L1_WRITE_BEHIND;
    books->source.store = store_or_die;
    books->source.context = books;
    books->source.lease_ms = LEASE_MS;
    books->source.close_timeout_ms = L1_OFF;
    books->source.max_pending_writes = keys->count > LARGEST_BATCH ? 2 * keys->count : 0;
    if (coalescing) {
        books->source.flush_batch_size = (uint32_t)MIN(2 * keys->count, LARGEST_BATCH);
        books->source.flush_interval_ms = (uint64_t)(settings->flush_interval * 1000);
    }
    create_counters(books);
    uint64_t start_ns = now_ns();
    uint64_t killed = supervise(books, settings->kill_interval);
    bool exact = report_case(name, books, killed, to_seconds(now_ns() - start_ns), results);
    fleet_reset_redis();
    origin_destroy();
    shared_free(books, size);
    return exact;
}

static const char *run_counters(const struct settings *settings, report *results)
{
    struct keyset keys = target_keyset(settings->keys, DEFAULT_VALUE_SIZE);
    bool exact = true;
    if (is_selected(settings->only_case, "coalescing"))
        exact &= run_case("coalescing", true, settings, &keys, results);
    if (is_selected(settings->only_case, "defaults"))
        exact &= run_case("defaults", false, settings, &keys, results);
    keyset_free(&keys);
    report_note(results, "lost, surplus: increments that SQLite lacks at the end, or has twice.");
    report_note(results, "wrong_totals: calls that returned a total with a wrong count of the "
                         "caller's own increments.");
    report_note(results, "origin_writes: rows given to SQLite, repeated ones included.");
    return exact ? NULL : "an increment was not counted exactly once";
}

const struct scenario counters_scenario = {
    .name = "counters",
    .summary = "write-behind increments, while writers and flushers are killed",
    .method =
        "Processes add to counters that start from SQLite's values. One at random gets SIGKILL\n"
        "every --kill-interval, and so does a third of the flushes, before or after the commit.\n"
        "Each writer has a bit field of its own in every counter, from which its successor learns\n"
        "whether a call in flight took effect. `coalescing` flushes every --flush-interval, in a\n"
        "batch that holds all counters; `defaults` makes a fifth of the increments, with the\n"
        "default interval and batch size. lease_ms is 200.\n",
    .options = "tracking case processes keys operations flush-interval kill-interval",
    .cases = "coalescing defaults",
    .defaults = {.tracking = "optin",
                 .processes = 4,
                 .keys = 1000,
                 .operations = 1000000,
                 .flush_interval = 10,
                 .kill_interval = 0.2},
    .run = run_counters};
