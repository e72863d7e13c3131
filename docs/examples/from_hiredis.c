/* The same work with hiredis and with libl1cache, side by side, for docs/getting-started.md. */
#include <hiredis.h>
#include <l1cache.h>
#include <stdio.h>
#include <stdlib.h>

static bool print_with_hiredis(redisContext *redis, const char *key)
{
    redisReply *reply = redisCommand(redis, "GET %s", key);
    bool is_found = reply != NULL && reply->type == REDIS_REPLY_STRING;
    if (is_found)
        puts(reply->str);
    else if (reply == NULL || reply->type == REDIS_REPLY_ERROR)
        fprintf(stderr, "%s\n", reply != NULL ? reply->str : redis->errstr);
    freeReplyObject(reply);
    return is_found;
}

static bool print_with_l1cache(l1_cache *cache, const char *key)
{
    l1_value value;
    l1_status status = l1_get(cache, l1_str(key), &value);
    if (status == L1_OK)
        puts(value.data);
    else if (status < 0)
        fprintf(stderr, "%s\n", l1_last_error());
    l1_release(&value);
    return status == L1_OK;
}

static bool use_a_hash(l1_cache *cache)
{
    l1_bytes words[] = {l1_str("HSET"), l1_str("demo:user"), l1_str("name"), l1_str("Ada")};
    l1_value reply;
    l1_status status = l1_command(cache, words, 4, &reply);
    l1_release(&reply);
    if (status == L1_OK)
        status = l1_hgetall(cache, l1_str("demo:user"), &reply); /* cached from now on */
    if (status == L1_OK)
        puts(l1_reply_bytes(l1_reply_find(l1_reply_of(&reply), l1_str("name"))).data);
    l1_release(&reply);
    return status == L1_OK;
}

static bool read_a_foreign_write(l1_cache *cache, redisContext *redis)
{
    freeReplyObject(redisCommand(redis, "DEL demo:greeting"));
    l1_status status = l1_sync(cache); /* reads now see all that Redis has acknowledged */
    return status == L1_OK && !print_with_l1cache(cache, "demo:greeting");
}

int main(int argc, char **argv)
{
    static const char local[] = "redis://127.0.0.1:";
    if (argc != 2 || strncmp(argv[1], local, strlen(local)) != 0) {
        fprintf(stderr, "usage: %s %sPORT\n", argv[0], local);
        return EXIT_FAILURE;
    }
    redisContext *redis = redisConnect("127.0.0.1", (int)strtol(argv[1] + strlen(local), NULL, 10));

    l1_options options = L1_OPTIONS_INIT;
    options.url = argv[1];
    options.max_memory = 256 << 20;
    l1_cache *cache;
    l1_status status = l1_open(&options, &cache);

    bool ok = status == L1_OK && redis != NULL &&
              l1_set(cache, l1_str("demo:greeting"), l1_str("hello"), 0) == L1_OK &&
              print_with_hiredis(redis, "demo:greeting") &&
              print_with_l1cache(cache, "demo:greeting") && use_a_hash(cache) &&
              read_a_foreign_write(cache, redis);
    if (!ok)
        fprintf(stderr, "%s\n", l1_last_error());
    l1_close(cache);
    redisFree(redis);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
