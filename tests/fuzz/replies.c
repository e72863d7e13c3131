/* The tree must hold what the decoder found, and where the stream is cut must not matter. */
#include "targets.h"

#include <stdlib.h>

#include "base/hash.h"
#include "cache/reply.h"

struct hearing {
    size_t input_len;
    struct reply_builder builder;
    bool is_abandoned;
    uint64_t reply_digest; /* of the present reply's parts */
    uint64_t digest;       /* of every call */
};

static uint64_t mix(uint64_t digest, l1_reply_type type, l1_bytes bytes)
{
    return XXH3_64bits_withSeed(bytes.data, bytes.len, digest * 31 + type);
}

static uint64_t mix_node(uint64_t digest, l1_reply_type type, l1_bytes text, int64_t integer,
                         double real)
{
    if (type == L1_REPLY_STRING || type == L1_REPLY_ERROR)
        return mix(digest, type, text);
    if (type == L1_REPLY_DOUBLE)
        return mix(digest, type, (l1_bytes){&real, sizeof real});
    return mix(digest, type, (l1_bytes){&integer, sizeof integer});
}

/* NOLINTNEXTLINE(misc-no-recursion): the builder bounds the depth. */
static uint64_t mix_tree(uint64_t digest, const l1_reply *reply)
{
    size_t count = l1_reply_count(reply);
    l1_bytes text = l1_reply_bytes(reply);
    REQUIRE(((const char *)text.data)[text.len] == '\0');
    digest = mix_node(digest, l1_reply_type_of(reply), text,
                      (int64_t)count + l1_reply_integer(reply), l1_reply_double(reply));
    for (size_t i = 0; i < count; i++)
        digest = mix_tree(digest, l1_reply_at(reply, i));
    REQUIRE(l1_reply_at(reply, count) == NULL);
    const l1_reply *first = l1_reply_at(reply, 0);
    if (l1_reply_type_of(reply) == L1_REPLY_MAP && l1_reply_type_of(first) == L1_REPLY_STRING)
        REQUIRE(l1_reply_find(reply, l1_reply_bytes(first)) == l1_reply_at(reply, 1));
    return digest;
}

static bool hear_part(void *context, const struct reply_part *part)
{
    struct hearing *hearing = context;
    if (part->depth == 0) {
        hearing->is_abandoned = false;
        hearing->reply_digest = 0;
    }
    hearing->reply_digest =
        mix_node(hearing->reply_digest, part->exact_type, part->bytes, part->integer, part->real);
    hearing->digest = hearing->digest * 31 + hearing->reply_digest;

    bool is_aggregate = part->type == REPLY_ARRAY || part->type == REPLY_MAP;
    /* It cannot end, and the builder would set aside up to 1 GiB for it. */
    hearing->is_abandoned |= is_aggregate && part->integer > (long long)hearing->input_len;
    if (!hearing->is_abandoned) {
        struct error error;
        l1_status status = reply_add(&hearing->builder, part, &error);
        REQUIRE(status == (part->depth > REPLY_MAX_DEPTH ? L1_ERR_TOO_LARGE : L1_OK));
        hearing->is_abandoned = status != L1_OK;
    }
    return true;
}

static void hear_end(void *context)
{
    struct hearing *hearing = context;
    if (hearing->is_abandoned)
        return;
    l1_value tree = {.data = hearing->builder.bytes, .len = hearing->builder.len};
    REQUIRE(mix_tree(0, l1_reply_of(&tree)) == hearing->reply_digest);
}

static void hear_invalidation(void *context, const l1_bytes *key)
{
    struct hearing *hearing = context;
    hearing->digest = mix(hearing->digest, key != NULL, key != NULL ? *key : l1_str(""));
}

static void hear_message(void *context)
{
    hear_invalidation(context, NULL);
}

static l1_status decode(l1_bytes input, size_t piece_len, bool is_subscriber, uint64_t *digest)
{
    struct hearing hearing = {.input_len = input.len};
    struct decoder_handlers handlers = {hear_part, hear_end, hear_invalidation,
                                        is_subscriber ? hear_message : NULL};
    struct decoder decoder;
    REQUIRE(decoder_open(&decoder, &handlers, &hearing));
    struct error error = {0};
    l1_status status = L1_OK;
    for (size_t at = 0; at < input.len && status == L1_OK; at += piece_len)
        status = decoder_feed(&decoder, (const char *)input.data + at,
                              min_u64(piece_len, input.len - at), &error);
    REQUIRE(status == L1_OK || status == L1_ERR_SERVER || status == L1_ERR_TOO_LARGE);
    REQUIRE(is_printable(error.message));
    decoder_close(&decoder);
    free(hearing.builder.bytes);
    *digest = hearing.digest;
    return status;
}

bool fuzz_replies(l1_bytes input)
{
    uint64_t whole = 0;
    uint64_t in_pieces = 0;
    decode(input, input.len, true, &whole);
    l1_status status = decode(input, input.len, false, &whole);
    REQUIRE(decode(input, 1 + input.len % 7, false, &in_pieces) == status && in_pieces == whole);
    return status == L1_OK;
}
