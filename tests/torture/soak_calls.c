/* The soak's calls. Every value is its key, so no history is needed, and keys can be ever new. */
#include "soak.h"

#include "unit.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
    TTL_MS = 2000,
    RECENT_KEYS = 8,
    HITS_IN_A_ROW = 50,
    LONGEST_LAG_MS = 50
};

typedef struct soak_key {
    char text[NAME_SIZE];
    l1_bytes name;
} soak_key;

/* A key is in use for a moment, and never again. Some are in the slots that faults move. */
static l1_bytes pick(worker *self, const char *kind, soak_key *key)
{
    static _Atomic uint64_t picks;
    uint64_t number = picks++ / 16 + draw(&self->random, RECENT_KEYS);
    if (number % 4 == 0)
        snprintf(key->text, NAME_SIZE, "%s:{%" PRIu64 ".%" PRIu64 "}:%" PRIu64, kind,
                 past->plan.seed, number / 4 % GROUP_COUNT, number);
    else
        snprintf(key->text, NAME_SIZE, "%s:%" PRIu64, kind, number);
    return key->name = l1_str(key->text);
}

static void finish(worker *self, l1_bytes name, l1_value *value)
{
    if (tally(self, READS, value->status) && value->data &&
        (value->len != name.len || memcmp(value->data, name.data, name.len) != 0))
        violation("%s has a value that nobody wrote", (const char *)name.data);
    l1_release(value);
}

/* ---- The origin, which keeps nothing ---- */

static unsigned roll(unsigned bound)
{
    uint64_t random = history_now();
    return draw(&random, bound);
}

static l1_status load_name(void *tags, l1_bytes name, l1_load *load)
{
    unsigned choice = roll(64);
    if (choice == 0)
        return l1_load_fail(load, "the origin failed");
    if (choice < 8 || is_counter(name))
        return L1_NOT_FOUND;
    if (tags)
        l1_load_add_tag(load, name);
    return l1_load_set_value(load, name);
}

static l1_status store_nothing(void *context, l1_batch *batch)
{
    (void)context;
    unsigned choice = roll(64);
    if (choice == 1)
        l1_batch_reject(batch, 0, "the origin refused");
    return choice == 0 ? l1_batch_fail(batch, "the origin failed") : L1_OK;
}

l1_source *open_soaked_source(l1_cache *cache, const char *name, uint32_t flags)
{
    l1_source_options options = {.size = sizeof options,
                                 .name = name,
                                 .flags = flags,
                                 .load = load_name,
                                 .store = store_nothing,
                                 .context = flags & L1_USE_TAGS ? cache : NULL,
                                 .ttl_ms = 10,
                                 .stale_ms = TTL_MS,
                                 .negative_ttl_ms = TTL_MS,
                                 .timeout_ms = past->plan.timeout_ms,
                                 .lease_ms = past->plan.staleness_ms,
                                 .max_loads_per_second = 10000,
                                 .refresh_threads = 1,
                                 .filter_keys = flags & L1_EXCLUSIVE_KEYS ? 1000 : 0,
                                 .double_delete_ms = LONGEST_LAG_MS,
                                 .gather_ms = flags & L1_WRITE_BEHIND ? LONGEST_LAG_MS : 0,
                                 .close_timeout_ms = L1_OFF,
                                 .flush_interval_ms = LONGEST_LAG_MS};
    l1_source *source;
    if (l1_source_open(cache, &options, &source) != L1_OK)
        errx(EXIT_FAILURE, "cannot open a source: %s", l1_last_error());
    return source;
}

/* ---- Calls ---- */

static void use_strings(worker *self)
{
    soak_key keys[3];
    l1_bytes names[] = {pick(self, "string", &keys[0]), pick(self, "string", &keys[1])};
    l1_value values[COUNT_OF(names)];
    l1_write_options how = {.size = sizeof how, .ttl_ms = TTL_MS};
    tally(self, WRITES,
          roll(4) ? l1_mset(self->cache, names, names, COUNT_OF(names), &how, NULL)
                  : l1_del(self->cache, names[0]));
    pick(self, "string", &keys[2]);
    l1_prefetch(self->cache, &keys[2].name, 1);
    l1_mget(self->cache, names, COUNT_OF(names), values);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        finish(self, names[i], &values[i]);
    for (unsigned i = 0; i < HITS_IN_A_ROW && values[0].status >= L1_OK; i++) {
        l1_get(self->cache, names[0], values);
        finish(self, names[0], values);
    }
}

