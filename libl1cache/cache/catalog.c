#include "cache/catalog.h"

#include <pthread.h>

#include "base/compiler.h"
#include "base/text.h"

enum key_rule {
    NO_KEYS,
    FIRST_WORD,
    SECOND_WORD,
    FIRST_OF_MANY, /* it reads others, wherever they are */
    SECOND_OF_MANY,
    TWO_WORDS,
    ALL_WORDS,
    ALL_BUT_LAST,
    EVERY_OTHER,
    COUNTED,           /* a number, and so many keys */
    COUNTED_AFTER_ONE, /* likewise, after a script */
    AFTER_STREAMS
};

/* NAME|SUBCOMMAND overrides NAME. A write lists only the keys that it changes. */
static const struct family {
    enum command_kind kind;
    enum key_rule keys;
    const char *names;
} families[] = {
    {COMMAND_CACHED, FIRST_WORD,
     "GET GETRANGE SUBSTR STRLEN GETBIT BITCOUNT BITPOS BITFIELD_RO "
     "LINDEX LLEN LPOS LRANGE SCARD SISMEMBER SMISMEMBER SMEMBERS "
     "ZCARD ZCOUNT ZLEXCOUNT ZMSCORE ZRANGE ZRANGEBYLEX ZRANGEBYSCORE ZRANK ZREVRANGE "
     "ZREVRANGEBYLEX ZREVRANGEBYSCORE ZREVRANK ZSCORE "
     "GEODIST GEOHASH GEOPOS GEOSEARCH GEORADIUS_RO GEORADIUSBYMEMBER_RO XLEN XRANGE XREVRANGE "
     "JSON.GET JSON.TYPE JSON.STRLEN JSON.ARRLEN JSON.ARRINDEX JSON.OBJKEYS JSON.OBJLEN JSON.RESP"},
    {COMMAND_CACHED, TWO_WORDS, "LCS"},
    {COMMAND_CACHED, ALL_WORDS, "MGET SDIFF SINTER SUNION"},
    {COMMAND_CACHED, ALL_BUT_LAST, "JSON.MGET"},
    {COMMAND_CACHED, COUNTED, "SINTERCARD ZDIFF ZINTER ZINTERCARD ZUNION"},
    {COMMAND_CACHED_FIELDS, FIRST_WORD, "HGET HMGET HEXISTS HSTRLEN"},
    {COMMAND_CACHED_HASH, FIRST_WORD, "HGETALL HKEYS HVALS"},
    /* A hash ends with its last field, so these too depend on the fields' TTLs. */
    {COMMAND_CACHED_HASH_SIZE, FIRST_WORD, "HLEN TYPE"},
    {COMMAND_CACHED_HASH_SIZE, ALL_WORDS, "EXISTS"},

    {COMMAND_READS, FIRST_WORD,
     "TTL PTTL EXPIRETIME PEXPIRETIME HTTL HPTTL HEXPIRETIME HPEXPIRETIME DUMP SORT_RO "
     "SRANDMEMBER HRANDFIELD ZRANDMEMBER SSCAN HSCAN ZSCAN XPENDING PFCOUNT TOUCH"},
    {COMMAND_READS, SECOND_WORD, "OBJECT XINFO MEMORY|USAGE"},
    {COMMAND_READS, AFTER_STREAMS, "XREAD"},
    {COMMAND_READS, COUNTED_AFTER_ONE, "EVAL_RO EVALSHA_RO FCALL_RO"},
    {COMMAND_READS, NO_KEYS,
     "PING ECHO TIME INFO ROLE LASTSAVE LOLWUT COMMAND PUBSUB SCRIPT|EXISTS FUNCTION|LIST "
     "FUNCTION|DUMP FUNCTION|STATS CLIENT|ID CLIENT|INFO CLIENT|LIST CLIENT|GETNAME "
     "CLIENT|GETREDIR CLIENT|TRACKINGINFO"},
    {COMMAND_READS_NODE, NO_KEYS, "KEYS SCAN DBSIZE RANDOMKEY"},
    {COMMAND_TELLS, NO_KEYS,
     "PUBLISH CONFIG ACL CLUSTER MEMORY SLOWLOG LATENCY MODULE BGSAVE BGREWRITEAOF SCRIPT|KILL "
     "FUNCTION|KILL CLIENT|KILL CLIENT|UNBLOCK"},
    {COMMAND_TELLS, FIRST_WORD, "SPUBLISH"},

    {COMMAND_WRITES, FIRST_WORD,
     "SETNX APPEND SETRANGE SETBIT BITFIELD GETEX INCR INCRBY INCRBYFLOAT DECR DECRBY "
     "EXPIRE EXPIREAT PEXPIRE PEXPIREAT PERSIST RESTORE MOVE "
     "HSET HSETNX HMSET HSETEX HGETEX HGETDEL HDEL HINCRBY HINCRBYFLOAT HEXPIRE HEXPIREAT HPEXPIRE "
     "HPEXPIREAT HPERSIST LPUSH LPUSHX RPUSH RPUSHX LPOP RPOP LINSERT LREM LSET LTRIM "
     "SADD SREM SPOP "
     "ZADD ZINCRBY ZREM ZPOPMAX ZPOPMIN ZREMRANGEBYLEX ZREMRANGEBYRANK ZREMRANGEBYSCORE "
     "GEOADD PFADD "
     "XADD XDEL XTRIM XACK XCLAIM XAUTOCLAIM XSETID "
     "JSON.SET JSON.MERGE JSON.DEL JSON.FORGET JSON.CLEAR JSON.TOGGLE JSON.NUMINCRBY "
     "JSON.NUMMULTBY JSON.STRAPPEND JSON.ARRAPPEND JSON.ARRINSERT JSON.ARRPOP JSON.ARRTRIM"},
    {COMMAND_WRITES, FIRST_OF_MANY,
     "SDIFFSTORE SINTERSTORE SUNIONSTORE ZDIFFSTORE ZINTERSTORE ZUNIONSTORE ZRANGESTORE "
     "GEOSEARCHSTORE PFMERGE"},
    {COMMAND_WRITES, SECOND_WORD, "XGROUP"},
    {COMMAND_WRITES, SECOND_OF_MANY, "BITOP"},
    {COMMAND_WRITES, TWO_WORDS, "RENAME RENAMENX COPY LMOVE RPOPLPUSH SMOVE"},
    {COMMAND_WRITES, EVERY_OTHER, "MSETNX"},
    {COMMAND_WRITES, COUNTED, "LMPOP ZMPOP"},
    {COMMAND_WRITES, AFTER_STREAMS, "XREADGROUP"},
    {COMMAND_REPLACES, FIRST_WORD, "SET SETEX PSETEX GETSET GETDEL"},
    {COMMAND_REPLACES, ALL_WORDS, "DEL UNLINK"},
    {COMMAND_REPLACES, EVERY_OTHER, "MSET"},
    {COMMAND_OPAQUE, COUNTED_AFTER_ONE, "EVAL EVALSHA FCALL"},
    {COMMAND_FLUSHES, NO_KEYS, "FLUSHALL FLUSHDB"},
    {COMMAND_INSTALLS, NO_KEYS, "SCRIPT FUNCTION"},

    {COMMAND_BLOCKS, NO_KEYS,
     "BLPOP BRPOP BLMOVE BRPOPLPUSH BLMPOP BZPOPMIN BZPOPMAX BZMPOP WAIT WAITAOF CLIENT|PAUSE "
     "DEBUG|SLEEP"},
    {COMMAND_CHANGES_CONNECTION, NO_KEYS,
     "MULTI EXEC DISCARD WATCH UNWATCH SELECT HELLO AUTH RESET QUIT CLIENT READONLY READWRITE "
     "ASKING SUBSCRIBE UNSUBSCRIBE PSUBSCRIBE PUNSUBSCRIBE SSUBSCRIBE SUNSUBSCRIBE MONITOR SYNC "
     "PSYNC REPLCONF SCRIPT|DEBUG DEBUG|PROTOCOL"},
    {COMMAND_UNANNOUNCED, NO_KEYS, "SWAPDB REPLICAOF SLAVEOF"},
};

