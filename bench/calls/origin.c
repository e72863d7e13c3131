#include "calls/origin.h"

#include "harness/cache.h"

enum {
    NUMBER_DIGITS = 8,
    GATHER_MS = 1000,
    LARGEST_FLUSH = 10000
};

static struct {
    enum origin kind;
    struct use rows;
} origin;

static size_t number_of(l1_bytes key)
{
    size_t number = 0;
    for (size_t at = key.len - NUMBER_DIGITS; at < key.len; at++)
        number = 10 * number + (size_t)(((const char *)key.data)[at] - '0');
    return number;
}

l1_status origin_load(l1_bytes key, l1_load *load)
{
    if (origin.kind == COUNTERS_BEHIND)
        return L1_NOT_FOUND;
    if (origin.kind == FAILING || l1_load_time_left_ms(load) == 0)
        return l1_load_fail(load, "the origin did not answer");
    if (origin.kind == UNSTORED)
        l1_load_do_not_store(load);
    if (origin.kind == TAGGED)
        row_expect(l1_load_add_tag(load, l1_str(ORIGIN_TAG)), L1_OK);
    l1_load_set_ttl(load, origin.rows.ttl_ms);
    return l1_load_set_value(load, origin.rows.values[number_of(key)]);
}

static l1_status load_many(void *context, const l1_bytes *keys, l1_load *const *loads, size_t count)
{
    (void)context;
    for (size_t i = 0; i < count; i++)
        origin_load(keys[i], loads[i]);
    return L1_OK;
}

static l1_status store(void *context, l1_batch *batch)
{
    (void)context;
    if (origin.kind == FAILING)
        return l1_batch_fail(batch, "the origin did not answer");
    for (size_t i = 0; i < l1_batch_count(batch); i++) {
        const l1_write *write = l1_batch_get(batch, i);
        if (origin.kind == REJECTS_BEHIND && !write->deleted)
            l1_batch_reject(batch, i, "the origin takes only deletes");
        if (!write->deleted && origin.kind != COUNTERS_BEHIND)
            row_check_bytes(&origin.rows, number_of(write->key), write->value);
    }
    return L1_OK;
}

void origin_build_filter(const struct use *use)
{
    l1_rebuild *rebuild;
    row_expect(l1_rebuild_begin(use->source, &rebuild), L1_OK);
    for (size_t i = 0; i < use->count; i++)
        row_expect(l1_rebuild_add(rebuild, use->keys[i]), L1_OK);
    row_expect(l1_rebuild_commit(rebuild), L1_OK);
}

l1_source *origin_open_source(enum origin kind, const struct use *rows)
{
    origin.kind = kind;
    origin.rows = *rows;
    l1_source_options options = {sizeof options,
                                 .name = "calls",
                                 .flags = kind == TAGGED ? L1_USE_TAGS : 0,
                                 .load_many = load_many,
                                 .store = store,
                                 .ttl_ms = rows->ttl_ms,
                                 .breaker_ms = kind == FAILING ? L1_OFF : 0,
                                 .filter_keys = kind == FILTERED ? rows->count : 0};
    if (kind >= WRITE_BEHIND && kind <= COUNTERS_BEHIND)
        options.flags = L1_WRITE_BEHIND;
    if (kind == COUNTERS_BEHIND)
        options.gather_ms = GATHER_MS;
    if (kind == HELD_BEHIND || kind == REJECTS_BEHIND) {
        options.flush_batch_size = LARGEST_FLUSH;
        options.flush_interval_ms = L1_FOREVER;
    }
    origin.rows.source = cache_open_source(rows->cache, &options);
    if (kind == FILTERED)
        origin_build_filter(&origin.rows);
    return origin.rows.source;
}
