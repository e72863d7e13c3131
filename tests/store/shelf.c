#include "shelf.h"

#include <stdlib.h>

struct shelf *shelf_open_with(struct store_options options)
{
    struct shelf *shelf = aligned_alloc(_Alignof(struct shelf), sizeof *shelf);
    if (shelf == NULL)
        abort();
    memset(shelf, 0, sizeof *shelf);
    assert_int_equal(store_init(&shelf->store, &options), L1_OK);
    /* So that a failure repeats. */
    hash_secret_init(&shelf->store.index.secret, 1);
    shelf_flush(shelf);
    return shelf;
}

struct shelf *shelf_open(size_t max_memory)
{
    return shelf_open_with((struct store_options){.max_memory = max_memory, .huge_pages = true});
}

void shelf_close(struct shelf *shelf)
{
    store_destroy(&shelf->store);
    free(shelf);
}

void shelf_flush(struct shelf *shelf)
{
    if (shelf->generation != 0)
        store_end_generation(&shelf->store, shelf->generation);
    shelf->generation = store_begin_generation(&shelf->store);
    store_renew_generation(&shelf->store, shelf->generation, NEVER);
}

void shelf_tidy(struct shelf *shelf)
{
    while (store_tidy(&shelf->store)) {
    }
}

l1_stats shelf_stats(const struct shelf *shelf)
{
    l1_stats stats = L1_STATS_INIT;
    store_get_stats(&shelf->store, &stats);
    return stats;
}

struct key key_of(uint32_t number)
{
    static const size_t lengths[] = {16, 4, 12, 7, 16, 8, 9, 17, 16, 32, 33, 16, 24, 5, 16};
    struct key key;
    key.len = number % 97 == 0 ? 129 + number % 170 : lengths[number % COUNT_OF(lengths)];
    memset(key.bytes, 'k', key.len);
    /* Anywhere in the key, so that a comparison that skips some bytes is caught. */
    memcpy(key.bytes + number / 16 % (key.len - sizeof number + 1), &number, sizeof number);
    return key;
}

static uint8_t filler(uint32_t number, uint32_t version)
{
    return (uint8_t)(1 + (number * 31 + version) % 255);
}

static bool put(struct shelf *shelf, uint32_t number, struct store_item item)
{
    struct key key = key_of(number);
    item.key = BYTES(key);
    item.hash = store_hash(&shelf->store, item.key);
    item.generation = shelf->generation;
    return store_put(&shelf->store, &item);
}

bool shelf_put_until(struct shelf *shelf, uint32_t number, uint32_t version, size_t len,
                     uint64_t expiry)
{
    static char bytes[MIB];
    memset(bytes, filler(number, version), len);
    memcpy(bytes, &version, sizeof version);
    return put(shelf, number, (struct store_item){.value = {bytes, len}, .expiry = expiry});
}

bool shelf_put(struct shelf *shelf, uint32_t number, uint32_t version, size_t len)
{
    return shelf_put_until(shelf, number, version, len, NEVER);
}

bool shelf_put_absent(struct shelf *shelf, uint32_t number)
{
    return put(shelf, number, (struct store_item){.absent = true, .expiry = NEVER});
}

bool shelf_remove(struct shelf *shelf, uint32_t number)
{
    struct key key = key_of(number);
    return store_remove(&shelf->store, BYTES(key), store_hash(&shelf->store, BYTES(key))).found;
}

l1_status shelf_get(struct shelf *shelf, uint32_t number, l1_value *value)
{
    struct key key = key_of(number);
    l1_status status = store_get_quickly(&shelf->store, BYTES(key), LOOKUP_PLAIN, value);
    if (status != L1_NOT_CACHED)
        return status;
    return store_get(&shelf->store, BYTES(key), store_hash(&shelf->store, BYTES(key)), value);
}

bool shelf_has(struct shelf *shelf, uint32_t number)
{
    l1_value value;
    l1_status status = shelf_get(shelf, number, &value);
    value_release(&value);
    return status != L1_NOT_CACHED;
}

size_t shelf_read_range(struct shelf *shelf, uint32_t first, size_t count, size_t len)
{
    size_t hits = 0;
    for (uint32_t number = first; number < first + count; number++) {
        if (shelf_has(shelf, number))
            hits++;
        else
            shelf_put(shelf, number, 0, len);
    }
    return hits;
}

uint32_t version_in(const l1_value *value, uint32_t number)
{
    const uint8_t *bytes = value->data;
    uint32_t version = 0;
    if (value->len < sizeof version || (uintptr_t)bytes % 8 != 0 || bytes[value->len] != 0)
        return DAMAGED;
    memcpy(&version, bytes, sizeof version);
    const uint8_t *rest = bytes + sizeof version;
    size_t rest_len = value->len - sizeof version;
    bool whole = rest_len == 0 ||
                 (rest[0] == filler(number, version) && memcmp(rest, rest + 1, rest_len - 1) == 0);
    return whole ? version : DAMAGED;
}
