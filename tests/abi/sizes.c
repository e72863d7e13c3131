/* Each call takes structs from programs that were built against older and newer headers. */
#include "guarded.h"
#include "layout.h"
#include "loops.h"
#include "writing.h"

#include <stdio.h>

#define INVALID "L1_ERR_INVALID"
#define HIT l1_str("row:hit")

enum {
    ROOM = 1024,
    NEWER_BYTES = 16,
    OUTCOME_SIZE = 256
};

/* Passes a struct to one call, and tells what came of it. */
typedef const char *(*use_fn)(fixture *t, void *given);

static l1_loop *loop;
static l1_bytes key;

/* Each field has two: where it starts and where it ends, which differ from the next by padding. */
static size_t boundary(const struct layout *layout, size_t i)
{
    const struct field *field = &layout->fields[i / 2];
    return field->offset + i % 2 * field->size;
}

/* The fields within `size`, and zero for the others. Padding holds garbage. */
static void keep_fields(char *kept, const void *full, const struct layout *layout, size_t size)
{
    memset(kept, 0, ROOM);
    memset(kept, GARBAGE, layout->size);
    for (const struct field *field = layout->fields; field < layout->fields + layout->count;
         field++) {
        if (field->offset < size)
            memcpy(kept + field->offset, (const char *)full + field->offset, field->size);
        else
            memset(kept + field->offset, 0, field->size);
    }
}

/* From `least` bytes on, a shorter struct acts as a whole one whose other fields are zero. */
static void check_input_from(size_t least, fixture *t, const struct layout *layout,
                             const void *full, use_fn use, const char *expected)
{
    char kept[ROOM];
    for (size_t i = 0; i < 2 * layout->count; i++) {
        size_t size = boundary(layout, i);
        if (size < least || size == boundary(layout, i - 1))
            continue;
        keep_fields(kept, full, layout, size);
        char of_whole[OUTCOME_SIZE];
        snprintf(of_whole, sizeof of_whole, "%s", use(t, guarded_copy(kept, layout->size)));
        assert_string_equal(use(t, guarded_copy(kept, size)), of_whole);
    }
    assert_string_equal(use(t, guarded_copy(kept, layout->size)), expected);

    size_t longer = layout->size + NEWER_BYTES;
    assert_string_equal(use(t, guarded_copy(kept, longer)), expected);
    for (size_t at = layout->size; at < longer; at++) {
        kept[at] = 1;
        assert_string_equal(use(t, guarded_copy(kept, longer)), INVALID);
        assert_true(mentions(l1_last_error(), "upgrade"));
        kept[at] = 0;
    }
}

static void check_input(fixture *t, const struct layout *layout, const void *full, use_fn use,
                        const char *expected)
{
    check_input_from(sizeof(size_t), t, layout, full, use, expected);
}

/* ---- Opening ---- */

static const char *open_and_name(fixture *t, void *options)
{
    (void)t;
    l1_cache *cache;
    l1_status status;
    /* The default timeout may be too short on a loaded machine. */
    WAIT_UNTIL((status = l1_open(options, &cache)) != L1_ERR_TIMEOUT &&
               status != L1_ERR_UNAVAILABLE);
    if (status != L1_OK)
        return l1_status_name(status);
    l1_value text;
    assert_ok(l1_render_metrics(&cache, 1, &text));
    bool is_named = strstr(text.data, "cache=\"mine\"") != NULL;
    l1_release(&text);
    l1_close(cache);
    return is_named ? "named" : "unnamed";
}

CASE_ONCE(l1_options_of_any_size)
{
    t->options.log = NULL; /* it cannot do without its context */
    t->options.prefixes = (const char *[]){"a:"};
    t->options.prefix_count = 1;
    t->options.name = "mine";
    check_input_from(offsetof(l1_options, flags), t, &options_layout, &t->options, open_and_name,
                     "named");
}

static l1_status load_name(void *context, l1_bytes name, l1_load *load)
{
    (void)context;
    return l1_load_set_value(load, name);
}

static const char *open_and_load(fixture *t, void *options)
{
    l1_source *source;
    l1_status status = l1_source_open(t->cache, options, &source);
    if (status != L1_OK)
        return l1_status_name(status);
    const char *outcome = source_text(source, "row:1");
    assert_ok(l1_del(t->cache, l1_str("row:1")));
    l1_source_close(source);
    return outcome;
}

CASE_ONCE(l1_source_options_of_any_size)
{
    open_cache(t);
    use_loader(t, load_name);
    t->source_options.key_prefix = "mine:";
    check_input(t, &source_options_layout, &t->source_options, open_and_load, "row:1");
}

