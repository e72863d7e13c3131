/* The public writes. */
#include "base/clock.h"
#include "cache/arguments.h"
#include "cache/change.h"

#define CONDITIONS (L1_SET_NX | L1_SET_XX)

/* Redis adds the present time to a TTL, in a signed 64-bit number. */
#define MAX_TTL_MS (UINT64_C(1) << 62)

static l1_status run(l1_cache *cache, struct command command, uint64_t timeout_us)
{
    l1_bytes key = command.arguments[1];
    l1_status status = cache != NULL ? check_bytes(key, "key") : refuse_null("cache");
    if (status != L1_OK)
        return status;

    uint64_t deadline = call_deadline(cache, clock_now(), timeout_us);
    struct batch batch = BATCH_INIT(batch);
    struct change *change = change_overtaking(cache, command, deadline, &batch);
    if (change == NULL)
        return L1_ERR_NO_MEMORY;
    /* A user who may not delete companions cannot have them either. */
    change->revocation_is_optional = true;
    batch_send(&batch, deadline);
    status = request_await(&change->request, deadline, change->node->name);
    request_release(&change->request);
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
    return run(cache, (struct command){count, words}, options.timeout_us);
}

l1_status l1_set(l1_cache *cache, l1_bytes key, l1_bytes value, uint64_t ttl_ms)
{
    l1_write_options options = {.size = sizeof options, .ttl_ms = ttl_ms};
    return l1_set_with(cache, key, value, &options);
}

l1_status l1_del(l1_cache *cache, l1_bytes key)
{
    return run(cache, COMMAND(WORD("DEL"), key), 0);
}
