#include "redis/decoder.h"

#include <hiredis/read.h>

#include "base/compiler.h"

/* hiredis moves its unread bytes down as it goes, which is quadratic in the size of a feed. */
#define FEED_SIZE (16 * KIB)
/* A reader that has had to hold more than this is replaced as soon as it is between messages. */
#define KEPT_BUFFER (2 * MIB)
#define MAX_DEPTH 512
/* No reply with this many could be kept, and hiredis counts them in an int. */
#define MAX_ELEMENTS (1LL << 26)
/* hiredis searches an unfinished line from its start after each feed. */
#define MAX_LINE MIB

static void *reject(struct decoder *decoder, const char *fault)
{
    decoder->fault = fault;
    return NULL;
}

static void *reject_size(struct decoder *decoder, const char *fault)
{
    decoder->is_oversized = true;
    return reject(decoder, fault);
}

/*
 * An invalidation is a push of "invalidate" and either an array of keys or null, for every key.
 * Any other shape could mean any key, and counts as null.
 */
static void read_push(struct decoder *decoder, const struct reply_part *part, long long siblings)
{
    bool is_kind = part->depth == 1 && part->position == 0;
    if (part->depth == 0 || is_kind)
        decoder->is_invalidation = is_kind && reply_says(part, "invalidate");
    if (!decoder->is_invalidation || (is_kind && siblings > 1))
        return;
    if (!is_kind && part->type == REPLY_STRING)
        decoder->handlers->invalidate(decoder->context, &part->bytes);
    else if (part->depth != 1 || part->type != REPLY_ARRAY)
        decoder->handlers->invalidate(decoder->context, NULL);
}

static void read_publication(struct decoder *decoder, const struct reply_part *part)
{
    const struct decoder_handlers *handlers = decoder->handlers;
    if (part->depth != 1 || part->position != 0)
        return;
    if (!reply_says(part, "subscribe"))
        handlers->message(decoder->context);
    else if (handlers->reply_part(decoder->context, &(struct reply_part){.type = REPLY_STATUS}))
        handlers->reply_end(decoder->context);
}

static l1_reply_type exact_type_of(int type)
{
    switch (type) {
    case REDIS_REPLY_NIL:
        return L1_REPLY_NULL;
    case REDIS_REPLY_INTEGER:
        return L1_REPLY_INTEGER;
    case REDIS_REPLY_DOUBLE:
        return L1_REPLY_DOUBLE;
    case REDIS_REPLY_BOOL:
        return L1_REPLY_BOOLEAN;
    case REDIS_REPLY_ARRAY:
        return L1_REPLY_ARRAY;
    case REDIS_REPLY_SET:
        return L1_REPLY_SET;
    case REDIS_REPLY_MAP:
        return L1_REPLY_MAP;
    case REDIS_REPLY_ERROR:
        return L1_REPLY_ERROR;
    default:
        return L1_REPLY_STRING;
    }
}