static const char *open_and_ask_twice(fixture *t, void *options)
{
    l1_status status = l1_loop_open(t->cache, options, &loop);
    if (status != L1_OK)
        return l1_status_name(status);
    loop_sync(loop);
    const char *outcome = formatted("%s", await_answer(loop_sync(loop)));
    l1_loop_close(loop);
    return outcome;
}

CASE_ONCE(l1_loop_options_of_any_size)
{
    open_cache(t);
    l1_loop_options options = {sizeof options, .max_pending = 1, .padding_ = GARBAGE};
    check_input(t, &loop_options_layout, &options, open_and_ask_twice, LIMITED);
}

/* ---- Choices for one call ---- */

#define READ(name, call)                                                                           \
    static const char *name(fixture *t, void *how)                                                 \
    {                                                                                              \
        l1_value value;                                                                            \
        return consume_value(call, &value);                                                        \
    }

#define ON_LOOP(name, value_count, call)                                                           \
    static const char *name(fixture *t, void *how)                                                 \
    {                                                                                              \
        (void)t;                                                                                   \
        l1_value value;                                                                            \
        answer *asked = expect(loop, 0);                                                           \
        return await_answer(returned(asked, call, &value, value_count));                           \
    }

#define WRITE(name, call)                                                                          \
    static const char *name(fixture *t, void *how)                                                 \
    {                                                                                              \
        return l1_status_name(call);                                                               \
    }

static void open_all(fixture *t)
{
    use_write_through(t);
    open_source(t);
    loop = open_loop(t->cache);
    load_into_l1(t, HIT.data, "v");
    key = HIT;
}

READ(get, l1_get_with(t->cache, key, how, &value))
READ(mget, l1_mget_with(t->cache, &key, 1, how, &value))
READ(hget, l1_hget_with(t->cache, l1_str("hash"), key, how, &value))
ON_LOOP(get_on_loop, 1, l1_loop_get(loop, key, how, &value, &asked->call))
ON_LOOP(mget_on_loop, 1, l1_loop_mget(loop, &key, 1, how, &value, &asked->call))
ON_LOOP(hget_on_loop, 1, l1_loop_hget(loop, l1_str("hash"), key, how, &value, &asked->call))

CASE_ONCE(l1_read_options_of_any_size)
{
    open_all(t);
    client_run(t->other, "HSET hash %s v", HIT.data);
    static const use_fn uses[] = {get, mget, hget, get_on_loop, mget_on_loop, hget_on_loop};
    for (size_t i = 0; i < COUNT_OF(uses); i++) {
        l1_read_options how = read_options(0, PATIENCE_MS);
        check_input(t, &read_options_layout, &how, uses[i], "v");
        how.flags = L1_READ_BYPASS;
        check_input(t, &read_options_layout, &how, uses[i], "v");
    }
}

static l1_load *ticket;

READ(read_one, l1_source_get_with(t->source, key, how, &value))
READ(read_many, l1_source_mget_with(t->source, &key, 1, how, &value))
READ(read_aside, l1_source_get_or_ticket(t->source, key, how, &value, &ticket))
ON_LOOP(read_on_loop, 1, l1_loop_source_get(loop, t->source, key, how, &value, &asked->call))
ON_LOOP(read_many_on_loop, 1,
        l1_loop_source_mget(loop, t->source, &key, 1, how, &value, &asked->call))

CASE_ONCE(l1_read_options_of_any_size_on_a_source)
{
    open_all(t);
    l1_read_options how = read_options(L1_BUSY_DEFAULT, PATIENCE_MS);
    static const use_fn uses[] = {read_one, read_many, read_aside, read_on_loop, read_many_on_loop};
    for (size_t i = 0; i < COUNT_OF(uses); i++)
        check_input(t, &read_options_layout, &how, uses[i], "v");

    /* Without the flag, these would wait for the ticket. */
    key = l1_str("busy");
    l1_load *held = take_ticket(t->source, key.data);
    for (size_t i = 0; i < COUNT_OF(uses); i++)
        check_input_from(offsetof(l1_read_options, flags) + sizeof how.flags, t,
                         &read_options_layout, &how, uses[i], STALE(DEFAULT_VALUE));
    l1_ticket_abandon(held);
}

WRITE(set, l1_set_with(t->cache, key, key, how))
WRITE(mset, l1_mset(t->cache, &key, &key, 1, how, NULL))
WRITE(mdel, l1_mdel(t->cache, &key, 1, how, NULL))
ON_LOOP(set_on_loop, 0, l1_loop_set(loop, key, key, how, &asked->call))

