/* Loads, tickets, invalidations, puts and increments, through the sources. */
#include "worker.h"

#include "unit.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static _Atomic bool is_flusher_ready;
static _Thread_local worker *putter;
static _Thread_local write_record *put_under_way;

/* Threads seldom meet on one key by chance, so at times a write is overtaken on purpose. */
static l1_status store_through(void *context, l1_batch *batch)
{
    (void)context;
    (void)batch;
    unsigned key = put_under_way->key;
    origin_commit(put_under_way);
    if (draw(&putter->random, 3) == 0)
        write_row(putter, key);
    return L1_OK;
}

/* Likewise for a write that is being flushed. Only the flush thread uses this worker. */
static l1_status store_behind(void *context, l1_batch *batch)
{
    worker *flusher = context;
    l1_bytes name = l1_batch_get(batch, 0)->key;
    if (is_flusher_ready && past->phase == TURMOIL && !is_counter(name) &&
        draw(&flusher->random, 4) == 0) {
        write_behind_row(flusher, key_named(name));
        publish_tallies(flusher);
    }
    return origin_store(batch);
}

static l1_source *open_source(worker *self, const char *kind, l1_source_options options)
{
    l1_source *source;
    options.size = sizeof options;
    options.name = formatted("%s%" PRIu64, kind, past->plan.seed);
    if (l1_source_open(self->cache, &options, &source) != L1_OK)
        errx(EXIT_FAILURE, "cannot open a source: %s", l1_last_error());
    return source;
}

void open_sources(worker *self)
{
    static worker flusher;
    const round_plan *plan = &past->plan;
    l1_source_options options = {.flags = plan->source_flags,
                                 .load = origin_load,
                                 .load_many = self->client == 0 ? NULL : origin_load_many,
                                 .store = store_through,
                                 .ttl_ms = plan->source_ttl_ms,
                                 .stale_ms = plan->seed / 3 % 2 * plan->source_ttl_ms,
                                 .refresh_threads = self->client % 2,
                                 .timeout_ms = plan->timeout_ms,
                                 .lease_ms = plan->staleness_ms,
                                 .close_timeout_ms = L1_OFF};
    self->through = open_source(self, "through", options);
    options.flags = L1_WRITE_BEHIND | (plan->source_flags & L1_EXCLUSIVE_KEYS);
    options.store = store_behind;
    options.context = &flusher;
    options.flush_interval_ms = 20;
    options.flush_batch_size = 8;
    options.gather_ms = 10;
    flusher = *self;
    self->behind = flusher.behind = open_source(self, "behind", options);
    is_flusher_ready = true;
}

static l1_source_stats stats_of(l1_source *source)
{
    l1_source_stats stats = L1_SOURCE_STATS_INIT;
    l1_source_get_stats(source, &stats);
    return stats;
}

static l1_status count_load(void *context, l1_bytes name, l1_load *load)
{
    (void)context;
    past->stampede_loads[key_named(name)]++;
    usleep(2000);
    return l1_load_set_value(load, name);
}

void stampede(worker *self)
{
    l1_source_options options = {
        .load = count_load, .ttl_ms = L1_FOREVER, .lease_ms = 60000, .timeout_ms = 1000};
    l1_source *source = open_source(self, "stampede", options);
    for (unsigned i = 0; i < STAMPEDE_KEYS; i++) {
        l1_value value;
        uint64_t began = history_now();
        l1_source_get(source, l1_str(formatted("once:%" PRIu64 ":%02u", past->plan.seed, i)),
                      &value);
        /* On a machine this slow, the result may not have been stored in time. */
        if (!tally(self, READS, value.status) ||
            history_now() - began > past->plan.timeout_ms * NS_PER_MS)
            past->stampede_excused = true;
        l1_release(&value);
    }
    if (stats_of(source).offline_loads > 0)
        past->stampede_excused = true;
    l1_source_close(source);
}

static void end_ticket(worker *self, unsigned key, l1_load *ticket)
{
    unsigned choice = draw(&self->random, 8);
    if (choice == 0) {
        l1_ticket_abandon(ticket);
        return;
    }
    l1_status outcome = origin_load(NULL, key_name(key), ticket);
    if (choice < 5)
        (family_of(key) == ROWS ? write_row : write_behind_row)(self, key);
    l1_ticket_finish(ticket, outcome);
}

bool read_row(worker *self, unsigned key)
{
    static const l1_read_options unwilling_to_wait = {.size = sizeof unwilling_to_wait,
                                                      .flags = L1_BUSY_STALE | L1_BUSY_FAIL};
    l1_source *source = family_of(key) == ROWS ? self->through : self->behind;
    read_record reads[BATCH_SIZE];
    l1_value values[BATCH_SIZE];
    unsigned choice = draw(&self->random, 8);
    if (choice == 0) {
        l1_bytes names[BATCH_SIZE];
        begin_batch(self, "l1_source_mget", key, reads, names);
        if (draw(&self->random, 2))
            l1_source_mget(source, names, BATCH_SIZE, values);
        else
            l1_source_mget_with(source, names, BATCH_SIZE, &unwilling_to_wait, values);
        return finish_batch(self, reads, values);
    }
    bool by_ticket = choice < 3;
    l1_load *ticket = NULL;
    reads[0] =
        read_begin(self->client, by_ticket ? "l1_source_get_or_ticket" : "l1_source_get", key);
    if (by_ticket)
        l1_source_get_or_ticket(source, key_name(key), NULL, values, &ticket);
    else if (choice == 3)
        l1_source_get_with(source, key_name(key), &unwilling_to_wait, values);
    else
        l1_source_get(source, key_name(key), values);
    if (ticket)
        end_ticket(self, key, ticket);
    return finish_read(self, reads, values);
}

