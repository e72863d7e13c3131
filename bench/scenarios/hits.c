/* The scenarios that time hits: single reads, other sizes, batches, and through a source. */
#include "scenarios/hit_race.h"
#include "scenarios/scenario.h"

static const char *run_hits(const struct settings *settings, report *results)
{
    return hit_race_standard_keys(
        (struct hit_race){settings, results, &l1_get_subject, table_peers, .against_redis = true});
}

static const char *run_mget(const struct settings *settings, report *results)
{
    return hit_race_standard_keys((struct hit_race){settings, results, &l1_mget_subject,
                                                    table_peers, .against_redis = false});
}

static const char *run_source_hits(const struct settings *settings, report *results)
{
    static const struct subject *const peers[] = {&l1_source_get_subject, NULL};
    return hit_race_standard_keys(
        (struct hit_race){settings, results, &l1_get_subject, peers, .peers_are_ours = true});
}

static const char *run_sizes(const struct settings *settings, report *results)
{
    static const struct hit_shape shapes[] = {{8, 8},      {200, 8},   {40, 256},
                                              {100, 2048}, {8, 16384}, {200, 16384}};
    static const struct subject *const peers[] = {&uthash_subject, NULL};
    /* Short enough to leave an 8-byte key the digits for a million. */
    static const char prefix[] = "u:";
    struct hit_race race = {settings, results, &l1_get_subject, peers, .against_redis = false};
    if (settings->key_size || settings->value_size) {
        hit_race_run(
            &race, prefix,
            (struct hit_shape){settings->key_size ? settings->key_size : 16,
                               settings->value_size ? settings->value_size : DEFAULT_VALUE_SIZE});
    } else {
        for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
            hit_race_run(&race, prefix, shapes[i]);
    }
    hit_race_finish(&race);
    return NULL;
}

#define HIT_OPTIONS "case peer threads keys value-size memory no-huge-pages rounds round-time"

const struct scenario hits_scenario = {
    .name = "hits",
    .summary = "l1_get hits against in-process tables, and against a GET",
    .method =
        "One hot key, Zipf 0.99 over 100,000 keys and uniform over 1,000,000, at 1 and 2 threads.\n"
        "A hit is a get, a read of the first byte and a release. All subjects run one loop over\n"
        "one sequence of 16-byte keys, and a turn in which the library missed is run again.\n",
    .options = HIT_OPTIONS,
    .cases = "hot zipf uniform",
    .peers = TABLE_PEER_NAMES " hiredis-same-core hiredis-other-core none",
    .defaults = {.value_size = DEFAULT_VALUE_SIZE, .rounds = DEFAULT_ROUNDS, .round_time = 0.1},
    .run = run_hits};

const struct scenario sizes_scenario = {
    .name = "sizes",
    .summary = "hits with keys of 8 to 200 bytes and values of 8 bytes to 16 KiB",
    .method = "The cases of `hits` for six pairs of sizes, or for the pair that you give. Large\n"
              "entries come in smaller numbers, so that the data stays within 256 MiB.\n",
    .options = HIT_OPTIONS " key-size",
    .cases = "hot zipf uniform",
    .peers = "uthash none",
    .defaults = {.rounds = DEFAULT_ROUNDS, .round_time = 0.1},
    .run = run_sizes};

const struct scenario mget_scenario = {
    .name = "mget",
    .summary = "l1_mget hits of 32 keys, per key, against single lookups in the tables",
    .method = "The Zipf and uniform cases of `hits`, with the library reading 32 keys in a call.\n"
              "The peers have no batch lookup, and read the same keys one by one.\n",
    .options = HIT_OPTIONS,
    .cases = "zipf uniform",
    .peers = TABLE_PEER_NAMES " none",
    .defaults = {.value_size = DEFAULT_VALUE_SIZE, .rounds = DEFAULT_ROUNDS, .round_time = 0.1},
    .run = run_mget};

const struct scenario source_hits_scenario = {
    .name = "source-hits",
    .summary = "l1_source_get hits against l1_get hits",
    .method =
        "The cases of `hits`, where the peer is a source with its defaults, on a cache of its\n"
        "own. So `speedup` is what a hit through a source costs, in l1_get hits.\n",
    .options = "case threads keys value-size memory no-huge-pages rounds round-time",
    .cases = "hot zipf uniform",
    .defaults = {.value_size = DEFAULT_VALUE_SIZE, .rounds = DEFAULT_ROUNDS, .round_time = 0.1},
    .run = run_source_hits};
