#include "catalogue.h"

#include "database.h"
#include "origin.h"

#include <stdio.h>
#include <stdlib.h>

#define MINUTE_MS UINT64_C(60000)

static void log_to_stderr(void *context, l1_log_level level, const char *message)
{
    (void)context;
    const char *label = level == L1_LOG_INFO ? "" : level == L1_LOG_ERROR ? "error: " : "warning: ";
    fprintf(stderr, "catalogue: %s%s\n", label, message);
}

static l1_status open_cache(struct catalogue *catalogue, const struct settings *settings)
{
    static const char *const all_rows[] = {KEY_PREFIX};
    l1_options options = L1_OPTIONS_INIT;
    options.url = settings->redis_url;
    options.name = "catalogue";
    options.log = log_to_stderr;
    /* Without Redis, products come from SQLite, so neither starting nor a request waits for it. */
    options.flags = L1_OPEN_OFFLINE | L1_FAIL_FAST;
    options.excluded_prefixes = all_rows;
    options.excluded_prefix_count = settings->without_l1 ? 1 : 0;
    return l1_open(&options, &catalogue->cache);
}

static l1_status open_products(struct catalogue *catalogue)
{
    l1_source_options options = L1_SOURCE_OPTIONS_INIT;
    options.name = "catalogue-products";
    options.load = load_product;
    options.store = store_product;
    /* It also bounds the life of an old price, should an instance die while it writes. */
    options.ttl_ms = 5 * MINUTE_MS;
    options.stale_if_error_ms = 60 * MINUTE_MS;
    options.filter_keys = 1000000;
    return l1_source_open(catalogue->cache, &options, &catalogue->products);
}

static l1_status open_views(struct catalogue *catalogue, const struct settings *settings)
{
    l1_source_options options = L1_SOURCE_OPTIONS_INIT;
    options.name = "catalogue-views";
    options.flags = L1_WRITE_BEHIND;
    options.load = load_views;
    options.store = store_views;
    options.ttl_ms = 60 * MINUTE_MS;
    options.gather_ms = settings->gather_ms;
    options.flush_interval_ms = 5000;
    options.flush_batch_size = 10000; /* a full batch goes at once, and so merges less */
    catalogue->gathers_views = settings->gather_ms != 0;
    return l1_source_open(catalogue->cache, &options, &catalogue->views);
}

l1_status catalogue_open(struct catalogue *catalogue, const struct settings *settings)
{
    *catalogue = (struct catalogue){.cache = NULL};
    l1_status status = open_cache(catalogue, settings);
    if (status == L1_OK)
        status = open_products(catalogue);
    return status == L1_OK ? open_views(catalogue, settings) : status;
}

bool catalogue_close(struct catalogue *catalogue)
{
    /* Closing flushes too, but cannot say whether that worked. */
    bool is_flushed = catalogue->views == NULL || l1_source_flush(catalogue->views, 0) == L1_OK;
    if (!is_flushed)
        fprintf(stderr, "catalogue: views were not flushed: %s\n", l1_last_error());
    l1_source_close(catalogue->views);
    l1_source_close(catalogue->products);
    l1_close(catalogue->cache);
    return is_flushed;
}

static bool rebuild_filter(struct catalogue *catalogue)
{
    l1_rebuild *rebuild;
    l1_status status = l1_rebuild_begin(catalogue->products, &rebuild);
    if (status == L1_OK && !list_products(rebuild)) {
        l1_rebuild_abandon(rebuild); /* a partial list would deny products that exist */
        fprintf(stderr, "catalogue: cannot list the products: %s\n", database_error());
        return false;
    }
    /* L1_NOT_STORED is no failure: another instance has begun a later rebuild. */
    if (status == L1_OK)
        status = l1_rebuild_commit(rebuild);
    if (status < 0)
        fprintf(stderr, "catalogue: cannot rebuild the filter: %s\n", l1_last_error());
    return status >= 0;
}

static uint64_t filter_gaps(const struct catalogue *catalogue)
{
    l1_source_stats stats = L1_SOURCE_STATS_INIT;
    l1_source_get_stats(catalogue->products, &stats);
    return stats.filter_gaps;
}

void catalogue_rebuild_filter(struct catalogue *catalogue)
{
    catalogue->has_built_filter = rebuild_filter(catalogue);
    catalogue->gaps_at_rebuild = filter_gaps(catalogue);
}

bool catalogue_needs_filter(struct catalogue *catalogue)
{
    return !catalogue->has_built_filter || filter_gaps(catalogue) != catalogue->gaps_at_rebuild;
}

l1_status catalogue_get(struct catalogue *catalogue, const char *id, l1_value *json)
{
    struct key_room room;
    return l1_source_get(catalogue->products, key_of(PRODUCT_PREFIX, id, &room), json);
}

l1_status catalogue_put(struct catalogue *catalogue, const char *id, const char *json,
                        bool *existed)
{
    struct key_room room;
    l1_status status =
        l1_source_put(catalogue->products, key_of(PRODUCT_PREFIX, id, &room), l1_str(json));
    *existed = stored_product_existed();
    return status;
}

l1_status catalogue_delete(struct catalogue *catalogue, const char *id, bool *existed)
{
    struct key_room room;
    l1_status status =
        l1_source_delete_from_origin(catalogue->products, key_of(PRODUCT_PREFIX, id, &room));
    *existed = stored_product_existed();
    return status;
}

/* A view that cannot be counted is no reason to fail its request. */
void catalogue_count_view(struct catalogue *catalogue, const char *id)
{
    struct key_room room;
    l1_bytes key = key_of(VIEWS_PREFIX, id, &room);
    l1_status status = catalogue->gathers_views
                           ? l1_source_increment_later(catalogue->views, key, 1)
                           : l1_source_increment(catalogue->views, key, 1, NULL);
    if (status != L1_OK)
        catalogue->uncounted_views++;
}

l1_status catalogue_get_views(struct catalogue *catalogue, const char *id, int64_t *views)
{
    struct key_room room;
    l1_value total;
    l1_status status = l1_source_get(catalogue->views, key_of(VIEWS_PREFIX, id, &room), &total);
    *views = status == L1_OK ? strtoll(total.data, NULL, 10) : 0;
    l1_release(&total);
    return status == L1_NOT_FOUND ? L1_OK : status;
}
