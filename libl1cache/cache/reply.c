#include "cache/reply.h"

#include <stdlib.h>

#define MAX_TREE_SIZE (2 * L1_MAX_LEN)

struct l1_reply {
    l1_reply_type type;
    uint32_t len; /* in bytes or elements */
    union {
        int64_t integer;
        double real;
        uint64_t offset; /* from here to the bytes or the first element */
    };
};

static bool is_aggregate(l1_reply_type type)
{
    return type == L1_REPLY_ARRAY || type == L1_REPLY_SET || type == L1_REPLY_MAP;
}

static bool is_text(l1_reply_type type)
{
    return type == L1_REPLY_STRING || type == L1_REPLY_ERROR;
}

/* ---- Building ---- */

static l1_status extend(struct reply_builder *builder, size_t by, struct error *error)
{
    if (by > MAX_TREE_SIZE - builder->len)
        return error_format(error, L1_ERR_TOO_LARGE,
                            "the reply takes over 1 GiB; read it in ranges, or with a SCAN");
    size_t len = builder->len + by;
    if (len >= builder->room) {
        size_t room = max_u64(len + 1, max_u64(2 * builder->room, 256));
        char *bytes = realloc(builder->bytes, room);
        if (bytes == NULL)
            return error_format(error, L1_ERR_NO_MEMORY, "out of memory for a reply of %zu bytes",
                                len);
        builder->bytes = bytes;
        builder->room = room;
    }
    builder->len = len;
    builder->bytes[len] = '\0';
    return L1_OK;
}

static l1_status add_text(struct reply_builder *builder, l1_bytes text, size_t ending,
                          struct error *error)
{
    size_t at = builder->len;
    l1_status status = extend(builder, text.len + ending, error);
    if (status == L1_OK && text.len != 0)
        memcpy(builder->bytes + at, text.data, text.len);
    if (status == L1_OK)
        builder->bytes[at + text.len] = '\0';
    return status;
}

/* They are filled in as their parts arrive. Returns where they start in *at. */
static l1_status add_nodes(struct reply_builder *builder, uint64_t count, size_t *at,
                           struct error *error)
{
    size_t end = builder->len;
    *at = round_up(end, _Alignof(l1_reply));
    l1_status status =
        extend(builder, *at - end + min_u64(count, UINT32_MAX) * sizeof(l1_reply), error);
    if (status == L1_OK)
        memset(builder->bytes + end, 0, *at - end);
    return status;
}

l1_status reply_add(struct reply_builder *builder, const struct reply_part *part,
                    struct error *error)
{
    if (part->depth > REPLY_MAX_DEPTH)
        return error_format(error, L1_ERR_TOO_LARGE, "the reply is nested more than %d deep",
                            REPLY_MAX_DEPTH);
    l1_status status = L1_OK;
    size_t at = 0;
    if (part->depth == 0) {
        builder->len = 0;
        status = add_nodes(builder, 1, &at, error);
    } else {
        at = builder->elements_at[part->depth - 1] + part->position * sizeof(l1_reply);
    }
    l1_reply node = {.type = part->exact_type, .integer = part->integer};
    size_t content_at = builder->len;
    if (status == L1_OK && is_aggregate(node.type)) {
        status = add_nodes(builder, (uint64_t)part->integer, &content_at, error);
        builder->elements_at[part->depth] = (uint32_t)content_at;
        node.len = (uint32_t)part->integer;
        node.offset = content_at - at;
    } else if (status == L1_OK && is_text(node.type)) {
        status = add_text(builder, part->bytes, 1, error);
        node.len = (uint32_t)part->bytes.len;
        node.offset = content_at - at;
    } else if (node.type == L1_REPLY_DOUBLE) {
        node.real = part->real;
    }
    if (status == L1_OK)
        memcpy(builder->bytes + at, &node, sizeof node);
    return status;
}

l1_status reply_set_bare(struct reply_builder *builder, l1_bytes string, struct error *error)
{
    builder->len = 0;
    return add_text(builder, string, 0, error);
}

/* ---- Reading ---- */

const l1_reply *l1_reply_of(const l1_value *value)
{
    return value != NULL && value->len >= sizeof(l1_reply) ? value->data : NULL;
}

l1_reply_type l1_reply_type_of(const l1_reply *reply)
{
    return reply != NULL ? reply->type : L1_REPLY_NULL;
}

static const void *content_of(const l1_reply *reply)
{
    return (const char *)reply + reply->offset;
}

size_t l1_reply_count(const l1_reply *reply)
{
    return reply != NULL && is_aggregate(reply->type) ? reply->len : 0;
}

const l1_reply *l1_reply_at(const l1_reply *reply, size_t index)
{
    return index < l1_reply_count(reply) ? (const l1_reply *)content_of(reply) + index : NULL;
}

/* Names in one map tend to start alike, so their last bytes spare most of them a comparison. */
static bool is_named(const l1_reply *name, l1_bytes key)
{
    if (name->type != L1_REPLY_STRING || name->len != key.len)
        return false;
    const char *text = content_of(name);
    return key.len == 0 || (text[key.len - 1] == ((const char *)key.data)[key.len - 1] &&
                            memcmp(text, key.data, key.len) == 0);
}

const l1_reply *l1_reply_find(const l1_reply *map, l1_bytes key)
{
    if (l1_reply_type_of(map) != L1_REPLY_MAP || (key.data == NULL && key.len != 0))
        return NULL;
    const l1_reply *elements = content_of(map);
    for (size_t i = 0; i + 1 < map->len; i += 2) {
        if (is_named(&elements[i], key))
            return &elements[i + 1];
    }
    return NULL;
}

l1_bytes l1_reply_bytes(const l1_reply *reply)
{
    if (reply == NULL || !is_text(reply->type))
        return (l1_bytes){"", 0};
    return (l1_bytes){content_of(reply), reply->len};
}

int64_t l1_reply_integer(const l1_reply *reply)
{
    l1_reply_type type = l1_reply_type_of(reply);
    return type == L1_REPLY_INTEGER || type == L1_REPLY_BOOLEAN ? reply->integer : 0;
}

double l1_reply_double(const l1_reply *reply)
{
    return l1_reply_type_of(reply) == L1_REPLY_DOUBLE ? reply->real
                                                      : (double)l1_reply_integer(reply);
}
