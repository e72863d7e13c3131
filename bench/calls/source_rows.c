/* The calls of source.h and writes.h. */
#include "calls/origin.h"
#include "calls/peer.h"

#include "harness/commands.h"

#include <stdlib.h>

/* ---- Reading ---- */

static const l1_read_options impatiently = {sizeof impatiently, .flags = L1_BUSY_FAIL};

static void get(const struct use *use)
{
    row_take(use, l1_source_get(use->source, *use->keys, use->results), use->results);
}

static void get_impatiently(const struct use *use)
{
    row_take(use, l1_source_get_with(use->source, *use->keys, &impatiently, use->results),
             use->results);
}

static void get_failing(const struct use *use)
{
    row_expect(l1_source_get(use->source, *use->keys, use->results), L1_ERR_ORIGIN);
}

static void mget(const struct use *use)
{
    row_take(use, l1_source_mget(use->source, use->keys, use->count, use->results), use->results);
}

static void mget_impatiently(const struct use *use)
{
    row_take(use,
             l1_source_mget_with(use->source, use->keys, use->count, &impatiently, use->results),
             use->results);
}

static void hit_without_ticket(const struct use *use)
{
    l1_load *ticket;
    row_take(use, l1_source_get_or_ticket(use->source, *use->keys, NULL, use->results, &ticket),
             use->results);
    row_require(!ticket, "no ticket");
}

static l1_load *take_ticket(const struct use *use)
{
    l1_load *ticket;
    row_expect(l1_source_get_or_ticket(use->source, *use->keys, NULL, use->results, &ticket),
               L1_NOT_CACHED);
    return ticket;
}

static void finish_ticket(const struct use *use)
{
    l1_load *ticket = take_ticket(use);
    row_expect(l1_ticket_finish(ticket, origin_load(*use->keys, ticket)), L1_OK);
}

static void abandon_ticket(const struct use *use)
{
    l1_ticket_abandon(take_ticket(use));
}

/* ---- The filter ---- */

/* The few that pass it are loaded once, and are hits from then on. */
static void get_unknown(const struct use *use)
{
    l1_status status = l1_source_get(use->source, *use->keys, use->results);
    row_require(status == L1_NOT_FOUND || (status == L1_OK && use->results->len), "an answer");
    l1_release(use->results);
}

static void may_exist(const struct use *use)
{
    row_require(l1_source_may_exist(use->source, *use->keys), "a key that may exist");
}

static void filter_add(const struct use *use)
{
    row_expect(l1_source_filter_add(use->source, use->keys, use->count), L1_OK);
}

static void abandon_rebuild(const struct use *use)
{
    l1_rebuild *rebuild;
    row_expect(l1_rebuild_begin(use->source, &rebuild), L1_OK);
    l1_rebuild_abandon(rebuild);
}

/* ---- Writing ---- */

static void put(const struct use *use)
{
    for (size_t i = 0; i < use->count; i++)
        row_expect(l1_source_put(use->source, use->keys[i], use->values[i]), L1_OK);
}

static void put_tagged(const struct use *use)
{
    l1_put_options how = {sizeof how, .tags = (l1_bytes[]){l1_str(ORIGIN_TAG)}, .tag_count = 1};
    row_expect(l1_source_put_with(use->source, *use->keys, *use->values, &how), L1_OK);
}

static void put_failing(const struct use *use)
{
    row_expect(l1_source_put(use->source, *use->keys, *use->values), L1_ERR_ORIGIN);
}

static void delete_from_origin(const struct use *use)
{
    row_expect(l1_source_delete_from_origin(use->source, *use->keys), L1_OK);
}

static void increment(const struct use *use)
{
    for (size_t i = 0; i < use->count; i++) {
        int64_t total = 0;
        row_expect(l1_source_increment(use->source, use->keys[i], 1, &total), L1_OK);
        row_require(total > 0, "a total");
    }
}

static void increment_later(const struct use *use)
{
    row_expect(l1_source_increment_later(use->source, *use->keys, 1), L1_OK);
}

static void flush(const struct use *use)
{
    row_expect(l1_source_flush(use->source, 0), L1_OK);
}

static void get_backlog(const struct use *use)
{
    l1_backlog backlog = L1_BACKLOG_INIT;
    row_expect(l1_source_get_backlog(use->source, &backlog), L1_OK);
    row_require(backlog.pending == 0, "no backlog");
}

static void set_aside(const struct use *use)
{
    put(use);
    row_expect(l1_source_flush(use->source, 0), L1_ERR_ORIGIN);
}

