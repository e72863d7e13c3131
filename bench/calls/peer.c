#include "calls/peer.h"

#include "calls/peer_tls.h"
#include "common/fatal.h"
#include "harness/commands.h"
#include "redis/slot.h"

#include <admin.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* ---- Connections ---- */

struct peer {
    deployment *servers;
    size_t link_count;
    redisContext *links[SHARD_COUNT];
    int ports[SHARD_COUNT];
    uint8_t link_of_slot[SLOT_COUNT];
};

struct peer *peer_clone(const struct peer *peer)
{
    struct peer *clone = memcpy(must_allocate(1, sizeof *clone), peer, sizeof *clone);
    for (size_t i = 0; i < clone->link_count; i++) {
        clone->links[i] = command_connect(clone->ports[i]);
        if (clone->servers->plan.tls)
            peer_secure(clone->links[i], clone->servers->certificates.ca_file);
    }
    return clone;
}

struct peer *peer_open(deployment *servers)
{
    struct peer plan = {servers, .link_count = 1, .ports = {servers->nodes[0].port}};
    if (servers->plan.shape != SHAPE_CLUSTER)
        return peer_clone(&plan);
    redisReply *ranges = admin_reply(&servers->nodes[0], "CLUSTER SLOTS");
    if (!ranges || ranges->elements != SHARD_COUNT)
        fatal("the cluster did not name one range of slots for each primary");
    for (plan.link_count = 0; plan.link_count < SHARD_COUNT; plan.link_count++) {
        redisReply **range = ranges->element[plan.link_count]->element;
        plan.ports[plan.link_count] = (int)range[2]->element[1]->integer;
        for (long long slot = range[0]->integer; slot <= range[1]->integer; slot++)
            plan.link_of_slot[slot] = (uint8_t)plan.link_count;
    }
    freeReplyObject(ranges);
    return peer_clone(&plan);
}

void peer_close(struct peer *peer)
{
    for (size_t i = 0; i < peer->link_count; i++)
        redisFree(peer->links[i]);
    free(peer);
}

redisContext *peer_link_for(const struct peer *peer, l1_bytes key)
{
    return peer->links[peer->link_count > 1 ? peer->link_of_slot[slot_of(key)] : 0];
}

redisContext *peer_link_at(const struct peer *peer, size_t index)
{
    return index < peer->link_count ? peer->links[index] : NULL;
}

void peer_tell_all(const struct peer *peer, const char *command)
{
    for (size_t i = 0; i < peer->link_count; i++) {
        redisAppendCommand(peer->links[i], command);
        command_flush(peer->links[i]);
    }
    for (size_t i = 0; i < peer->link_count; i++)
        command_discard_replies(peer->links[i], 1);
}

void peer_ping(const struct use *use)
{
    peer_tell_all(use->peer, "PING");
}

/* ---- Scripts ---- */

enum {
    MAX_WORDS = 6,
    MAX_PARTS = 3
};

enum word {
    LITERAL,
    KEY,
    ALL_KEYS,
    VALUE,
    TTL,
    NEXT_PART,
    WANTS_VALUE,
    WANTS_NIL,
    WANTS_0,
    WANTS_1,
    WANTS_ALL,
    WORD_KINDS
};

struct part {
    size_t count;
    l1_bytes words[MAX_WORDS];
    enum word kinds[MAX_WORDS], wanted;
};

struct script {
    size_t count;
    struct part parts[MAX_PARTS];
    char summary[64];
};

static enum word kind_of(l1_bytes word)
{
    static const char *const spellings[WORD_KINDS] = {"",       "key",  "keys", "value", "ttl", "|",
                                                      "=value", "=nil", "=0",   "=1",    "=all"};
    for (enum word kind = KEY; kind < WORD_KINDS; kind++) {
        if (strlen(spellings[kind]) == word.len && !memcmp(spellings[kind], word.data, word.len))
            return kind;
    }
    return LITERAL;
}

