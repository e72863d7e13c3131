/* The blocking face of fills: starts them, waits for them and hands out their values. */
#ifndef L1_CACHE_MISS_H
#define L1_CACHE_MISS_H

#include "cache/fill.h"
#include "store/lookup.h"

/* Answers each value whose status is L1_NOT_CACHED. Returns L1_OK or the first failure. */
l1_status misses_answer(l1_cache *cache, const l1_bytes *keys, size_t count, l1_value *values,
                        enum fill_kind kind, uint64_t timeout_us);

/* Under stale_if_down_ms, tries what L1 last had. True if that filled in *value. */
bool miss_serve_stale(l1_cache *cache, l1_bytes key, l1_value *value);

/* For a value that was found with a grace. */
void miss_count_stale(l1_cache *cache, const l1_value *value);

#endif
