/* writes URL: the writing examples of docs/patterns.md. It writes keys under "demo:". */
#include "example.h"

#include <stdio.h>

#define SCHEMA                                                                                     \
    "CREATE TABLE items (key TEXT PRIMARY KEY, value TEXT CHECK (length(value) < 20), "            \
    "version INTEGER NOT NULL DEFAULT 0)"

static void bind_text(sqlite3_stmt *statement, int place, l1_bytes text)
{
    sqlite3_bind_text(statement, place, text.len ? text.data : "", (int)text.len, SQLITE_STATIC);
}

static l1_status load_item(void *context, l1_bytes key, l1_load *load)
{
    (void)context;
    sqlite3_stmt *query = prepare("SELECT value FROM items WHERE key = ? AND value IS NOT NULL");
    bind_text(query, 1, key);
    int result = sqlite3_step(query);
    l1_status status = result == SQLITE_ROW    ? l1_load_set_value(load, first_column(query))
                       : result == SQLITE_DONE ? L1_NOT_FOUND
                                               : l1_load_fail(load, sqlite3_errmsg(db));
    sqlite3_finalize(query);
    return status;
}

static l1_status store_item(void *context, l1_batch *batch)
{
    (void)context;
    const l1_write *write = l1_batch_get(batch, 0); /* write-through has only one */
    sqlite3_stmt *change =
        prepare(write->deleted ? "DELETE FROM items WHERE key = ?"
                               : "REPLACE INTO items (key, value) VALUES (?, ?)");
    bind_text(change, 1, write->key);
    if (!write->deleted)
        bind_text(change, 2, write->value);
    l1_status status =
        sqlite3_step(change) == SQLITE_DONE ? L1_OK : l1_batch_fail(batch, sqlite3_errmsg(db));
    sqlite3_finalize(change);
    return status;
}

static int apply_if_newer(const l1_write *write)
{
    sqlite3_stmt *upsert = prepare("INSERT INTO items VALUES (?1, ?2, ?3) ON CONFLICT (key) "
                                   "DO UPDATE SET value = ?2, version = ?3 WHERE version < ?3");
    bind_text(upsert, 1, write->key);
    if (!write->deleted) /* a delete leaves NULL, and keeps the row for its version */
        bind_text(upsert, 2, write->value);
    sqlite3_bind_int64(upsert, 3, (int64_t)write->version);
    sqlite3_step(upsert);
    return sqlite3_finalize(upsert);
}

static l1_status store_items(void *context, l1_batch *batch)
{
    (void)context;
    int result = sqlite3_exec(db, "BEGIN IMMEDIATE", NULL, NULL, NULL);
    for (size_t i = 0; result == SQLITE_OK && i < l1_batch_count(batch); i++) {
        result = apply_if_newer(l1_batch_get(batch, i));
        if (result == SQLITE_CONSTRAINT) { /* no retry will help, and the others go on */
            l1_batch_reject(batch, i, sqlite3_errmsg(db));
            result = SQLITE_OK;
        }
    }
    if (result == SQLITE_OK && sqlite3_exec(db, "COMMIT", NULL, NULL, NULL) == SQLITE_OK)
        return L1_OK;
    l1_status status = l1_batch_fail(batch, sqlite3_errmsg(db));
    sqlite3_exec(db, "ROLLBACK", NULL, NULL, NULL);
    return status;
}

static l1_source_options item_options(const char *name)
{
    l1_source_options options = L1_SOURCE_OPTIONS_INIT;
    options.name = name;
    options.load = load_item;
    options.ttl_ms = 60000;
    return options;
}

static void expect_row(const char *key, const char *value)
{
    sqlite3_stmt *query = prepare("SELECT 1 FROM items WHERE key = ? AND value IS ?");
    bind_text(query, 1, l1_str(key));
    sqlite3_bind_text(query, 2, value, -1, SQLITE_STATIC);
    expect(sqlite3_step(query) == SQLITE_ROW, "the row to be in the database");
    sqlite3_finalize(query);
}

static void write_through(void)
{
    l1_source_options options = item_options("demo-through");
    options.key_prefix = "demo:through:";
    options.store = store_item;
    l1_source *items = open_source(&options);
    l1_status status = l1_source_put(items, l1_str("demo:colour"), l1_str("green"));
    expect(status == L1_OK, "the put to succeed");
    expect_row("demo:colour", "green");
    expect_value(items, "demo:colour", "green");
    expect(l1_source_delete_from_origin(items, l1_str("demo:colour")) == L1_OK, "the delete");
    expect_value(items, "demo:colour", NULL);
    l1_source_close(items);
}

static bool print_refused(void *count, const l1_write *write, const char *reason)
{
    printf("%s: %s\n", (const char *)write->key.data, reason);
    ++*(int *)count;
    return true; /* go on */
}

static void set_aside(l1_source *items)
{
    l1_source_put(items, l1_str("demo:motto"), l1_str("longer than the table allows"));
    expect(l1_source_flush(items, 0) == L1_ERR_ORIGIN, "the write to be set aside");
    int refused = 0;
    l1_source_list_set_aside(items, print_refused, &refused);
    l1_source_retry_set_aside(items, NULL, 0); /* all of them, once the cause is gone */
    expect(refused == 1, "the write to be listed");
    l1_source_put(items, l1_str("demo:motto"), l1_str("shorter"));
    expect(l1_source_flush(items, 0) == L1_OK, "a newer write to replace it");
}

