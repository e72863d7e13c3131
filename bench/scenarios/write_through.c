/* Processes write and read the same keys at once. Whenever they rest, every tier must agree. */
#include "scenarios/scenario.h"

#include "common/meters.h"
#include "fleet/fleet.h"
#include "fleet/shared.h"
#include "harness/cache.h"
#include "harness/commands.h"
#include "harness/staleness.h"
#include "harness/target.h"

#include <stdlib.h>

enum {
    /* Out of 20 operations. */
    DELETES = 1,
    PUTS = 9,
    OPERATION_KINDS = 20,
    LONGEST_PAUSE_NS = 200000
};

/* In shared memory. */
struct contest {
    size_t rounds, operations;
    _Atomic uint32_t last_version;
    _Atomic uint64_t writes, held_by_redis, wrong_in_redis, wrong_reads;
};

static unsigned short seed[3]; /* each process has one thread */

/* Lets another writer reach the origin later and Redis sooner. */
static void pause_after_commit(void)
{
    sleep_until(now_ns() + (uint64_t)nrand48(seed) % LONGEST_PAUSE_NS);
}

static l1_status store_and_pause(void *context, l1_batch *batch)
{
    l1_status status = origin_store(context, batch);
    pause_after_commit();
    return status;
}

static void write_key(struct reader *writer, size_t number, bool deleting)
{
    struct contest *contest = writer->context;
    l1_bytes key = keyset_key(writer->keys, number);
    char bytes[DEFAULT_VALUE_SIZE];
    l1_bytes value = {bytes, sizeof bytes};
    stamp_value(bytes, sizeof bytes, (uint32_t)number, ++contest->last_version);
    contest->writes++;
    if (writer->source) {
        cache_require(deleting ? l1_source_delete_from_origin(writer->source, key)
                               : l1_source_put(writer->source, key, value),
                      "a write");
        return;
    }
    if (deleting)
        origin_delete(key);
    else
        origin_write(key, value);
    pause_after_commit();
    cache_require(deleting ? l1_del(writer->cache, key)
                           : l1_set(writer->cache, key, value, writer->ttl_ms),
                  "a write");
}

static void check_redis(const struct reader *reader)
{
    struct contest *contest = reader->context;
    redisContext *redis = target_connect();
    for (size_t number = 0; number < reader->keys->count; number++) {
        l1_bytes key = keyset_key(reader->keys, number);
        redisReply *reply = command_get(redis, key);
        l1_bytes row = origin_peek(key);
        if (reply->str) {
            contest->held_by_redis++;
            contest->wrong_in_redis +=
                !row.data || row.len != reply->len || memcmp(row.data, reply->str, row.len) != 0;
        }
        freeReplyObject(reply);
    }
    redisFree(redis);
}

static void check_reads(struct reader *reader)
{
    struct contest *contest = reader->context;
    cache_require(l1_sync(reader->cache), "l1_sync");
    for (size_t number = 0; number < reader->keys->count; number++) {
        int64_t read = reader_read(reader, number);
        l1_bytes row = origin_peek(keyset_key(reader->keys, number));
        contest->wrong_reads += read != reader_version_of(reader, number, row);
    }
}

/* Only a key's last writes show at rest, so the work is cut into rounds and each is checked. */
static void race(struct reader *reader)
{
    const struct contest *contest = reader->context;
    seed[2] = (unsigned short)reader->number;
    size_t operation = reader->number;
    for (size_t round = 1; round <= contest->rounds; round++) {
        for (; operation < contest->operations * round / contest->rounds;
             operation += reader->count) {
            /* All go over the keys in the same order, so that they meet. */
            size_t key = operation / reader->count % reader->keys->count;
            long kind = nrand48(seed) % OPERATION_KINDS;
            if (kind < DELETES + PUTS)
                write_key(reader, key, kind < DELETES);
            else
                reader_read(reader, key);
        }
        fleet_meet();
        if (reader->number == 0)
            check_redis(reader);
        fleet_meet();
        check_reads(reader);
        fleet_meet();
    }
}

/* Returns whether some tier disagreed with the origin. */
static bool run_case(const char *name, const struct settings *settings, const struct keyset *keys,
                     report *results)
{
    struct contest *contest = shared_allocate(sizeof *contest);
    contest->rounds = settings->rounds;
    contest->operations = settings->operations;
    origin_create(keys, keys->count, 0);
    struct fleet_plan plan = {.name = name,
                              .processes = settings->processes,
                              .threads = 1,
                              .keys = keys,
                              .source = reader_source_options(target_ttl_ms()),
                              .plain = strcmp(name, "plain") == 0,
                              .context = contest,
                              .work = race};
    plan.source.store = store_and_pause;
    if (strcmp(name, "delete-on-put") == 0)
        plan.source.flags |= L1_DELETE_ON_PUT;
    fleet_run(&plan, results);
    report_fields *row = report_row(results, "at_rest");
    report_text(row, "case", name);
    report_number(row, "writes", (double)contest->writes);
    report_number(row, "keys_checked", (double)(settings->rounds * keys->count));
    report_number(row, "in_redis", (double)contest->held_by_redis);
    report_number(row, "wrong_in_redis", (double)contest->wrong_in_redis);
    report_number(row, "wrong_reads", (double)contest->wrong_reads);
    bool disagreed = contest->wrong_in_redis + contest->wrong_reads > 0;
    fleet_reset_redis();
    origin_destroy();
    shared_free(contest, sizeof *contest);
    return disagreed && !plan.plain;
}

static const char *run_write_through(const struct settings *settings, report *results)
{
    static const char *const cases[] = {"plain", "source", "delete-on-put"};
    struct keyset keys = target_keyset(settings->keys, DEFAULT_VALUE_SIZE);
    bool disagreed = false;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (is_selected(settings->only_case, cases[i]))
            disagreed |= run_case(cases[i], settings, &keys, results);
    }
    keyset_free(&keys);
    report_note(results, "plain: without a source; a write is a query and then l1_set or l1_del.");
    report_note(results,
                "wrong_in_redis: of those that Redis held, values that were not SQLite's.");
    report_note(results, "wrong_reads: reads at rest, by every process after an l1_sync, that did "
                         "not give SQLite's row.");
    return disagreed ? "after write-through puts, the cache disagreed with the origin" : NULL;
}

const struct scenario write_through_scenario = {
    .name = "write-through",
    .summary = "whether every tier agrees with the origin after writers have raced",
    .method =
        "All processes go over the same keys in the same order: 45% puts, 5% deletes, 50% reads.\n"
        "A writer pauses for up to 0.2 ms between SQLite and the cache. After each round they\n"
        "rest, and Redis and every process's reads are compared with SQLite.\n",
    .options = "tracking case processes keys operations rounds",
    .cases = "plain source delete-on-put",
    .defaults =
        {.tracking = "optin", .processes = 4, .keys = 100, .operations = 100000, .rounds = 250},
    .run = run_write_through};
