#include "harness/target.h"

#include "base/error.h"
#include "common/fatal.h"
#include "common/progress.h"
#include "harness/cache.h"
#include "harness/commands.h"
#include "harness/staleness.h"
#include "harness/topologies.h"
#include "redis/url.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

enum {
    TIMEOUT_S = 10,
    SPARE_TTL_S = 3600,
    KEYS_PER_BATCH = 1000,
    BYTES_PER_BATCH = 1 << 20
};

static struct {
    const struct settings *settings;
    redis_server server;
    const char *url_text;
    struct redis_url url;
    const char *prefix;
    char *unique_prefix;
    const struct keyset *loaded;
    size_t loaded_count;
} target;

/* Beyond its default of a million tracked keys, Redis would invalidate ones still in use. */
const char *const target_server_arguments[] = {"--tracking-table-max-keys", "0", NULL};

static char *unique_prefix(const char *start)
{
    uint32_t run;
    char *prefix;
    if (getrandom(&run, sizeof run, 0) != sizeof run ||
        asprintf(&prefix, "%s%08" PRIx32 ":", start, run) < 0)
        fatal("cannot choose a prefix for this run's keys");
    return prefix;
}

static void tidy_up_early(void)
{
    topologies_stop();
    if (target_private_server())
        redis_server_stop(&target.server);
    else
        target_unload();
}

void target_open(const struct settings *settings)
{
    target.settings = settings;
    catch_interrupts();
    on_early_exit(tidy_up_early);
    if (settings->url) {
        target.url_text = settings->url;
        target.unique_prefix = unique_prefix(settings->prefix ? settings->prefix : "l1bench:");
        target.prefix = target.unique_prefix;
    } else {
        if (!redis_server_start(&target.server, target_server_arguments))
            fatal("%s", target.server.error);
        target.url_text = target.server.url;
        target.prefix = "user:";
    }
    if (redis_url_parse(target.url_text, &target.url) != L1_OK)
        fatal_usage("--url: %s", error_last());
    /* The library explains best what is wrong with a server, and does so before any write. */
    if (settings->url)
        l1_close(target_open_cache(0, 0));
}

void target_close(void)
{
    on_early_exit(NULL);
    if (target_private_server())
        redis_server_stop(&target.server);
    redis_url_free(&target.url);
    free(target.unique_prefix);
}

redis_server *target_private_server(void)
{
    return target.settings->url ? NULL : &target.server;
}

const char *target_prefix(void)
{
    return target.prefix;
}

struct keyset target_keyset(size_t count, size_t value_len)
{
    return keyset_make(target_prefix(), KEY_DIGITS, count, value_len);
}

uint64_t target_ttl_ms(void)
{
    const struct settings *settings = target.settings;
    /* A round gives each contender a turn, and no case has this many. */
    const double turns_per_round = 20;
    double timed_s =
        2 * settings->duration + turns_per_round * (double)settings->rounds * settings->round_time;
    return (uint64_t)(timed_s + SPARE_TTL_S) * 1000;
}

/* HELLO, unlike INFO, needs no ACL permission. NULL where hiredis cannot follow the URL. */
static char *hello_field(const char *field)
{
    if (target.url.tls || target.url.service || target.url.host_count > 1)
        return NULL;
    redisContext *redis = target_connect();
    redisReply *hello = command_reply(redis, "HELLO 3");
    const char *text = "unknown";
    for (size_t i = 0; i + 1 < hello->elements; i += 2) {
        const char *name = hello->element[i]->str;
        if (name && strcmp(name, field) == 0 && hello->element[i + 1]->str)
            text = hello->element[i + 1]->str;
    }
    size_t size = strlen(text) + 1;
    char *copy = memcpy(must_allocate(size, 1), text, size);
    freeReplyObject(hello);
    redisFree(redis);
    return copy;
}

char *target_version(void)
{
    return hello_field("version");
}

bool target_is_one_plain_server(void)
{
    char *mode = hello_field("mode");
    bool is_plain = mode && strcmp(mode, "cluster") != 0;
    free(mode);
    return is_plain;
}

