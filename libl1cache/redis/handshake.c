#include "redis/handshake.h"

#include <stdlib.h>

#include "base/clock.h"
#include "redis/refusal.h"

#define NEEDS_REDIS_6                                                                              \
    "libl1cache needs Redis 6 or later, or Valkey, with no proxy in between that lacks RESP3 or "  \
    "CLIENT TRACKING"

enum step {
    STEP_HELLO,
    STEP_SELECT,
    STEP_TRACKING,
    STEP_CACHING,
    STEP_PING,
    STEP_COUNT
};

static const struct {
    const char *command, *advice;
} step_texts[STEP_COUNT] = {
    [STEP_HELLO] = {"HELLO 3", NEEDS_REDIS_6},
    [STEP_SELECT] = {"SELECT", "check the database number in the URL"},
    [STEP_TRACKING] = {"CLIENT TRACKING", NEEDS_REDIS_6},
    [STEP_CACHING] = {"CLIENT CACHING", NEEDS_REDIS_6},
    [STEP_PING] = {"PING", NULL},
};

struct handshake {
    struct request request;
    const struct redis_url *url;
    void (*done)(void *context, const struct error *failure);
    void *context;
    enum step steps[STEP_COUNT];
    bool next_tells_kind;
    bool failed;
};

/* At once, and not after the last reply: a server that refuses us may hang up straight away. */
static void fail(struct handshake *handshake, const struct error *failure)
{
    handshake->failed = true;
    handshake->done(handshake->context, failure);
}

/* A server that does not know HELLO may quote its arguments back, whole or cut short. */
static l1_bytes without_arguments(l1_bytes text, const struct redis_url *url)
{
    if (url->password_len == 0)
        return text;
    const char *start = text.data;
    const char *password = memmem(start, text.len, url->password, url->password_len);
    size_t len = 0;
    while (len < text.len && start + len != password && strchr("'`\"", start[len]) == NULL)
        len++;
    return (l1_bytes){start, len};
}

static void refuse(struct handshake *handshake, enum step step, struct reply_part reply)
{
    if (step == STEP_HELLO && reply.type == REPLY_ERROR) {
        /* The first word decides the status, so it stays even if the password is part of it. */
        const char *space = memchr(reply.bytes.data, ' ', reply.bytes.len);
        size_t word = space != NULL ? (size_t)(space - (const char *)reply.bytes.data) : 0;
        l1_bytes rest = {(const char *)reply.bytes.data + word, reply.bytes.len - word};
        reply.bytes.len = word + without_arguments(rest, handshake->url).len;
    }
    struct error failure;
    refusal_explain(&failure, &reply, step_texts[step].command, NULL, step_texts[step].advice);
    fail(handshake, &failure);
}

/* These servers can fall behind or hand a key over without a word, and L1 would go stale. */
static void check_server(struct handshake *handshake, const struct reply_part *part)
{
    if (handshake->next_tells_kind &&
        (reply_says(part, "cluster") || reply_says(part, "sentinel") ||
         reply_says(part, "replica"))) {
        struct error failure;
        error_format(&failure, L1_ERR_SERVER,
                     "the server runs in %s mode; point the URL at a standalone primary",
                     printable(part->bytes).text);
        fail(handshake, &failure);
    }
    handshake->next_tells_kind =
        part->position % 2 == 0 && (reply_says(part, "mode") || reply_says(part, "role"));
}

static void on_reply(struct request *request, unsigned command, const struct reply_part *part)
{
    struct handshake *handshake = CONTAINER_OF(request, struct handshake, request);
    enum step step = handshake->steps[command];
    if (handshake->failed)
        return;
    if (part->depth == 1 && step == STEP_HELLO)
        check_server(handshake, part);
    else if (part->depth == 0 && part->type != (step == STEP_HELLO ? REPLY_MAP : REPLY_STATUS))
        refuse(handshake, step, *part);
    else if (step == STEP_PING)
        handshake->done(handshake->context, NULL);
}

static void forget_password(struct request *request)
{
    explicit_bzero(request->wire, request->wire_len);
}

static struct command hello(const struct redis_url *url, bool tracking, l1_bytes words[static 7])
{
    size_t count = 0;
    words[count++] = WORD("HELLO");
    words[count++] = WORD("3");
    if (url->password != NULL) {
        words[count++] = WORD("AUTH");
        words[count++] = url->user != NULL ? l1_str(url->user) : WORD("default");
        words[count++] = (l1_bytes){url->password, url->password_len};
    }
    words[count++] = WORD("SETNAME");
    words[count++] = tracking ? WORD("l1cache-tracking") : WORD("l1cache-commands");
    return (struct command){count, words};
}

/* NOLOOP is left out on purpose: in both modes it can swallow another client's invalidation. */
static struct command start_tracking(const struct redis_settings *settings, l1_bytes *words)
{
    size_t count = 0;
    words[count++] = WORD("CLIENT");
    words[count++] = WORD("TRACKING");
    words[count++] = WORD("ON");
    words[count++] = settings->broadcast ? WORD("BCAST") : WORD("OPTIN");
    for (size_t i = 0; settings->broadcast && i < settings->prefixes.count; i++) {
        words[count++] = WORD("PREFIX");
        words[count++] = settings->prefixes.sorted[i];
    }
    return (struct command){count, words};
}

struct request *handshake_new(const struct redis_settings *settings, bool tracking,
                              void (*done)(void *context, const struct error *failure),
                              void *context)
{
    static const struct request_type type = {
        .size = sizeof(struct handshake), .reply = on_reply, .destroy = forget_password};
    l1_bytes *tracking_words = calloc(4 + 2 * settings->prefixes.count, sizeof(l1_bytes));
    if (tracking_words == NULL)
        return NULL;
    l1_bytes hello_words[7];
    struct decimal database;
    const struct command all[STEP_COUNT] = {
        [STEP_HELLO] = hello(&settings->url, tracking, hello_words),
        [STEP_SELECT] = COMMAND(WORD("SELECT"), decimal_of(settings->url.database, &database)),
        [STEP_TRACKING] = start_tracking(settings, tracking_words),
        /* Only to learn now whether the ACL allows it. The PING uses it up. */
        [STEP_CACHING] = COMMAND(WORD("CLIENT"), WORD("CACHING"), WORD("YES")),
        /* The others succeed even while the server is loading or busy. */
        [STEP_PING] = COMMAND(WORD("PING")),
    };
    const bool wanted[STEP_COUNT] = {
        [STEP_HELLO] = true,        [STEP_SELECT] = settings->url.database != 0,
        [STEP_TRACKING] = tracking, [STEP_CACHING] = tracking && !settings->broadcast,
        [STEP_PING] = true,
    };
    struct command commands[STEP_COUNT];
    enum step steps[STEP_COUNT] = {0};
    size_t count = 0;
    for (enum step step = STEP_HELLO; step < STEP_COUNT; step++) {
        steps[count] = step;
        commands[count] = all[step];
        count += wanted[step];
    }
    struct handshake *handshake = request_new(&type, commands, count, NEVER);
    free(tracking_words);
    if (handshake == NULL)
        return NULL;
    handshake->url = &settings->url;
    handshake->done = done;
    handshake->context = context;
    memcpy(handshake->steps, steps, sizeof steps);
    return &handshake->request;
}
