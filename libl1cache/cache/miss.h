/* The blocking face of fills: starts them, waits for them and hands out their values. */
#ifndef L1_CACHE_MISS_H
#define L1_CACHE_MISS_H

#include "cache/fill.h"

/* Answers each value whose status is L1_NOT_CACHED. Returns L1_OK or the first failure. */
l1_status misses_answer(l1_cache *cache, const l1_bytes *keys, size_t count, l1_value *values,
                        enum fill_kind kind, uint64_t timeout_us);

#endif
