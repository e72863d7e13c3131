/* What a write-behind put costs its caller, against l1_set. */
#include "scenarios/call_race.h"
#include "scenarios/scenario.h"

#include "fleet/origin.h"
#include "fleet/reader.h"
#include "harness/cache.h"
#include "harness/server_load.h"
#include "harness/target.h"

enum {
    LARGEST_BATCH = 10000,
    COUNTED_CALLS = 2000
};

static void put(const struct call *call)
{
    cache_require(l1_source_put(call->source, keyset_key(call->keys, call->first), call->value),
                  "l1_source_put");
}

/* A caller sends nothing more until it has its reply, so each round trip is one read for Redis. */
static void count_round_trips(const char *name, const struct client *client,
                              const struct keyset *keys, report *results)
{
    char bytes[DEFAULT_VALUE_SIZE] = {0};
    struct call call = {.keys = keys,
                        .count = 1,
                        .value = {bytes, sizeof bytes},
                        .ttl_ms = target_ttl_ms(),
                        .cache = target_open_cache(0, 0)};
    call.source = client->source ? cache_open_source(call.cache, client->source) : NULL;
    client->call(&call);
    redis_server *server = target_private_server();
    double reads = server_info(server, "total_reads_processed");
    double commands = server_info(server, "total_commands_processed");
    for (size_t i = 0; i < COUNTED_CALLS; i++) {
        call.first = i % keys->count;
        client->call(&call);
    }
    reads = server_info(server, "total_reads_processed") - reads;
    commands = server_info(server, "total_commands_processed") - commands;
    l1_source_close(call.source);
    l1_close(call.cache);
    report_fields *row = report_row(results, "per_call");
    report_text(row, "call", name);
    report_number(row, "round_trips", reads / COUNTED_CALLS);
    report_number(row, "commands", commands / COUNTED_CALLS);
}

static const char *run_write_behind(const struct settings *settings, report *results)
{
    struct keyset keys = target_keyset(settings->keys, DEFAULT_VALUE_SIZE);
    origin_create(&keys, 0, 0);
    origin_connect();
    l1_source_options through = reader_source_options(target_ttl_ms());
    through.store = origin_store;
    l1_source_options flushing = through;
    flushing.flags = L1_WRITE_BEHIND;
    flushing.close_timeout_ms = L1_FOREVER;
    l1_source_options held = flushing;
    held.flush_batch_size = LARGEST_BATCH;
    held.flush_interval_ms = L1_FOREVER;

    const struct client setter = {"libl1cache", call_set, .kind = LIBRARY};
    const struct client held_writer = {"put", put, .source = &held};
    const struct client flushing_writer = {"put-while-flushing", put, .source = &flushing};
    const struct call_case race = {"set", 1, &setter, .peers = {&held_writer, &flushing_writer}};
    call_race_run(&race, &keys, settings, results);
    count_round_trips("l1_set", &setter, &keys, results);
    count_round_trips("write-behind put", &held_writer, &keys, results);
    count_round_trips("write-through put", &(struct client){"put", put, .source = &through}, &keys,
                      results);

    origin_disconnect();
    origin_destroy();
    keyset_free(&keys);
    call_race_finish(results);
    report_note(results, "l1_ns is l1_set's, so `speedup` is what a put costs, in l1_set calls.");
    report_note(results, "round_trips: the server's reads from sockets, heartbeats included. "
                         "commands: those in scripts too.");
    return NULL;
}

const struct scenario write_behind_scenario = {
    .name = "write-behind",
    .summary = "a write-behind put against l1_set, and its round trips",
    .method =
        "A lone caller writes keys that have no pending write, pinned as in `misses`. For `put`\n"
        "the flush waits until the turn has ended, or 10,000 keys are pending. For\n"
        "`put-while-flushing` it runs with its defaults, into SQLite, on the caller's core.\n",
    .options = "case peer keys rounds round-time",
    .cases = "set-same-core set-other-core",
    .peers = "put put-while-flushing",
    .defaults = {.keys = 9000, .rounds = DEFAULT_ROUNDS, .round_time = 0.2},
    .run = run_write_behind};
