#include "cache/errand.h"

#include "base/value.h"
#include "cache/change.h"
#include "cache/coherence.h"
#include "cache/companion.h"
#include "cache/keeping.h"
#include "cache/reply.h"
#include "redis/refusal.h"

/* Revocations in flight for one command. */
#define WINDOW 1024

struct errand {
    struct request request;
    l1_cache *cache;
    struct phrase name;
    l1_bytes *words; /* the first key and what follows, in the request */
    size_t key_count, key_step;
    struct reply_builder reply;
};

static struct errand *errand_of(struct request *request)
{
    return CONTAINER_OF(request, struct errand, request);
}

static bool may_carry_password(l1_bytes name)
{
    static const char *const names[] = {"ACL", "AUTH", "CONFIG", "HELLO", "MIGRATE", "SENTINEL"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (text_is_word(name, names[i]))
            return true;
    }
    return false;
}

/* Redis quotes the words that it objects to, and all those of a command that it does not know. */
static void refuse(struct errand *errand, const struct reply_part *reply)
{
    struct reply_part shown = *reply;
    struct error words;
    const char *text = reply->bytes.data;
    size_t before = 0;
    while (before < reply->bytes.len && strchr("'`\"", text[before]) == NULL)
        before++;
    if (before < reply->bytes.len && refusal_is(reply, "ERR") &&
        may_carry_password(l1_str(errand->name.text))) {
        size_t after = reply->bytes.len;
        while (strchr("'`\"", text[after - 1]) == NULL)
            after--;
        size_t rest = after > before + 1 ? reply->bytes.len - after : 0;
        error_format(&words, L1_ERR_SERVER, "%.*s'...'%.*s", (int)before, text, (int)rest,
                     text + after);
        shown.bytes = l1_str(words.message);
    }
    request_refuse(&errand->request, &shown, errand->name.text, NULL);
}

static void on_reply(struct request *request, unsigned command, const struct reply_part *part)
{
    (void)command;
    struct errand *errand = errand_of(request);
    struct error error;
    if (request->status < 0)
        return;
    if (part->depth == 0 && part->type == REPLY_NIL)
        request->status = L1_NOT_FOUND;
    else if (part->depth == 0 && part->type == REPLY_ERROR)
        refuse(errand, part);
    else if (reply_add(&errand->reply, part, &error) != L1_OK)
        request_fail(request, &error);
}

/* As for a change: after the reply, and before the caller wakes (G3). */
static void on_complete(struct request *request)
{
    struct errand *errand = errand_of(request);
    for (size_t i = 0; i < errand->key_count; i++)
        coherence_forget(errand->cache, errand->words[i * errand->key_step]);
}

static void on_destroy(struct request *request)
{
    free(errand_of(request)->reply.bytes);
    free(errand_of(request)->words);
}

static struct errand *start(l1_cache *cache, struct command command,
                            const struct command_facts *facts, unsigned slot, uint64_t deadline,
                            struct batch *batch)
{
    static const struct request_type reading = {.size = sizeof(struct errand),
                                                .repeatable = true,
                                                .reply = on_reply,
                                                .destroy = on_destroy};
    static const struct request_type writing = {.size = sizeof(struct errand),
                                                .reply = on_reply,
                                                .complete = on_complete,
                                                .destroy = on_destroy};
    static const struct request_type scripted = {.size = sizeof(struct errand),
                                                 .may_be_script = true,
                                                 .reply = on_reply,
                                                 .complete = on_complete,
                                                 .destroy = on_destroy};
    const struct request_type *type = facts->kind == COMMAND_OPAQUE ? &scripted : &writing;
    if (facts->kind <= COMMAND_READS_NODE)
        type = &reading;
    struct errand *errand = request_new(type, &command, 1, deadline);
    if (errand == NULL)
        return NULL;
    errand->cache = cache;
    l1_bytes name = command.arguments[0]; /* by mistake, it may be a whole line */
    errand->name = printable(text_take(&name, ' '));
    if (facts->kind >= COMMAND_WRITES && facts->key_count != 0) {
        size_t count = facts->key_count * facts->key_step;
        errand->words = calloc(count, sizeof *errand->words);
        if (errand->words == NULL) {
            request_release(&errand->request);
            error_no_memory();
            return NULL;
        }
        request_last_words(&errand->request, facts->first_key, count, errand->words);
        errand->key_count = facts->key_count;
        errand->key_step = facts->key_step;
    }
    batch_add(batch, cache->topology, slot, &errand->request);
    return errand;
}

