/* The public reads. Each tries the store's quick path, then its whole lookup, and then Redis. */
#include "base/clock.h"
#include "cache/arguments.h"
#include "cache/miss.h"
#include "store/lookup.h"

struct read_choices {
    enum fill_kind kind;
    uint64_t timeout_us;
};

static const struct read_choices default_choices = {.kind = FILL_SHARED};

static l1_status choose(const l1_read_options *how, struct read_choices *choices)
{
    l1_read_options options;
    l1_status status = copy_sized(&options, sizeof options, how, "l1_read_options");
    if (status != L1_OK)
        return status;
    choices->kind = (options.flags & L1_READ_BYPASS) != 0 ? FILL_UNCACHED : FILL_SHARED;
    choices->timeout_us = options.timeout_us;
    return check_flags(options.flags, L1_READ_BYPASS, "l1_read_options");
}

/* Looks in L1 alone, unless the choices bypass it. */
static l1_status look_up(l1_cache *cache, l1_bytes key, const struct read_choices *choices,
                         l1_value *value)
{
    if (value == NULL)
        return refuse_null("value");
    l1_status status = cache != NULL ? check_bytes(key, "key") : refuse_null("cache");
    if (status != L1_OK)
        return value_set_status(value, status);
    if (choices->kind == FILL_UNCACHED)
        return value_set_status(value, L1_NOT_CACHED);
    return store_get(&cache->store, key, store_hash(&cache->store, key), value);
}

static l1_status get_slowly(l1_cache *cache, l1_bytes key, const struct read_choices *choices,
                            l1_value *value)
{
    if (look_up(cache, key, choices, value) == L1_NOT_CACHED)
        misses_answer(cache, &key, 1, value, choices->kind, choices->timeout_us);
    return value != NULL ? value->status : L1_ERR_INVALID;
}

static NEVER_INLINE l1_status get_by_default(l1_cache *cache, l1_bytes key, l1_value *value)
{
    return get_slowly(cache, key, &default_choices, value);
}

static NEVER_INLINE l1_status peek_slowly(l1_cache *cache, l1_bytes key, l1_value *value)
{
    return look_up(cache, key, &default_choices, value);
}

static NEVER_INLINE l1_status not_cached(l1_cache *cache, l1_bytes key, l1_value *value)
{
    (void)cache, (void)key, (void)value;
    return L1_NOT_CACHED;
}

/* ---- The quick path ---- */

typedef l1_status read_fn(l1_cache *cache, l1_bytes key, l1_value *value);

ALWAYS_INLINE l1_status hit_or(read_fn *otherwise, l1_cache *cache, l1_bytes key, l1_value *value)
{
    if (LIKELY(cache != NULL) && LIKELY(key.data != NULL) && LIKELY(value != NULL)) {
        l1_status status = store_get_quickly(&cache->store, key, clock_coarse(), value);
        if (LIKELY(status != L1_NOT_CACHED))
            return status;
    }
    return otherwise(cache, key, value);
}

/*
 * XXH3 and the key comparison both branch on the length. Each range gets a function of its own, in
 * which the compiler drops the other branches and the registers that they would need.
 */
#define DEFINE_QUICK_READ(name, otherwise)                                                         \
    __attribute__((flatten)) static NEVER_INLINE l1_status name##_up_to_32(                        \
        l1_cache *cache, l1_bytes key, l1_value *value)                                            \
    {                                                                                              \
        ASSUME(key.len > 16 && key.len <= 32);                                                     \
        return hit_or(otherwise, cache, key, value);                                               \
    }                                                                                              \
    __attribute__((flatten)) static NEVER_INLINE l1_status name##_any(                             \
        l1_cache *cache, l1_bytes key, l1_value *value)                                            \
    {                                                                                              \
        return key.len <= ENTRY_MAX_KEY_LEN ? hit_or(otherwise, cache, key, value)                 \
                                            : otherwise(cache, key, value);                        \
    }                                                                                              \
    ALWAYS_INLINE l1_status name(l1_cache *cache, l1_bytes key, l1_value *value)                   \
    {                                                                                              \
        if (LIKELY(key.len > 8 && key.len <= 16))                                                  \
            return hit_or(otherwise, cache, key, value);                                           \
        return key.len > 16 && key.len <= 32 ? name##_up_to_32(cache, key, value)                  \
                                             : name##_any(cache, key, value);                      \
    }

