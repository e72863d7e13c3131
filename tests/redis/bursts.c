/*
 * Very many replies and pushes at once, and very large values. The parser moves the bytes that it
 * holds as it goes, so the work stays linear as long as it holds few. These cases weigh what it
 * holds; `l1bench growth` has the times.
 */
#include "commands.h"
#include "listener.h"
#include "loopback.h"

#include <malloc.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* What hiredis has allocated, for the library and for the test's own clients and mock. */
static atomic_llong held, most_held;

static void *weigh(void *block, long long sign)
{
    long long change = block ? sign * (long long)malloc_usable_size(block) : 0;
    long long now = atomic_fetch_add(&held, change) + change;
    long long most = most_held;
    while (now > most && !atomic_compare_exchange_weak(&most_held, &most, now)) {
    }
    return block;
}

static void *weighed_malloc(size_t size)
{
    return weigh(malloc(size), 1);
}

static void *weighed_calloc(size_t count, size_t size)
{
    return weigh(calloc(count, size), 1);
}

static void *weighed_realloc(void *block, size_t size)
{
    return weigh(realloc(weigh(block, -1), size), 1);
}

static char *weighed_strdup(const char *text)
{
    return weigh(strdup(text), 1);
}

static void weighed_free(void *block)
{
    free(weigh(block, -1));
}

__attribute__((constructor)) static void weigh_hiredis(void)
{
    hiredisSetAllocators(&(hiredisAllocFuncs){weighed_malloc, weighed_calloc, weighed_realloc,
                                              weighed_strdup, weighed_free});
}

enum {
    LITTLE = MIB,
    KEY_LEN = 200,
    PUSHES_PER_REPLY = 44, /* 10 kB */
};

static void append_push(buffer *stream, const char *key)
{
    buffer_append_text(stream, formatted(">2\r\n$10\r\ninvalidate\r\n*1\r\n$%zu\r\n", strlen(key)));
    buffer_append_text(stream, key);
    buffer_append_text(stream, "\r\n");
}

static void read_through_a_burst(fixture *t, size_t megabytes)
{
    key_set cached = keys_name("cached", 100);
    for (size_t i = 0; i < cached.count; i++)
        assert_true(is_read_into_l1(t->cache, cached.keys[i].data, "mock"));
    buffer first = {0};
    for (size_t i = 0; i < cached.count; i++)
        append_push(&first, cached.keys[i].data);
    buffer_append_text(&first, "$5\r\nsmall\r\n");
    key_set read = keys_name(formatted("burst%zu", megabytes), 100 * megabytes);
    static char command[64];
    snprintf(command, sizeof command, "GET burst%zu:%zu ", megabytes, read.count / 2);
    mock_reply_once(t->mock, command, first.data);
    buffer_free(&first);

    uint64_t before = stats_of(t->cache).invalidations;
    l1_value *values = allocate(read.count, sizeof *values);
    most_held = 0;
    assert_ok(l1_mget(t->cache, read.keys, read.count, values));
    assert_in_range(most_held, 1, LITTLE);
    for (size_t i = 0; i < read.count; i++)
        assert_string_equal(value_text(&values[i]), "small");
    release_all(values, read.count);
    free(values);
    assert_int_equal(stats_of(t->cache).invalidations - before,
                     (read.count - 1) * PUSHES_PER_REPLY + cached.count);
    assert_int_equal(keys_count_cached(&cached, t->cache), 0);
}

CASE_ON(ON_PLAIN | UNSAMPLED, every_push_in_a_burst_is_applied_and_little_is_buffered)
{
    t->options.timeout_ms = 2 * MINUTE_MS; /* for 40 MB under a sanitizer on a busy machine */
    use_mock(t);
    open_cache(t);
    buffer reply = {0};
    for (int i = 0; i < PUSHES_PER_REPLY; i++)
        append_push(&reply, formatted("%0*d", KEY_LEN, i));
    buffer_append_text(&reply, "$5\r\nsmall\r\n");
    mock_reply(t->mock, "GET burst", reply.data);
    buffer_free(&reply);
    assert_get(t->cache, "untouched", "mock");
    for (size_t megabytes = 10; megabytes <= 40; megabytes *= 2)
        read_through_a_burst(t, megabytes);
    assert_peek(t->cache, "untouched", "mock");
    assert_int_equal(stats_of(t->cache).reconnects, 0);
}

/* The proxy yields after each piece, which for thousands takes minutes on a busy machine. */
static void relay_in_pieces(void *server, int client)
{
    int fds[] = {client, loopback_connect(((redis_server *)server)->port)};
    struct pollfd ends[] = {{.fd = fds[0], .events = POLLIN}, {.fd = fds[1], .events = POLLIN}};
    socket_disable_nagle(client);
    for (bool open = fds[1] >= 0; open && poll(ends, COUNT_OF(ends), -1) > 0;) {
        size_t from = ends[0].revents == 0;
        char piece[1000];
        ssize_t len = read(fds[from], piece, sizeof piece);
        open = len > 0 && socket_send_all(fds[!from], piece, (size_t)len);
    }
    close(fds[1]);
}

CASE_ON(ON_PLAIN | UNSAMPLED, a_large_value_in_small_pieces_arrives_whole_and_its_buffer_goes)
{
    enum {
        LARGE = 4 * MIB
    };
    client_run(t->other, "SETRANGE large %d end", LARGE - 3);
    listener *relay = listener_start(relay_in_pieces, &t->server);
    t->options.url = listener_url(relay);
    open_cache(t);
    most_held = 0;
    l1_value value;
    assert_ok(l1_get(t->cache, l1_str("large"), &value));
    assert_int_equal(value.len, LARGE);
    assert_string_equal((const char *)value.data + LARGE - 3, "end");
    l1_release(&value);
    assert_in_range(most_held, LARGE, 2 * LARGE);
    assert_get(t->cache, "next", ABSENT);
    assert_in_range(held, 1, LITTLE);

    /* On the command connection, which may then be quiet for long. */
    l1_bytes script[] = {l1_str("EVAL"), l1_str("return redis.call('GET', 'large')"), l1_str("0")};
    assert_ok(l1_command(t->cache, script, COUNT_OF(script), &value));
    assert_int_equal(l1_reply_bytes(l1_reply_of(&value)).len, LARGE);
    l1_release(&value);
    assert_in_range(held, 1, LITTLE);
    assert_int_equal(stats_of(t->cache).reconnects, 0);
    close_caches(t);
    listener_stop(relay);
}
