#include "sources.h"

l1_status try_open_source(fixture *t, l1_cache *cache)
{
    assert_true(t->source_count < MAX_CACHES);
    l1_source *source = (l1_source *)t;
    l1_status status = l1_source_open(cache, &t->source_options, &source);
    if (status == L1_OK) {
        t->sources[t->source_count++] = source;
        t->source = t->sources[0];
    } else {
        assert_null(source);
    }
    return status;
}

l1_source *open_source(fixture *t)
{
    assert_ok(try_open_source(t, open_cache(t)));
    return t->sources[t->source_count - 1];
}

static void forget_source(fixture *t, const l1_source *source)
{
    size_t kept = 0;
    for (size_t i = 0; i < t->source_count; i++) {
        if (t->sources[i] != source)
            t->sources[kept++] = t->sources[i];
    }
    t->source_count = kept;
    t->source = kept > 0 ? t->sources[0] : NULL;
}

void close_source(fixture *t, l1_source *source)
{
    forget_source(t, source);
    l1_source_close(source);
}

static const char *do_close(void *source)
{
    l1_source_close(source);
    return SUCCEEDED;
}

call *start_close(fixture *t, l1_source *source)
{
    forget_source(t, source);
    return start_call(do_close, source);
}

void use_loader(fixture *t, l1_load_fn load)
{
    t->source_options.load = load;
    t->source_options.load_many = NULL;
    t->source_options.context = t;
}

void sync_fleet(fixture *t)
{
    for (size_t i = 0; i < t->cache_count; i++)
        assert_ok(l1_sync(t->caches[i]));
}

l1_source_stats source_stats(l1_source *source)
{
    l1_source_stats stats = L1_SOURCE_STATS_INIT;
    l1_source_get_stats(source, &stats);
    return stats;
}

void assert_bytes(l1_bytes actual, l1_bytes expected)
{
    assert_int_equal(actual.len, expected.len);
    assert_memory_equal(actual.data, expected.data, expected.len);
}

l1_read_options read_options(uint32_t flags, uint64_t timeout_ms)
{
    return (l1_read_options){.size = sizeof(l1_read_options),
                             .flags = flags,
                             .timeout_us = timeout_ms * 1000,
                             .default_value = l1_str(DEFAULT_VALUE)};
}

const char *source_text(l1_source *source, const char *key)
{
    l1_value value;
    return consume_value(l1_source_get(source, l1_str(key), &value), &value);
}

const char *source_text_with(l1_source *source, const char *key, uint32_t flags,
                             uint64_t timeout_ms)
{
    l1_read_options how = read_options(flags, timeout_ms);
    l1_value value;
    return consume_value(l1_source_get_with(source, l1_str(key), &how, &value), &value);
}

static const char *read_key(void *source, const char *key)
{
    return source_text(source, key);
}

call *start_read(l1_source *source, const char *key)
{
    return start_keyed_call(read_key, source, key);
}

size_t count_rows_read(l1_source *source, const key_set *set)
{
    l1_value *values = test_calloc(set->count, sizeof *values);
    l1_source_mget(source, set->keys, set->count, values);
    size_t right = 0;
    for (size_t i = 0; i < set->count; i++)
        right += values[i].status == L1_OK && strcmp(values[i].data, set->keys[i].data) == 0;
    release_all(values, set->count);
    test_free(values);
    return right;
}

static bool is_hit(fixture *t, const char *key, const char *expected)
{
    l1_stats before = stats_of(t->cache);
    assert_read(t->source, key, expected);
    l1_stats after = stats_of(t->cache);
    return after.hits > before.hits && after.misses == before.misses;
}

void await_hit(fixture *t, const char *key, const char *expected)
{
    /* The push for the load's own write would otherwise evict the entry later. */
    assert_ok(l1_sync(t->cache));
    WAIT_UNTIL(is_hit(t, key, expected));
}

void load_into_l1(fixture *t, const char *key, const char *value)
{
    origin_put(&t->origin, key, value);
    assert_read(t->source, key, value);
    await_hit(t, key, value);
}

call *start_held_load(fixture *t, l1_source *source, const char *key)
{
    size_t calls = t->origin.calls;
    origin_hold(&t->origin);
    call *reader = start_read(source, key);
    WAIT_UNTIL(t->origin.calls > calls);
    return reader;
}

call *start_waiter(l1_source *source, const char *key)
{
    uint64_t waits = source_stats(source).waits;
    call *reader = start_read(source, key);
    WAIT_UNTIL(source_stats(source).waits > waits);
    return reader;
}

l1_load *take_ticket(l1_source *source, const char *key)
{
    l1_value value;
    l1_load *ticket = NULL;
    assert_status(l1_source_get_or_ticket(source, l1_str(key), NULL, &value, &ticket),
                  L1_NOT_CACHED);
    assert_non_null(ticket);
    return ticket;
}

l1_status fill_ticket(l1_load *ticket, const char *value)
{
    return l1_ticket_finish(ticket, l1_load_set_value(ticket, l1_str(value)));
}

l1_status invalidate(l1_source *source, const char *key)
{
    l1_bytes name = l1_str(key);
    return l1_source_invalidate(source, &name, 1);
}

void leave_ttl(fixture *t, const char *key, int ttl_ms)
{
    assert_int_equal(client_integer(t->other, "PEXPIRE %s %d", key, ttl_ms), 1);
    sync_fleet(t);
}

l1_bytes find_companion(fixture *t, const char *key)
{
    static const char script[] = "for _, name in ipairs(redis.call('KEYS', '*')) do "
                                 "  if name:sub(1, -3) == ARGV[1] .. '~l1~' then return name end "
                                 "end";
    const char *found = client_text(t->other, "EVAL %s 0 %s", script, key);
    if (strcmp(found, NOTHING) == 0)
        return l1_str("");
    /* Either of the last two bytes may be a NUL. */
    size_t stem = strlen(key) + strlen("~l1~");
    return (l1_bytes){formatted("%s~l1~%c%c", key, found[stem], found[stem + 1]), stem + 2};
}

const char *companion_text(fixture *t, const char *key)
{
    l1_bytes name = find_companion(t, key);
    if (name.len == 0)
        return NOTHING;
    return formatted("%s", client_text(t->other, "GET %b", name.data, name.len));
}