/* The server's words are left out, since they may quote the password. */
static void log_in(redisContext *redis, const struct credentials *login)
{
    redisReply *reply = redisCommand(redis, "AUTH %s %b", login->user ? login->user : "default",
                                     login->password, login->password_len);
    if (!reply || reply->type == REDIS_REPLY_ERROR)
        fatal("the plain connection cannot log in: %s",
              reply ? "Redis refused AUTH" : redis->errstr);
    freeReplyObject(reply);
}

redisContext *target_connect(void)
{
    const struct redis_url *url = &target.url;
    const struct timeval timeout = {.tv_sec = TIMEOUT_S};
    const struct address *server = url->hosts;
    redisContext *redis = server->port == 0
                              ? redisConnectUnixWithTimeout(server->host, timeout)
                              : redisConnectWithTimeout(server->host, server->port, timeout);
    if (!redis || redis->err || redisSetTimeout(redis, timeout) != REDIS_OK)
        fatal("cannot connect to Redis at %s: %s", server->host,
              redis ? redis->errstr : "out of memory");
    const struct credentials *login = &url->login;
    if (login->password)
        log_in(redis, login);
    if (url->database)
        freeReplyObject(command_reply(redis, "SELECT %u", url->database));
    return redis;
}

l1_options target_cache_options(size_t max_memory, uint32_t flags)
{
    const struct settings *settings = target.settings;
    bool broadcast = settings->tracking && strcmp(settings->tracking, "bcast") == 0;
    l1_options options = L1_OPTIONS_INIT;
    options.url = target.url_text;
    options.flags = flags | (broadcast ? L1_TRACK_BCAST : L1_TRACK_OPTIN);
    if (settings->no_huge_pages)
        options.flags |= L1_NO_HUGE_PAGES;
    /* Without a prefix, Redis would announce every write of its other users. */
    options.prefixes = broadcast ? &target.prefix : NULL;
    options.prefix_count = broadcast ? 1 : 0;
    options.max_memory = settings->memory ? settings->memory : max_memory;
    options.timeout_ms = (uint64_t)TIMEOUT_S * 1000;
    options.max_staleness_ms = settings->max_staleness_ms;
    options.max_age_ms = target_ttl_ms();
    return options;
}

l1_cache *target_open_cache(size_t max_memory, uint32_t flags)
{
    l1_options options = target_cache_options(max_memory, flags);
    return cache_open(&options);
}

void target_load(const struct keyset *keys)
{
    redisContext *redis = target_connect();
    char *value = must_allocate(keys->value_len, 1);
    target.loaded = keys;
    for (size_t next = 0; next < keys->count;) {
        exit_if_interrupted();
        progress_detail("storing keys, %zu%%", next * 100 / keys->count);
        size_t batch = 0;
        for (; next < keys->count && batch < KEYS_PER_BATCH &&
               batch * keys->value_len < BYTES_PER_BATCH;
             next++, batch++) {
            stamp_value(value, keys->value_len, (uint32_t)next, 0);
            command_append_set(redis, keyset_key(keys, next), (l1_bytes){value, keys->value_len},
                               target_ttl_ms(), false);
        }
        target.loaded_count = next;
        /* A refusal comes last, so that no SET is still on its way when the keys are removed. */
        command_discard_replies(redis, batch);
    }
    free(value);
    redisFree(redis);
}

static void unlink_loaded_keys(redisContext *redis)
{
    for (size_t next = 0; next < target.loaded_count;) {
        l1_bytes words[KEYS_PER_COMMAND + 1] = {l1_str("UNLINK")};
        size_t count = 1;
        while (count <= KEYS_PER_COMMAND && next < target.loaded_count)
            words[count++] = keyset_key(target.loaded, next++);
        command_append(redis, words, count);
        command_discard_replies(redis, 1);
    }
}

static void warn_of_leftovers(void)
{
    fprintf(stderr,
            "Keys that start with %s may be left in Redis; they expire within %" PRIu64
            " minutes.\n",
            target_prefix(), target_ttl_ms() / 60000 + 1);
}

void target_unload(void)
{
    if (target.loaded_count == 0)
        return;
    if (!target_private_server())
        on_early_exit(warn_of_leftovers);
    redisContext *redis = target_connect();
    if (target_private_server())
        freeReplyObject(command_reply(redis, "FLUSHALL"));
    else
        unlink_loaded_keys(redis);
    redisFree(redis);
    target.loaded = NULL;
    target.loaded_count = 0;
    on_early_exit(tidy_up_early);
}
