#include "redis/journey.h"

#include <stdlib.h>

#include "redis/redirection.h"
#include "redis/refusal.h"

#define ENCODED(length, name) WORD("*1\r\n$" #length "\r\n" name "\r\n")

enum framing {
    FRAMING_NONE,
    FRAMING_ASKING,
    /* A redirection then stops every command. Otherwise a later one could overtake an earlier. */
    FRAMING_TRANSACTION
};

struct leg {
    struct request request;
    struct journey *journey;
    struct connection *connection;
    enum framing framing;
    unsigned first;   /* of the request's commands */
    bool is_queueing; /* the server accepted MULTI */
    bool is_passing;  /* the present reply is the request's */
    bool arrived;
};

static const struct error out_of_memory = {L1_ERR_NO_MEMORY, "out of memory"};

static uint8_t bit_of(const struct request *request, unsigned command)
{
    if (request->type->divisible)
        return (uint8_t)(1U << command);
    return command == (request->type->last_suffices ? request->commands - 1U : 0);
}

static void start_over(struct journey *journey)
{
    struct request *request = journey->request;
    request_rewind(request);
    journey->owed = request->type->divisible ? (uint8_t)((1U << request->commands) - 1) : 1;
    journey->stepwise = false;
}

static void fail_request(struct request *request, const struct error *cause)
{
    request_fail(request, cause);
    request_complete(request);
    request_announce(request);
}

struct journey *journey_new(struct request *request, void (*halt)(struct journey *journey),
                            void *owner, uint64_t now)
{
    struct journey *journey = malloc(sizeof *journey);
    if (journey == NULL) {
        fail_request(request, &out_of_memory);
        return NULL;
    }
    memset(journey, 0, offsetof(struct journey, cause.message));
    journey->request = request;
    journey->halt = halt;
    journey->owner = owner;
    journey->began = now;
    journey->slot = request->slot;
    start_over(journey);
    return journey;
}

void journey_fail(struct journey *journey, const struct error *cause)
{
    fail_request(journey->request, cause);
    free(journey);
}

/* ---- Replies ---- */

/* A script can end in any error after it has written, so for one only Redis's own words count. */
static bool says_later(const struct reply_part *reply, enum deployment deployment,
                       bool may_be_script)
{
    static const struct {
        enum deployment deployment;
        const char *word, *text;
    } refusals[] = {
        {DEPLOYMENT_CLUSTER, "TRYAGAIN", "TRYAGAIN Multiple keys request"},
        {DEPLOYMENT_CLUSTER, "CLUSTERDOWN", "CLUSTERDOWN The cluster is"},
        {DEPLOYMENT_CLUSTER, "CLUSTERDOWN", "CLUSTERDOWN Hash slot"},
        {DEPLOYMENT_SENTINEL, "READONLY", "READONLY You can't write"},
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        if (refusals[i].deployment == deployment &&
            refusal_is(reply, may_be_script ? refusals[i].text : refusals[i].word))
            return true;
    }
    return false;
}

/* Whether the reply says that the command was not carried out, and may be elsewhere or later. */
static bool is_detour(struct leg *leg, const struct reply_part *reply)
{
    if (reply->type != REPLY_ERROR)
        return false;
    struct journey *journey = leg->journey;
    enum deployment deployment = leg->connection->hub->deployment;
    struct redirection redirection;
    bool redirected = deployment == DEPLOYMENT_CLUSTER &&
                      redirection_read(&redirection, reply, &leg->connection->address);
    bool is_one =
        redirected || says_later(reply, deployment, journey->request->type->may_be_script);
    if (!is_one || journey->detour != DETOUR_NONE)
        return is_one;
    /* In a moving slot, Valkey refuses a transaction that finds only one of its two keys. */
    bool is_split = leg->framing == FRAMING_TRANSACTION && refusal_is(reply, "TRYAGAIN");
    journey->detour = is_split ? DETOUR_NEXT_STEP : DETOUR_LATER;
    if (redirected) {
        journey->detour = redirection.is_move ? DETOUR_MOVED : DETOUR_ASK;
        journey->slot = redirection.slot;
        journey->target = redirection.target;
    }
    refusal_explain(&journey->cause, reply, "a command until the timeout", NULL,
                    "check that the cluster's nodes agree on their slots");
    journey->cause.status = L1_ERR_UNAVAILABLE;
    if (deployment == DEPLOYMENT_SENTINEL)
        hub_suspect(leg->connection->hub);
    return true;
}

