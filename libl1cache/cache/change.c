#include "cache/change.h"

#include "cache/coherence.h"
#include "cache/companion.h"
#include "redis/refusal.h"

#define FIRST_KEY_OF_EVAL 3

static void on_reply(struct request *request, unsigned command, const struct reply_part *part)
{
    struct change *change = CONTAINER_OF(request, struct change, request);
    if (part->depth != 0 || request->status < 0 || part->type == REPLY_STATUS)
        return;
    if (command + 1 < request->commands) {
        if (part->type == REPLY_ERROR && !change->revocation_is_optional)
            request_refuse(request, part, "a write to the companion of", &change->key);
    } else if (part->type == REPLY_INTEGER) {
        change->integer = part->integer;
    } else if (part->type == REPLY_NIL) {
        request->status = L1_NOT_STORED;
    } else if (part->type == REPLY_STRING && part->bytes.len <= CHANGE_MAX_TEXT_LEN) {
        memcpy(change->text, part->bytes.data, part->bytes.len);
    } else {
        request_refuse(request, part, change->name, &change->key);
    }
}

/* Also when a condition did not hold or the request failed: either hints that L1 is behind. */
static void on_complete(struct request *request)
{
    struct change *change = CONTAINER_OF(request, struct change, request);
    coherence_forget(change->cache, change->key);
}

/* The key is an argument of the last command. */
static struct change *start(l1_cache *cache, const struct command *commands, size_t count,
                            size_t key_argument, uint64_t deadline, struct batch *batch)
{
    static const struct request_type single = {
        .size = sizeof(struct change), .reply = on_reply, .complete = on_complete};
    static const struct request_type revoking = {.size = sizeof(struct change),
                                                 .divisible = true,
                                                 .reply = on_reply,
                                                 .complete = on_complete};
    struct change *change = request_new(count > 1 ? &revoking : &single, commands, count, deadline);
    if (change == NULL)
        return NULL;
    change->cache = cache;
    change->key = request_argument(&change->request, commands, count - 1, key_argument);
    change->name = commands[count - 1].arguments[0].data;
    batch_add(batch, cache->topology, topology_slot(cache->topology, change->key),
              &change->request);
    return change;
}

/* `command` may be NULL. */
static struct change *revoke_and(l1_cache *cache, l1_bytes key, const struct command *command,
                                 enum revocation revocation, uint64_t deadline, struct batch *batch)
{
    struct companion_name companion;
    if (!companion_name_init(&companion, key))
        return NULL;
    struct command by_del = COMMAND(WORD("DEL"), companion.bytes);
    struct command by_set =
        COMMAND(WORD("SET"), companion.bytes, WORD(""), WORD("XX"), WORD("PX"), WORD("1"));
    struct command commands[2] = {revocation == REVOKE_BY_DEL ? by_del : by_set};
    if (command != NULL)
        commands[1] = *command;
    struct change *change = start(cache, commands, command != NULL ? 2 : 1, 1, deadline, batch);
    companion_name_destroy(&companion);
    return change;
}

struct change *change_by_command(l1_cache *cache, struct command command,
                                 enum revocation revocation, uint64_t deadline, struct batch *batch)
{
    if (revocation == REVOKE_NOTHING)
        return start(cache, &command, 1, 1, deadline, batch);
    return revoke_and(cache, command.arguments[1], &command, revocation, deadline, batch);
}

struct change *change_revocation(l1_cache *cache, l1_bytes key, enum revocation revocation,
                                 uint64_t deadline, struct batch *batch)
{
    return revoke_and(cache, key, NULL, revocation, deadline, batch);
}

struct change *change_by_script(l1_cache *cache, struct command eval, uint64_t deadline,
                                struct batch *batch)
{
    return start(cache, &eval, 1, FIRST_KEY_OF_EVAL, deadline, batch);
}