static l1_status put(l1_source *source, const write_record *write, bool with_tag)
{
    char buffer[VALUE_SIZE];
    l1_bytes name = key_name(write->key);
    l1_put_options how = {.size = sizeof how, .tags = &name, .tag_count = 1};
    return write->effect == REMOVES ? l1_source_delete_from_origin(source, name)
           : with_tag ? l1_source_put_with(source, name, value_of(write, buffer), &how)
                      : l1_source_put(source, name, value_of(write, buffer));
}

/* A put succeeds though Redis failed, and then only the statistics tell. */
static void write_through(worker *self, write_record *write)
{
    uint64_t failures = stats_of(self->through).cache_write_failures;
    putter = self;
    put_under_way = write;
    l1_status status = put(self->through, write, past->plan.source_flags & L1_USE_TAGS);
    if (tally(self, WRITES, status) && stats_of(self->through).cache_write_failures == failures)
        note_own_write(write);
}

void write_row(worker *self, unsigned key)
{
    enum {
        PUT,
        BY_KEY,
        BY_PREFIX,
        BY_TAG
    };
    static const char *const calls[] = {"write-through", "l1_source_invalidate",
                                        "invalidate_prefix", "invalidate_tag"};
    static const unsigned ways[] = {PUT,    PUT,    PUT,       PUT,    BY_KEY,
                                    BY_KEY, BY_KEY, BY_PREFIX, BY_TAG, BY_TAG};
    unsigned way = ways[draw(&self->random, COUNT_OF(ways))];
    if (way == BY_TAG && (!(past->plan.source_flags & L1_USE_TAGS) || past->lost_tags))
        way = PUT;
    write_record *write = write_begin(self->client, calls[way], key, pick_effect(self), 0);
    if (!write)
        return;
    if (way == PUT) {
        write_through(self, write);
        return;
    }
    origin_commit(write);
    l1_bytes name = key_name(key);
    l1_status status = way == BY_KEY   ? l1_source_invalidate(self->through, &name, 1)
                       : way == BY_TAG ? l1_source_invalidate_tag(self->through, name, 0)
                                       : l1_source_invalidate_prefix(self->through, name, 0);
    if (tally(self, WRITES, status) && !(way == BY_TAG && past->lost_tags))
        note_own_write(write);
}

void write_behind_row(worker *self, unsigned key)
{
    /* This forces a load, which must find the pending write. */
    l1_bytes name = key_name(key);
    if (draw(&self->random, 4) == 0) {
        tally(self, WRITES, l1_source_invalidate(self->behind, &name, 1));
        return;
    }
    write_record *write = write_begin(self->client, "write-behind", key, pick_effect(self), 0);
    if (write && tally(self, WRITES, put(self->behind, write, false)))
        note_own_write(write);
}

l1_bytes increment_begin(worker *self, increment_record *increment)
{
    increment->counter = draw(&self->random, COUNTER_COUNT);
    increment->era = past->cache_era;
    increment->highest = past->counters[increment->counter].highest;
    past->counters[increment->counter].attempted++;
    return counter_name(increment->counter, increment->name);
}

void increment_finish(worker *self, const increment_record *increment, l1_status status,
                      int64_t total)
{
    if (!tally(self, WRITES, status) || !era_is_safe(increment->era))
        return;
    judge_total("the total after an increment", increment->counter, (uint64_t)total,
                increment->highest + 1);
    counter_history *counter = &past->counters[increment->counter];
    counter->confirmed++;
    raise_to(&counter->highest, (uint64_t)total);
}

void increment_counter(worker *self)
{
    increment_record increment;
    int64_t total = 0;
    /* A gathered one is never confirmed, since a kill loses it, but it must not count twice. */
    if (draw(&self->random, 8) == 0) {
        tally(self, WRITES,
              l1_source_increment_later(self->behind, increment_begin(self, &increment), 1));
        return;
    }
    l1_status status =
        l1_source_increment(self->behind, increment_begin(self, &increment), 1, &total);
    increment_finish(self, &increment, status, total);
}

bool audit_origin(worker *self)
{
    uint64_t began = history_now();
    uint64_t least[COUNTER_COUNT];
    for (unsigned i = 0; i < COUNTER_COUNT; i++) {
        const counter_history *counter = &past->counters[i];
        least[i] = counter->confirmed > counter->highest ? counter->confirmed : counter->highest;
    }
    if (!tally(self, SYNCS, l1_source_flush(self->behind, 0)))
        return false;
    for (unsigned i = 0; i < COUNTER_COUNT; i++)
        judge_total("the origin's total", i, flushed_number(past->counters[i].flushed), least[i]);
    for (unsigned key = BEHIND_ROWS * FAMILY_SIZE; key < KEY_COUNT; key++)
        judge_flushed_row(self->client, key, began);
    return true;
}
