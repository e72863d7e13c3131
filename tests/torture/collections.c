/* Hashes, lists, sets and sorted sets, each of which has one value as its only element. */
#include "worker.h"

#include "unit.h"

typedef enum collection_type {
    HASH,
    LIST,
    SET,
    SORTED_SET
} collection_type;

/* No script empties its key on the way, or a slot on the move would refuse the rest of it. */
static const char *const scripts[] = {
    [HASH] = "return redis.call('HSET', KEYS[1], 'f', ARGV[1])",
    [LIST] = "redis.call('LPUSH', KEYS[1], ARGV[1]) return redis.call('LTRIM', KEYS[1], 0, 0)",
    [SET] = "local old = redis.call('SMEMBERS', KEYS[1])[1] "
            "redis.call('SADD', KEYS[1], ARGV[1]) "
            "return old and redis.call('SREM', KEYS[1], old) or 0",
    [SORTED_SET] = "local old = redis.call('ZRANGE', KEYS[1], 0, 0)[1] "
                   "redis.call('ZADD', KEYS[1], 0, ARGV[1]) "
                   "return old and redis.call('ZREM', KEYS[1], old) or 0",
};

/* The hot keys are hashes. */
static collection_type type_of(unsigned key)
{
    unsigned index = key % FAMILY_SIZE;
    return index < FAMILY_SIZE / 2 ? HASH : (collection_type)(LIST + index % 3);
}

bool is_hash(unsigned key)
{
    return type_of(key) == HASH;
}

const char *replacing_script(unsigned key)
{
    return scripts[type_of(key)];
}

static bool read_hash(worker *self, unsigned key)
{
    unsigned choice = draw(&self->random, 16);
    l1_bytes words[] = {l1_str("HMGET"), key_name(key), FIELD};
    if (choice < 4)
        return read_by_command(self, key, words, COUNT_OF(words));
    l1_value value;
    read_record read = read_begin(self->client, choice < 8 ? "l1_hgetall" : "l1_hget", key);
    if (choice < 8) {
        l1_hgetall(self->cache, words[1], &value);
        return finish_command(self, &read, 1, &value);
    }
    if (choice == 8)
        l1_hget_with(self->cache, words[1], FIELD, pick_read_options(self), &value);
    else
        l1_hget(self->cache, words[1], FIELD, &value);
    return finish_read(self, &read, &value);
}

/* To say that a recent value is the member is to return it. A denial says too little to judge. */
static bool ask_membership(worker *self, unsigned key)
{
    const key_history *log = &past->keys[key];
    unsigned count = log->count;
    const write_record *write = &log->writes[count - 1 - draw(&self->random, count < 3 ? 1 : 3)];
    if (write->effect != STORES)
        return true;
    char buffer[VALUE_SIZE];
    l1_bytes member = value_of(write, buffer);
    double score;
    bool is_set = type_of(key) == SET;
    read_record read = read_begin(self->client, is_set ? "l1_sismember" : "l1_zscore", key);
    l1_status status = is_set ? l1_sismember(self->cache, key_name(key), member)
                              : l1_zscore(self->cache, key_name(key), member, &score);
    if (status == L1_OK)
        judge_read(&read, member);
    return tally(self, READS, status);
}

bool read_collection(worker *self, unsigned key)
{
    static const char *const calls[] = {
        [LIST] = "l1_lrange", [SET] = "l1_smembers", [SORTED_SET] = "l1_zrange"};
    collection_type type = type_of(key);
    if (type == HASH)
        return read_hash(self, key);
    if (type != LIST && draw(&self->random, 4) == 0)
        return ask_membership(self, key);
    l1_value reply;
    read_record read = read_begin(self->client, calls[type], key);
    if (type == SET)
        l1_smembers(self->cache, key_name(key), &reply);
    else
        (type == LIST ? l1_lrange : l1_zrange)(self->cache, key_name(key), 0, -1, &reply);
    return finish_command(self, &read, 1, &reply);
}

size_t replacing_command(worker *self, unsigned key, l1_bytes value, l1_bytes words[MAX_WORDS])
{
    l1_bytes plain[] = {l1_str("HSET"), key_name(key), FIELD, value};
    l1_bytes script[MAX_WORDS] = {l1_str("EVAL"), l1_str(replacing_script(key)), l1_str("1"),
                                  key_name(key), value};
    bool is_plain = is_hash(key) && draw(&self->random, 4) != 0;
    memcpy(words, is_plain ? plain : script, is_plain ? sizeof plain : sizeof script);
    return is_plain ? COUNT_OF(plain) : COUNT_OF(script);
}
