/* XXH3, inlined. */
#ifndef L1_BASE_HASH_H
#define L1_BASE_HASH_H

#include <l1cache.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/compiler.h"

/* Grown from a random seed once, which spares each hash the work of mixing a seed in. */
struct hash_secret {
    unsigned char bytes[XXH3_SECRET_DEFAULT_SIZE];
};

static inline void hash_secret_init(struct hash_secret *secret, uint64_t seed)
{
    XXH3_generateSecret_fromSeed(secret->bytes, seed);
}

ALWAYS_INLINE uint64_t hash_bytes(l1_bytes bytes, const struct hash_secret *secret)
{
    return XXH3_64bits_withSecret(bytes.data, bytes.len, secret->bytes, sizeof secret->bytes);
}

#endif