static void use_commands(worker *self)
{
    static const char script[] = "redis.call('HSET', KEYS[1], 'f', KEYS[1]) "
                                 "return redis.call('PEXPIRE', KEYS[1], 2000)";
    soak_key key;
    l1_value value;
    l1_bytes words[] = {l1_str("EVAL"), l1_str(script), l1_str("1"), pick(self, "hash", &key)};
    if (roll(2)) {
        tally(self, WRITES, l1_command(self->cache, words, COUNT_OF(words), &value));
        l1_release(&value);
    }
    l1_hget(self->cache, key.name, FIELD, &value);
    finish(self, key.name, &value);
    tally(self, READS, l1_hgetall(self->cache, key.name, &value));
    l1_release(&value);
}

static l1_source *pick_row(worker *self, soak_key *key)
{
    bool is_behind = roll(2);
    pick(self, is_behind ? "behind" : "row", key);
    return is_behind ? self->behind : self->through;
}

static void read_rows(worker *self)
{
    soak_key key;
    l1_source *source = pick_row(self, &key);
    l1_value value;
    l1_load *ticket = NULL;
    if (roll(4))
        l1_source_mget(source, &key.name, 1, &value);
    else
        l1_source_get_or_ticket(source, key.name, NULL, &value, &ticket);
    if (ticket && roll(4))
        l1_ticket_finish(ticket, load_name(NULL, key.name, ticket));
    else
        l1_ticket_abandon(ticket);
    finish(self, key.name, &value);
}

static void write_rows(worker *self)
{
    soak_key key;
    l1_source *source = pick_row(self, &key);
    unsigned choice = roll(8);
    if (choice == 0)
        tally(self, WRITES, l1_source_delete_from_origin(source, key.name));
    else if (choice == 1)
        tally(self, WRITES, l1_source_invalidate(source, &key.name, 1));
    else if (choice == 2)
        tally(self, WRITES, l1_source_increment(self->behind, pick(self, "count", &key), 1, NULL));
    else if (choice == 4)
        tally(self, WRITES, l1_source_increment_later(self->behind, pick(self, "count", &key), 1));
    else if (choice == 3 && source == self->through && self->has_tags)
        tally(self, WRITES, l1_source_invalidate_tag(source, key.name, 0));
    else
        tally(self, WRITES, l1_source_put(source, key.name, key.name));
}

static void release_values(void *context, const l1_result *result)
{
    (void)context;
    for (size_t i = 0; i < result->count; i++)
        l1_release(&result->values[i]);
}

/* Nothing waits for these calls, so later ones and the loop's close find them pending. */
static void start_loop_calls(worker *self)
{
    soak_key key;
    l1_value values[3] = {0};
    l1_call call = L1_CALL_INIT(release_values, NULL);
    l1_write_options how = {.size = sizeof how, .ttl_ms = TTL_MS};
    l1_loop_get(self->loop, pick(self, "string", &key), NULL, &values[0], &call);
    l1_loop_set(self->loop, key.name, key.name, &how, &call);
    l1_bytes words[] = {l1_str("HGETALL"), pick(self, "hash", &key)};
    l1_loop_command(self->loop, words, COUNT_OF(words), NULL, &values[1], &call);
    if (l1_loop_pending(self->loop) < 32) {
        l1_source *source = pick_row(self, &key);
        l1_loop_source_get(self->loop, source, key.name, NULL, &values[2], &call);
        l1_loop_source_put(self->loop, source, key.name, key.name, NULL, &call);
        l1_loop_sync(self->loop, &call);
    }
    if (roll(8) == 0)
        l1_loop_cancel(self->loop, call.id - roll(4));
    release_values(NULL, &(l1_result){.values = values, .count = COUNT_OF(values)});
}

static void ignore_finding(void *context, const l1_finding *finding)
{
    (void)context;
    (void)finding;
}

/* The filter stays unbuilt, or it would deny the new keys. */
static void do_chores(worker *self)
{
    soak_key key;
    l1_value text;
    l1_rebuild *rebuild;
    l1_render_metrics(&self->cache, 1, &text);
    l1_release(&text);
    l1_check_server(self->cache, L1_WRITE_BEHIND, ignore_finding, NULL);
    tally(self, SYNCS, l1_source_retry_set_aside(self->behind, NULL, 0));
    tally(self, SYNCS, l1_source_flush(self->behind, 0));
    tally(self, WRITES, l1_source_invalidate_prefix(self->through, pick(self, "row", &key), 0));
    if (!self->has_tags && l1_rebuild_begin(self->through, &rebuild) == L1_OK) {
        l1_rebuild_add(rebuild, key.name);
        l1_rebuild_abandon(rebuild);
    }
}

static void sync_up(worker *self)
{
    sync_cache(self);
}

void make_soak_call(worker *self)
{
    static void (*const calls[])(worker *) = {use_strings, use_commands,     read_rows, read_rows,
                                              write_rows,  start_loop_calls, sync_up};
    (roll(256) ? calls[roll(COUNT_OF(calls))] : do_chores)(self);
    l1_loop_run(self->loop);
}
