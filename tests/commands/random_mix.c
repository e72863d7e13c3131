/* Replies through the cache equal those of a plain RESP3 connection, for every data type. */
#include "chance.h"
#include "commands.h"

#include <stdlib.h>

IN_EVERY_MODE;

/*
 * Each command ends at a semicolon. After a $: k, h, s, z, l, x, g and p stand for a string, hash,
 * set, sorted set, list, stream, geo set and HyperLogLog, a for any of those, m for a member, n for
 * a small number, i for an index, and c for a number that grows.
 */
static const char reads[] =
    "GET $k;STRLEN $k;GETRANGE $k $i $i;GETBIT $k $n;BITCOUNT $k;BITCOUNT $k $i $i;BITPOS $k 1;"
    "BITFIELD_RO $k GET u8 $n;EXISTS $a;TYPE $a;HGET $h $m;HMGET $h $m $m;HGETALL $h;HKEYS $h;"
    "HVALS $h;HLEN $h;HEXISTS $h $m;HSTRLEN $h $m;SMEMBERS $s;SISMEMBER $s $m;SMISMEMBER $s $m $m;"
    "SCARD $s;ZRANGE $z $i $i;ZRANGE $z 0 -1 WITHSCORES;ZRANGE $z $n +inf BYSCORE LIMIT 0 2;"
    "ZREVRANGE $z $i $i;ZRANGEBYSCORE $z -inf $n;ZREVRANGEBYSCORE $z $n -inf;ZRANGEBYLEX $z - +;"
    "ZREVRANGEBYLEX $z + -;ZLEXCOUNT $z - +;ZSCORE $z $m;ZMSCORE $z $m $m;ZRANK $z $m;"
    "ZREVRANK $z $m;ZCARD $z;ZCOUNT $z $n +inf;LRANGE $l $i $i;LINDEX $l $i;LLEN $l;LPOS $l $m;"
    "LPOS $l $m COUNT 0;XRANGE $x - +;XREVRANGE $x + - COUNT $n;XLEN $x;GEOPOS $g $m $m;"
    "GEODIST $g $m $m km;GEOHASH $g $m;"
    "GEOSEARCH $g FROMLONLAT 1 1 BYRADIUS 300 km ASC WITHDIST WITHCOORD;"
    "GEORADIUS_RO $g 1 1 300 km ASC;GEORADIUSBYMEMBER_RO $g $m 300 km ASC;";

/* These need not be hits. */
static const char other_reads[] =
    "MGET $k $k $a;EXISTS $a $a;SINTER $s $s;SUNION $s $s;SDIFF $s $s;SINTERCARD 2 $s $s;"
    "ZUNION 2 $z $z WITHSCORES;ZINTER 2 $z $z;ZDIFF 2 $z $z;ZINTERCARD 2 $z $z LIMIT 1;LCS $k $k;"
    "PFCOUNT $p $p;XREAD STREAMS $x $x 0 0;SORT $l ALPHA;SORT_RO $l ALPHA GET h1->a;HGET $a $m;"
    "LLEN $a;";

