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
    STEP_SUBSCRIBE,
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
    [STEP_SUBSCRIBE] = {"SUBSCRIBE", NULL},
    [STEP_PING] = {"PING", NULL},
};

struct handshake {
    struct request request;
    struct hub *hub;
    enum purpose purpose;
    l1_bytes password;
    void (*done)(void *context, const struct introduction *server, const struct error *failure);
    void *context;
    enum step steps[STEP_COUNT];
    bool is_first;                /* the kind of server was not known when it was sent */
    char field[sizeof "version"]; /* of the reply to HELLO, whose value comes next */
    uint64_t client_id, major, minor, patch;
    bool is_valkey;
    bool is_cluster, is_sentinel, is_replica;
    bool failed;
};

/* At once, and not after the last reply: a server that refuses us may hang up straight away. */
static void fail(struct handshake *handshake, const struct error *failure)
{
    handshake->failed = true;
    handshake->done(handshake->context, NULL, failure);
}

/* A server that does not know HELLO may quote its arguments back, whole or cut short. */
static l1_bytes without_arguments(l1_bytes text, l1_bytes secret)
{
    if (secret.len == 0)
        return text;
    const char *start = text.data;
    const char *password = memmem(start, text.len, secret.data, secret.len);
    size_t len = 0;
    while (len < text.len && start + len != password && strchr("'`\"", start[len]) == NULL)
        len++;
    return (l1_bytes){start, len};
}

static struct error explain(struct reply_part reply, l1_bytes password, const char *command,
                            const char *advice)
{
    if (reply.type == REPLY_ERROR) {
        /* The first word decides the status, so it stays even if the password is part of it. */
        const char *space = memchr(reply.bytes.data, ' ', reply.bytes.len);
        size_t word = space != NULL ? (size_t)(space - (const char *)reply.bytes.data) : 0;
        l1_bytes rest = {(const char *)reply.bytes.data + word, reply.bytes.len - word};
        reply.bytes.len = word + without_arguments(rest, password).len;
    }
    struct error failure;
    refusal_explain(&failure, &reply, command, NULL, advice);
    return failure;
}

static void refuse(struct handshake *handshake, enum step step, const struct reply_part *reply)
{
    l1_bytes password = step == STEP_HELLO ? handshake->password : WORD("");
    struct error failure =
        explain(*reply, password, step_texts[step].command, step_texts[step].advice);
    /* The connection that the invalidations were to go to has died unnoticed. */
    if (handshake->purpose == FOR_READS && step == STEP_TRACKING &&
        strstr(failure.message, "does not exist") != NULL)
        error_format(&failure, L1_ERR_UNAVAILABLE, HANDSHAKE_TARGET_GONE);
    if (handshake->purpose == FOR_SENTINEL && failure.status == L1_ERR_AUTH) {
        l1_bytes text = reply->bytes;
        error_format(
            &failure, L1_ERR_AUTH,
            "the Sentinel refused %s with %.16s; check "
            "?sentinel_user=USER&sentinel_password=PASSWORD in the URL, and that user's ACL",
            step_texts[step].command, printable(text_take(&text, ' ')).text);
    }
    fail(handshake, &failure);
}

static void note_field(struct handshake *handshake, const struct reply_part *part)
{
    l1_bytes field = l1_str(handshake->field);
    l1_bytes text = part->bytes;
    if (part->position % 2 == 0) {
        memset(handshake->field, 0, sizeof handshake->field);
        if (text.len != 0 && text.len < sizeof handshake->field)
            memcpy(handshake->field, text.data, text.len);
    } else if (text_is(field, "mode") || text_is(field, "role")) {
        handshake->is_cluster |= reply_says(part, "cluster");
        handshake->is_sentinel |= reply_says(part, "sentinel");
        handshake->is_replica |= reply_says(part, "replica");
    } else if (text_is(field, "server")) {
        handshake->is_valkey = reply_says(part, "valkey");
    } else if (text_is(field, "version")) {
        text_to_number(text_take(&text, '.'), UINT16_MAX, &handshake->major);
        text_to_number(text_take(&text, '.'), UINT16_MAX, &handshake->minor);
        text_to_number(text, UINT16_MAX, &handshake->patch);
    } else if (text_is(field, "id") && part->type == REPLY_INTEGER) {
        handshake->client_id = (uint64_t)part->integer;
    }
}