/* hiredis takes NULL for a failure, and any other pointer for the object that was built. */
static void *build(const redisReadTask *task, struct reply_part part)
{
    struct decoder *decoder = task->privdata;
    part.position = (unsigned)task->idx;
    part.exact_type = part.type == REPLY_NIL ? L1_REPLY_NULL : exact_type_of(task->type);
    for (const redisReadTask *parent = task->parent; parent != NULL; parent = parent->parent)
        part.depth++;
    if (part.depth == 0)
        decoder->message_type = task->type;
    else if (task->type == REDIS_REPLY_PUSH || task->type == REDIS_REPLY_ATTR)
        return reject(decoder, "a push or attribute inside a reply, which shifts later replies");
    if (part.depth > MAX_DEPTH)
        return reject_size(decoder, "is nested more than 512 deep");

    if (decoder->message_type == REDIS_REPLY_PUSH && decoder->handlers->message != NULL)
        read_publication(decoder, &part);
    else if (decoder->message_type == REDIS_REPLY_PUSH)
        read_push(decoder, &part, task->parent != NULL ? task->parent->elements : 0);
    else if (decoder->message_type != REDIS_REPLY_ATTR &&
             !decoder->handlers->reply_part(decoder->context, &part))
        return reject(decoder, "a reply that was not asked for");
    return decoder;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the signature is hiredis's. */
static void *build_string(const redisReadTask *task, char *text, size_t len)
{
    enum reply_type type = REPLY_OTHER;
    if (task->type == REDIS_REPLY_VERB && len >= strlen("txt:")) {
        text += strlen("txt:");
        len -= strlen("txt:");
    }
    if (task->type == REDIS_REPLY_STRING || task->type == REDIS_REPLY_VERB)
        type = REPLY_STRING;
    else if (task->type == REDIS_REPLY_STATUS)
        type = REPLY_STATUS;
    else if (task->type == REDIS_REPLY_ERROR)
        type = REPLY_ERROR;
    return build(task, (struct reply_part){.type = type, .bytes = {text, len}});
}

static void *build_aggregate(const redisReadTask *task, size_t elements)
{
    if (elements >= MAX_ELEMENTS)
        return reject_size(task->privdata, "has a list of 67,108,864 elements or more");
    return build(
        task, (struct reply_part){.type = task->type == REDIS_REPLY_MAP ? REPLY_MAP : REPLY_ARRAY,
                                  .integer = (long long)elements});
}

static void *build_integer(const redisReadTask *task, long long integer)
{
    return build(task, (struct reply_part){.type = REPLY_INTEGER, .integer = integer});
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the signature is hiredis's. */
static void *build_double(const redisReadTask *task, double number, char *text, size_t len)
{
    return build(task,
                 (struct reply_part){.type = REPLY_OTHER, .bytes = {text, len}, .real = number});
}

static void *build_nil(const redisReadTask *task)
{
    return build(task, (struct reply_part){.type = REPLY_NIL});
}

static void *build_bool(const redisReadTask *task, int truth)
{
    return build(task, (struct reply_part){.type = REPLY_OTHER, .integer = truth});
}

static redisReader *new_reader(struct decoder *decoder)
{
    static redisReplyObjectFunctions builders = {
        .createString = build_string,
        .createArray = build_aggregate,
        .createInteger = build_integer,
        .createDouble = build_double,
        .createNil = build_nil,
        .createBool = build_bool,
    };
    redisReader *reader = redisReaderCreateWithFunctions(&builders);
    if (reader != NULL) {
        reader->privdata = decoder;
        reader->maxbuf = KEPT_BUFFER;
    }
    return reader;
}

bool decoder_open(struct decoder *decoder, const struct decoder_handlers *handlers, void *context)
{
    *decoder = (struct decoder){.handlers = handlers, .context = context};
    decoder->reader = new_reader(decoder);
    return decoder->reader != NULL;
}

void decoder_close(struct decoder *decoder)
{
    redisReaderFree(decoder->reader);
    decoder->reader = NULL;
}

static bool is_reply(int message_type)
{
    return message_type != REDIS_REPLY_PUSH && message_type != REDIS_REPLY_ATTR;
}

static bool drain(struct decoder *decoder)
{
    for (;;) {
        void *message = NULL;
        if (redisReaderGetReply(decoder->reader, &message) != REDIS_OK)
            return false;
        if (message == NULL)
            return true;
        if (is_reply(decoder->message_type))
            decoder->handlers->reply_end(decoder->context);
    }
}

static l1_status explain(const struct decoder *decoder, struct error *error)
{
    /* hiredis also calls it that when a builder rejects something. */
    if (decoder->fault == NULL && decoder->reader->err == REDIS_ERR_OOM)
        return error_format(error, L1_ERR_NO_MEMORY, "out of memory for a reply");
    if (decoder->is_oversized) {
        bool was_asked_for = is_reply(decoder->reader->task[0]->type);
        return error_format(error, was_asked_for ? L1_ERR_TOO_LARGE : L1_ERR_SERVER, "%s %s",
                            was_asked_for ? "the reply" : "a push", decoder->fault);
    }
    const char *fault = decoder->fault != NULL ? decoder->fault : decoder->reader->errstr;
    return error_format(error, L1_ERR_SERVER,
                        "protocol error (%s); check that the URL names a Redis server",
                        printable(l1_str(fault)).text);
}

/* Of the part that hiredis is in the middle of. Negative if it has not begun. */
static int unfinished_type(const redisReader *reader)
{
    return reader->ridx >= 0 ? reader->task[reader->ridx]->type : -1;
}

/* hiredis keeps a string's header until all of it has come, and would wait for any length. */
static bool admit_unfinished(struct decoder *decoder)
{
    const redisReader *reader = decoder->reader;
    size_t buffered = reader->len - reader->pos;
    decoder->has_grown |= buffered > KEPT_BUFFER;
    int type = unfinished_type(reader);
    if (buffered == 0)
        return true;
    const char *header = reader->buf + reader->pos; /* the buffer ends in a NUL */
    size_t digits = strspn(header, DIGITS);
    if ((type != REDIS_REPLY_STRING && type != REDIS_REPLY_VERB) ||
        strncmp(header + digits, "\r\n", 2) != 0)
        return buffered <= MAX_LINE || reject_size(decoder, "has a line of over 1 MiB");
    uint64_t len = 0;
    return digits == 0 || text_to_number((l1_bytes){header, digits}, L1_MAX_LEN, &len) ||
           reject_size(decoder, "has a string of over 512 MiB");
}

/* hiredis gives its buffer up only if a feed happens to end just where it last moved its bytes. */
static void shrink(struct decoder *decoder)
{
    if (decoder->reader->ridx > 0 || unfinished_type(decoder->reader) >= 0)
        return;
    redisReader *fresh = new_reader(decoder);
    if (fresh == NULL)
        return;
    redisReaderFree(decoder->reader);
    decoder->reader = fresh;
    decoder->has_grown = false;
}

l1_status decoder_feed(struct decoder *decoder, const char *bytes, size_t length,
                       struct error *error)
{
    for (size_t fed = 0; fed < length; fed += FEED_SIZE) {
        size_t piece = min_u64(length - fed, FEED_SIZE);
        if (redisReaderFeed(decoder->reader, bytes + fed, piece) != REDIS_OK || !drain(decoder) ||
            !admit_unfinished(decoder))
            return explain(decoder, error);
        if (decoder->has_grown)
            shrink(decoder);
    }
    return L1_OK;
}
