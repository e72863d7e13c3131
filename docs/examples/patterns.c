/* patterns URL: the reading examples of docs/patterns.md. It writes keys under "demo:". */
#include "example.h"

#include <pthread.h>
#include <stdio.h>

static l1_status load_user(void *context, l1_bytes key, l1_load *load)
{
    (void)context;
    sqlite3_stmt *query = prepare("SELECT name FROM users WHERE key = ?");
    sqlite3_bind_text(query, 1, key.data, (int)key.len, SQLITE_STATIC);
    int result = sqlite3_step(query);
    l1_status status = result == SQLITE_ROW    ? l1_load_set_value(load, first_column(query))
                       : result == SQLITE_DONE ? L1_NOT_FOUND
                                               : l1_load_fail(load, sqlite3_errmsg(db));
    sqlite3_finalize(query);
    return status;
}

static l1_status load_users(void *context, const l1_bytes *keys, l1_load *const *loads,
                            size_t count)
{
    execute("BEGIN"); /* over a network, make this one SELECT ... WHERE key IN (...) */
    for (size_t i = 0; i < count; i++)
        load_user(context, keys[i], loads[i]); /* a key that gets no value does not exist */
    execute("COMMIT");
    return L1_OK;
}

static l1_source_options user_options(void)
{
    l1_source_options options = L1_SOURCE_OPTIONS_INIT;
    options.name = "demo-users";
    options.load = load_user;
    options.ttl_ms = 60000;
    options.key_prefix = "demo:source:";
    return options;
}

static void read_through(l1_source *users)
{
    l1_value name;
    l1_status status = l1_source_get(users, l1_str("demo:1"), &name);
    if (status == L1_OK)
        puts(name.data);
    else if (status != L1_NOT_FOUND)
        fprintf(stderr, "%s\n", l1_last_error());
    l1_release(&name);
    expect(status == L1_OK, "the first user");
}

static void write_and_invalidate(l1_source *users)
{
    l1_bytes key = l1_str("demo:1");
    execute("UPDATE users SET name = 'Ada L.' WHERE key = 'demo:1'");
    l1_status status = l1_source_invalidate(users, &key, 1);
    expect(status == L1_OK, "the invalidation to land");
    expect_value(users, "demo:1", "Ada L.");
}

static void batch(l1_source_options options)
{
    options.load_many = load_users;
    l1_source *users = open_source(&options);
    l1_bytes keys[] = {l1_str("demo:1"), l1_str("demo:2"), l1_str("demo:404")};
    l1_value names[3];
    l1_source_mget(users, keys, 3, names);
    for (size_t i = 0; i < 3; i++) {
        puts(names[i].status == L1_OK ? names[i].data : l1_status_name(names[i].status));
        l1_release(&names[i]);
    }
    expect(names[1].status == L1_OK && names[2].status == L1_NOT_FOUND, "one user and one absence");
    l1_source_close(users);
}

static void cache_aside(l1_source *users)
{
    l1_bytes key = l1_str("demo:3");
    l1_value name;
    l1_load *ticket;
    l1_status status = l1_source_get_or_ticket(users, key, NULL, &name, &ticket);
    if (ticket) {
        status = load_user(NULL, key, ticket); /* your own query, then l1_load_set_value */
        l1_ticket_finish(ticket, status);
    }
    l1_release(&name);
    expect(status == L1_OK, "a value or a ticket");
    expect_value(users, "demo:3", "Edsger");
}

static void *read_without_waiting(void *users)
{
    l1_read_options how = L1_READ_OPTIONS_INIT;
    how.flags = L1_BUSY_STALE | L1_BUSY_DEFAULT;
    how.default_value = l1_str("someone");
    l1_value name;
    l1_status status = l1_source_get_with(users, l1_str("demo:4"), &how, &name);
    expect(status == L1_OK && name.stale && strcmp(name.data, "someone") == 0, "the default");
    l1_release(&name);
    return NULL;
}

/* A ticket that is held stands for another reader's slow load. */
static void waiter_choices(l1_source *users)
{
    l1_value nothing;
    l1_load *ticket;
    l1_source_get_or_ticket(users, l1_str("demo:4"), NULL, &nothing, &ticket);
    expect(ticket != NULL, "a ticket");
    pthread_t waiter;
    expect(pthread_create(&waiter, NULL, read_without_waiting, users) == 0, "a thread");
    pthread_join(waiter, NULL);
    l1_ticket_abandon(ticket);
}