static void pass_on(struct leg *leg, unsigned command, const struct reply_part *part)
{
    struct request *request = leg->journey->request;
    if (command >= request->commands)
        return;
    leg->journey->owed &= (uint8_t)~bit_of(request, command);
    if (request->type->reply != NULL)
        request->type->reply(request, command, part);
}

/* A divisible request's replies are never aggregates. */
static void take_exec(struct leg *leg, const struct reply_part *part)
{
    struct reply_part unwrapped = *part;
    unwrapped.depth = unwrapped.position = 0;
    if (part->depth == 0)
        is_detour(leg, part);
    else if (part->depth == 1)
        pass_on(leg, part->position, &unwrapped);
}

static void note_lack_of_transactions(struct hub *hub)
{
    if (!atomic_exchange(&hub->lacks_transactions, true))
        log_line(hub->settings->log, L1_LOG_WARNING,
                 "each write takes two round trips, because the ACL lacks +multi +exec");
}

static void on_reply(struct request *request, unsigned command, const struct reply_part *part)
{
    struct leg *leg = CONTAINER_OF(request, struct leg, request);
    struct journey *journey = leg->journey;
    const struct request_type *type = journey->request->type;
    if (command == 0 && part->depth == 0) { /* also on a new connection */
        journey->detour = DETOUR_NONE;
        if (!journey->stepwise)
            start_over(journey);
    }
    if (leg->framing != FRAMING_NONE && command-- == 0) {
        leg->is_queueing = leg->framing == FRAMING_TRANSACTION && part->type == REPLY_STATUS;
        if (leg->framing == FRAMING_TRANSACTION && refusal_is(part, "NOPERM"))
            note_lack_of_transactions(leg->connection->hub);
        return;
    }
    command += leg->first;
    if (command == journey->request->commands) {
        take_exec(leg, part);
        return;
    }
    if (part->depth == 0) {
        bool detours =
            (type->divisible || type->last_suffices || command == 0) && is_detour(leg, part);
        /* After a detour only a write's replies count, since it has happened. */
        leg->is_passing =
            !detours && !leg->is_queueing &&
            (journey->detour == DETOUR_NONE || (type->divisible && !type->repeatable));
    }
    if (leg->is_passing)
        pass_on(leg, command, part);
}

/* ---- The end of a leg ---- */

static bool may_go_again(const struct request *leg)
{
    return leg->status == L1_ERR_UNAVAILABLE &&
           leg->attempts < (leg->type->repeatable ? MAX_ATTEMPTS : 1);
}

static void plan_next_leg(struct journey *journey)
{
    struct request *request = journey->request;
    if (journey->detour == DETOUR_NONE)
        journey->detour = DETOUR_NEXT_STEP;
    if (request->type->last_suffices && journey->detour == DETOUR_ASK) {
        /* The ASK may have been for a key that the command itself finds in place. */
        journey->detour = journey->stepwise ? DETOUR_ASK : DETOUR_NEXT_STEP;
        journey->stepwise = true;
        return;
    }
    bool in_steps = request->type->divisible &&
                    (journey->detour == DETOUR_ASK || journey->detour == DETOUR_NEXT_STEP);
    bool last_is_owed =
        !request->type->divisible || (journey->owed & bit_of(request, request->commands - 1U)) != 0;
    if (last_is_owed && !in_steps) {
        start_over(journey);
        return;
    }
    /* An ASK for a later command says nothing about where the first one's key is. */
    if (!journey->stepwise && journey->detour == DETOUR_ASK)
        journey->detour = DETOUR_NEXT_STEP;
    journey->stepwise = true;
}

