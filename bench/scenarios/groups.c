/* Invalidating many keys by tag or by prefix, and how long any one command holds Redis up. */
#include "scenarios/scenario.h"

#include "common/fatal.h"
#include "common/meters.h"
#include "common/progress.h"
#include "fleet/fleet.h"
#include "harness/cache.h"
#include "harness/commands.h"
#include "harness/target.h"

#include <math.h>
#include <stdlib.h>

#define GROUP "group:"
#define BYSTANDERS "other:"

enum {
    LOGGED_FROM_US = 20,
    TIMEOUT_MS = 600000
};

struct group_case {
    const char *name;
    uint32_t flags;
    void (*invalidate)(l1_source *source, redisContext *redis);
};

static void by_tag(l1_source *source, redisContext *redis)
{
    (void)redis;
    cache_require(l1_source_invalidate_tag(source, l1_str(GROUP), TIMEOUT_MS), "invalidating");
}

static void by_prefix(l1_source *source, redisContext *redis)
{
    (void)redis;
    cache_require(l1_source_invalidate_prefix(source, l1_str(GROUP), TIMEOUT_MS), "invalidating");
}

static void by_script(l1_source *source, redisContext *redis)
{
    (void)source;
    freeReplyObject(command_reply(
        redis, "EVAL %s 0 %s",
        "for _, key in ipairs(redis.call('KEYS', ARGV[1])) do redis.call('UNLINK', key) end",
        GROUP "*"));
}

/* A key's tag is its prefix. Only the group has rows. */
static l1_status load_tagged(void *context, const l1_bytes *keys, l1_load *const *loads,
                             size_t count)
{
    const struct group_case *current = context;
    for (size_t i = 0; i < count; i++) {
        if (current->flags & L1_USE_TAGS)
            l1_load_add_tag(loads[i], (l1_bytes){keys[i].data, keys[i].len - KEY_DIGITS});
        l1_bytes row = origin_query(keys[i]);
        l1_load_set_value(loads[i], row.data ? row : l1_str("a bystander"));
    }
    return L1_OK;
}

struct presence {
    double in_redis, in_l1;
};

static struct presence count_present(l1_cache *cache, redisContext *redis,
                                     const struct keyset *keys)
{
    struct presence present = {0, 0};
    cache_require(l1_sync(cache), "l1_sync");
    for (size_t next = 0; next < keys->count;) {
        l1_bytes words[KEYS_PER_COMMAND + 1] = {l1_str("EXISTS")};
        size_t count = 1;
        for (; count <= KEYS_PER_COMMAND && next < keys->count; count++) {
            l1_value value;
            words[count] = keyset_key(keys, next++);
            present.in_l1 += l1_peek(cache, words[count], &value) == L1_OK;
            l1_release(&value);
        }
        command_append(redis, words, count);
        redisReply *reply = command_next_reply(redis);
        present.in_redis += (double)reply->integer;
        freeReplyObject(reply);
    }
    return present;
}

static void report_slow_log(redisContext *redis, report_fields *row)
{
    redisReply *log = command_reply(redis, "SLOWLOG GET %d", INT32_MAX);
    struct histogram *durations = must_allocate(1, sizeof *durations);
    const redisReply *slowest = NULL;
    for (size_t i = 0; i < log->elements; i++) {
        const redisReply *entry = log->element[i];
        histogram_add(durations, (uint64_t)entry->element[2]->integer);
        if (!slowest || entry->element[2]->integer > slowest->element[2]->integer)
            slowest = entry;
    }
    report_number(row, "logged", (double)log->elements);
    report_number(row, "p99_ms", histogram_percentile(durations, 99) / 1e3);
    report_number(row, "slowest_ms", slowest ? (double)slowest->element[2]->integer / 1e3 : NAN);
    report_text(row, "slowest", slowest ? slowest->element[3]->element[0]->str : "-");
    free(durations);
    freeReplyObject(log);
}

