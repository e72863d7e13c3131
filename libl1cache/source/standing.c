#include "source/standing.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/random.h"

#define VALUE_RECORD "l1v1 value"
#define LEASE_RECORD "l1v1 lease"
#define INTENT_RECORD "l1v1 write"

#define JITTER_PERCENT 15

/* Earlier than this many load times, one read in 3,000 would refresh. Hits there stay quick. */
#define EARLIEST_IN_LOAD_TIMES 8

/* ---- Records ---- */

struct record record_of_value(struct freshness freshness)
{
    struct record record = {""};
    if (freshness.window_ms != 0)
        (void)snprintf(record.text, sizeof record.text, VALUE_RECORD " %016" PRIx64 " %" PRIu64,
                       freshness.digest, freshness.window_ms);
    return record;
}

struct record record_of_lease(uint64_t token, uint64_t rest_ms, struct freshness freshness)
{
    struct record record;
    (void)snprintf(record.text, sizeof record.text,
                   LEASE_RECORD " %016" PRIx64 " %" PRIu64 " %016" PRIx64 " %" PRIu64, token,
                   rest_ms, freshness.digest, freshness.window_ms);
    return record;
}

struct record record_of_intent(uint64_t token)
{
    struct record record;
    (void)snprintf(record.text, sizeof record.text, INTENT_RECORD " %016" PRIx64 " 0 ", token);
    return record;
}

uint64_t ttl_for(const l1_source *source, uint64_t ttl_ms, bool absent)
{
    if (absent && ttl_ms == L1_OFF)
        return 0;
    uint64_t ttl =
        duration_option(ttl_ms, MILLISECOND, absent ? source->negative_ttl : source->ttl);
    if (ttl != NEVER && !source_has(source, L1_NO_JITTER))
        ttl -= thread_random_up_to(ttl / MILLISECOND * JITTER_PERCENT / 100) * MILLISECOND;
    return ttl;
}

static uint64_t digest_of(l1_bytes value)
{
    return XXH3_64bits(value.data, value.len);
}

struct terms terms_of_value(const l1_source *source, l1_bytes value, uint64_t ttl)
{
    uint64_t window = ttl == NEVER ? 0 : max_u64(source->stale, source->stale_if_error);
    struct freshness freshness = {.window_ms = min_u64(window / MILLISECOND, ENDLESS_WINDOW_MS)};
    if (window != 0)
        freshness.digest = digest_of(value);
    return (struct terms){ms_of_ttl(ttl) + freshness.window_ms, record_of_value(freshness)};
}

/* After its kind, a record has numbers that are hexadecimal and decimal in turn. */
static bool parse(const char *text, const char *kind, uint64_t *numbers, size_t count)
{
    if (strncmp(text, kind, strlen(kind)) != 0)
        return false;
    text += strlen(kind);
    for (size_t i = 0; i < count; i++) {
        char *end = NULL;
        numbers[i] = strtoull(text, &end, i % 2 == 0 ? 16 : 10);
        if (end == text)
            return false;
        text = end;
    }
    return true;
}

/* ---- Their meaning ---- */

static struct freshness freshness_of(const struct fill *fill, struct freshness recorded)
{
    /* A value that does not match was written by someone else, and is fresh. */
    l1_bytes value = {fill->value, fill->value_len};
    if (recorded.window_ms != 0 && recorded.digest == digest_of(value))
        return recorded;
    /* With its companion evicted, it would be fresh for a century. Its TTL gives it away. */
    if (fill->plan.endless && fill->ttl_ms > (long long)(ENDLESS_WINDOW_MS / 10 * 9) &&
        fill->ttl_ms < (long long)(ENDLESS_WINDOW_MS / 10 * 11))
        return (struct freshness){digest_of(value), ENDLESS_WINDOW_MS};
    return (struct freshness){0};
}