/* Each has the same effect on any server that holds the same data. */
static const char writes[] =
    "SET $k $m$n;MSET $k $m $k $n;MSETNX $k $m $k $n;APPEND $k $m;SETRANGE $k $n $m;INCRBY $k $i;"
    "GETDEL $k;GETSET $k $n;SETBIT $k $n 1;BITOP XOR $k $k $k;BITFIELD $k INCRBY u8 $n 3;"
    "HSET $h $m $n $m $n;HSETNX $h $m $n;HDEL $h $m;HINCRBY $h $m $i;HINCRBYFLOAT $h $m 0.5;"
    "SADD $s $m $m;SREM $s $m;SMOVE $s $s $m;SUNIONSTORE $s $s $s;SDIFFSTORE $s $s $s;"
    "ZADD $z $n $m $n.25 $m;ZINCRBY $z $i $m;ZREM $z $m;ZPOPMIN $z;ZMPOP 2 $z $z MAX;"
    "ZUNIONSTORE $z 2 $z $z AGGREGATE MAX;ZRANGESTORE $z $z 0 $n;ZREMRANGEBYRANK $z 0 0;"
    "RPUSH $l $m $m;LPUSH $l $m;LPOP $l;LSET $l $i $m;LTRIM $l 0 $n;LREM $l 1 $m;"
    "LMOVE $l $l LEFT RIGHT;RPOPLPUSH $l $l;LMPOP 2 $l $l LEFT;LINSERT $l BEFORE $m $m;"
    "SORT $s ALPHA STORE $l;XADD $x MAXLEN 4 $c-1 $m $n;XTRIM $x MAXLEN $n;"
    "XGROUP CREATE $x $m 0 MKSTREAM;GEOADD $g $n.5 $n $m $n $n.5 $m;"
    "GEOSEARCHSTORE $g $g FROMLONLAT 1 1 BYRADIUS 300 km;GEORADIUS $g 1 1 300 km STORE $g;"
    "PFADD $p $c;PFMERGE $p $p;DEL $a $a;UNLINK $a;RENAME $h $h;COPY $z $z REPLACE;PEXPIREAT $a 1;"
    "EXPIRE $a 3600;PERSIST $a;EVAL return(redis.call('HSET',KEYS[1],ARGV[1],'s')) 1 $h $m;"
    "EVAL return(redis.call('SADD',ARGV[1],ARGV[2])) 0 $s $m;";

typedef struct mix {
    l1_cache *cache;
    redisContext *plain; /* to the cache's server */
    redisContext *twin;  /* to a server that gets the same writes, and so gives the same replies */
    redis_server twin_server;
    unsigned seed;
    unsigned counter;
    char line[256];
} mix;

static int write_blank(mix *self, char kind, char *out)
{
    static const char types[] = "khszlxgp";
    switch (kind) {
    case 'm':
        return sprintf(out, "%c", 'a' + draw(&self->seed, 3));
    case 'n':
        return sprintf(out, "%u", draw(&self->seed, 4));
    case 'i':
        return sprintf(out, "%d", (int)draw(&self->seed, 4) - 2);
    case 'c':
        return sprintf(out, "%u", ++self->counter);
    case 'a':
        kind = types[draw(&self->seed, strlen(types))];
        break;
    default:
        break;
    }
    return sprintf(out, "%c%u", kind, draw(&self->seed, 2));
}

static void fill_in(mix *self, const char *form)
{
    char *out = self->line;
    for (; *form != ';'; form++) {
        if (*form == '$')
            out += write_blank(self, *++form, out);
        else
            *out++ = *form;
    }
    *out = '\0';
}

static const char *next_form(const char *form)
{
    return strchr(form, ';') + 1;
}

static void draw_command(mix *self, const char *forms)
{
    const char *form = forms;
    for (unsigned skipped = draw(&self->seed, 1000); skipped > 0; skipped--)
        form = *next_form(form) ? next_form(form) : forms;
    fill_in(self, form);
}

/* The library makes no difference between the kinds of text. */
static l1_reply_type type_for(const redisReply *expected)
{
    static const l1_reply_type types[] = {
        [REDIS_REPLY_STRING] = L1_REPLY_STRING, [REDIS_REPLY_STATUS] = L1_REPLY_STRING,
        [REDIS_REPLY_VERB] = L1_REPLY_STRING,   [REDIS_REPLY_INTEGER] = L1_REPLY_INTEGER,
        [REDIS_REPLY_DOUBLE] = L1_REPLY_DOUBLE, [REDIS_REPLY_NIL] = L1_REPLY_NULL,
        [REDIS_REPLY_ARRAY] = L1_REPLY_ARRAY,   [REDIS_REPLY_SET] = L1_REPLY_SET,
        [REDIS_REPLY_MAP] = L1_REPLY_MAP};
    return types[expected->type];
}