static const struct family unknown = {COMMAND_OPAQUE, FIRST_OF_MANY, ""};

/* ---- Finding a name ---- */

#define PLACE_BITS 11
#define PLACES (1U << PLACE_BITS)

static struct place {
    const char *name; /* among its family's names, in capitals */
    uint8_t len;
    bool has_subcommands;
    uint16_t number;
    uint16_t parent;             /* the number of a subcommand's command */
    const struct family *family; /* NULL if only its subcommands are known */
} places[PLACES];

ALWAYS_INLINE unsigned capital_at(l1_bytes word, size_t at)
{
    unsigned letter = ((const uint8_t *)word.data)[at];
    return letter - 'a' <= 'z' - 'a' ? letter - 'a' + 'A' : letter;
}

ALWAYS_INLINE bool is_named(const struct place *place, l1_bytes word, uint16_t parent)
{
    if (place->len != word.len || place->parent != parent)
        return false;
    size_t same = 0;
    while (same < word.len && capital_at(word, same) == (uint8_t)place->name[same])
        same++;
    return same == word.len;
}

/* Its own, or the empty one that it would take. A few letters tell most names apart. */
ALWAYS_INLINE struct place *place_of(l1_bytes word, uint16_t parent)
{
    uint32_t letters = capital_at(word, 0) << 24 | capital_at(word, word.len / 2) << 16 |
                       capital_at(word, word.len - 1) << 8 | (uint8_t)word.len;
    size_t index = letters * UINT32_C(0x9e3779b1) >> (32 - PLACE_BITS);
    while (places[index].name != NULL && !is_named(&places[index], word, parent))
        index = (index + 1) % PLACES;
    return &places[index];
}

