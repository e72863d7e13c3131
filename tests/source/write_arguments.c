/* Writes take any bytes, and refuse bad options and arguments before the origin is asked. */
#include "writing.h"

static const l1_bytes odd_bytes[] = {
    BYTES(""),      BYTES("a\0b"),   BYTES("a\0c"),       BYTES("{"),          BYTES("}"),
    BYTES("{}"),    BYTES("{}{a}"),  BYTES("{a}b"),       BYTES("}a{b"),       BYTES("{{a}}"),
    BYTES("*[?\\"), BYTES("%s %n'"), BYTES("\r\n\xff -"), BYTES("l1v1 absent")};

static void assert_reads_bytes(l1_source *source, l1_bytes key, l1_bytes expected)
{
    l1_value value;
    assert_ok(l1_source_get(source, key, &value));
    assert_bytes(((l1_bytes){value.data, value.len}), expected);
    l1_release(&value);
}

/* Each is written as a key, with the next as its value. */
static void write_odd_bytes(fixture *t)
{
    const size_t count = COUNT_OF(odd_bytes);
    open_source(t);
    for (size_t i = 0; i < count; i++)
        assert_ok(l1_source_put(t->source, odd_bytes[i], odd_bytes[(i + 1) % count]));
    for (size_t i = 0; i < count; i++) {
        assert_reads_bytes(t->source, odd_bytes[i], odd_bytes[(i + 1) % count]);
        assert_int_equal(t->origin.loads, t->source_options.flags & L1_WRITE_BEHIND ? 0 : i);
        assert_ok(l1_source_invalidate(t->source, &odd_bytes[i], 1));
        assert_reads_bytes(t->source, odd_bytes[i], odd_bytes[(i + 1) % count]);
    }
    assert_flushes(t->source);
    for (size_t i = 0; i < count; i++) {
        assert_bytes(origin_bytes(&t->origin, odd_bytes[i]), odd_bytes[(i + 1) % count]);
        assert_ok(l1_source_delete_from_origin(t->source, odd_bytes[i]));
    }
    assert_flushes(t->source);
    for (size_t i = 0; i < count; i++)
        assert_bytes(origin_bytes(&t->origin, odd_bytes[i]), l1_str(ABSENT));
}

CASE(write_through_takes_any_bytes)
{
    use_write_through(t);
    write_odd_bytes(t);
}

CASE(write_behind_takes_any_bytes_even_in_the_sources_name)
{
    use_write_behind(t);
    t->source_options.name = "}odd{name}*";
    write_odd_bytes(t);
    for (size_t i = 0; i < COUNT_OF(odd_bytes); i++) {
        int64_t total = 0;
        assert_ok(l1_source_increment(t->source, odd_bytes[i], 3, &total));
        assert_int_equal(total, 3);
    }
}

CASE(any_bytes_make_a_tag_of_their_own)
{
    use_write_through(t);
    use_tags(t);
    open_source(t);
    for (size_t i = 0; i < COUNT_OF(odd_bytes); i++) {
        l1_put_options how = {.size = sizeof how, .tags = &odd_bytes[i], .tag_count = 1};
        assert_ok(l1_source_put_with(t->source, odd_bytes[i], l1_str("v1"), &how));
    }
    for (size_t i = 0; i < COUNT_OF(odd_bytes); i++) {
        l1_bytes key = odd_bytes[i];
        assert_int_equal(client_integer(t->other, "EXISTS %b", key.data, key.len), 1);
        assert_ok(l1_source_invalidate_tag(t->source, odd_bytes[i], 0));
        assert_int_equal(client_integer(t->other, "EXISTS %b", key.data, key.len), 0);
    }
}

static void assert_writes_enter_the_filter(fixture *t, const char *key)
{
    t->source_options.filter_keys = 1000;
    l1_source *writer = open_source(t);
    l1_rebuild *rebuild = NULL;
    assert_ok(l1_rebuild_begin(writer, &rebuild));
    assert_ok(l1_rebuild_commit(rebuild));
    assert_false(l1_source_may_exist(writer, l1_str(key)));
    assert_ok(put(writer, key, "1"));
    assert_true(l1_source_may_exist(writer, l1_str(key)));
    assert_read(open_source(t), key, "1");
}

CASE(every_kind_of_write_adds_its_key_to_the_filter)
{
    use_write_through(t);
    assert_writes_enter_the_filter(t, "through");
    close_caches(t);
    use_write_behind(t);
    assert_writes_enter_the_filter(t, "behind");
    assert_increment(t->source, "counter", 1, "1");
    assert_true(l1_source_may_exist(t->source, l1_str("counter")));

    /* A rebuild reads the origin, which does not have them yet. */
    l1_rebuild *rebuild = NULL;
    assert_ok(l1_rebuild_begin(t->source, &rebuild));
    assert_ok(l1_rebuild_commit(rebuild));
    client_run(t->other, "DEL behind counter");
    sync_fleet(t);
    assert_read(t->source, "behind", "1");
    assert_flushes(t->source);
    client_run(t->other, "DEL behind counter");
    assert_tiers_agree(t, "behind");
    assert_tiers_agree(t, "counter");
}

