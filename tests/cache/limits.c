/* Past each stated limit, every interface refuses at once, with little memory and CPU to spare. */
#include "child.h"
#include "commands.h"
#include "loops.h"
#include "writing.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    SPARE_MEMORY = 128 * MIB, /* a quarter of one value that is too large */
    CPU_SECONDS = 20
};

static rlim_t data_in_use(void)
{
    FILE *file = fopen("/proc/self/status", "re");
    char line[256] = "";
    while (strncmp(line, "VmData:", strlen("VmData:")) != 0)
        assert_non_null(fgets(line, sizeof line, file));
    fclose(file);
    return strtoull(line + strlen("VmData:"), NULL, 10) * KIB;
}

/* For a child, once it has opened what it needs. A sanitizer's own memory would pass any cap. */
static void impose_caps(void)
{
    if (UNDER_SANITIZER)
        return;
    rlim_t memory = data_in_use() + SPARE_MEMORY;
    assert_int_equal(setrlimit(RLIMIT_DATA, &(struct rlimit){memory, memory}), 0);
    assert_int_equal(setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS, CPU_SECONDS}), 0);
}

/* To look at it is to crash. */
static void *unreadable(size_t size)
{
    void *bytes = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_true(bytes != MAP_FAILED);
    return bytes;
}

/* ---- What the caller brings ---- */

#define assert_too_long(call) assert_fails(call, L1_ERR_TOO_LARGE, "512 MiB")
#define assert_too_many(call) assert_fails(call, L1_ERR_TOO_LARGE, "16,777,216")

static void never_called(void *context, const l1_result *result)
{
    (void)context;
    fail_msg("a call was pending, and ended with %s", l1_status_name(result->status));
}

static l1_loop *open_everything(fixture *t)
{
    t->source_options.filter_keys = 1000;
    use_write_behind(t);
    open_source(t);
    l1_loop *loop = open_loop(t->cache);
    impose_caps();
    return loop;
}

static void bring_long_keys_and_values(fixture *t)
{
    l1_loop *loop = open_everything(t);
    l1_call refused = L1_CALL_INIT(never_called, NULL);
    l1_bytes huge = {unreadable(L1_MAX_LEN + 1), L1_MAX_LEN + 1};
    l1_bytes small = l1_str("k");
    l1_bytes words[] = {l1_str("SET"), small, huge};
    l1_value value;
    l1_load *ticket;
    assert_too_long(l1_get(t->cache, huge, &value));
    assert_too_long(l1_mget(t->cache, &huge, 1, &value));
    assert_too_long(l1_mpeek(t->cache, &huge, 1, &value));
    assert_too_long(l1_prefetch(t->cache, &huge, 1));
    assert_too_long(l1_set(t->cache, small, huge, 0));
    assert_too_long(l1_del(t->cache, huge));
    assert_too_long(l1_hget(t->cache, small, huge, &value));
    assert_too_long(l1_hgetall(t->cache, huge, &value));
    assert_too_long(l1_command(t->cache, words, COUNT_OF(words), &value));
    assert_too_long(l1_source_get(t->source, huge, &value));
    assert_too_long(l1_source_mget(t->source, &huge, 1, &value));
    assert_too_long(l1_source_get_or_ticket(t->source, huge, NULL, &value, &ticket));
    assert_too_long(l1_source_put(t->source, small, huge));
    assert_too_long(l1_source_increment(t->source, huge, 1, NULL));
    assert_too_long(l1_source_invalidate(t->source, &huge, 1));
    assert_too_long(l1_source_filter_add(t->source, &huge, 1));
    assert_too_long(l1_loop_get(loop, huge, NULL, &value, &refused));
    assert_too_long(l1_loop_mget(loop, &huge, 1, NULL, &value, &refused));
    assert_too_long(l1_loop_set(loop, small, huge, NULL, &refused));
    assert_too_long(l1_loop_command(loop, words, COUNT_OF(words), NULL, &value, &refused));
    assert_too_long(l1_loop_source_get(loop, t->source, huge, NULL, &value, &refused));
    assert_too_long(l1_loop_source_mget(loop, t->source, &huge, 1, NULL, &value, &refused));
    assert_too_long(l1_loop_source_put(loop, t->source, small, huge, NULL, &refused));
    assert_too_long(l1_loop_source_invalidate(loop, t->source, &huge, 1, &refused));

    words[1] = words[2] = (l1_bytes){huge.data, L1_MAX_LEN};
    assert_fails(l1_command(t->cache, words, COUNT_OF(words), &value), L1_ERR_TOO_LARGE, "1 GiB");
    l1_bytes *many = allocate(MIB + 1, sizeof *many);
    assert_fails(l1_command(t->cache, many, MIB + 1, &value), L1_ERR_TOO_LARGE, "words");
    free(many);
    assert_ok(set_text(t->cache, "k", "v"));
    assert_get(t->cache, "k", "v");
}

CASE_ONCE(a_key_value_or_command_that_is_too_long_is_refused_unread)
{
    run_in_child(t, bring_long_keys_and_values);
}

/* The same few pages over and over, as room for outcomes that are all the same. */
static void *room_for(size_t size)
{
    const size_t piece = sizeof(l1_value) * 64 * KIB;
    char *room = unreadable(size + piece);
    int file = memfd_create("room", MFD_CLOEXEC);
    assert_int_equal(ftruncate(file, (off_t)piece), 0);
    for (size_t at = 0; at < size; at += piece)
        assert_true(mmap(room + at, piece, PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0) != MAP_FAILED);
    close(file);
    return room;
}