CASE_ONCE(l1_write_options_of_any_size)
{
    open_all(t);
    l1_write_options how = {sizeof how, L1_SET_NX, L1_FOREVER, HOUR_MS};
    check_input(t, &write_options_layout, &how, set, "L1_NOT_STORED");
    check_input(t, &write_options_layout, &how, set_on_loop, "L1_NOT_STORED");
    check_input(t, &write_options_layout, &how, mset, SUCCEEDED);
    how = (l1_write_options){sizeof how, .timeout_us = L1_FOREVER};
    check_input(t, &write_options_layout, &how, mdel, SUCCEEDED);
}

WRITE(put_one, l1_source_put_with(t->source, key, key, how))
ON_LOOP(put_on_loop, 0, l1_loop_source_put(loop, t->source, key, key, how, &asked->call))

CASE_ONCE(l1_put_options_of_any_size)
{
    use_tags(t);
    open_all(t);
    l1_put_options how = {sizeof how, HOUR_MS, &key, 1};
    check_input(t, &put_options_layout, &how, put_one, SUCCEEDED);
    check_input(t, &put_options_layout, &how, put_on_loop, SUCCEEDED);
}

#define MISSING_FIELD ((l1_bytes[]){BYTES("HGET"), BYTES("hash"), BYTES("field")})

READ(command, l1_command_with(t->cache, MISSING_FIELD, 3, how, &value))
ON_LOOP(command_on_loop, 1, l1_loop_command(loop, MISSING_FIELD, 3, how, &value, &asked->call))

CASE_ONCE(l1_command_options_of_any_size)
{
    open_all(t);
    l1_command_options how = {sizeof how, L1_READ_BYPASS, L1_FOREVER, HIT};
    check_input(t, &command_options_layout, &how, command, ABSENT);
    check_input(t, &command_options_layout, &how, command_on_loop, ABSENT);
}

static const char *heard;

static void hear(void *context, const l1_result *result)
{
    heard = formatted("%s %s", l1_status_name(result->status),
                      context != NULL ? "with a context" : "alone");
}

static const char *sync_on_loop(fixture *t, void *given)
{
    (void)t;
    heard = NULL;
    l1_status status = l1_loop_sync(loop, given);
    if (status != L1_PENDING)
        return l1_status_name(status);
    RUN_UNTIL(loop, heard != NULL);
    return heard;
}

CASE_ONCE(l1_call_of_any_size)
{
    open_all(t);
    l1_call full = L1_CALL_INIT(hear, t);
    check_input(t, &call_layout, &full, sync_on_loop, "L1_OK with a context");
}

/* ---- Structs that the library fills in ---- */

/* It writes the fields that both sides know, of which the first must come out as 1, and no more. */
static void check_output(fixture *t, const struct layout *layout,
                         void (*fill)(fixture *t, void *out))
{
    char garbage[ROOM];
    memset(garbage, GARBAGE, sizeof garbage);
    for (size_t count = 1; count <= layout->count + 1; count++) {
        size_t size =
            count <= layout->count ? boundary(layout, 2 * count - 1) : layout->size + NEWER_BYTES;
        uint64_t *words = guarded_copy(garbage, size);
        fill(t, words);
        assert_int_equal(words[0], size);
        assert_true(count == 1 || words[1] == 1);
        for (size_t i = 1; i < size / sizeof *words; i++) {
            bool is_untouched = memcmp(&words[i], garbage, sizeof *words) == 0;
            assert_int_equal(is_untouched, i >= layout->size / sizeof *words);
        }
    }
}

static void fill_stats(fixture *t, void *out)
{
    l1_get_stats(t->cache, out);
}

static void fill_source_stats(fixture *t, void *out)
{
    l1_source_get_stats(t->source, out);
}

static void fill_backlog(fixture *t, void *out)
{
    assert_ok(l1_source_get_backlog(t->source, out));
}

CASE_ONCE(l1_stats_of_any_size)
{
    open_cache(t);
    WAIT_UNTIL((get_text(t->cache, "k"), stats_of(t->cache).hits == 1));
    check_output(t, &stats_layout, fill_stats);
}

CASE_ONCE(l1_source_stats_and_l1_backlog_of_any_size)
{
    use_write_behind(t);
    assert_read(open_source(t), "row:1", "row:1");
    assert_ok(put(t->source, "k", "v"));
    check_output(t, &source_stats_layout, fill_source_stats);
    check_output(t, &backlog_layout, fill_backlog);
}
