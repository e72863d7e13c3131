/* The public reads of a source. Each tries the store's quick path, and then resolves the rest. */
#include "source/read.h"

#include "cache/arguments.h"
#include "source/resolve.h"

#define COUNT_HIT(source) source_count_quick_hits(source, 1)
#include "cache/quick_get.h"

l1_status source_read_options(const l1_source *source, const l1_read_options *how,
                              bool needs_loader, l1_read_options *options)
{
    if (source == NULL)
        return refuse_null("source");
    if (needs_loader && !source_has_loader(source))
        return error_set(L1_ERR_INVALID,
                         "source \"%s\" has no loader; read it with l1_source_get_or_ticket",
                         source->name);
    l1_status status = copy_sized(options, sizeof *options, how, "l1_read_options");
    if (status != L1_OK || how == NULL)
        return status;
    if ((options->flags & L1_BUSY_DEFAULT) != 0 && (options->flags & L1_BUSY_FAIL) != 0)
        return error_set(L1_ERR_INVALID,
                         "L1_BUSY_DEFAULT and L1_BUSY_FAIL contradict each other; choose one");
    status = check_bytes(options->default_value, "default value");
    return status == L1_OK ? check_flags(options->flags, BUSY_FLAGS, "l1_read_options") : status;
}

static l1_status get_one(l1_source *source, l1_bytes key, const l1_read_options *how,
                         l1_value *value, l1_load **ticket)
{
    if (value == NULL)
        return refuse_null("value");
    l1_read_options options;
    l1_status status = source_read_options(source, how, ticket == NULL, &options);
    if (status == L1_OK)
        status = check_bytes(key, "key");
    if (status == L1_OK && resolve_by_filter(source, key))
        status = L1_NOT_FOUND;
    value_set_status(value, status == L1_OK ? L1_NOT_CACHED : status);
    if (status == L1_OK)
        resolve(source, &key, 1, &options, value, ticket);
    return value->status;
}

static NEVER_INLINE l1_status get_slowly(l1_source *source, l1_bytes key, l1_value *value,
                                         const l1_read_options *how)
{
    return get_one(source, key, how, value, NULL);
}

typedef l1_source read_handle;
#define LOOKUP_KIND LOOKUP_NOTED

ALWAYS_INLINE struct store *store_of(l1_source *source)
{
    return &source->cache->store;
}

DEFINE_GET()

l1_status l1_source_get(l1_source *source, l1_bytes key, l1_value *value)
{
    return get(source, key, value, NULL);
}

l1_status l1_source_get_with(l1_source *source, l1_bytes key, const l1_read_options *how,
                             l1_value *value)
{
    return source_read_is_ordinary(how) ? get(source, key, value, how)
                                        : get_slowly(source, key, value, how);
}

l1_status l1_source_get_or_ticket(l1_source *source, l1_bytes key, const l1_read_options *how,
                                  l1_value *value, l1_load **ticket)
{
    if (ticket == NULL)
        return value != NULL ? value_set_status(value, refuse_null("ticket"))
                             : refuse_null("value");
    *ticket = NULL;
    if (source != NULL && value != NULL && source_read_is_ordinary(how) &&
        store_get_many(store_of(source), &key, 1, LOOKUP_NOTED, value) == 0) {
        source_count_quick_hits(source, 1);
        return value->status;
    }
    return get_one(source, key, how, value, ticket);
}

l1_status l1_source_mget_with(l1_source *source, const l1_bytes *keys, size_t count,
                              const l1_read_options *how, l1_value *values)
{
    l1_read_options options;
    l1_status status = source_read_options(source, how, true, &options);
    if (check_batch(status, keys, count, values) != L1_OK || status != L1_OK)
        return error_of_thread()->status;
    size_t missed = store_get_many(store_of(source), keys, count, LOOKUP_NOTED, values);
    source_count_hits(source, excess_u64(count, missed));
    if (missed == 0)
        return L1_OK;

    struct error invalid = {.status = L1_OK};
    for (size_t i = 0; missed == STORE_ODD_KEY && i < count; i++) {
        status = check_bytes(keys[i], "key");
        value_set_status(&values[i], status == L1_OK ? L1_NOT_CACHED : status);
        if (status != L1_OK)
            error_keep_first(&invalid);
    }
    status = resolve(source, keys, count, &options, values, NULL);
    return error_raise_kept(&invalid, status);
}

l1_status l1_source_mget(l1_source *source, const l1_bytes *keys, size_t count, l1_value *values)
{
    return l1_source_mget_with(source, keys, count, NULL, values);
}
