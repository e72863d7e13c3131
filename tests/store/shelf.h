/* A store under test, with numbered keys, and values that show their key and any damage. */
#ifndef TESTS_STORE_SHELF_H
#define TESTS_STORE_SHELF_H

#include "../support/unit.h"
#undef COUNT_OF

#include "base/clock.h"
#include "base/random.h"
#include "store/lookup.h"

struct shelf {
    struct store store;
    unsigned generation;
};

struct shelf *shelf_open(size_t max_memory);
struct shelf *shelf_open_with(struct store_options options);
void shelf_close(struct shelf *shelf);

/* Ends the generation, and begins one that is fresh for ever. */
void shelf_flush(struct shelf *shelf);
void shelf_tidy(struct shelf *shelf);
l1_stats shelf_stats(const struct shelf *shelf);

/* Their lengths differ from key to key, and reach each way of hashing and comparing. */
struct key {
    char bytes[300];
    size_t len;
};

struct key key_of(uint32_t number);

#define BYTES(key) ((l1_bytes){(key).bytes, (key).len})

/* `len` is at least 4, or 0. */
bool shelf_put(struct shelf *shelf, uint32_t number, uint32_t version, size_t len);
bool shelf_put_until(struct shelf *shelf, uint32_t number, uint32_t version, size_t len,
                     uint64_t expiry);
bool shelf_put_absent(struct shelf *shelf, uint32_t number);
bool shelf_remove(struct shelf *shelf, uint32_t number);

/* As the public reads do: the quick path, then the whole lookup. */
l1_status shelf_get(struct shelf *shelf, uint32_t number, l1_value *value);
bool shelf_has(struct shelf *shelf, uint32_t number);

/* Reads `count` keys from `first`, storing those that miss, and returns the hits. */
size_t shelf_read_range(struct shelf *shelf, uint32_t first, size_t count, size_t len);

#define DAMAGED UINT32_MAX

/* DAMAGED unless the value is aligned, terminated and the key's in every byte. */
uint32_t version_in(const l1_value *value, uint32_t number);

#endif