static bool count_write(void *count, const l1_write *write, const char *reason)
{
    *(size_t *)count += write->value.len > 0 && *reason;
    return true;
}

static void list_set_aside(const struct use *use)
{
    size_t count = 0;
    row_expect(l1_source_list_set_aside(use->source, count_write, &count), L1_OK);
    row_require(count == use->count, "every write");
}

static void retry_set_aside(const struct use *use)
{
    row_expect(l1_source_retry_set_aside(use->source, use->keys, use->count), L1_OK);
}

/* ---- Invalidating ---- */

static void invalidate(const struct use *use)
{
    row_expect(l1_source_invalidate(use->source, use->keys, use->count), L1_OK);
}

static void load_anew(const struct use *use)
{
    invalidate(use);
    mget(use);
}

static void invalidate_tag(const struct use *use)
{
    row_expect(l1_source_invalidate_tag(use->source, l1_str(ORIGIN_TAG), 0), L1_OK);
}

/* What the keys have in common. A few more may start with it. */
static l1_bytes prefix_of(const struct use *use)
{
    const char *first = use->keys[0].data;
    const char *last = use->keys[use->count - 1].data;
    size_t len = 0;
    while (len < use->keys->len && first[len] == last[len])
        len++;
    return (l1_bytes){first, len};
}

static void invalidate_prefix(const struct use *use)
{
    row_expect(l1_source_invalidate_prefix(use->source, prefix_of(use), 0), L1_OK);
}

static void scan_and_unlink(const struct use *use)
{
    l1_bytes prefix = prefix_of(use);
    redisContext *redis;
    for (size_t link = 0; (redis = peer_link_at(use->peer, link)); link++) {
        unsigned long long cursor = 0;
        do {
            redisReply *page = command_reply(redis, "SCAN %llu MATCH %b* COUNT 1000", cursor,
                                             prefix.data, prefix.len);
            cursor = strtoull(page->element[0]->str, NULL, 10);
            const redisReply *found = page->element[1];
            for (size_t i = 0; i < found->elements; i++) {
                l1_bytes key = {found->element[i]->str, found->element[i]->len};
                command_append(redis, (l1_bytes[]){l1_str("UNLINK"), key}, 2);
            }
            command_discard_replies(redis, found->elements);
            freeReplyObject(page);
        } while (cursor != 0);
    }
}

/* ---- The source as a whole ---- */

static void open_and_close(const struct use *use)
{
    l1_source_options options = {sizeof options, "another", .ttl_ms = use->ttl_ms};
    l1_source *source;
    row_expect(l1_source_open(use->cache, &options, &source), L1_OK);
    l1_source_close(source);
}

static void get_stats(const struct use *use)
{
    l1_source_stats stats = {sizeof stats, .loads = 1};
    l1_source_get_stats(use->source, &stats);
    row_require(stats.loads == 0, "no loads");
}

#define ANY (KEYS | VALUES | THREADS | SERVERS)
#define ANY_BATCH (KEYS | VALUES | BATCHES | SERVERS)
#define PLAIN .origin = PLAIN_SOURCE