struct script *script_parse(const char *text)
{
    if (!text)
        return NULL;
    struct script *script = must_allocate(1, sizeof *script);
    struct part *part = &script->parts[script->count++];
    for (l1_bytes word; *text; text += word.len + (text[word.len] == ' ')) {
        word = (l1_bytes){text, strcspn(text, " ")};
        enum word kind = kind_of(word);
        size_t used = strlen(script->summary);
        if (part->count == 0)
            snprintf(script->summary + used, sizeof script->summary - used, "%s%.*s",
                     used ? ", " : "", (int)word.len, text);
        if (kind == NEXT_PART) {
            part = &script->parts[script->count++];
        } else if (kind > NEXT_PART) {
            part->wanted = kind;
        } else {
            part->kinds[part->count] = kind;
            part->words[part->count++] = word;
        }
    }
    return script;
}

const char *script_summary(const struct script *script)
{
    return script->summary;
}

static void check_reply(const struct part *part, const struct use *use, size_t i,
                        const redisReply *reply)
{
    if (part->wanted == WANTS_VALUE)
        row_check_bytes(use, i, (l1_bytes){reply->str, reply->len});
    else if (part->wanted == WANTS_NIL)
        row_require(reply->type == REDIS_REPLY_NIL, "a null reply");
    else if (part->wanted == WANTS_ALL)
        row_require(reply->elements >= use->elements, "a whole collection");
    else if (part->wanted != LITERAL)
        row_require(reply->type == REDIS_REPLY_INTEGER &&
                        reply->integer == (part->wanted == WANTS_1),
                    part->wanted == WANTS_1 ? "the reply 1" : "the reply 0");
}

static void run_as_one_command(const struct part *part, const struct use *use)
{
    const char **texts = must_allocate(use->count + 1, sizeof *texts);
    size_t *lens = must_allocate(use->count + 1, sizeof *lens);
    for (size_t i = 0; i <= use->count; i++) {
        l1_bytes word = i == 0 ? part->words[0] : use->keys[i - 1];
        texts[i] = word.data;
        lens[i] = word.len;
    }
    redisContext *redis = use->peer->links[0];
    redisAppendCommandArgv(redis, (int)use->count + 1, texts, lens);
    redisReply *reply = command_next_reply(redis);
    row_require(part->wanted == LITERAL || reply->elements == use->count, "a reply for each key");
    for (size_t i = 0; i < reply->elements; i++)
        check_reply(part, use, i, reply->element[i]);
    freeReplyObject(reply);
    free(lens);
    free(texts);
}

static void run_as_pipeline(const struct part *part, const struct use *use)
{
    char ttl[24];
    snprintf(ttl, sizeof ttl, "%" PRIu64, use->ttl_ms);
    for (size_t i = 0; i < use->count; i++) {
        l1_bytes words[MAX_WORDS];
        for (size_t at = 0; at < part->count; at++) {
            enum word kind = part->kinds[at];
            words[at] = kind == LITERAL ? part->words[at]
                        : kind == VALUE ? use->values[i]
                        : kind == TTL   ? l1_str(ttl)
                                        : use->keys[i];
        }
        command_append(peer_link_for(use->peer, use->keys[i]), words, part->count);
    }
    for (size_t link = 0; link < use->peer->link_count; link++)
        command_flush(use->peer->links[link]);
    for (size_t i = 0; i < use->count; i++) {
        redisReply *reply = command_next_reply(peer_link_for(use->peer, use->keys[i]));
        bool is_wrapped = part->kinds[1] == ALL_KEYS && reply->elements == 1;
        check_reply(part, use, i, is_wrapped ? reply->element[0] : reply);
        freeReplyObject(reply);
    }
}

void peer_run(const struct script *script, const struct use *use)
{
    for (const struct part *part = script->parts; part < script->parts + script->count; part++) {
        if (part->kinds[1] == ALL_KEYS && use->peer->link_count == 1)
            run_as_one_command(part, use);
        else
            run_as_pipeline(part, use);
    }
}
