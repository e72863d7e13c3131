#include "source/filter.h"

#include <math.h>
#include <stdio.h>

#include "base/value.h"
#include "source/invalidate.h"
#include "source/outage.h"
#include "source/scripts.h"

#define MIN_ERROR_RATE 1e-6

/* Keeps a rebuild's memory to 1 GiB. Lua's arithmetic on blocks is exact well beyond it. */
#define MAX_PART_LEN MIB

/* With a mean of `load` keys in a block. The number in any one follows a Poisson distribution. */
static double error_rate_at(double load)
{
    double rate = 0;
    double chance = exp(-load);
    for (int keys = 1; keys < 1000; keys++) {
        chance *= load / keys;
        rate += chance * pow(1 - pow(63.0 / 64, keys), FILTER_BITS_PER_KEY);
    }
    return rate;
}

static double blocks_per_part(uint64_t keys, double error_rate)
{
    double low = 0;
    double high = 400;
    for (int step = 0; step < 20; step++) {
        double middle = (low + high) / 2;
        *(error_rate_at(middle) <= error_rate ? &low : &high) = middle;
    }
    return ceil((double)keys / FILTER_PARTS / low);
}

l1_status filter_init(l1_source *source)
{
    const l1_source_options *options = &source->options;
    struct filter *filter = &source->filter;
    if (!(options->filter_error_rate >= MIN_ERROR_RATE && options->filter_error_rate < 1))
        return error_set(L1_ERR_INVALID,
                         "filter_error_rate is %g, but must be from 0.000001 to below 1",
                         options->filter_error_rate);
    if (options->filter_keys == 0)
        return L1_OK;
    double blocks = blocks_per_part(options->filter_keys, options->filter_error_rate);
    if (blocks * FILTER_BLOCK_LEN > MAX_PART_LEN)
        return error_set(
            L1_ERR_INVALID,
            "the filter would exceed 1 GiB; lower filter_keys or raise filter_error_rate");
    filter->part_len = FILTER_HEADER_LEN + (size_t)blocks * FILTER_BLOCK_LEN;

    /* The hash tag keeps a part and its successor in one cluster slot. */
    filter->name_len = strlen(source->key_prefix) + strlen("filter:{000}");
    size_t stride = filter->name_len + strlen(FILTER_SUCCESSOR);
    filter->names = malloc(FILTER_PARTS * stride + 1);
    if (filter->names == NULL)
        return error_no_memory();
    for (size_t part = 0; part < FILTER_PARTS; part++) {
        (void)snprintf(filter->names + part * stride, stride + 1,
                       "%sfilter:{%03zx}" FILTER_SUCCESSOR, source->key_prefix, part);
        if (!prefixes_cover(&source->cache->settings.prefixes, filter_part(filter, part)))
            return error_set(L1_ERR_INVALID,
                             "the filter's keys start with \"%s\", which is outside the cache's "
                             "prefixes; add it to them, or set key_prefix",
                             printable(l1_str(source->key_prefix)).text);
    }
    return L1_OK;
}

void filter_destroy(struct filter *filter)
{
    free(filter->names);
}

l1_status filter_require(const l1_source *source)
{
    if (source->filter.names != NULL)
        return L1_OK;
    return error_set(L1_ERR_INVALID, "source \"%s\" has no filter; set filter_keys", source->name);
}

struct change *filter_add(l1_source *source, l1_bytes key, uint64_t deadline, struct batch *batch)
{
    struct filter_spot spot = filter_spot_of(key);
    uint8_t bits[FILTER_BITS_PER_KEY];
    for (unsigned word = 0; word < FILTER_BITS_PER_KEY; word++)
        bits[word] = (uint8_t)filter_bit(spot, word);
    struct decimal selector;
    l1_bytes bit_list = {bits, sizeof bits};
    return change_by_script(source->cache,
                            EVAL(FILTER_ADD_LUA, 2, filter_part(&source->filter, spot.part),
                                 filter_successor(&source->filter, spot.part),
                                 decimal_of(spot.block_selector, &selector), bit_list),
                            deadline, batch);
}

/* ---- Checking ---- */

static NEVER_INLINE void fetch_part(l1_source *source, l1_bytes name, uint64_t deadline,
                                    l1_value *part)
{
    if (deadline == 0 || outage_stops_reads(source, name))
        return;
    uint64_t until = outage_deadline(source, deadline);
    l1_read_options how = {.size = sizeof how,
                           .timeout_us = excess_u64(until, clock_now()) / MICROSECOND + 1};
    if (l1_get_with(source->cache, name, &how, part) == L1_ERR_TIMEOUT && until < deadline)
        outage_note_silence(source, topology_slot(source->cache->topology, name), true);
}

__attribute__((flatten)) bool filter_may_have(l1_source *source, l1_bytes key, uint64_t deadline)
{
    if (source->filter.names == NULL)
        return true;
    /* First, since an addition that lands leaves the pending keys only after L1 has dropped its
     * part. */
    if (invalidation_is_pending(source, key))
        return true;
    struct filter_spot spot = filter_spot_of(key);
    l1_bytes name = filter_part(&source->filter, spot.part);
    l1_value part;
    if (UNLIKELY(l1_peek(source->cache, name, &part) == L1_NOT_CACHED))
        fetch_part(source, name, deadline, &part);
    if (UNLIKELY(part.status == L1_NOT_FOUND))
        source_count(source, COUNT_FILTER_GAPS, 1);
    /* A part that is served stale may lack keys that were added since. */
    bool denied = !part.stale && filter_denies(&part, spot);
    value_release(&part);
    return !denied;
}

bool l1_source_may_exist(l1_source *source, l1_bytes key)
{
    return source_use(source) != L1_OK || (key.data == NULL && key.len != 0) ||
           key.len > L1_MAX_LEN || filter_may_have(source, key, NEVER);
}
