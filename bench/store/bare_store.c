#include "bare_store.h"

#include "base/clock.h"
#include "base/error.h"
#include "common/fatal.h"

void bare_store_open(struct bare_store *bare, size_t max_memory, size_t max_entries)
{
    memset(bare, 0, sizeof *bare);
    struct store_options options = {
        .max_memory = max_memory, .max_entries = max_entries, .huge_pages = true};
    if (store_init(&bare->store, &options) != L1_OK)
        fatal("%s", error_last());
    bare->generation = store_begin_generation(&bare->store);
    store_renew_generation(&bare->store, bare->generation, NEVER);
}

bool bare_store_get(struct bare_store *bare, uint64_t key, l1_value *value)
{
    const uint64_t words[] = {key, 0};
    l1_bytes bytes = {words, BARE_KEY_LEN};
    return store_get(&bare->store, bytes, store_hash(&bare->store, bytes), value) == L1_OK;
}

bool bare_store_read(struct bare_store *bare, uint64_t key, size_t value_len)
{
    static const char zeros[BARE_MAX_VALUE_LEN];
    l1_value value;
    bool hit = bare_store_get(bare, key, &value);
    value_release(&value);
    if (!hit) {
        const uint64_t words[] = {key, 0};
        struct store_item item = {.key = {words, BARE_KEY_LEN},
                                  .value = {zeros, value_len},
                                  .expiry = NEVER,
                                  .generation = bare->generation};
        item.hash = store_hash(&bare->store, item.key);
        store_put(&bare->store, &item);
    }
    return hit;
}
