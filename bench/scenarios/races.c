/* A load reads a row, another process changes it, and only then does the load try to store it. */
#include "scenarios/scenario.h"

#include "fleet/fleet.h"
#include "fleet/shared.h"
#include "harness/cache.h"
#include "harness/commands.h"
#include "harness/staleness.h"
#include "harness/target.h"

#include <semaphore.h>

enum change {
    UPDATE_AND_INVALIDATE,
    UPDATE_AND_SET,
    DELETE_AND_INVALIDATE,
    CHANGE_COUNT
};

/* In shared memory. */
struct duel {
    sem_t row_read, row_changed;
    uint64_t old_reads;
};

static void await(sem_t *signal)
{
    while (sem_wait(signal) != 0)
        ;
}

static void let_the_writer_overtake(struct reader *reader)
{
    struct duel *duel = reader->context;
    reader->after_query = NULL;
    sem_post(&duel->row_read);
    await(&duel->row_changed);
}

static void load_slowly(struct reader *reader, size_t key)
{
    struct duel *duel = reader->context;
    reader->after_query = let_the_writer_overtake;
    reader_read(reader, key);
    /* A read that failed before its query must not leave the writer waiting. */
    if (reader->after_query)
        let_the_writer_overtake(reader);
    cache_require(l1_sync(reader->cache), "l1_sync");
    duel->old_reads += reader_read(reader, key) == 0;
}

static void overtake(struct reader *writer, size_t number)
{
    struct duel *duel = writer->context;
    enum change change = (enum change)(number % CHANGE_COUNT);
    l1_bytes key = keyset_key(writer->keys, number);
    char bytes[DEFAULT_VALUE_SIZE];
    l1_bytes value = {bytes, sizeof bytes};
    stamp_value(bytes, sizeof bytes, (uint32_t)number, 1);
    await(&duel->row_read);
    if (change == DELETE_AND_INVALIDATE)
        origin_delete(key);
    else
        origin_write(key, value);
    if (change == UPDATE_AND_SET)
        cache_require(l1_set(writer->cache, key, value, writer->ttl_ms), "l1_set");
    else if (writer->source)
        cache_require(l1_source_invalidate(writer->source, &key, 1), "l1_source_invalidate");
    else
        cache_require(l1_del(writer->cache, key), "l1_del");
    sem_post(&duel->row_changed);
}

static void race(struct reader *reader)
{
    for (size_t key = 0; key < reader->keys->count; key++)
        (reader->number == 0 ? load_slowly : overtake)(reader, key);
}

static uint64_t count_old_values(const struct keyset *keys)
{
    redisContext *redis = target_connect();
    uint64_t count = 0;
    for (size_t key = 0; key < keys->count; key++) {
        redisReply *reply = command_get(redis, keyset_key(keys, key));
        count += judge_read((l1_bytes){reply->str, reply->len}, keys->value_len,
                            (struct stamp){(uint32_t)key, 1}) == READ_STALE;
        freeReplyObject(reply);
    }
    redisFree(redis);
    return count;
}

/* Returns whether an old value survived. */
static bool run_case(const char *name, bool plain, const struct keyset *keys, report *results)
{
    struct duel *duel = shared_allocate(sizeof *duel);
    sem_init(&duel->row_read, true, 0);
    sem_init(&duel->row_changed, true, 0);
    origin_create(keys, keys->count, 0);
    struct fleet_plan plan = {.name = name,
                              .processes = 2,
                              .threads = 1,
                              .keys = keys,
                              .source = reader_source_options(target_ttl_ms()),
                              .plain = plain,
                              .context = duel,
                              .work = race};
    const struct fleet_outcome *seen = fleet_run(&plan, results);
    uint64_t old_stored = count_old_values(keys);
    uint64_t old_reads = duel->old_reads;
    report_number(seen->row, "fenced", (double)seen->fenced);
    report_number(seen->row, "old_stored", (double)old_stored);
    report_number(seen->row, "old_reads", (double)old_reads);
    fleet_reset_redis();
    origin_destroy();
    shared_free(duel, sizeof *duel);
    return old_stored + old_reads > 0;
}

static const char *run_races(const struct settings *settings, report *results)
{
    struct keyset keys = target_keyset(settings->keys, DEFAULT_VALUE_SIZE);
    if (is_selected(settings->only_case, "plain"))
        run_case("plain", true, &keys, results);
    bool lost =
        is_selected(settings->only_case, "source") && run_case("source", false, &keys, results);
    keyset_free(&keys);
    report_note(results, PLAIN_NOTE);
    report_note(results, "old_stored: keys for which Redis holds the replaced row at the end.");
    report_note(results, "old_reads: times that a second read, after the race and an l1_sync, "
                         "returned that row.");
    return lost ? "a source kept a value that had been overtaken" : NULL;
}

const struct scenario races_scenario = {
    .name = "races",
    .summary = "old values left in the cache when a write overtakes a slow load",
    .method =
        "For each key, one process misses and queries SQLite, and is held there until another\n"
        "has changed the row and told the cache. The changes take turns: an update and an\n"
        "invalidation, an update and an l1_set, a delete and an invalidation.\n",
    .options = "case keys",
    .cases = "plain source",
    .defaults = {.keys = 10000},
    .run = run_races};
