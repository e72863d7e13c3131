/* The calls of commands.h. */
#include "calls/row.h"

static void hget(const struct use *use)
{
    row_take(use, l1_hget(use->cache, *use->keys, ELEMENT, use->results), use->results);
}

static void hget_patiently(const struct use *use)
{
    l1_read_options how = {sizeof how, .timeout_us = 10000000};
    row_take(use, l1_hget_with(use->cache, *use->keys, ELEMENT, &how, use->results), use->results);
}

static void take_string(const struct use *use, l1_status status)
{
    row_expect(status, L1_OK);
    row_check_bytes(use, 0, l1_reply_bytes(l1_reply_of(use->results)));
    l1_release(use->results);
}

static void command_hget(const struct use *use)
{
    const l1_bytes words[] = {l1_str("HGET"), *use->keys, ELEMENT};
    take_string(use, l1_command(use->cache, words, 3, use->results));
}

static void command_bypassing(const struct use *use)
{
    const l1_bytes words[] = {l1_str("HGET"), *use->keys, ELEMENT};
    l1_command_options how = {sizeof how, .flags = L1_READ_BYPASS};
    take_string(use, l1_command_with(use->cache, words, 3, &how, use->results));
}

static void command_hset(const struct use *use)
{
    const l1_bytes words[] = {l1_str("HSET"), *use->keys, ELEMENT, *use->values};
    row_expect(l1_command(use->cache, words, 4, use->results), L1_OK);
    row_require(l1_reply_integer(l1_reply_of(use->results)) == 1, "one new field");
    l1_release(use->results);
}

static void take_collection(const struct use *use, l1_status status, size_t parts_of_element)
{
    row_expect(status, L1_OK);
    row_require(l1_reply_count(l1_reply_of(use->results)) == parts_of_element * use->elements,
                "a whole collection");
    l1_release(use->results);
}

static void hgetall(const struct use *use)
{
    take_collection(use, l1_hgetall(use->cache, *use->keys, use->results), 2);
}

static void smembers(const struct use *use)
{
    take_collection(use, l1_smembers(use->cache, *use->keys, use->results), 1);
}

static void lrange(const struct use *use)
{
    take_collection(use, l1_lrange(use->cache, *use->keys, 0, -1, use->results), 1);
}

static void zrange(const struct use *use)
{
    take_collection(use, l1_zrange(use->cache, *use->keys, 0, -1, use->results), 1);
}

static void sismember(const struct use *use)
{
    row_expect(l1_sismember(use->cache, *use->keys, ELEMENT), L1_OK);
}

static void zscore(const struct use *use)
{
    double score = 0;
    row_expect(l1_zscore(use->cache, *use->keys, ELEMENT, &score), L1_OK);
    row_require(score == 1, "the score 1");
}

static void walk(const struct use *use)
{
    row_expect(l1_lrange(use->cache, *use->keys, 0, -1, use->results), L1_OK);
    const l1_reply *list = l1_reply_of(use->results);
    for (size_t i = 0; i < use->elements; i++) {
        const l1_reply *element = l1_reply_at(list, i);
        row_require(l1_reply_type_of(element) == L1_REPLY_STRING && l1_reply_double(element) == 0 &&
                        l1_reply_bytes(element).len == ELEMENT.len,
                    "an element");
    }
    l1_release(use->results);
}

/* The search is linear, so a field that is missing takes longest. */
static void find_missing(const struct use *use)
{
    row_expect(l1_hgetall(use->cache, *use->keys, use->results), L1_OK);
    row_require(!l1_reply_find(l1_reply_of(use->results), l1_str("element:--------")), "no field");
    l1_release(use->results);
}

#define HGETALL "HGETALL key =all"
#define LRANGE "LRANGE key 0 -1 =all"
#define REMOTE (KEYS | VALUES | THREADS | SERVERS)

const struct row command_rows[] = {
    {"l1_hget/hit", hget, HGET, KEYS | VALUES | THREADS, .data = FIELDS},
    {"l1_hget_with/hit", hget_patiently, HGET, .data = FIELDS},
    {"l1_command/hit", command_hget, HGET, KEYS | THREADS, .data = FIELDS,
     .with = "l1_reply_of l1_reply_bytes"},
    {"l1_hget/miss", hget, HGET, REMOTE, IN_REDIS, .data = FIELDS},
    {"l1_command/miss", command_hget, HGET, VALUES, IN_REDIS, .data = FIELDS},
    {"l1_command_with/bypass", command_bypassing, HGET, VALUES, IN_REDIS, .data = FIELDS},
    {"l1_command/write", command_hset, "HSET key " FIRST_ELEMENT " value =1", REMOTE, NOWHERE,
     .then = HGET, .with = "l1_reply_integer"},
    {"l1_hgetall/hit", hgetall, HGETALL, KEYS | BATCHES, .data = HASHES, .with = "l1_reply_count"},
    {"l1_reply_find", find_missing, "HGET key none =nil", BATCHES, .data = HASHES},
    {"l1_hgetall/miss", hgetall, HGETALL, VALUES | BATCHES | SERVERS, IN_REDIS, .data = HASHES},
    {"l1_smembers/hit", smembers, "SMEMBERS key =all", BATCHES, .data = SETS},
    {"l1_smembers/miss", smembers, "SMEMBERS key =all", BATCHES, IN_REDIS, .data = SETS},
    {"l1_sismember/hit", sismember, "SISMEMBER key " FIRST_ELEMENT " =1", KEYS, .data = SETS},
    {"l1_lrange/hit", lrange, LRANGE, BATCHES, .data = LISTS},
    {"l1_reply_at", walk, LRANGE, BATCHES, .data = LISTS,
     .with = "l1_reply_type_of l1_reply_double"},
    {"l1_lrange/miss", lrange, LRANGE, BATCHES, IN_REDIS, .data = LISTS},
    {"l1_zrange/hit", zrange, "ZRANGE key 0 -1 =all", BATCHES, .data = SORTED_SETS},
    {"l1_zrange/miss", zrange, "ZRANGE key 0 -1 =all", BATCHES, IN_REDIS, .data = SORTED_SETS},
    {"l1_zscore/hit", zscore, "ZSCORE key " FIRST_ELEMENT, KEYS, .data = SORTED_SETS},
    {0}};