l1_status errand_lend(struct request *request, l1_value *reply)
{
    const struct reply_builder *tree = &errand_of(request)->reply;
    return keeping_lend(request, (l1_bytes){tree->bytes, tree->len}, reply);
}

/* Takes over the reference. */
static l1_status finish(struct request *request, const struct command_facts *facts,
                        uint64_t deadline, l1_value *reply)
{
    l1_status status = request_await(request, deadline);
    /* Also after an error reply, since a script may have written before it failed. */
    if ((facts->kind == COMMAND_OPAQUE || facts->kind == COMMAND_FLUSHES) &&
        latch_is_open(&request->done) && request->session != 0)
        topology_catch_up(request, deadline);
    if (status == L1_OK)
        return errand_lend(request, reply);
    request_release(request);
    return value_set_status(reply, status);
}

/* ---- Leases (G6) ---- */

/* An NX that finds a value must leave its companion, and one that finds none changes the key. */
static bool revokes(struct command command, const struct command_facts *facts)
{
    for (size_t i = 3; i < command.count && text_is_word(command.arguments[0], "SET"); i++) {
        if (text_is_word(command.arguments[i], "NX"))
            return false;
    }
    return facts->kind == COMMAND_REPLACES;
}

/* In a cluster, a redirection could let the command overtake them. */
static bool awaits_revocations(const l1_cache *cache, const struct command_facts *facts)
{
    return !topology_is_standalone(cache->topology) || facts->key_count > WINDOW;
}

/* A refusal does not matter: a user who may not write companions cannot have them either. */
static l1_status revoke_leases(l1_cache *cache, struct command command,
                               const struct command_facts *facts, uint64_t deadline,
                               struct batch *batch)
{
    l1_bytes name = command.arguments[0];
    bool deletes =
        text_is_word(name, "DEL") || text_is_word(name, "UNLINK") || text_is_word(name, "GETDEL");
    l1_status status = L1_OK;
    for (size_t done = 0; done < facts->key_count && status == L1_OK; done += WINDOW) {
        struct change *changes[WINDOW];
        size_t count = min_u64(facts->key_count - done, WINDOW);
        for (size_t i = 0; i < count; i++) {
            l1_bytes key = command.arguments[facts->first_key + (done + i) * facts->key_step];
            changes[i] = change_revocation(cache, key, deletes ? REVOKE_BY_DEL : REVOKE_BY_SET,
                                           deadline, batch);
        }
        bool awaits = awaits_revocations(cache, facts);
        if (awaits)
            batch_send(batch, deadline);
        for (size_t i = 0; i < count; i++) {
            l1_status outcome = changes[i] != NULL ? L1_OK : error_no_memory();
            if (changes[i] != NULL && awaits && status == L1_OK)
                outcome = request_await(&changes[i]->request, deadline);
            if (outcome < 0 && outcome != L1_ERR_AUTH && outcome != L1_ERR_SERVER)
                status = outcome;
            if (changes[i] != NULL)
                request_release(&changes[i]->request);
        }
    }
    return status;
}

/* ---- Where it goes ---- */

/* NULL with the error set. */
static struct request *start_on(l1_cache *cache, struct command command,
                                const struct command_facts *facts, unsigned slot, uint64_t deadline,
                                struct batch *batch)
{
    if (revokes(command, facts) && revoke_leases(cache, command, facts, deadline, batch) != L1_OK)
        return NULL;
    struct errand *errand = start(cache, command, facts, slot, deadline, batch);
    return errand != NULL ? &errand->request : NULL;
}

