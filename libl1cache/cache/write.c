/* The public writes. */
#include "base/clock.h"
#include "cache/arguments.h"
#include "cache/change.h"
#include "cache/companion.h"

#define CONDITIONS (L1_SET_NX | L1_SET_XX)

/* Redis adds the present time to a TTL, in a signed 64-bit number. */
#define MAX_TTL_MS (UINT64_C(1) << 62)

static l1_status run(l1_cache *cache, struct command command, enum revocation revocation,
                     uint64_t timeout_us)
{
    l1_bytes key = command.arguments[1];
    l1_status status = cache != NULL ? check_bytes(key, "key") : refuse_null("cache");
    if (status != L1_OK)
        return status;

    uint64_t deadline = call_deadline(cache, clock_now(), timeout_us);
    struct batch batch = BATCH_INIT(batch);
    struct change *change = change_by_command(cache, command, revocation, deadline, &batch);
    if (change == NULL)
        return L1_ERR_NO_MEMORY;
    /* A user who may not write companions cannot have them either. */
    change->revocation_is_optional = true;
    batch_send(&batch, deadline);
    status = request_await(&change->request, deadline);
    request_release(&change->request);
    return status;
}

/* Nobody waits for it: while the new value is there, that alone fences a load. */
static void revoke_afterwards(l1_cache *cache, l1_bytes key)
{
    struct companion_name companion;
    if (!companion_name_init(&companion, key))
        return;
    struct batch batch = BATCH_INIT(batch);
    struct change *change =
        change_by_command(cache, COMMAND(WORD("DEL"), companion.bytes), REVOKE_NOTHING,
                          call_deadline(cache, clock_now(), 0), &batch);
    batch_send(&batch, DO_NOT_READ);
    if (change != NULL)
        request_release(&change->request);
    companion_name_destroy(&companion);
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
    /* An NX that finds a value must leave its companion, which may say that it is stale. */
    bool if_absent = (options.flags & L1_SET_NX) != 0;
    status = run(cache, (struct command){count, words}, if_absent ? REVOKE_NOTHING : REVOKE_BY_SET,
                 options.timeout_us);
    if (if_absent && (status == L1_OK || status == L1_ERR_TIMEOUT))
        revoke_afterwards(cache, key);
    return status;
}

l1_status l1_set(l1_cache *cache, l1_bytes key, l1_bytes value, uint64_t ttl_ms)
{
    l1_write_options options = {.size = sizeof options, .ttl_ms = ttl_ms};
    return l1_set_with(cache, key, value, &options);
}

l1_status l1_del(l1_cache *cache, l1_bytes key)
{
    return run(cache, COMMAND(WORD("DEL"), key), REVOKE_BY_DEL, 0);
}
