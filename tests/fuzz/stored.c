/* Any program can write to Redis, so an input is tried as everything in docs/format.md. */
#include "targets.h"

#include <stdlib.h>

#include "redis/slot.h"
#include "source/backlog.h"
#include "source/filter.h"
#include "source/standing.h"

static void try_as_key(l1_bytes key)
{
    struct companion_name name;
    REQUIRE(companion_name_init(&name, key));
    REQUIRE(slot_of(name.bytes) == slot_of(key));
    l1_bytes shortened = name.bytes;
    REQUIRE(companion_to_key(&shortened) && shortened.len == key.len);
    companion_name_destroy(&name);
    companion_to_key(&key);
    companion_is_marker(key);
}

/* Whatever a companion says, a value is never fresh, nor a lease held, past the TTLs in Redis. */
static bool try_as_companion(l1_bytes text)
{
    /* Redis keeps the time of expiry in 63 bits, so no TTL comes up to INT64_MAX. */
    static const long long ttls_ms[] = {PTTL_NO_EXPIRY, 0, 5000, ENDLESS_WINDOW_MS,
                                        INT64_MAX - 1000};
    static char value[] = "value";
    struct fill fill = {.sent_at = 1000 * MILLISECOND, .value = value, .value_len = strlen(value)};
    memcpy(fill.companion, text.data, min_u64(text.len, COMPANION_MAX_LEN));
    bool means_something = false;
    for (size_t i = 0; i < 4 * COUNT_OF(ttls_ms); i++) {
        fill.request.status = i % 2 ? L1_OK : L1_NOT_FOUND;
        fill.plan.endless = i / 2 % 2;
        fill.ttl_ms = fill.companion_ttl_ms = ttls_ms[i / 4];
        fill.expiry = keeping_expiry(fill.sent_at, fill.ttl_ms);
        struct standing standing = standing_of(&fill);
        REQUIRE((standing.answer == L1_OK) == (fill.request.status == L1_OK));
        REQUIRE(standing.fresh_until <= standing.expiry && standing.expiry <= fill.expiry);
        REQUIRE(standing.leased_until <=
                time_after(max_u64(fill.expiry, fill.sent_at), 2 * MILLISECOND));
        means_something |= standing.answer == L1_NOT_FOUND || standing.leased_until != 0 ||
                           (!fill.plan.endless && standing.freshness.window_ms != 0);
    }
    return means_something;
}

/* A key is denied only for a bit that is clear, counted as SETBIT does. */
static bool try_as_filter_part(l1_bytes part)
{
    struct filter_spot spot = filter_spot_of(part);
    if (!filter_denies(&(l1_value){.data = part.data, .len = part.len}, spot))
        return false;
    size_t offset = filter_block_offset(spot, part.len);
    REQUIRE(offset + FILTER_BLOCK_LEN <= part.len);
    bool has_all = true;
    for (unsigned word = 0; word < FILTER_BITS_PER_KEY; word++) {
        unsigned bit = 64 * word + filter_bit(spot, word);
        has_all &= ((const uint8_t *)part.data)[offset + bit / 8] >> (7 - bit % 8) & 1;
    }
    REQUIRE(!has_all);
    return true;
}

static bool try_as_pending_write(l1_bytes input)
{
    char *record = terminated(input);
    l1_write write = backlog_decode(l1_str("key"), (l1_bytes){record, input.len});
    REQUIRE(write.value.len <= input.len);
    REQUIRE((const char *)write.value.data + write.value.len == record + input.len);
    free(record);
    return write.version != 0 && write.version < UINT64_C(1) << 53;
}

bool fuzz_stored(l1_bytes input)
{
    try_as_key(input);
    bool is_companion = try_as_companion(input);
    bool is_filter_part = try_as_filter_part(input);
    return try_as_pending_write(input) || is_companion || is_filter_part;
}
