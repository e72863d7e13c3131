/* The public reads. Each tries the store's quick path, then its whole lookup, and then Redis. */
#include "cache/arguments.h"
#include "cache/miss.h"
#include "cache/quick_get.h"

struct read_choices {
    enum fill_kind kind;
    uint64_t timeout_us;
};

static const struct read_choices default_choices = {.kind = FILL_SHARED};

static l1_status choose(const l1_read_options *how, struct read_choices *choices)
{
    l1_read_options options;
    l1_status status = check_read_options(how, &options);
    choices->kind = fill_kind_for(options.flags);
    choices->timeout_us = options.timeout_us;
    return status;
}

/* Looks in L1 alone, unless the choices bypass it. */
static l1_status look_up(l1_cache *cache, l1_bytes key, const struct read_choices *choices,
                         l1_value *value)
{
    l1_status status = cache != NULL ? check_bytes(key, "key") : refuse_null("cache");
    if (status != L1_OK)
        return value_set_status(value, status);
    if (choices->kind == FILL_UNCACHED)
        return value_set_status(value, L1_NOT_CACHED);
    return store_get(&cache->store, key, store_hash(&cache->store, key), value);
}

/* Stands in for the options of l1_peek. */
static const l1_read_options peek_only;

static NEVER_INLINE l1_status get_slowly(l1_cache *cache, l1_bytes key, l1_value *value,
                                         const l1_read_options *how)
{
    struct read_choices choices = default_choices;
    if (value == NULL)
        return refuse_null("value");
    l1_status status = how != NULL && how != &peek_only ? choose(how, &choices) : L1_OK;
    if (status != L1_OK)
        return value_set_status(value, status);
    if (look_up(cache, key, &choices, value) != L1_NOT_CACHED)
        return value->status;
    if (how == &peek_only)
        miss_serve_stale(cache, key, value);
    else
        misses_answer(cache, &key, 1, value, choices.kind, choices.timeout_us);
    return value->status;
}

typedef l1_cache read_handle;
#define LOOKUP_KIND LOOKUP_PLAIN

ALWAYS_INLINE struct store *store_of(l1_cache *cache)
{
    return &cache->store;
}

DEFINE_GET()

l1_status l1_get(l1_cache *cache, l1_bytes key, l1_value *value)
{
    return get(cache, key, value, NULL);
}

l1_status l1_peek(l1_cache *cache, l1_bytes key, l1_value *value)
{
    return get(cache, key, value, &peek_only);
}

l1_status l1_get_with(l1_cache *cache, l1_bytes key, const l1_read_options *how, l1_value *value)
{
    if (how == NULL || (how->size == sizeof *how && how->flags == 0))
        return get(cache, key, value, how);
    return get_slowly(cache, key, value, how);
}

void l1_release(l1_value *value)
{
    if (LIKELY(value != NULL))
        value_release(value);
}

/* ---- Batches ---- */

/* For batches where a key may be invalid, or that bypass L1. */
static l1_status get_one_by_one(l1_cache *cache, const l1_bytes *keys, size_t count,
                                const struct read_choices *choices, l1_value *values)
{
    struct error invalid = {.status = L1_OK};
    for (size_t i = 0; i < count; i++) {
        if (look_up(cache, keys[i], choices, &values[i]) < 0)
            error_keep_first(&invalid);
    }
    l1_status status =
        misses_answer(cache, keys, count, values, choices->kind, choices->timeout_us);
    return error_raise_kept(&invalid, status);
}

l1_status l1_mget_with(l1_cache *cache, const l1_bytes *keys, size_t count,
                       const l1_read_options *how, l1_value *values)
{
    struct read_choices choices = default_choices;
    l1_status status = how != NULL ? choose(how, &choices) : L1_OK;
    if (cache == NULL)
        status = refuse_null("cache");
    if (check_batch(status, keys, count, values) != L1_OK || status != L1_OK)
        return error_of_thread()->status;
    size_t missed = choices.kind == FILL_UNCACHED
                        ? STORE_ODD_KEY
                        : store_get_many(&cache->store, keys, count, LOOKUP_PLAIN, values);
    if (missed == 0)
        return L1_OK;
    if (missed == STORE_ODD_KEY)
        return get_one_by_one(cache, keys, count, &choices, values);
    return misses_answer(cache, keys, count, values, choices.kind, choices.timeout_us);
}

l1_status l1_mget(l1_cache *cache, const l1_bytes *keys, size_t count, l1_value *values)
{
    return l1_mget_with(cache, keys, count, NULL, values);
}

l1_status l1_mpeek(l1_cache *cache, const l1_bytes *keys, size_t count, l1_value *values)
{
    l1_status status =
        check_batch(cache != NULL ? L1_OK : refuse_null("cache"), keys, count, values);
    if (status != L1_OK || cache == NULL)
        return status;
    size_t missed = store_get_many(&cache->store, keys, count, LOOKUP_PLAIN, values);
    for (size_t i = count; missed != 0 && i-- > 0;) {
        if (missed == STORE_ODD_KEY && l1_peek(cache, keys[i], &values[i]) < 0)
            status = values[i].status;
        else if (missed != STORE_ODD_KEY && values[i].status == L1_NOT_CACHED)
            miss_serve_stale(cache, keys[i], &values[i]);
    }
    return status;
}
