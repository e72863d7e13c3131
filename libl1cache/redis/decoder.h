/*
 * Turns the bytes from a server into calls, in stream order. hiredis parses; we give it builders
 * that pass each part on as it is found, so no reply is ever allocated. It owns no socket.
 */
#ifndef L1_REDIS_DECODER_H
#define L1_REDIS_DECODER_H

#include "base/error.h"
#include "base/text.h"

enum reply_type {
    REPLY_STRING, /* plain or verbatim */
    REPLY_STATUS,
    REPLY_ERROR,
    REPLY_INTEGER,
    REPLY_NIL,
    REPLY_MAP,
    REPLY_ARRAY,
    REPLY_OTHER
};

/* A whole reply, or an element of one. Its bytes are borrowed for the call. */
struct reply_part {
    enum reply_type type;
    unsigned depth;    /* 0 for the reply itself */
    unsigned position; /* within its parent */
    l1_bytes bytes;
    long long integer; /* or the number of elements */
    double real;
    l1_reply_type exact_type;
};

static inline bool reply_says(const struct reply_part *part, const char *text)
{
    return text_is(part->bytes, text);
}

struct decoder_handlers {
    /* False if no request awaits a reply. */
    bool (*reply_part)(void *context, const struct reply_part *part);
    void (*reply_end)(void *context);
    /* NULL means every key. */
    void (*invalidate)(void *context, const l1_bytes *key);
    /* Optional: something was published. With it, the push that confirms SUBSCRIBE is a reply. */
    void (*message)(void *context);
};

struct decoder {
    struct redisReader *reader;
    const struct decoder_handlers *handlers;
    void *context;
    int message_type;
    bool is_invalidation;
    bool has_grown;
    const char *fault;
    bool is_oversized; /* that is the fault */
};

/* The decoder must not move afterwards. */
bool decoder_open(struct decoder *decoder, const struct decoder_handlers *handlers, void *context);

/* Harmless on a decoder that is zeroed or closed. */
void decoder_close(struct decoder *decoder);

/*
 * After a failure, which fills in *error, the stream cannot be continued. L1_ERR_TOO_LARGE is about
 * the reply that has begun or is next, and comes as soon as the server announces too much.
 */
l1_status decoder_feed(struct decoder *decoder, const char *bytes, size_t length,
                       struct error *error);

#endif