/* Returns whether the group is gone, and nothing else. */
static bool run_case(const struct group_case *current, const struct keyset *group,
                     const struct keyset *bystanders, report *results)
{
    progress_stage("%s", current->name);
    l1_source_options options = reader_source_options(target_ttl_ms());
    options.flags = current->flags;
    options.load = NULL;
    options.load_many = load_tagged;
    options.context = (void *)current;
    l1_cache *holder = target_open_cache(2 * cache_budget_for(group), 0);
    l1_source *reading = cache_open_source(holder, &options);
    /* The first pass loads, and the second fills L1. */
    for (int pass = 0; pass < 2; pass++) {
        cache_warm_source(reading, group);
        cache_warm_source(reading, bystanders);
    }
    redisContext *redis = target_connect();
    struct presence before = count_present(holder, redis, group);
    l1_cache *cache = target_open_cache(0, 0);
    l1_source *invalidating = cache_open_source(cache, &options);

    freeReplyObject(command_reply(redis, "CONFIG SET slowlog-max-len %d", INT32_MAX));
    freeReplyObject(command_reply(redis, "CONFIG SET slowlog-log-slower-than %d", LOGGED_FROM_US));
    freeReplyObject(command_reply(redis, "SLOWLOG RESET"));
    uint64_t start_ns = now_ns();
    current->invalidate(invalidating, redis);
    report_fields *row = report_row(results, "cases");
    report_text(row, "case", current->name);
    report_number(row, "total_ms", (double)(now_ns() - start_ns) / 1e6);
    report_slow_log(redis, row);

    struct presence after = count_present(holder, redis, group);
    double others_lost =
        (double)bystanders->count - count_present(holder, redis, bystanders).in_redis;
    row = report_row(results, "keys");
    report_text(row, "case", current->name);
    report_number(row, "redis_before", before.in_redis);
    report_number(row, "redis_after", after.in_redis);
    report_number(row, "l1_before", before.in_l1);
    report_number(row, "l1_after", after.in_l1);
    report_number(row, "others_lost", others_lost);
    l1_source_close(invalidating);
    l1_close(cache);
    redisFree(redis);
    l1_source_close(reading);
    l1_close(holder);
    fleet_reset_redis();
    return after.in_redis + after.in_l1 + others_lost == 0;
}

static const char *run_groups(const struct settings *settings, report *results)
{
    static const struct group_case cases[] = {
        {"script", 0, by_script}, {"tag", L1_USE_TAGS, by_tag}, {"prefix", 0, by_prefix}};
    struct keyset group = keyset_make(GROUP, KEY_DIGITS, settings->keys, DEFAULT_VALUE_SIZE);
    struct keyset bystanders =
        keyset_make(BYSTANDERS, KEY_DIGITS, settings->keys / 10 + 1, DEFAULT_VALUE_SIZE);
    origin_create(&group, group.count, 0);
    origin_connect();
    bool exact = true;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (is_selected(settings->only_case, cases[i].name))
            exact &= run_case(&cases[i], &group, &bystanders, results);
    }
    origin_disconnect();
    origin_destroy();
    keyset_free(&bystanders);
    keyset_free(&group);
    report_note(results, "script: KEYS and UNLINK in one Lua script, without the library.");
    report_note(results, "logged: SLOWLOG entries, from 20 microseconds up. Their times include "
                         "any wait for a core.");
    return exact ? NULL : "an invalidation left keys of its group, or removed others";
}

const struct scenario groups_scenario = {
    .name = "groups",
    .summary = "the slowest Redis command while a tag or a prefix is invalidated",
    .method = "One cache loads the keys from SQLite and holds them, with a tenth as many others\n"
              "beside them. A second cache invalidates the group, while Redis keeps its SLOWLOG.\n",
    .options = "case keys",
    .cases = "script tag prefix",
    .defaults = {.keys = 100000},
    .run = run_groups};
