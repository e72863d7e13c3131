#include "writing.h"

#include <inttypes.h>
#include <stdlib.h>

void use_write_through(fixture *t)
{
    t->source_options.store = origin_store;
    t->source_options.close_timeout_ms = L1_OFF;
}

void use_write_behind(fixture *t)
{
    use_write_through(t);
    t->source_options.flags |= L1_WRITE_BEHIND;
    t->source_options.flush_interval_ms = L1_FOREVER;
}

void use_tags(fixture *t)
{
    t->source_options.flags |= L1_USE_TAGS;
    t->origin.tagging = true;
}

l1_status put(l1_source *source, const char *key, const char *value)
{
    if (strcmp(value, ABSENT) == 0)
        return l1_source_delete_from_origin(source, l1_str(key));
    l1_bytes tags[L1_MAX_TAGS];
    l1_put_options how = {.size = sizeof how, .tags = tags};
    how.tag_count = find_tags(l1_str(value), tags);
    if (how.tag_count == 0)
        return l1_source_put(source, l1_str(key), l1_str(value));
    return l1_source_put_with(source, l1_str(key), l1_str(value), &how);
}

void put_all(l1_source *source, const key_set *set)
{
    for (size_t i = 0; i < set->count; i++)
        assert_ok(l1_source_put(source, set->keys[i], set->keys[i]));
}

const char *increment_text(l1_source *source, const char *key, int64_t delta)
{
    int64_t total = 0;
    l1_status status = l1_source_increment(source, l1_str(key), delta, &total);
    return status == L1_OK ? formatted("%" PRId64, total) : l1_status_name(status);
}

typedef struct put_arguments {
    l1_source *source;
    const char *value;
} put_arguments;

static const char *do_put(void *context, const char *key)
{
    put_arguments *arguments = context;
    l1_status status = put(arguments->source, key, arguments->value);
    free(arguments);
    return l1_status_name(status);
}

call *start_put(l1_source *source, const char *key, const char *value)
{
    put_arguments *arguments = allocate(1, sizeof *arguments);
    *arguments = (put_arguments){source, value};
    return start_keyed_call(do_put, arguments, key);
}

static const char *do_increment(void *source, const char *key)
{
    return increment_text(source, key, 1);
}

call *start_increment(l1_source *source, const char *key)
{
    return start_keyed_call(do_increment, source, key);
}

static const char *do_flush(void *source)
{
    return l1_status_name(l1_source_flush(source, 0));
}

call *start_flush(l1_source *source)
{
    return start_call(do_flush, source);
}

/* With no key it flushes. */
static call *start_held_store(fixture *t, l1_source *source, origin_stop stop, const char *key,
                              const char *value)
{
    size_t held = t->origin.held[stop];
    origin_hold_at(&t->origin, stop);
    call *writer = key ? start_put(source, key, value) : start_flush(source);
    WAIT_UNTIL(t->origin.held[stop] > held);
    origin_admit(&t->origin);
    return writer;
}

call *start_held_put(fixture *t, l1_source *source, origin_stop stop, const char *key,
                     const char *value)
{
    return start_held_store(t, source, stop, key, value);
}

call *start_held_flush(fixture *t, l1_source *source, origin_stop stop)
{
    return start_held_store(t, source, stop, NULL, NULL);
}

l1_backlog backlog_of(l1_source *source)
{
    l1_backlog backlog = L1_BACKLOG_INIT;
    assert_ok(l1_source_get_backlog(source, &backlog));
    return backlog;
}

size_t count_rows_written(fixture *t, const key_set *set)
{
    size_t written = 0;
    for (size_t i = 0; i < set->count; i++)
        written += strcmp(origin_text(&t->origin, set->keys[i].data), set->keys[i].data) == 0;
    return written;
}

void assert_tiers_agree(fixture *t, const char *key)
{
    const char *row = origin_text(&t->origin, key);
    const char *stored = client_text(t->other, "GET %s", key);
    if (strcmp(stored, NOTHING) != 0)
        assert_string_equal(stored, row);
    sync_fleet(t);
    for (size_t i = 0; i < t->source_count; i++)
        assert_read(t->sources[i], key, row);
}

static size_t count_lines(fixture *t, unsigned lane)
{
    return proxy_count_seen(t->proxy, lane, "\r\n");
}

void assert_late_pushes_do_no_harm(fixture *t,
                                   const char *(*invalidate_and_read)(void *source,
                                                                      const char *key),
                                   const char *key, const char *old_value)
{
    load_into_l1(t, key, old_value);
    origin_put(&t->origin, key, "changed");
    proxy_hold(t->proxy, TRACKING_REPLIES);
    client_run(t->other, "DEL %s", key);
    size_t sent = count_lines(t, TRACKING_REQUESTS);
    call *reader = start_keyed_call(invalidate_and_read, t->source, key);
    WAIT_UNTIL(call_has_ended(reader) || count_lines(t, TRACKING_REQUESTS) > sent);
    proxy_release(t->proxy, TRACKING_REPLIES);
    assert_outcome(reader, "changed");
}

void step_until(fixture *t, const call *stepped, bool (*arrived)(fixture *t))
{
    proxy_await_held(t->proxy, COMMAND_REQUESTS, "\r\n");
    for (unsigned lane = COMMAND_REQUESTS; !arrived(t); lane ^= COMMAND_LINK) {
        assert_false(call_has_ended(stepped));
        size_t seen = count_lines(t, lane ^ COMMAND_LINK);
        proxy_release(t->proxy, lane);
        WAIT_UNTIL(count_lines(t, lane ^ COMMAND_LINK) > seen || call_has_ended(stepped));
        proxy_hold(t->proxy, lane);
    }
}

bool is_write_pending(fixture *t)
{
    return backlog_of(t->source).pending > 0;
}

void reconnect_fleet(fixture *t)
{
    proxy_turn_away(t->proxy, false);
    for (size_t i = 0; i < t->cache_count; i++) {
        l1_cache *cache = t->caches[i];
        WAIT_UNTIL(l1_sync(cache) == L1_OK && l1_del(cache, l1_str("unused")) == L1_OK);
    }
}
