/* The library's store with no Redis behind it, keyed by numbers. */
#ifndef BENCH_BARE_STORE_H
#define BENCH_BARE_STORE_H

#include "store/lookup.h"

#define BARE_KEY_LEN 16
#define BARE_MAX_VALUE_LEN (64 * KIB)

struct bare_store {
    struct store store;
    unsigned generation;
};

void bare_store_open(struct bare_store *bare, size_t max_memory, size_t max_entries);

/* Fills in *value, for value_release. */
bool bare_store_get(struct bare_store *bare, uint64_t key, l1_value *value);

/* What a read does: returns whether it hit, and stores a value of that length if not. */
bool bare_store_read(struct bare_store *bare, uint64_t key, size_t value_len);

#endif