static void bring_too_many_keys(fixture *t)
{
    const size_t count = L1_MAX_BATCH + 1;
    l1_loop *loop = open_everything(t);
    l1_call refused = L1_CALL_INIT(never_called, NULL);
    const l1_bytes *keys = unreadable(count * sizeof *keys);
    assert_too_many(l1_prefetch(t->cache, keys, count));
    assert_too_many(l1_mset(t->cache, keys, keys, count, NULL, NULL));
    assert_too_many(l1_mdel(t->cache, keys, count, NULL, NULL));
    assert_too_many(l1_source_invalidate(t->source, keys, count));
    assert_too_many(l1_source_filter_add(t->source, keys, count));
    assert_too_many(l1_source_retry_set_aside(t->source, keys, count));
    assert_too_many(l1_loop_source_invalidate(loop, t->source, keys, count, &refused));
    if (UNDER_SANITIZER)
        return; /* a sanitizer would shadow all that room */

    l1_value *values = room_for(count * sizeof *values);
    assert_too_many(l1_mget(t->cache, keys, count, values));
    assert_status(values[count - 1].status, L1_ERR_TOO_LARGE);
    assert_too_many(l1_mpeek(t->cache, keys, count, values));
    assert_too_many(l1_source_mget(t->source, keys, count, values));
    assert_too_many(l1_loop_mget(loop, keys, count, NULL, values, &refused));
    assert_too_many(l1_loop_source_mget(loop, t->source, keys, count, NULL, values, &refused));
}

CASE_ONCE(a_batch_of_too_many_keys_is_refused_unread)
{
    run_in_child(t, bring_too_many_keys);
}

/* ---- What a server sends ---- */

static char *repeated(const char *head, const char *text, size_t times)
{
    buffer bytes = {0};
    buffer_append_text(&bytes, head);
    for (size_t i = 0; i < times; i++)
        buffer_append_text(&bytes, text);
    return bytes.data;
}

static const char *const commands[] = {"GET too-much", "LRANGE too-much", "LPOP too-much"};
static const char *cause;
static bool is_for_get; /* which would refuse an array for its type */

/* The rest of each reply never comes, so a call that waited for it would time out. */
static void meet_too_much(fixture *t)
{
    open_source(t);
    l1_loop *loop = open_loop(t->cache);
    impose_caps();
    l1_value value;
    assert_fails(l1_lrange(t->cache, l1_str("too-much"), 0, -1, &value), L1_ERR_TOO_LARGE, cause);
    assert_fails(run_command(t->cache, "LPOP too-much 9"), L1_ERR_TOO_LARGE, cause);
    assert_answer_fails(loop_command(loop, "LRANGE too-much 0 -1"), L1_ERR_TOO_LARGE, cause);
    await_reconnects(t, 2);
    if (is_for_get) {
        assert_fails(l1_get(t->cache, l1_str("too-much"), &value), L1_ERR_TOO_LARGE, cause);
        assert_fails(l1_source_get(t->source, l1_str("too-much"), &value), L1_ERR_TOO_LARGE, cause);
        assert_answer_fails(loop_get(loop, "too-much"), L1_ERR_TOO_LARGE, cause);

        l1_bytes keys[] = {l1_str("before"), l1_str("too-much"), l1_str("after")};
        l1_value values[COUNT_OF(keys)];
        assert_fails(l1_mget(t->cache, keys, COUNT_OF(keys), values), L1_ERR_TOO_LARGE, cause);
        assert_string_equal(value_text(&values[0]), "mock");
        assert_string_equal(value_text(&values[2]), "mock");
        release_all(values, COUNT_OF(values));
    }
    assert_ok(set_text(t->cache, "k", "v"));
}

CASE_ONCE(a_reply_that_announces_too_much_fails_its_own_call_at_once)
{
    struct {
        char *reply;
        const char *cause;
    } excesses[] = {
        {repeated("$536870913\r\n", "x", 10), "string of over 512 MiB"},
        {repeated("*2\r\n:1\r\n$9223372036854775807\r\n", "x", 10), "string of over 512 MiB"},
        {repeated("+", "xxxxxxxx", MIB / 4), "line of over 1 MiB"},
        {repeated("*4000000000\r\n", ":1\r\n", 10), "elements"},
        {repeated("", "*1\r\n", 1000), "deep"},
    };
    use_mock(t);
    for (size_t i = 0; i < COUNT_OF(excesses); i++) {
        for (size_t j = 0; j < COUNT_OF(commands); j++)
            mock_reply(t->mock, commands[j], excesses[i].reply);
        is_for_get = excesses[i].reply[0] != '*';
        free(excesses[i].reply);
        cause = excesses[i].cause;
        run_in_child(t, meet_too_much);
    }
}

CASE_ON(ON_PLAIN, a_push_that_announces_too_much_is_not_blamed_on_a_call)
{
    use_mock(t);
    open_cache(t);
    assert_true(is_read_into_l1(t->cache, "k", "mock"));
    mock_reply_once(t->mock, "GET a", ">2\r\n$10\r\ninvalidate\r\n*1\r\n$536870913\r\n");
    assert_get(t->cache, "a", "mock");
    assert_peek(t->cache, "k", NOT_CACHED);
}
