#include "origin.h"

#include "database.h"

#include <cJSON.h>
#include <stdio.h>
#include <stdlib.h>

static _Thread_local bool product_existed;

l1_bytes key_of(const char *prefix, const char *id, struct key_room *room)
{
    snprintf(room->text, sizeof room->text, "%s%s", prefix, id);
    return l1_str(room->text);
}

/* A NUL follows the key: the library gives loaders and write-behind one, and key_of the rest. */
static const char *id_in(l1_bytes key, const char *prefix)
{
    return (const char *)key.data + strlen(prefix);
}

static sqlite3_stmt *statement_for(enum statement which, const char *id)
{
    sqlite3_stmt *statement = database_statement(which);
    if (statement != NULL)
        sqlite3_bind_text(statement, 1, id, -1, SQLITE_STATIC);
    return statement;
}

static bool has_row(sqlite3_stmt *query)
{
    return query != NULL && sqlite3_step(query) == SQLITE_ROW;
}

static const char *first_column(sqlite3_stmt *row)
{
    return (const char *)sqlite3_column_text(row, 0);
}

static l1_status give_text(l1_load *load, const char *text)
{
    return text != NULL ? l1_load_set_value(load, l1_str(text))
                        : l1_load_fail(load, "out of memory");
}

static l1_status store_in_transaction(l1_batch *batch, bool (*apply)(const l1_write *write))
{
    if (!database_run(database_statement(BEGIN)))
        return l1_batch_fail(batch, database_error());
    bool is_well = true;
    for (size_t i = 0; is_well && i < l1_batch_count(batch); i++)
        is_well = apply(l1_batch_get(batch, i));
    if (is_well && database_run(database_statement(COMMIT)))
        return L1_OK;
    l1_status status = l1_batch_fail(batch, database_error());
    database_run(database_statement(ROLLBACK));
    return status;
}

/* ---- Products ---- */

l1_status load_product(void *context, l1_bytes key, l1_load *load)
{
    (void)context;
    const char *id = id_in(key, PRODUCT_PREFIX);
    sqlite3_stmt *query = statement_for(SELECT_PRODUCT, id);
    l1_status status = L1_NOT_FOUND;
    if (has_row(query)) {
        char *json = product_print(id, first_column(query), sqlite3_column_int64(query, 1));
        status = give_text(load, json);
        cJSON_free(json);
    }
    return database_finish(query) ? status : l1_load_fail(load, database_error());
}

static bool write_row(enum statement which, const char *id, const struct product *product)
{
    sqlite3_stmt *change = statement_for(which, id);
    if (change != NULL && product != NULL) {
        sqlite3_bind_text(change, 2, product->name, -1, SQLITE_STATIC);
        sqlite3_bind_int64(change, 3, product->price_cents);
    }
    return database_run(change);
}

static bool apply_product(const l1_write *write)
{
    const char *id = id_in(write->key, PRODUCT_PREFIX);
    struct product product;
    if (!write->deleted && product_parse(write->value.data, write->value.len, &product) != NULL)
        return false;
    if (!(write->deleted ? write_row(DELETE_PRODUCT, id, NULL)
                         : write_row(UPDATE_PRODUCT, id, &product)))
        return false;
    product_existed = database_changed_a_row();
    return product_existed || write->deleted || write_row(INSERT_PRODUCT, id, &product);
}

l1_status store_product(void *context, l1_batch *batch)
{
    (void)context;
    return store_in_transaction(batch, apply_product);
}

bool stored_product_existed(void)
{
    return product_existed;
}

bool list_products(l1_rebuild *rebuild)
{
    sqlite3_stmt *query = database_statement(SELECT_IDS);
    bool is_whole = true;
    while (is_whole && has_row(query)) {
        struct key_room room;
        const char *id = first_column(query);
        is_whole =
            id != NULL && l1_rebuild_add(rebuild, key_of(PRODUCT_PREFIX, id, &room)) == L1_OK;
    }
    return database_finish(query) && is_whole;
}

/* ---- Views ---- */

l1_status load_views(void *context, l1_bytes key, l1_load *load)
{
    (void)context;
    sqlite3_stmt *query = statement_for(SELECT_VIEWS, id_in(key, VIEWS_PREFIX));
    l1_status status = has_row(query) ? give_text(load, first_column(query)) : L1_NOT_FOUND;
    return database_finish(query) ? status : l1_load_fail(load, database_error());
}

static bool apply_views(const l1_write *write)
{
    sqlite3_stmt *upsert = statement_for(UPSERT_VIEWS, id_in(write->key, VIEWS_PREFIX));
    if (upsert != NULL) {
        sqlite3_bind_int64(upsert, 2, strtoll(write->value.data, NULL, 10));
        sqlite3_bind_int64(upsert, 3, (int64_t)write->version);
    }
    return database_run(upsert);
}

l1_status store_views(void *context, l1_batch *batch)
{
    (void)context;
    return store_in_transaction(batch, apply_views);
}
