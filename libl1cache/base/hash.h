/* XXH3, inlined. */
#ifndef L1_BASE_HASH_H
#define L1_BASE_HASH_H

#include <l1cache.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/compiler.h"

ALWAYS_INLINE uint64_t hash_bytes(l1_bytes bytes, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes.data, bytes.len, seed);
}

#endif
