#include "keys.h"

#include "outcome.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    NAME_SIZE = 32,
    BATCH_SIZE = 100
};

/* One allocation: the header, the keys, then their names. */
typedef struct key_block {
    struct key_block *next;
    l1_bytes keys[];
} key_block;

static key_block *blocks;

key_set keys_name(const char *name, size_t count)
{
    key_block *block = allocate(1, sizeof *block + count * (sizeof(l1_bytes) + NAME_SIZE));
    block->next = blocks;
    blocks = block;
    char *text = (char *)(block->keys + count);
    for (size_t i = 0; i < count; i++, text += NAME_SIZE) {
        snprintf(text, NAME_SIZE, "%s:%zu", name, i);
        block->keys[i] = l1_str(text);
    }
    return (key_set){.keys = block->keys, .count = count};
}

key_set keys_create(redisContext *client, const char *name, size_t count, size_t value_size)
{
    /* In a cluster it runs on each primary, which refuses the keys of the others. */
    static const char script[] = "local size = tonumber(ARGV[3]) "
                                 "for i = 0, ARGV[2] - 1 do "
                                 "  local key = ARGV[1] .. ':' .. i "
                                 "  local value = key .. string.char(0) "
                                 "  while #value < size do value = value .. value end "
                                 "  redis.pcall('SET', key, string.sub(value, 1, size)) "
                                 "end";
    client_run(client, "EVAL %s 0 %s %d %d", script, name, (int)count, (int)value_size);
    key_set set = keys_name(name, count);
    set.value_size = value_size;
    return set;
}

void keys_free_all(void)
{
    while (blocks) {
        key_block *block = blocks;
        blocks = block->next;
        free(block);
    }
}

bool keys_match(const key_set *set, size_t index, const l1_value *value)
{
    if (value->status != L1_OK || value->len != set->value_size)
        return false;
    const char *data = value->data;
    size_t period = set->keys[index].len + 1;
    if (value->len <= period)
        return memcmp(data, set->keys[index].data, value->len) == 0;
    return memcmp(data, set->keys[index].data, period) == 0 &&
           memcmp(data, data + period, value->len - period) == 0;
}

size_t keys_count_wrong(const key_set *set, l1_cache *cache)
{
    size_t wrong = 0;
    for (size_t first = 0; first < set->count; first += BATCH_SIZE) {
        l1_value values[BATCH_SIZE];
        size_t count = set->count - first < BATCH_SIZE ? set->count - first : BATCH_SIZE;
        l1_mget(cache, set->keys + first, count, values);
        for (size_t i = 0; i < count; i++)
            wrong += !keys_match(set, first + i, &values[i]);
        release_all(values, count);
    }
    return wrong;
}

size_t keys_count_cached(const key_set *set, l1_cache *cache)
{
    size_t cached = 0;
    for (size_t i = 0; i < set->count; i++) {
        l1_value value;
        cached += l1_peek(cache, set->keys[i], &value) != L1_NOT_CACHED;
        l1_release(&value);
    }
    return cached;
}