static l1_status run_on(l1_cache *cache, struct command command, const struct command_facts *facts,
                        unsigned slot, uint64_t deadline, l1_value *reply)
{
    struct batch batch = BATCH_INIT(batch);
    struct request *request = start_on(cache, command, facts, slot, deadline, &batch);
    l1_status status = request != NULL ? L1_OK : error_of_thread()->status;
    batch_send(&batch, request != NULL ? deadline : DO_NOT_READ);
    return request != NULL ? finish(request, facts, deadline, reply)
                           : value_set_status(reply, status);
}

/* The reply is the last one's, unless one fails. */
static l1_status run_everywhere(l1_cache *cache, struct command command,
                                const struct command_facts *facts, uint64_t deadline,
                                l1_value *reply)
{
    struct shards shards;
    l1_status status = value_set_status(reply, topology_shards(cache->topology, deadline, &shards));
    for (size_t i = 0; i < shards.count && status >= 0; i++) {
        value_release(reply);
        status = run_on(cache, command, facts, shards.slots[i], deadline, reply);
    }
    return status;
}

static const char *reason_to_refuse(enum command_kind kind)
{
    if (kind == COMMAND_BLOCKS)
        return "would block a connection that other calls share; use one of your own for it";
    if (kind == COMMAND_CHANGES_CONNECTION)
        return "would change the state of a connection that other calls share; use one of your "
               "own for it, or a script in place of a transaction";
    return kind == COMMAND_UNANNOUNCED ? "changes data without announcing it, so L1 would go stale"
                                       : NULL;
}

static unsigned slot_for(const l1_cache *cache, struct command command,
                         const struct command_facts *facts, l1_bytes route)
{
    /* Of an unknown command, the first argument is only a guess at the key. */
    if (facts->key_count != 0 && (facts->number != 0 || route.data == NULL))
        route = command.arguments[facts->first_key];
    return topology_slot(cache->topology, route);
}

l1_status errand_run(l1_cache *cache, struct command command, const struct command_facts *facts,
                     l1_bytes route, uint64_t deadline, l1_value *reply)
{
    struct topology *topology = cache->topology;
    const char *reason = reason_to_refuse(facts->kind);
    bool is_routed = route.data != NULL;
    if (facts->kind == COMMAND_READS_NODE && !is_routed) {
        l1_status status =
            topology_is_standalone(topology) ? L1_OK : topology_await_ready(topology, deadline);
        if (status != L1_OK)
            return value_set_status(reply, status);
        if (topology_is_cluster(topology))
            reason = "sees only one primary of a cluster; choose it with a key in `route`";
    }
    if (reason != NULL)
        return value_set_status(reply, error_set(L1_ERR_INVALID, "%.32s is refused: it %s",
                                                 printable(command.arguments[0]).text, reason));
    if ((facts->kind == COMMAND_FLUSHES || facts->kind == COMMAND_INSTALLS) && !is_routed &&
        !topology_is_standalone(topology))
        return run_everywhere(cache, command, facts, deadline, reply);
    return run_on(cache, command, facts, slot_for(cache, command, facts, route), deadline, reply);
}

/* ---- Without blocking ---- */

bool errand_is_one_step(const l1_cache *cache, const struct command_facts *facts)
{
    if (facts->kind == COMMAND_REPLACES)
        return !awaits_revocations(cache, facts);
    return facts->kind <= COMMAND_WRITES && facts->kind != COMMAND_READS_NODE;
}

struct request *errand_start(l1_cache *cache, struct command command,
                             const struct command_facts *facts, l1_bytes route, uint64_t deadline,
                             struct batch *batch)
{
    return start_on(cache, command, facts, slot_for(cache, command, facts, route), deadline, batch);
}