CASE(a_bad_option_is_named)
{
    open_cache(t);
    use_write_behind(t);
    assert_refuses(t, store, NULL);
    assert_refuses(t, key_prefix, "app:{}:");
    assert_refuses(t, flush_batch_size, 10001);
    assert_refuses(t, double_delete_ms, (uint64_t)24 * HOUR_MS + 1);
    t->source_options.flush_batch_size = 10000;
    t->source_options.double_delete_ms = (uint64_t)24 * HOUR_MS;
    t->source_options.max_pending_writes = UINT64_MAX;
    t->source_options.close_timeout_ms = L1_FOREVER;
    assert_ok(try_open_source(t, t->cache));
    assert_ok(put(t->source, "k", "v1"));
    assert_ok(l1_source_flush(t->source, L1_FOREVER));
    assert_row(t, "k", "v1");
}

static bool never_visited(void *context, const l1_write *write, const char *reason)
{
    (void)context;
    (void)write;
    fail_msg("%s", reason);
    return false;
}

CASE(a_call_says_which_option_or_callback_it_needs)
{
    l1_bytes key = l1_str("k");
    assert_fails(put(open_source(t), "k", "v1"), L1_ERR_INVALID, "store");
    assert_fails(put(t->source, "k", ABSENT), L1_ERR_INVALID, "store");

    use_write_through(t);
    l1_source *through = open_source(t);
    l1_backlog backlog = L1_BACKLOG_INIT;
    assert_fails(l1_source_increment(through, key, 1, NULL), L1_ERR_INVALID, "L1_WRITE_BEHIND");
    assert_fails(l1_source_get_backlog(through, &backlog), L1_ERR_INVALID, "L1_WRITE_BEHIND");
    assert_invalid(l1_source_list_set_aside(through, never_visited, NULL));
    assert_invalid(l1_source_retry_set_aside(through, NULL, 0));
    assert_fails(put(through, "k", "v1#red"), L1_ERR_INVALID, "L1_USE_TAGS");
    assert_fails(l1_source_invalidate_tag(through, key, 0), L1_ERR_INVALID, "L1_USE_TAGS");
    l1_load *ticket = take_ticket(through, "k");
    assert_fails(l1_load_add_tag(ticket, key), L1_ERR_INVALID, "L1_USE_TAGS");
    assert_true(fill_ticket(ticket, "v1") < 0);

    use_write_behind(t);
    use_loader(t, NULL);
    assert_fails(l1_source_increment(open_source(t), key, 1, NULL), L1_ERR_INVALID, "load");
    assert_int_equal(t->origin.batches, 0);
    assert_stored(t, "k", NOTHING);
}

CASE(null_is_refused)
{
    use_write_behind(t);
    use_tags(t);
    l1_source *source = open_source(t);
    l1_bytes key = l1_str("k");
    l1_backlog backlog = L1_BACKLOG_INIT;
    assert_invalid(l1_source_put(NULL, key, key));
    assert_invalid(l1_source_delete_from_origin(NULL, key));
    assert_invalid(l1_source_increment(NULL, key, 1, NULL));
    assert_invalid(l1_source_flush(NULL, 0));
    assert_invalid(l1_source_get_backlog(NULL, &backlog));
    assert_invalid(l1_source_get_backlog(source, NULL));
    assert_invalid(l1_source_list_set_aside(NULL, never_visited, NULL));
    assert_invalid(l1_source_list_set_aside(source, NULL, NULL));
    assert_invalid(l1_source_retry_set_aside(NULL, &key, 1));
    assert_invalid(l1_source_invalidate_tag(NULL, key, 0));
    assert_invalid(l1_source_invalidate_prefix(NULL, key, 0));
    assert_invalid(l1_load_add_tag(NULL, key));

    l1_put_options how = {.size = sizeof how, .tag_count = 1};
    assert_invalid(l1_source_put_with(source, key, key, &how));
    how = (l1_put_options){0};
    assert_fails(l1_source_put_with(source, key, key, &how), L1_ERR_INVALID, "size");
    assert_int_equal(backlog_of(source).pending, 0);
}

