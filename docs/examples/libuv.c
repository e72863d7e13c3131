/*
 * libl1cache on libuv: a write, a miss, a hit, and two reads of a source that share one load from
 * a database that answers later. Its argument is the URL of a Redis; it uses keys in "example:".
 */
#include <l1cache.h>
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static uv_poll_t watcher;
static l1_loop *loop;
static l1_source *users;
static int answers, queries;

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "%s: %s\n", what, l1_last_error());
    exit(EXIT_FAILURE);
}

static void on_readable(uv_poll_t *handle, int status, int events)
{
    (void)handle, (void)status, (void)events;
    l1_loop_run(loop);
}

/* ---- The database, which a timer stands in for ---- */

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static void on_row(uv_timer_t *query)
{
    l1_load *load = query->data;
    l1_load_finish(load, l1_load_set_value(load, l1_str("Ada")));
    uv_close((uv_handle_t *)query, free_handle);
}

static void begin_load(void *context, l1_bytes key, l1_load *load)
{
    printf("asking the database for %.*s\n", (int)key.len, (const char *)key.data);
    uv_timer_t *query = malloc(sizeof *query);
    if (query == NULL) {
        l1_load_finish(load, L1_ERR_NO_MEMORY);
        return;
    }
    uv_timer_init(context, query);
    query->data = load;
    uv_timer_start(query, on_row, 10, 0);
    queries++;
}

/* ---- The requests ---- */

static void answer(const char *expected, l1_value *value)
{
    require(value->status == L1_OK && strcmp(value->data, expected) == 0, "a read");
    puts(value->data);
    l1_release(value);
    /* That was the last, so libuv may return. */
    if (++answers == 4)
        uv_close((uv_handle_t *)&watcher, NULL);
}

static void on_user(void *context, const l1_result *result)
{
    (void)context;
    answer("Ada", result->values);
}

static void read_user(void)
{
    l1_call call = L1_CALL_INIT(on_user, NULL);
    l1_value value;
    if (l1_loop_source_get(loop, users, l1_str("example:user:1"), NULL, &value, &call) !=
        L1_PENDING)
        answer("Ada", &value);
}

static void greet(void *request);

static void on_greeting(void *request, const l1_result *result)
{
    answer("hello", result->values);
    if (request != NULL)
        greet(NULL); /* this time L1 has it */
}

static void greet(void *request)
{
    l1_call call = L1_CALL_INIT(on_greeting, request);
    call.timeout_us = 5000000;
    l1_value value;
    if (l1_loop_get(loop, l1_str("example:greeting"), NULL, &value, &call) != L1_PENDING)
        answer("hello", &value); /* a hit, or a call that was refused */
}

static void on_written(void *context, const l1_result *result)
{
    (void)context;
    require(result->status == L1_OK, "l1_loop_set");
    greet(&watcher);
    read_user();
    read_user();
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: %s redis://HOST:PORT\n", argv[0]);
        return EXIT_FAILURE;
    }
    l1_options options = L1_OPTIONS_INIT;
    options.url = argv[1];
    options.timeout_ms = 5000;
    l1_cache *cache;
    require(l1_open(&options, &cache) == L1_OK, "l1_open");
    l1_source_options source_options = L1_SOURCE_OPTIONS_INIT;
    source_options.name = "example-users";
    source_options.ttl_ms = 60000;
    require(l1_source_open(cache, &source_options, &users) == L1_OK, "l1_source_open");
    require(l1_del(cache, l1_str("example:user:1")) == L1_OK, "l1_del");

    require(l1_loop_open(cache, NULL, &loop) == L1_OK, "l1_loop_open");
    uv_poll_init(uv_default_loop(), &watcher, l1_loop_fd(loop));
    uv_poll_start(&watcher, UV_READABLE, on_readable);
    require(l1_loop_set_loader(loop, users, begin_load, uv_default_loop()) == L1_OK, "the loader");

    l1_call call = L1_CALL_INIT(on_written, NULL);
    l1_status status = l1_loop_set(loop, l1_str("example:greeting"), l1_str("hello"), NULL, &call);
    require(status == L1_PENDING, "l1_loop_set");
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    require(queries == 1, "one load for both readers");

    l1_loop_close(loop);
    l1_source_close(users);
    l1_close(cache);
    return uv_loop_close(uv_default_loop()) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
