/* The callbacks by which libl1cache reads and writes SQLite, and the keys that name its rows. */
#ifndef CATALOGUE_ORIGIN_H
#define CATALOGUE_ORIGIN_H

#include "product.h"

#include <l1cache.h>

#define KEY_PREFIX "catalogue:"
#define PRODUCT_PREFIX KEY_PREFIX "product:"
#define VIEWS_PREFIX KEY_PREFIX "views:"

struct key_room {
    char text[sizeof PRODUCT_PREFIX + MAX_ID_LEN];
};

/* For a valid id. The key's bytes are in *room. */
l1_bytes key_of(const char *prefix, const char *id, struct key_room *room);

l1_status load_product(void *context, l1_bytes key, l1_load *load);
l1_status store_product(void *context, l1_batch *batch);

/* Whether this thread's latest store_product found a row. Write-through runs on its caller. */
bool stored_product_existed(void);

l1_status load_views(void *context, l1_bytes key, l1_load *load);
l1_status store_views(void *context, l1_batch *batch);

/* Adds every product's key. False if SQLite failed. */
bool list_products(l1_rebuild *rebuild);

#endif