CASE(bad_bytes_are_refused_and_an_empty_prefix_removes_nothing)
{
    static const struct {
        l1_bytes bytes;
        l1_status status;
    } bad[] = {{{NULL, 1}, L1_ERR_INVALID}, {{"k", L1_MAX_LEN + 1}, L1_ERR_TOO_LARGE}};
    use_write_through(t);
    open_source(t);
    use_write_behind(t);
    l1_source *behind = open_source(t);
    load_into_l1(t, "k", "v1");
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        for (size_t member = 0; member < t->source_count; member++) {
            l1_source *source = t->sources[member];
            assert_status(l1_source_put(source, bad[i].bytes, l1_str("v2")), bad[i].status);
            assert_status(l1_source_put(source, l1_str("k"), bad[i].bytes), bad[i].status);
            assert_status(l1_source_delete_from_origin(source, bad[i].bytes), bad[i].status);
        }
        assert_status(l1_source_increment(behind, bad[i].bytes, 1, NULL), bad[i].status);
        assert_status(l1_source_retry_set_aside(behind, &bad[i].bytes, 1), bad[i].status);
        assert_status(l1_source_invalidate_prefix(behind, bad[i].bytes, 0), bad[i].status);
    }
    assert_fails(l1_source_invalidate_prefix(behind, l1_str(""), 0), L1_ERR_INVALID, "empty");
    assert_flushes(behind);
    assert_int_equal(t->origin.batches, 0);
    assert_stored(t, "k", "v1");
}

CASE(tags_work_up_to_their_limits_and_are_refused_past_them)
{
    static const char zeroes[L1_MAX_TAG_LEN + 1];
    l1_bytes tags[L1_MAX_TAGS + 1];
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        tags[i] = (l1_bytes){zeroes, L1_MAX_TAG_LEN - i};
    l1_bytes too_long = {zeroes, sizeof zeroes};
    use_write_through(t);
    use_tags(t);
    l1_put_options how = {.size = sizeof how, .tags = tags, .tag_count = L1_MAX_TAGS + 1};
    assert_invalid(l1_source_put_with(open_source(t), l1_str("k"), l1_str("v1"), &how));
    how = (l1_put_options){.size = sizeof how, .tags = &too_long, .tag_count = 1};
    assert_invalid(l1_source_put_with(t->source, l1_str("k"), l1_str("v1"), &how));
    assert_invalid(l1_source_invalidate_tag(t->source, too_long, 0));
    assert_int_equal(t->origin.batches, 0);

    for (size_t count = L1_MAX_TAGS + 1; count >= L1_MAX_TAGS; count--) {
        l1_load *ticket = take_ticket(t->source, "k");
        for (size_t i = 0; i < count; i++)
            assert_status(l1_load_add_tag(ticket, tags[i]),
                          i < L1_MAX_TAGS ? L1_OK : L1_ERR_INVALID);
        assert_int_equal(fill_ticket(ticket, "v1") == L1_OK, count == L1_MAX_TAGS);
    }
    assert_ok(l1_source_invalidate_tag(t->source, tags[L1_MAX_TAGS - 1], 0));
    assert_stored(t, "k", NOTHING);
}

static l1_status misuse_the_batch(void *context, l1_batch *batch)
{
    (void)context;
    l1_batch_reject(batch, 1, "past the end");
    l1_batch_reject(batch, 0, NULL);
    return L1_OK;
}

CASE(a_rejection_needs_no_reason_and_one_past_the_end_does_no_harm)
{
    t->source_options.store = misuse_the_batch;
    assert_status(put(open_source(t), "k", "v1"), L1_ERR_ORIGIN);
    use_write_behind(t);
    t->source_options.store = misuse_the_batch;
    assert_ok(put(open_source(t), "k", "v1"));
    assert_status(l1_source_flush(t->sources[1], 0), L1_ERR_ORIGIN);

    l1_backlog backlog = {.size = offsetof(l1_backlog, set_aside), .set_aside = 7};
    assert_ok(l1_source_get_backlog(t->sources[1], &backlog));
    assert_int_equal(backlog.pending, 1);
    assert_int_equal(backlog.set_aside, 7);
}

CASE(everything_stays_under_the_key_and_the_key_prefix)
{
    client_run(t->other, "ACL SETUSER app on >secret ~app:* +@all");
    t->options.url = login_url(t, "app:secret");
    use_prefix(t, "app:");
    t->source_options.key_prefix = "app:meta:";
    use_tags(t);
    use_write_through(t);
    assert_ok(put(open_source(t), "app:1", "v1#red"));
    assert_stored(t, "app:1", "v1#red");
    use_write_behind(t);
    assert_ok(put(open_source(t), "app:2", "v1#red"));
    assert_increment(t->sources[1], "app:3", 1, "1");
    /* In a cluster the write is recorded before its key is touched. */
    if (t->shard_count == 1)
        assert_status(put(t->sources[1], "theirs", "v1"), L1_ERR_AUTH);
    assert_ok(l1_source_invalidate_tag(t->source, l1_str("red"), 0));
    assert_ok(l1_source_invalidate_prefix(t->source, l1_str("app:"), 0));
    assert_flushes(t->sources[1]);
    assert_int_equal(t->origin.commits, 3);
}