static void on_complete(struct request *request)
{
    struct leg *leg = CONTAINER_OF(request, struct leg, request);
    struct journey *journey = leg->journey;
    const struct error *failure = request->error != NULL ? request->error : &out_of_memory;
    if (request->status < 0 && may_go_again(request) &&
        leg->connection->hub->deployment > DEPLOYMENT_STANDALONE) {
        journey->detour = DETOUR_LATER;
        journey->cause = *failure;
        /* A step whose reply came in part must not pass for answered. */
        if (!journey->stepwise || journey->request->type->last_suffices)
            start_over(journey);
    } else if (request->status < 0) {
        request_fail(journey->request, failure);
    }
    leg->arrived = journey->owed == 0 || (request->status < 0 && journey->request->status < 0);
    journey->request->session = request->session;
    if (leg->arrived)
        request_complete(journey->request);
    else
        plan_next_leg(journey);
}

/* Only now has the connection let go of the bytes, which are the request's. */
static void on_destroy(struct request *request)
{
    struct leg *leg = CONTAINER_OF(request, struct leg, request);
    struct journey *journey = leg->journey;
    if (leg->arrived) {
        request_announce(journey->request);
        free(journey);
    } else {
        journey->halt(journey);
    }
}

/* ---- The start of a leg ---- */

static enum framing framing_for(const struct journey *journey, const struct connection *connection)
{
    const struct request_type *type = journey->request->type;
    if (journey->detour == DETOUR_ASK)
        return FRAMING_ASKING;
    bool needs_order = type->divisible && !type->repeatable && !journey->stepwise;
    return needs_order && connection->hub->deployment == DEPLOYMENT_CLUSTER ? FRAMING_TRANSACTION
                                                                            : FRAMING_NONE;
}

struct request *journey_leg(struct journey *journey, struct node *node)
{
    static const struct request_type types[] = {
        {.size = sizeof(struct leg),
         .reply = on_reply,
         .complete = on_complete,
         .destroy = on_destroy},
        {.size = sizeof(struct leg),
         .reply = on_reply,
         .complete = on_complete,
         .destroy = on_destroy,
         .repeatable = true},
    };
    struct request *request = journey->request;
    struct connection *connection = node_connection(node, request->type->tracked);
    enum framing framing = framing_for(journey, connection);
    if (framing == FRAMING_TRANSACTION && connection->hub->lacks_transactions) {
        framing = FRAMING_NONE;
        journey->stepwise = true;
    }
    unsigned first = journey->stepwise ? (unsigned)__builtin_ctz(journey->owed) : 0;
    if (journey->stepwise && request->type->last_suffices)
        first = request->commands - 1U;

    l1_bytes pieces[3];
    size_t count = 0;
    if (framing != FRAMING_NONE)
        pieces[count++] = framing == FRAMING_ASKING ? ENCODED(6, "ASKING") : ENCODED(5, "MULTI");
    pieces[count++] = journey->stepwise ? request_command(request, first)
                                        : (l1_bytes){request->wire, request->wire_len};
    if (framing == FRAMING_TRANSACTION)
        pieces[count++] = ENCODED(4, "EXEC");
    size_t commands = (journey->stepwise ? 1 : request->commands) + count - 1;

    struct leg *leg = request_from_wire(&types[request->type->repeatable], pieces, count, commands,
                                        request->deadline);
    if (leg == NULL) {
        journey_fail(journey, &out_of_memory);
        return NULL;
    }
    leg->journey = journey;
    leg->connection = connection;
    leg->framing = framing;
    leg->first = first;
    /* Release pairs with request_await. */
    atomic_store_explicit(&request->via, connection, memory_order_release);
    atomic_init(&leg->request.via, connection);
    return &leg->request;
}
