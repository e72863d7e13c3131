#include "source/lease.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/random.h"
#include "source/load.h"
#include "source/outage.h"
#include "source/scripts.h"

static struct change *start(const l1_load *load, struct command eval, struct batch *batch)
{
    return change_by_script(load->source->cache, eval, outage_deadline(load->source, NEVER), batch);
}

static l1_bytes ttl_argument(long long ttl_ms, struct decimal *storage)
{
    if (ttl_ms >= 0)
        return decimal_of((uint64_t)ttl_ms, storage);
    return ttl_ms == PTTL_NO_EXPIRY ? WORD("-1") : WORD("-2");
}

struct change *lease_claim(l1_load *load, struct batch *batch)
{
    const struct fill *seen = load->snapshot;
    struct lease *lease = &load->lease;
    struct standing standing = standing_of(seen);
    struct freshness freshness = standing.freshness;
    uint64_t token = random_seed();
    uint64_t lease_ms = load->source->lease / MILLISECOND;
    /* If we die, the companion has to go on marking the old value as stale. */
    uint64_t rest_ms = freshness.window_ms != 0 && seen->ttl_ms > 0 ? (uint64_t)seen->ttl_ms : 0;
    lease->record = record_of_lease(token, rest_ms, freshness);
    lease->old_record = record_of_value(freshness);
    lease->companion_ms = lease_ms + rest_ms;
    if (source_has(load->source, L1_EXCLUSIVE_KEYS))
        (void)snprintf(lease->marker, sizeof lease->marker, MARKER_START "%016" PRIx64, token);

    struct decimal numbers[4];
    return start(load,
                 EVAL(CLAIM_LUA, 2, load->key, lease->companion.bytes, l1_str(seen->companion),
                      ttl_argument(seen->ttl_ms, &numbers[0]),
                      ttl_argument(standing.claimable_ttl_ms, &numbers[1]),
                      l1_str(lease->record.text), decimal_of(lease->companion_ms, &numbers[2]),
                      l1_str(lease->marker), decimal_of(lease_ms, &numbers[3])),
                 batch);
}

struct change *lease_renew(const l1_load *load, struct batch *batch)
{
    const struct lease *lease = &load->lease;
    struct decimal numbers[2];
    return start(load,
                 EVAL(RENEW_LUA, 2, load->key, lease->companion.bytes, l1_str(lease->record.text),
                      decimal_of(lease->companion_ms, &numbers[0]), l1_str(lease->marker),
                      decimal_of(load->source->lease / MILLISECOND, &numbers[1])),
                 batch);
}

/* An `ms` of 0 is no TTL. */
static struct change *finish(const l1_load *load, const char *action, l1_bytes value,
                             const char *record, uint64_t ms, struct batch *batch)
{
    const struct lease *lease = &load->lease;
    struct decimal number;
    return start(load,
                 EVAL(FINISH_LUA, 2, load->key, lease->companion.bytes, l1_str(lease->record.text),
                      l1_str(lease->digest), l1_str(lease->marker), l1_str(lease->old_record.text),
                      l1_str(action), value, l1_str(record), decimal_of(ms, &number)),
                 batch);
}

struct change *lease_store(const l1_load *load, struct batch *batch)
{
    bool absent = load->outcome == L1_NOT_FOUND;
    return finish(load, absent ? "absent" : "value",
                  (l1_bytes){load->value, absent ? 0 : load->value_len}, load->terms.record.text,
                  load->terms.ms, batch);
}

struct change *lease_return(const l1_load *load, struct batch *batch)
{
    return finish(load, "release", WORD(""), "", 0, batch);
}

void lease_release(const l1_load *load, struct batch *batch)
{
    /* If memory ran out, the lease ends by its TTL. */
    struct change *change = lease_return(load, batch);
    if (change != NULL)
        request_release(&change->request);
}