struct standing standing_of(const struct fill *fill)
{
    struct standing standing = {.answer = L1_NOT_CACHED,
                                .claimable_ttl_ms = fill->companion_ttl_ms};
    uint64_t companion_expiry = keeping_expiry(fill->sent_at, fill->companion_ttl_ms);
    uint64_t numbers[4];
    struct freshness recorded = {0};
    if (parse(fill->companion, LEASE_RECORD, numbers, 4)) {
        recorded = (struct freshness){numbers[2], numbers[3]};
        standing.claimable_ttl_ms = (long long)numbers[1];
        /* Rounded up, so that a waiter does not wake just too early to take over. */
        if (fill->companion_ttl_ms >= 0 && (uint64_t)fill->companion_ttl_ms >= numbers[1])
            standing.leased_until = keeping_expiry(
                fill->sent_at,
                (long long)min_u64((uint64_t)fill->companion_ttl_ms - numbers[1] + 2, INT64_MAX));
    } else if (parse(fill->companion, INTENT_RECORD, numbers, 4)) {
        standing.is_being_written = true;
        recorded = (struct freshness){numbers[2], numbers[3]};
    } else if (parse(fill->companion, VALUE_RECORD, numbers, 2)) {
        recorded = (struct freshness){numbers[0], numbers[1]};
    }

    if (fill->request.status == L1_OK) {
        standing.answer = L1_OK;
        standing.freshness = freshness_of(fill, recorded);
        standing.expiry = fill->expiry;
    } else if (strcmp(fill->companion, ABSENCE_RECORD) == 0) {
        standing.answer = L1_NOT_FOUND;
        standing.expiry = min_u64(companion_expiry, fill->expiry);
    }
    standing.fresh_until = standing_stale_until(&standing, 0);
    return standing;
}

uint64_t standing_stale_until(const struct standing *standing, uint64_t length)
{
    uint64_t window = duration_of(standing->freshness.window_ms, MILLISECOND);
    return standing->expiry == NEVER ? NEVER
                                     : excess_u64(standing->expiry, excess_u64(window, length));
}

/* ---- Early refresh ---- */

static double load_time_times_beta(l1_source *source)
{
    if (source_has(source, L1_NO_EARLY_REFRESH))
        return 0;
    return (double)atomic_load_explicit(&source->load_time, memory_order_relaxed) *
           source->options.early_refresh_beta;
}

/* At most half the TTL, or a slow loader under a hot key would never rest. */
static uint64_t earliest_refresh(l1_source *source)
{
    double earliest = EARLIEST_IN_LOAD_TIMES * load_time_times_beta(source);
    uint64_t most = source->ttl / 2;
    return earliest < (double)most ? (uint64_t)earliest : most;
}

bool standing_draw_early(l1_source *source, uint64_t time_left)
{
    if (time_left >= earliest_refresh(source))
        return false;
    double draw = (double)(thread_random_up_to(UINT32_MAX) + 1) / ((double)UINT32_MAX + 1);
    return -load_time_times_beta(source) * log(draw) >= (double)time_left;
}

/* ---- Into L1 ---- */

/* The entry's expiry ends its quick hits. From then to kept_until, reads consider a refresh. */
static bool keep(const struct fill *fill, struct store_item *item, struct entry_note *note)
{
    struct standing standing = standing_of(fill);
    *note = (struct entry_note){
        .kept_until = min_u64(item->expiry, standing_stale_until(&standing, fill->plan.stale)),
        .fresh_until = standing.fresh_until,
        .leased_until = standing.leased_until,
    };
    uint64_t early = min_u64(fill->plan.early, excess_u64(standing.fresh_until, fill->sent_at) / 2);
    item->expiry = min_u64(note->kept_until, standing.fresh_until - (item->absent ? 0 : early));
    item->note = note;
    return note->kept_until > fill->sent_at;
}

struct fill *standing_fetch(l1_source *source, l1_bytes key, uint64_t now, struct batch *batch)
{
    struct fill_plan plan = {.kind = FILL_SHARED,
                             .keep = keep,
                             .early = earliest_refresh(source),
                             .stale = source->stale,
                             .endless = max_u64(source->stale, source->stale_if_error) == NEVER};
    return fill_start(source->cache, key, &plan, now,
                      time_after(now, source->cache->settings.timeout), batch);
}