DEFINE_QUICK_READ(quick_get, get_by_default)
DEFINE_QUICK_READ(quick_hit, not_cached)

__attribute__((flatten)) l1_status l1_get(l1_cache *cache, l1_bytes key, l1_value *value)
{
    return quick_get(cache, key, value);
}

__attribute__((flatten)) l1_status l1_peek(l1_cache *cache, l1_bytes key, l1_value *value)
{
    l1_status status = quick_hit(cache, key, value);
    return LIKELY(status != L1_NOT_CACHED) ? status : peek_slowly(cache, key, value);
}

static NEVER_INLINE l1_status get_as_chosen(l1_cache *cache, l1_bytes key,
                                            const l1_read_options *how, l1_value *value)
{
    struct read_choices choices;
    l1_status status = choose(how, &choices);
    if (status != L1_OK)
        return value != NULL ? value_set_status(value, status) : status;
    return get_slowly(cache, key, &choices, value);
}

__attribute__((flatten)) l1_status l1_get_with(l1_cache *cache, l1_bytes key,
                                               const l1_read_options *how, l1_value *value)
{
    l1_status status = L1_NOT_CACHED;
    if (how == NULL || (how->size == sizeof *how && how->flags == 0))
        status = quick_hit(cache, key, value);
    return LIKELY(status != L1_NOT_CACHED) ? status : get_as_chosen(cache, key, how, value);
}

void l1_release(l1_value *value)
{
    if (LIKELY(value != NULL))
        value_release(value);
}

/* ---- Batches ---- */

static bool all_ordinary(const l1_bytes *keys, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (UNLIKELY(keys[i].data == NULL) || UNLIKELY(keys[i].len > ENTRY_MAX_KEY_LEN))
            return false;
    }
    return true;
}

/* For batches where a key may be invalid, or that bypass L1. */
static l1_status get_one_by_one(l1_cache *cache, const l1_bytes *keys, size_t count,
                                const struct read_choices *choices, l1_value *values)
{
    struct error invalid = {.status = L1_OK};
    for (size_t i = 0; i < count; i++) {
        if (look_up(cache, keys[i], choices, &values[i]) < 0 && invalid.status == L1_OK)
            invalid = *error_of_thread();
    }
    l1_status status =
        misses_answer(cache, keys, count, values, choices->kind, choices->timeout_us);
    return invalid.status == L1_OK ? status : error_raise(&invalid);
}

l1_status l1_mget_with(l1_cache *cache, const l1_bytes *keys, size_t count,
                       const l1_read_options *how, l1_value *values)
{
    struct read_choices choices = default_choices;
    l1_status status = how != NULL ? choose(how, &choices) : L1_OK;
    if (cache == NULL)
        status = refuse_null("cache");
    else if (count != 0 && (keys == NULL || values == NULL))
        status = refuse_null(keys == NULL ? "keys" : "values");
    if (status != L1_OK) {
        for (size_t i = 0; values != NULL && i < count; i++)
            value_set_status(&values[i], status);
        return status;
    }
    if (choices.kind == FILL_UNCACHED || !all_ordinary(keys, count))
        return get_one_by_one(cache, keys, count, &choices, values);
    if (store_get_many(&cache->store, keys, count, values) == 0)
        return L1_OK;
    return misses_answer(cache, keys, count, values, choices.kind, choices.timeout_us);
}

l1_status l1_mget(l1_cache *cache, const l1_bytes *keys, size_t count, l1_value *values)
{
    return l1_mget_with(cache, keys, count, NULL, values);
}