/* As a flusher would deliver it, that was paused since before the key's first write. */
static void late_write_changes_nothing(const char *key, const char *value)
{
    const l1_write late = {.key = l1_str(key), .value = l1_str("old"), .version = 1};
    expect(apply_if_newer(&late) == SQLITE_OK, "the late write to run");
    expect_row(key, value);
}

static void write_behind(void)
{
    execute("INSERT INTO items (key, value) VALUES ('demo:views', '41')");
    l1_source_options options = item_options("demo-behind");
    options.key_prefix = "demo:behind:";
    options.flags = L1_WRITE_BEHIND; /* in every process that opens this source */
    options.store = store_items;
    options.thread_start = connect_to_database; /* for the flush thread */
    options.thread_stop = disconnect_from_database;
    options.flush_interval_ms = 5000;
    options.flush_batch_size = 2000;
    l1_source *items = open_source(&options);

    int64_t views;
    l1_status status = l1_source_increment(items, l1_str("demo:views"), 1, &views);
    expect(status == L1_OK && views == 42, "the counter to start from its row");
    l1_source_put(items, l1_str("demo:draft"), l1_str("text"));
    l1_source_delete_from_origin(items, l1_str("demo:draft"));
    expect_value(items, "demo:views", "42");
    expect(l1_source_flush(items, 0) == L1_OK, "the flush to end");
    late_write_changes_nothing("demo:views", "42");
    late_write_changes_nothing("demo:draft", NULL);
    set_aside(items);
    l1_source_close(items);
}

static void double_delete(void)
{
    l1_source_options options = item_options("demo-lagging");
    options.key_prefix = "demo:lagging:";
    options.double_delete_ms = 30000; /* longer than the replicas' lag plus a load */
    options.close_timeout_ms = L1_OFF;
    l1_source *items = open_source(&options);
    execute("INSERT INTO items (key, value) VALUES ('demo:price', '10')");
    l1_bytes key = l1_str("demo:price");
    expect(l1_source_invalidate(items, &key, 1) == L1_OK, "the first delete");
    expect_value(items, "demo:price", "10"); /* as from a replica that is behind */
    execute("UPDATE items SET value = '12' WHERE key = 'demo:price'");
    l1_source_close(items);
    l1_value price;
    expect(l1_get(cache, key, &price) == L1_NOT_FOUND, "closing to carry out the second delete");
}

static l1_status load_product(void *context, l1_bytes key, l1_load *load)
{
    l1_load_add_tag(load, l1_str("catalogue")); /* whatever this result depends on */
    return load_item(context, key, load);
}

static void groups(void)
{
    l1_source_options options = item_options("demo-tagged");
    options.key_prefix = "demo:tagged:";
    options.flags = L1_USE_TAGS; /* in every process that opens this source */
    options.load = load_product;
    l1_source *products = open_source(&options);
    execute("INSERT INTO items (key, value) VALUES ('demo:product:1', 'lamp')");
    expect_value(products, "demo:product:1", "lamp");

    execute("UPDATE items SET value = upper(value) WHERE key LIKE 'demo:product:%'");
    l1_status status = l1_source_invalidate_tag(products, l1_str("catalogue"), 0);
    expect(status == L1_OK, "the tag to be invalidated");
    expect_value(products, "demo:product:1", "LAMP");

    execute("DELETE FROM items WHERE key LIKE 'demo:product:%'");
    status = l1_source_invalidate_prefix(products, l1_str("demo:product:"), 0);
    expect(status == L1_OK, "the prefix to be invalidated");
    expect_value(products, "demo:product:1", NULL);
    l1_source_close(products);
}

static void batches(void)
{
    l1_bytes keys[] = {l1_str("demo:a"), l1_str("demo:b")};
    l1_bytes values[] = {l1_str("1"), l1_str("2")};
    l1_write_options how = L1_WRITE_OPTIONS_INIT;
    how.ttl_ms = 60000;
    l1_status outcomes[2];
    l1_status status = l1_mset(cache, keys, values, 2, &how, outcomes);
    expect(status == L1_OK && outcomes[1] == L1_OK, "both keys to be set");
    expect(l1_mdel(cache, keys, 2, NULL, NULL) == L1_OK, "both keys to be deleted");
}

static void print_finding(void *context, const l1_finding *finding)
{
    (void)context;
    printf("%s: %s\n  %s\n", finding->server, finding->problem, finding->remedy);
}

static void check_server(void)
{
    l1_status status = l1_check_server(cache, L1_WRITE_BEHIND | L1_USE_TAGS, print_finding, NULL);
    expect(status == L1_OK, "the server to be examined");
}

int main(int argc, char **argv)
{
    start_example(argc, argv);
    execute(SCHEMA);
    check_server();
    write_through();
    write_behind();
    double_delete();
    groups();
    batches();
    return finish_example();
}