/* NOLINTNEXTLINE(misc-no-recursion): these replies are a few levels deep. */
static bool is_equal(const l1_reply *actual, const redisReply *expected)
{
    l1_reply_type type = l1_reply_type_of(actual);
    l1_bytes bytes = l1_reply_bytes(actual);
    if (type != type_for(expected) || l1_reply_count(actual) != expected->elements)
        return false;
    if (type == L1_REPLY_STRING)
        return bytes.len == expected->len && memcmp(bytes.data, expected->str, bytes.len + 1) == 0;
    if (type == L1_REPLY_DOUBLE)
        return l1_reply_double(actual) == expected->dval;
    for (size_t i = 0; i < expected->elements; i++) {
        /* Redis reorders a set as it rehashes it. */
        bool found = is_equal(l1_reply_at(actual, i), expected->element[i]);
        for (size_t j = 0; type == L1_REPLY_SET && !found && j < expected->elements; j++)
            found = is_equal(l1_reply_at(actual, j), expected->element[i]);
        if (!found)
            return false;
    }
    return l1_reply_integer(actual) == expected->integer;
}

static bool agrees(const l1_value *actual, const redisReply *expected)
{
    if (expected->type == REDIS_REPLY_ERROR)
        return actual->status == L1_ERR_SERVER &&
               mentions(l1_last_error(), formatted("%.20s", expected->str));
    return actual->status == (expected->type == REDIS_REPLY_NIL ? L1_NOT_FOUND : L1_OK) &&
           is_equal(l1_reply_of(actual), expected);
}

static l1_status compare_with(mix *self, redisContext *reference)
{
    l1_value actual;
    l1_status status = send_line(self->cache, self->line, NULL, &actual);
    redisReply *expected = redisCommand(reference, self->line);
    if (!expected || !agrees(&actual, expected))
        fail_msg("%s gave %s", self->line, consume_reply(status, &actual));
    freeReplyObject(expected);
    l1_release(&actual);
    return status;
}

static void write_from_elsewhere(mix *self)
{
    client_try(self->plain, self->line);
    client_try(self->twin, self->line);
    assert_ok(l1_sync(self->cache));
}

static void start_mix(mix *self, fixture *t, unsigned seed)
{
    *self = (mix){.cache = open_cache(t), .plain = t->other, .seed = seed + 100 * test_seed()};
    if (!redis_server_start(&self->twin_server, NULL))
        fail_msg("%s", self->twin_server.error);
    self->twin = client_connect(&self->twin_server);
    client_run(self->plain, "HELLO 3");
    client_run(self->twin, "HELLO 3");
}

static void stop_mix(mix *self)
{
    redisFree(self->twin);
    redis_server_stop(&self->twin_server);
}

static void take_a_step(mix *self)
{
    unsigned lot = draw(&self->seed, 20);
    if (lot < 3)
        draw_command(self, writes);
    else if (lot < 6)
        draw_command(self, other_reads);
    else
        draw_command(self, reads);

    if (lot == 0)
        write_from_elsewhere(self);
    else
        compare_with(self, lot < 3 ? self->twin : self->plain);
}

static void run_mix(fixture *t, unsigned seed)
{
    enum {
        STEPS = 4000
    };
    mix self;
    start_mix(&self, t, seed + is_bcast(t));
    for (int step = 0; step < STEPS; step++)
        take_a_step(&self);
    assert_true(stats_of(t->cache).hits > STEPS / 50);
    stop_mix(&self);
}

CASE_ON(ON_PLAIN, a_random_mix_gives_what_a_plain_connection_gives)
{
    run_mix(t, 10);
}

CASE_ONCE(so_it_does_while_l1_evicts)
{
    t->options.max_entries = 60;
    run_mix(t, 20);
    assert_true(stats_of(t->cache).evictions > 0);
}

CASE_ON(ON_PLAIN, each_deterministic_read_is_a_hit_the_second_time)
{
    mix self;
    start_mix(&self, t, 30);
    for (int step = 0; step < 200; step++) {
        draw_command(&self, writes);
        write_from_elsewhere(&self);
    }
    for (const char *form = reads; *form; form = next_form(form)) {
        /* Some fail, as for a member that is missing. */
        WAIT_UNTIL((fill_in(&self, form), compare_with(&self, self.plain) >= L1_OK));
        uint64_t hits = stats_of(t->cache).hits;
        compare_with(&self, self.plain);
        if (stats_of(t->cache).hits != hits + 1)
            fail_msg("%s was no hit", self.line);
    }
    stop_mix(&self);
}