static void refreshing(l1_source_options options)
{
    options.early_refresh_beta = 2; /* earlier than the default, 1 */

    options.stale_ms = 10000;            /* served at once, while one load replaces it */
    options.stale_if_error_ms = 3600000; /* served only if the origin fails... */
    options.slow_ms = 200;               /* ...or a wait for it takes this long */

    options.refresh_threads = 2;
    options.thread_start = connect_to_database;
    options.thread_stop = disconnect_from_database;

    options.ttl_ms = 20;
    l1_source *users = open_source(&options);
    expect_value(users, "demo:5", "Niklaus");
    for (int tries = 0; stats_of(users).refreshes == 0; tries++) {
        expect(tries < 1000, "a refresh");
        sqlite3_sleep(10);
        expect_value(users, "demo:5", "Niklaus");
    }
    l1_source_close(users);
}

static void negative_caching(l1_source_options options)
{
    options.negative_ttl_ms = 5000; /* default 30 s; L1_OFF remembers nothing */
    l1_source *users = open_source(&options);
    expect_value(users, "demo:405", NULL);
    expect_value(users, "demo:405", NULL);
    expect(stats_of(users).loads == 1, "the absence to be remembered");
    l1_source_close(users);
}

static l1_status build_filter(l1_source *users)
{
    l1_rebuild *rebuild;
    l1_status status = l1_rebuild_begin(users, &rebuild); /* before the query starts */
    if (status != L1_OK)
        return status;
    sqlite3_stmt *keys = prepare("SELECT key FROM users");
    while (status == L1_OK && sqlite3_step(keys) == SQLITE_ROW)
        status = l1_rebuild_add(rebuild, first_column(keys));
    if (sqlite3_finalize(keys) == SQLITE_OK && status == L1_OK)
        return l1_rebuild_commit(rebuild);
    l1_rebuild_abandon(rebuild); /* a partial list would deny keys that exist */
    return L1_ERR_ORIGIN;
}

static void filter(l1_source_options options)
{
    options.filter_keys = 100000;
    options.filter_error_rate = 0.01;
    l1_source *users = open_source(&options);
    expect(build_filter(users) == L1_OK, "the filter to be built");
    expect_value(users, "demo:6", NULL);
    expect(stats_of(users).filtered == 1, "the filter to turn the key away");

    l1_bytes key = l1_str("demo:6");
    l1_source_filter_add(users, &key, 1);
    execute("INSERT INTO users VALUES ('demo:6', 'Frances')");
    l1_source_invalidate(users, &key, 1);
    expect_value(users, "demo:6", "Frances");
    l1_source_close(users);
}

static l1_status load_from_broken_origin(void *context, l1_bytes key, l1_load *load)
{
    (void)context;
    (void)key;
    return l1_load_fail(load, "the database is down");
}

static void avalanche(l1_source_options options)
{
    options.flags |= L1_NO_JITTER; /* only where a TTL must be exact */

    options.max_loads_per_second = 2000; /* for the whole fleet */
    options.max_concurrent_loads = 8;    /* for this process */

    options.breaker_failures = 3;
    options.breaker_ms = 5000;

    options.offline_loads_per_second = 2000 / 10; /* this process is one of ten */

    options.load = load_from_broken_origin;
    l1_source *users = open_source(&options);
    for (uint32_t i = 0; i <= options.breaker_failures; i++) {
        char key[32];
        snprintf(key, sizeof key, "demo:50%u", i);
        l1_value name;
        l1_status expected = i < options.breaker_failures ? L1_ERR_ORIGIN : L1_ERR_LIMITED;
        expect(l1_source_get(users, l1_str(key), &name) == expected, l1_status_name(expected));
    }
    l1_source_close(users);
}

int main(int argc, char **argv)
{
    start_example(argc, argv);
    execute("CREATE TABLE users (key TEXT PRIMARY KEY, name TEXT);"
            "INSERT INTO users VALUES ('demo:1', 'Ada'), ('demo:2', 'Grace'), "
            "('demo:3', 'Edsger'), ('demo:4', 'Barbara'), ('demo:5', 'Niklaus')");

    l1_source_options options = user_options();
    l1_source *users = open_source(&options);
    read_through(users);
    write_and_invalidate(users);
    cache_aside(users);
    waiter_choices(users);
    l1_source_close(users);
    batch(options);
    refreshing(options);
    negative_caching(options);
    filter(options);
    avalanche(options);

    return finish_example();
}
