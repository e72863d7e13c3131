/*
 * What the service does, on libl1cache. Any thread may make these calls, with a valid id. After a
 * negative status, l1_last_error has the cause.
 */
#ifndef CATALOGUE_CATALOGUE_H
#define CATALOGUE_CATALOGUE_H

#include "product.h"
#include "settings.h"

#include <l1cache.h>
#include <stdatomic.h>

struct catalogue {
    l1_cache *cache;
    l1_source *products, *views;
    bool gathers_views, has_built_filter;
    uint64_t gaps_at_rebuild;
    _Atomic uint64_t uncounted_views;
};

/* Close it even after a failure. */
l1_status catalogue_open(struct catalogue *catalogue, const struct settings *settings);

/* False if some views may not be in SQLite. */
bool catalogue_close(struct catalogue *catalogue);

/* Builds the filter of known ids anew, or says why it could not. For one thread, like the next. */
void catalogue_rebuild_filter(struct catalogue *catalogue);

/* Whether the last rebuild failed, or Redis has lost the filter since. */
bool catalogue_needs_filter(struct catalogue *catalogue);

/* The product's JSON, to release, or L1_NOT_FOUND. */
l1_status catalogue_get(struct catalogue *catalogue, const char *id, l1_value *json);

/* `json` is from product_print. */
l1_status catalogue_put(struct catalogue *catalogue, const char *id, const char *json,
                        bool *existed);
l1_status catalogue_delete(struct catalogue *catalogue, const char *id, bool *existed);

void catalogue_count_view(struct catalogue *catalogue, const char *id);
l1_status catalogue_get_views(struct catalogue *catalogue, const char *id, int64_t *views);

#endif