static void succeed(struct handshake *handshake)
{
    uint64_t version = handshake->major * 100 + min_u64(handshake->minor, 99);
    /* Any Valkey can be set to call itself Redis 7.2.4. */
    bool may_be_valkey = !handshake->is_valkey && version == 702 && handshake->patch == 4;
    struct introduction server = {.client_id = handshake->client_id,
                                  .has_field_ttls = may_be_valkey ||
                                                    version >= (handshake->is_valkey ? 900 : 704)};
    handshake->done(handshake->context, &server, NULL);
}

/* The wrong kind of server can fall behind or hand a key over without a word. */
static l1_status check_kind(struct handshake *handshake, struct error *error)
{
    struct hub *hub = handshake->hub;
    if (handshake->is_sentinel != (handshake->purpose == FOR_SENTINEL))
        return error_format(error, L1_ERR_SERVER,
                            handshake->is_sentinel
                                ? "it runs in sentinel mode; write redis+sentinel://HOSTS/SERVICE"
                                : "it is not a Sentinel; list the Sentinels in the URL");
    if (handshake->is_sentinel)
        return L1_OK;
    if (hub->deployment == DEPLOYMENT_UNKNOWN) {
        hub->vouched = handshake->is_cluster ? 0 : NEVER;
        hub->deployment = handshake->is_cluster ? DEPLOYMENT_CLUSTER : DEPLOYMENT_STANDALONE;
    }
    if (handshake->is_cluster != (hub->deployment == DEPLOYMENT_CLUSTER))
        return error_format(error, L1_ERR_SERVER,
                            handshake->is_cluster
                                ? "it now runs in cluster mode; open the cache again"
                                : "it is not in a cluster; only a cluster's URL has several hosts");
    if (!handshake->is_replica || handshake->purpose == FOR_SCOUTING)
        return L1_OK;
    if (hub->deployment == DEPLOYMENT_STANDALONE)
        return error_format(error, L1_ERR_SERVER, "it is a replica; point the URL at the primary");
    hub_suspect(hub);
    return error_format(error, L1_ERR_UNAVAILABLE, "it is a replica now");
}

/* False if the handshake ends here. */
static bool accept_server(struct handshake *handshake)
{
    struct error failure;
    l1_status status = check_kind(handshake, &failure);
    if (handshake->is_first && handshake->is_cluster)
        status =
            error_format(&failure, L1_ERR_UNAVAILABLE, "the cluster's slots are not known yet");
    if (status != L1_OK)
        fail(handshake, &failure);
    return status == L1_OK;
}

static void on_reply(struct request *request, unsigned command, const struct reply_part *part)
{
    struct handshake *handshake = CONTAINER_OF(request, struct handshake, request);
    enum step step = handshake->steps[command];
    if (handshake->failed || (command == 1 && part->depth == 0 && !accept_server(handshake)))
        return;
    if (part->depth == 1 && step == STEP_HELLO)
        note_field(handshake, part);
    else if (part->depth == 0 && part->type != (step == STEP_HELLO ? REPLY_MAP : REPLY_STATUS))
        refuse(handshake, step, part);
    else if (step == STEP_PING)
        succeed(handshake);
}

static void forget_password(struct request *request)
{
    explicit_bzero(request->wire, request->wire_len);
}

static l1_bytes user_of(const struct credentials *login)
{
    return login->user != NULL ? l1_str(login->user) : WORD("default");
}

#define PASSWORD_IN_HELLO 4

static struct command hello(const struct credentials *login, enum purpose purpose,
                            l1_bytes words[static 7])
{
    static const char *const names[] = {[FOR_COMMANDS] = "l1cache-commands",
                                        [FOR_TRACKING] = "l1cache-tracking",
                                        [FOR_READS] = "l1cache-reads",
                                        [FOR_SCOUTING] = "l1cache-topology",
                                        [FOR_SENTINEL] = "l1cache-topology"};
    size_t count = 0;
    words[count++] = WORD("HELLO");
    words[count++] = WORD("3");
    if (login->password != NULL) {
        words[count++] = WORD("AUTH");
        words[count++] = user_of(login);
        words[count++] = (l1_bytes){login->password, login->password_len};
    }
    words[count++] = WORD("SETNAME");
    words[count++] = l1_str(names[purpose]);
    return (struct command){count, words};
}