static struct place *enter(l1_bytes word, uint16_t parent)
{
    static uint16_t count;
    struct place *place = place_of(word, parent);
    if (place->name == NULL)
        *place = (struct place){word.data, (uint8_t)word.len, .number = ++count, .parent = parent};
    return place;
}

static void fill_places(void)
{
    for (l1_bytes names = l1_str(COMMONEST_READS); names.len != 0;)
        enter(text_take(&names, ' '), 0);
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        for (l1_bytes names = l1_str(families[i].names); names.len != 0;) {
            l1_bytes rest = text_take(&names, ' ');
            struct place *place = enter(text_take(&rest, '|'), 0);
            place->has_subcommands |= rest.len != 0;
            (rest.len != 0 ? enter(rest, place->number) : place)->family = &families[i];
        }
    }
}

static bool could_be_name(l1_bytes word)
{
    return word.len != 0 && word.len <= UINT8_MAX;
}

ALWAYS_INLINE const struct place *find(const l1_bytes *words, size_t count)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_places);
    if (!could_be_name(words[0]))
        return NULL;
    const struct place *place = place_of(words[0], 0);
    if (place->has_subcommands && count > 1 && could_be_name(words[1])) {
        const struct place *subcommand = place_of(words[1], place->number);
        place = subcommand->family != NULL ? subcommand : place;
    }
    return place->family != NULL ? place : NULL;
}

uint16_t catalog_plain_read(l1_bytes name)
{
    const struct place *place = name.data != NULL ? find(&name, 1) : NULL;
    return place != NULL && place->family->kind <= COMMAND_CACHED_HASH_SIZE &&
                   place->family->keys == FIRST_WORD
               ? place->number
               : 0;
}

/* ---- Finding the keys ---- */

static void count_keys(struct command_facts *facts, const l1_bytes *words, size_t count, size_t at)
{
    uint64_t number = 0;
    facts->first_key = at + 1;
    facts->key_count = at < count && text_to_number(words[at], count, &number) ? number : 0;
}

/* A group or a consumer may be named like an option, so those two words are stepped over. */
static void find_streams(struct command_facts *facts, const l1_bytes *words, size_t count)
{
    size_t at = 1;
    for (; at < count && !text_is_word(words[at], "STREAMS"); at++) {
        if (text_is_word(words[at], "BLOCK"))
            facts->kind = COMMAND_BLOCKS;
        else if (text_is_word(words[at], "GROUP"))
            at += 2;
    }
    facts->first_key = at + 1;
    facts->key_count = excess_u64(count, at + 1) / 2;
}

struct command_facts catalog_look_up(const l1_bytes *words, size_t count)
{
    const struct place *place = find(words, count);
    const struct family *family = place != NULL ? place->family : &unknown;
    enum key_rule rule = family->keys;
    struct command_facts facts = {
        .kind = family->kind,
        .number = place != NULL ? place->number : 0,
        .first_key = rule == SECOND_WORD || rule == SECOND_OF_MANY ? 2 : 1,
        .has_other_keys = rule == FIRST_OF_MANY || rule == SECOND_OF_MANY,
        .key_count = rule != NO_KEYS,
        .key_step = rule == EVERY_OTHER ? 2 : 1,
    };
    if (rule == TWO_WORDS)
        facts.key_count = 2;
    else if (rule == ALL_WORDS || rule == ALL_BUT_LAST || rule == EVERY_OTHER)
        facts.key_count = excess_u64(count, rule == ALL_BUT_LAST ? 2 : 1) / facts.key_step;
    else if (rule == COUNTED || rule == COUNTED_AFTER_ONE)
        count_keys(&facts, words, count, rule == COUNTED ? 1 : 2);
    else if (rule == AFTER_STREAMS)
        find_streams(&facts, words, count);
    if (facts.first_key + facts.key_count * facts.key_step > count)
        facts.key_count = 0;
    return facts;
}
