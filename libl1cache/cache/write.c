/* The public writes. Each takes its key out of L1 after Redis replies and before it returns (G3).
 */
#include "base/clock.h"
#include "cache/arguments.h"
#include "cache/coherence.h"
#include "redis/refusal.h"

#define CONDITIONS (L1_SET_NX | L1_SET_XX)

/* Redis adds the present time to a TTL, in a signed 64-bit number. */
#define MAX_TTL_MS (UINT64_C(1) << 62)

struct write {
    struct request request;
    l1_cache *cache;
    l1_bytes key;
    const char *name;
};

static void on_reply(struct request *request, unsigned command, const struct reply_part *part)
{
    struct write *write = CONTAINER_OF(request, struct write, request);
    (void)command;
    if (part->depth != 0 || part->type == REPLY_STATUS || part->type == REPLY_INTEGER)
        return;
    if (part->type == REPLY_NIL)
        request->status = L1_NOT_STORED;
    else
        request_refuse(request, part, write->name, &write->key);
}

/* Also when a condition failed or the reply was lost: either hints that L1 is behind. */
static void on_complete(struct request *request)
{
    struct write *write = CONTAINER_OF(request, struct write, request);
    if (request->attempts != 0)
        coherence_forget(write->cache, write->key);
}

/* The command's name is a literal, and its first argument is the key. */
static l1_status run(l1_cache *cache, const struct command *command, uint64_t timeout_us)
{
    static const struct request_type type = {
        .size = sizeof(struct write), .reply = on_reply, .complete = on_complete};
    l1_bytes key = command->arguments[1];
    l1_status status = cache != NULL ? check_bytes(key, "key") : refuse_null("cache");
    if (status != L1_OK)
        return status;

    uint64_t deadline = call_deadline(cache, clock_now(), timeout_us);
    struct write *write = request_new(&type, command, 1, deadline);
    if (write == NULL)
        return L1_ERR_NO_MEMORY;
    write->cache = cache;
    write->key = request_argument(&write->request, command, 0, 1);
    write->name = command->arguments[0].data;
    struct node *node = topology_route(cache->topology, key);
    connection_submit_one(&node->commands, &write->request, deadline);
    status = request_await(&write->request, deadline, node->name);
    request_release(&write->request);
    return status;
}

static l1_status check_choices(const l1_write_options *options)
{
    if ((options->flags & CONDITIONS) == CONDITIONS)
        return error_set(L1_ERR_INVALID,
                         "L1_SET_NX and L1_SET_XX contradict each other; choose one");
    if ((options->flags & L1_SET_KEEPTTL) != 0 && options->ttl_ms != 0)
        return error_set(L1_ERR_INVALID,
                         "L1_SET_KEEPTTL and ttl_ms contradict each other; choose one");
    if (options->ttl_ms > MAX_TTL_MS && options->ttl_ms < L1_OFF)
        return error_set(L1_ERR_INVALID, "ttl_ms is longer than Redis allows; use 0 for no TTL");
    return check_flags(options->flags, CONDITIONS | L1_SET_KEEPTTL, "l1_write_options");
}

l1_status l1_set_with(l1_cache *cache, l1_bytes key, l1_bytes value, const l1_write_options *how)
{
    l1_write_options options;
    l1_status status = copy_sized(&options, sizeof options, how, "l1_write_options");
    if (status == L1_OK)
        status = check_choices(&options);
    if (status == L1_OK)
        status = check_bytes(value, "value");
    if (status != L1_OK)
        return status;

    l1_bytes words[6] = {WORD("SET"), key, value};
    size_t count = 3;
    struct decimal ttl;
    if ((options.flags & CONDITIONS) != 0)
        words[count++] = (options.flags & L1_SET_NX) != 0 ? WORD("NX") : WORD("XX");
    if ((options.flags & L1_SET_KEEPTTL) != 0) {
        words[count++] = WORD("KEEPTTL");
    } else if (options.ttl_ms != 0 && options.ttl_ms < L1_OFF) {
        words[count++] = WORD("PX");
        words[count++] = decimal_of(options.ttl_ms, &ttl);
    }
    return run(cache, &(struct command){count, words}, options.timeout_us);
}

l1_status l1_set(l1_cache *cache, l1_bytes key, l1_bytes value, uint64_t ttl_ms)
{
    l1_write_options options = {.size = sizeof options, .ttl_ms = ttl_ms};
    return l1_set_with(cache, key, value, &options);
}

l1_status l1_del(l1_cache *cache, l1_bytes key)
{
    return run(cache, &COMMAND(WORD("DEL"), key), 0);
}