/* NOLOOP is left out on purpose: in both modes it can swallow another client's invalidation. */
static struct command start_tracking(const struct redis_settings *settings, l1_bytes redirect_id,
                                     l1_bytes *words)
{
    size_t count = 0;
    words[count++] = WORD("CLIENT");
    words[count++] = WORD("TRACKING");
    words[count++] = WORD("ON");
    if (settings->redirects) {
        words[count++] = WORD("REDIRECT");
        words[count++] = redirect_id;
    }
    static const char *const modes[] = {
        [TRACKING_OPTIN] = "OPTIN", [TRACKING_BCAST] = "BCAST", [TRACKING_OPTOUT] = "OPTOUT"};
    if (settings->mode != TRACKING_ALL)
        words[count++] = l1_str(modes[settings->mode]);
    for (size_t i = 0; settings->mode == TRACKING_BCAST && i < settings->prefixes.count; i++) {
        words[count++] = WORD("PREFIX");
        words[count++] = settings->prefixes.sorted[i];
    }
    return (struct command){count, words};
}

struct request *handshake_new(struct hub *hub, const struct greeting *greeting)
{
    static const struct request_type type = {
        .size = sizeof(struct handshake), .reply = on_reply, .destroy = forget_password};
    const struct redis_settings *settings = hub->settings;
    const struct credentials *login = greeting->login;
    enum purpose purpose = greeting->purpose;
    bool tracking = purpose == (settings->redirects ? FOR_READS : FOR_TRACKING);
    bool opts_in = settings->mode == TRACKING_OPTIN;
    l1_bytes *tracking_words = calloc(6 + 2 * settings->prefixes.count, sizeof(l1_bytes));
    if (tracking_words == NULL)
        return NULL;
    l1_bytes hello_words[7];
    struct decimal database;
    struct decimal id;
    const struct command all[STEP_COUNT] = {
        [STEP_HELLO] = hello(login, purpose, hello_words),
        [STEP_SELECT] = COMMAND(WORD("SELECT"), decimal_of(settings->url.database, &database)),
        [STEP_TRACKING] =
            start_tracking(settings, decimal_of(greeting->redirect_id, &id), tracking_words),
        /* Only to learn now whether the ACL allows it. The PING uses it up. */
        [STEP_CACHING] =
            COMMAND(WORD("CLIENT"), WORD("CACHING"), opts_in ? WORD("YES") : WORD("NO")),
        [STEP_SUBSCRIBE] = COMMAND(WORD("SUBSCRIBE"), WORD("+switch-master")),
        /* The others succeed even while the server is loading or busy. */
        [STEP_PING] = COMMAND(WORD("PING")),
    };
    const bool wanted[STEP_COUNT] = {
        [STEP_HELLO] = true,
        [STEP_SELECT] = settings->url.database != 0 && purpose <= FOR_READS,
        [STEP_TRACKING] = tracking,
        [STEP_CACHING] = tracking && (opts_in || settings->mode == TRACKING_OPTOUT),
        [STEP_SUBSCRIBE] = purpose == FOR_SENTINEL,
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
    handshake->hub = hub;
    handshake->purpose = purpose;
    handshake->is_first = hub->deployment == DEPLOYMENT_UNKNOWN;
    if (login->password != NULL)
        handshake->password = request_argument(&handshake->request, commands, 0, PASSWORD_IN_HELLO);
    handshake->done = greeting->done;
    handshake->context = greeting->context;
    memcpy(handshake->steps, steps, sizeof steps);
    return &handshake->request;
}

static void on_renewal_reply(struct request *request, unsigned command,
                             const struct reply_part *part)
{
    (void)command;
    struct handshake *renewal = CONTAINER_OF(request, struct handshake, request);
    if (part->depth == 0 && part->type != REPLY_STATUS)
        log_line(renewal->hub->settings->log, L1_LOG_ERROR, "cannot renew the login: %s",
                 explain(*part, renewal->password, "AUTH", NULL).message);
}

struct request *handshake_renewal_new(struct hub *hub, const struct credentials *login)
{
    static const struct request_type type = {
        .size = sizeof(struct handshake), .reply = on_renewal_reply, .destroy = forget_password};
    struct command auth =
        COMMAND(WORD("AUTH"), user_of(login), (l1_bytes){login->password, login->password_len});
    /* Overdue from the start, so that it is not carried over to the next connection. */
    struct handshake *renewal = request_new(&type, &auth, 1, clock_now());
    if (renewal == NULL)
        return NULL;
    renewal->hub = hub;
    renewal->password = request_argument(&renewal->request, &auth, 0, 2);
    return &renewal->request;
}