const struct row source_rows[] = {
    {"l1_source_get/hit", get, GET, KEYS | VALUES | THREADS, PLAIN},
    {"l1_source_get_with/hit", get_impatiently, GET, PLAIN},
    {"l1_source_get_or_ticket/hit", hit_without_ticket, GET, PLAIN},
    {"l1_source_mget/hit", mget, MGET, KEYS | BATCHES, .pace = EACH_BATCH, PLAIN},
    {"l1_source_mget_with/hit", mget_impatiently, MGET, .pace = EACH_BATCH, PLAIN},
    {"l1_source_get/miss", get, GET, ANY, IN_REDIS, PLAIN},
    {"l1_source_mget/miss", mget, MGET, ANY_BATCH, IN_REDIS, EACH_BATCH, PLAIN},
    {"l1_source_get/load", get, CACHE_ASIDE, ANY, NOWHERE, PLAIN, .then = IS_STORED,
     .with = "l1_load_set_value l1_load_set_ttl l1_load_time_left_ms"},
    {"l1_source_mget/load", mget, "MGET keys =nil | " SET_WITH_TTL, ANY_BATCH, NOWHERE, EACH_BATCH,
     PLAIN, .then = IS_STORED},
    {"l1_load_add_tag", get, CACHE_ASIDE, 0, NOWHERE, .origin = TAGGED, .then = IS_STORED},
    {"l1_load_do_not_store", get, "GET key =nil", 0, NOWHERE, .origin = UNSTORED, .then = IS_GONE},
    {"l1_load_fail", get_failing, "GET key =nil", 0, NOWHERE, .origin = FAILING, .then = IS_GONE},
    {"l1_ticket_finish", finish_ticket, CACHE_ASIDE, VALUES, NOWHERE, PLAIN, .then = IS_STORED},
    {"l1_ticket_abandon", abandon_ticket, "GET key =nil", 0, NOWHERE, PLAIN, .then = IS_GONE},

    {"l1_source_get/filtered", get_unknown, "GET key", KEYS | THREADS, .origin = FILTERED,
     .data = NOTHING},
    {"l1_source_may_exist", may_exist, "EXISTS key =1", KEYS | THREADS, .origin = FILTERED},
    {"l1_source_filter_add", filter_add, "SETBIT key 0 1", KEYS | BATCHES | SERVERS, NOWHERE,
     EACH_BATCH, FILTERED, .data = NOTHING},
    {"l1_rebuild_commit", origin_build_filter, "SETBIT key 0 1", KEYS | BATCHES | SERVERS, NOWHERE,
     ONE_BATCH, FILTERED, .with = "l1_rebuild_begin l1_rebuild_add"},
    {"l1_rebuild_abandon", abandon_rebuild, NULL, 0, NOWHERE, .origin = FILTERED},

    {"l1_source_put/through", put, SET_WITH_TTL, ANY, NOWHERE, PLAIN, .then = IS_STORED,
     .with = "l1_batch_count l1_batch_get"},
    {"l1_source_put_with/tag", put_tagged, SET_WITH_TTL, 0, NOWHERE, .origin = TAGGED,
     .then = IS_STORED},
    {"l1_batch_fail", put_failing, "DEL key", 0, IN_REDIS, .origin = FAILING, .then = IS_GONE},
    {"l1_source_delete_from_origin", delete_from_origin, "DEL key =1", SERVERS, IN_REDIS, PLAIN,
     .then = IS_GONE},
    {"l1_source_put/behind", put, SET_WITH_TTL, ANY, NOWHERE, .origin = WRITE_BEHIND,
     .then = IS_STORED},
    {"l1_source_increment/first", increment, "INCR key =1", SERVERS, NOWHERE,
     .origin = COUNTERS_BEHIND, .data = NOTHING},
    {"l1_source_increment/again", increment, "INCR key", KEYS | THREADS | SERVERS,
     .origin = COUNTERS_BEHIND, .data = NOTHING, .is_remote = true, .prepare = increment},
    {"l1_source_increment_later", increment_later, "INCR key", KEYS | THREADS,
     .origin = COUNTERS_BEHIND, .data = NOTHING},
    {"l1_source_flush", flush, MGET, ANY_BATCH, IN_REDIS, ONE_BATCH, HELD_BEHIND, .prepare = put},
    {"l1_source_get_backlog", get_backlog, "ZCARD key", SERVERS, NOWHERE, .origin = WRITE_BEHIND},
    {"l1_source_list_set_aside", list_set_aside, MGET, BATCHES, IN_REDIS, ONE_BATCH, REJECTS_BEHIND,
     .with = "l1_batch_reject", .prepare = set_aside},
    {"l1_source_retry_set_aside", retry_set_aside, "PEXPIRE key ttl =1", BATCHES, IN_REDIS,
     ONE_BATCH, REJECTS_BEHIND, .prepare = set_aside},

    {"l1_source_invalidate", invalidate, "DEL keys", KEYS | BATCHES | SERVERS, IN_REDIS, EACH_BATCH,
     PLAIN, .then = IS_GONE},
    {"l1_source_invalidate_tag", invalidate_tag, "DEL keys", KEYS | BATCHES | SERVERS, IN_REDIS,
     ONE_BATCH, TAGGED, .then = IS_GONE, .prepare = load_anew},
    {"l1_source_invalidate_prefix", invalidate_prefix, "SCAN | UNLINK", BATCHES | SERVERS, IN_REDIS,
     ONE_BATCH, PLAIN, .then = IS_GONE, .by_hand = scan_and_unlink},
    {"l1_source_open", open_and_close, NULL, 0, NOWHERE, .with = "l1_source_close"},
    {"l1_source_get_stats", get_stats, NULL, THREADS, PLAIN, .data = NOTHING},
    {0}};
