/*
 * A split-block Bloom filter in a fixed number of Redis strings, which L1 caches like any others.
 * A part's length tells its size, so there is no shared header that a check would have to read, or
 * that could be out of date. docs/format.md defines the layout.
 */
#ifndef L1_SOURCE_FILTER_H
#define L1_SOURCE_FILTER_H

#include <endian.h>

#include "base/hash.h"
#include "cache/change.h"

#define FILTER_PARTS 1024
#define FILTER_MAGIC "l1f1"
#define FILTER_HEADER_LEN 16
#define FILTER_BLOCK_LEN 64
#define FILTER_BITS_PER_KEY 8

struct filter {
    char *names; /* of each part's successor, which starts with the part's own. NULL: no filter */
    size_t name_len;
    size_t part_len; /* for a rebuild by this source */
};

#define FILTER_SUCCESSOR ":next"

static inline l1_bytes filter_successor(const struct filter *filter, size_t part)
{
    size_t len = filter->name_len + sizeof FILTER_SUCCESSOR - 1;
    return (l1_bytes){filter->names + part * len, len};
}

static inline l1_bytes filter_part(const struct filter *filter, size_t part)
{
    return (l1_bytes){filter_successor(filter, part).data, filter->name_len};
}

/* Where a key's bits are: one in each 64-bit word of one block of one part. */
struct filter_spot {
    size_t part;
    uint32_t block_selector;
    uint64_t bits;
};

ALWAYS_INLINE struct filter_spot filter_spot_of(l1_bytes key)
{
    uint64_t hash = XXH3_64bits(key.data, key.len);
    return (struct filter_spot){hash % FILTER_PARTS, (uint32_t)(hash >> 32),
                                hash * UINT64_C(0x9e3779b97f4a7c15)};
}

static inline l1_bytes filter_part_of(const struct filter *filter, l1_bytes key)
{
    return filter_part(filter, filter_spot_of(key).part);
}

ALWAYS_INLINE size_t filter_block_offset(struct filter_spot spot, size_t part_len)
{
    size_t blocks = (part_len - FILTER_HEADER_LEN) / FILTER_BLOCK_LEN;
    return FILTER_HEADER_LEN + (spot.block_selector * blocks >> 32) * FILTER_BLOCK_LEN;
}

/* From 0 to 63, counted as Redis does: from the top bit of the word's first byte. */
ALWAYS_INLINE unsigned filter_bit(struct filter_spot spot, unsigned word)
{
    return spot.bits >> (58 - 6 * word) & 63;
}

ALWAYS_INLINE bool filter_denies(const l1_value *part, struct filter_spot spot)
{
    if (part->len < FILTER_HEADER_LEN + FILTER_BLOCK_LEN ||
        memcmp(part->data, FILTER_MAGIC, sizeof FILTER_MAGIC - 1) != 0)
        return false;
    uint64_t words[FILTER_BITS_PER_KEY];
    memcpy(words, (const char *)part->data + filter_block_offset(spot, part->len), sizeof words);
    uint64_t all = UINT64_MAX;
#pragma GCC unroll 8
    for (unsigned word = 0; word < FILTER_BITS_PER_KEY; word++)
        all &= be64toh(words[word]) << filter_bit(spot, word);
    return all >> 63 == 0;
}

/* From the source's options. Does nothing if they ask for no filter. */
l1_status filter_init(l1_source *source);
void filter_destroy(struct filter *filter);

/* L1_ERR_INVALID if the source has no filter. */
l1_status filter_require(const l1_source *source);

/* Waits for a part until `deadline` at most. With 0 it fetches none. */
bool filter_may_have(l1_source *source, l1_bytes key, uint64_t deadline);

/* As change_by_script. */
struct change *filter_add(l1_source *source, l1_bytes key, uint64_t deadline, struct batch *batch);

#endif
