/* A source's calls while resources run out. */
#include "sweep.h"

static l1_bytes rows[] = {BYTES("row:1"), BYTES("row:2"), BYTES("unknown")};

/* Whether the origin or the backlog has changed behind a call that then failed. */
static bool is_unsettled;

static void load_key(fixture *t)
{
    t->source_options.lease_ms = SHORT_LEASE_MS;
    t->source_options.breaker_ms = L1_OFF;
    open_source(t);
    origin_put(&t->origin, "key", "old#tag");
    assert_read(t->source, "key", "old#tag");
    is_unsettled = false;
}

static void verify_source(fixture *t)
{
    await_recovery(t);
    if (!t->source)
        assert_ok(try_open_source(t, t->cache));
    if (is_unsettled)
        WAIT_UNTIL(invalidate(t->source, "key") == L1_OK);
    WAIT_UNTIL(l1_source_flush(t->source, 0) == L1_OK);
    WAIT_UNTIL(source_stats(t->source).pending_invalidations == 0);
    assert_tiers_agree(t, "key");
    assert_read(t->source, "row:1", "row:1");
}

#define assert_reads_or_fails(t, key, expected)                                                    \
    assert_gives_or_fails(l1_source_get((t)->source, l1_str(key), &value), expected)

/* ---- Opening and closing ---- */

static void open_only_cache(fixture *t)
{
    open_cache(t);
}

static void open_and_close(fixture *t)
{
    if (!succeeds(try_open_source(t, t->cache)))
        return;
    succeeds(put(t->source, "key", "new"));
    close_source(t, t->source);
}

FAULT_CASE(opening_and_closing_a_source)
{
    use_write_behind(t);
    use_tags(t);
    t->source_options.lease_ms = SHORT_LEASE_MS;
    t->source_options.close_timeout_ms = PATIENCE_MS;
    t->source_options.refresh_threads = 2;
    t->source_options.filter_keys = 1000;
    t->source_options.double_delete_ms = 1;
    sweep(t, (trial){.prepare = open_only_cache, .act = open_and_close, .verify = verify_source});
}

/* ---- Loading ---- */

static void load_rows(fixture *t)
{
    assert_reads_or_fails(t, "row:0#tag", "row:0#tag");
    l1_value values[COUNT_OF(rows)];
    bool answered = succeeds(l1_source_mget(t->source, rows, COUNT_OF(rows), values));
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if (answered || values[i].status >= 0)
            assert_string_equal(value_text(&values[i]), origin_text(&t->origin, rows[i].data));
    }
    release_all(values, COUNT_OF(rows));

    l1_load *ticket = NULL;
    if (succeeds(l1_source_get_or_ticket(t->source, l1_str("row:3"), NULL, values, &ticket))) {
        succeeds(l1_load_set_value(ticket, l1_str("row:3")));
        succeeds(l1_ticket_finish(ticket, L1_OK));
    }
    assert_reads_or_fails(t, "row:3", "row:3");
}

FAULT_CASE(loading)
{
    use_tags(t);
    t->source_options.max_loads_per_second = 1000000;
    sweep(t, (trial){.prepare = load_key, .act = load_rows, .verify = verify_source});
}

static void let_key_go_stale(fixture *t)
{
    load_key(t);
    /* On a loaded machine, so short a lease may end before its load is stored. */
    WAIT_UNTIL(strcmp(source_text(t->source, "key"), "old#tag") == 0 &&
               client_integer(t->other, "EXISTS key") == 1);
    origin_put(&t->origin, "key", "new");
    leave_ttl(t, "key", MINUTE_MS);
}

/* A refresh that a fault ended is begun again by a later read. */
static void refresh_key(fixture *t)
{
    WAIT_UNTIL(strcmp(source_text(t->source, "key"), "new") == 0 &&
               strcmp(client_text(t->other, "GET key"), "new") == 0);
}

FAULT_CASE(refreshing)
{
    t->source_options.stale_ms = HOUR_MS;
    t->source_options.refresh_threads = 1;
    sweep(t, (trial){.prepare = let_key_go_stale, .act = refresh_key, .verify = verify_source});
}

/* ---- Invalidating ---- */

static void expect_change(fixture *t, bool invalidated, const char *value_now)
{
    is_unsettled = !invalidated;
    if (invalidated)
        assert_reads_or_fails(t, "key", value_now);
}

static void invalidate_key(fixture *t)
{
    origin_put(&t->origin, "key", "by tag#tag");
    expect_change(t, succeeds(l1_source_invalidate_tag(t->source, l1_str("tag"), 0)), "by tag#tag");
    origin_put(&t->origin, "key", "by prefix");
    expect_change(t, succeeds(l1_source_invalidate_prefix(t->source, l1_str("ke"), 0)),
                  "by prefix");
    origin_put(&t->origin, "key", "by name");
    expect_change(t, succeeds(invalidate(t->source, "key")), "by name");
}

FAULT_CASE(invalidating)
{
    use_tags(t);
    t->source_options.double_delete_ms = 1;
    sweep(t, (trial){.prepare = load_key, .act = invalidate_key, .verify = verify_source});
}

/* ---- Writing ---- */

static void put_key(fixture *t)
{
    expect_change(t, succeeds(put(t->source, "key", ABSENT)), ABSENT);
    expect_change(t, succeeds(put(t->source, "key", "new#tag")), "new#tag");
}

FAULT_CASE(writing_through)
{
    use_write_through(t);
    use_tags(t);
    t->source_options.filter_keys = 1000;
    sweep(t, (trial){.prepare = load_key, .act = put_key, .verify = verify_source});
}

static bool was_put, was_counted, was_gathered;

static bool note_write(void *count, const l1_write *write, const char *reason)
{
    (void)write;
    (void)reason;
    ++*(size_t *)count;
    return true;
}

static void write_behind(fixture *t)
{
    origin_put(&t->origin, "counter", "40");
    was_put = succeeds(put(t->source, "key", "new"));
    if (was_put)
        assert_reads_or_fails(t, "key", "new");
    int64_t total = 0;
    was_counted = succeeds(l1_source_increment(t->source, l1_str("counter"), 2, &total));
    if (was_counted)
        assert_int_equal(total, 42);
    if (succeeds(l1_source_flush(t->source, 0)) && was_put)
        assert_row(t, "key", "new");

    l1_backlog backlog = L1_BACKLOG_INIT;
    succeeds(l1_source_get_backlog(t->source, &backlog));
    size_t set_aside = 0;
    succeeds(l1_source_list_set_aside(t->source, note_write, &set_aside));
    assert_int_equal(set_aside, 0);
    succeeds(l1_source_retry_set_aside(t->source, rows, COUNT_OF(rows)));
}

static void verify_nothing_is_lost(fixture *t)
{
    verify_source(t);
    assert_tiers_agree(t, "counter");
    if (was_put)
        assert_row(t, "key", "new");
    if (was_counted)
        assert_row(t, "counter", "42");
}

FAULT_CASE(writing_behind)
{
    use_write_behind(t);
    sweep(t, (trial){.prepare = load_key, .act = write_behind, .verify = verify_nothing_is_lost});
}

static void gather_increments(fixture *t)
{
    origin_put(&t->origin, "counter", "40");
    was_put = false;
    was_gathered = succeeds(l1_source_increment_later(t->source, l1_str("counter"), 2));
    was_counted = was_gathered && succeeds(l1_source_flush(t->source, 0));
    if (was_counted)
        assert_row(t, "counter", "42");
}

/* A sum may be lost, but only if the statistics say so, and it never counts twice. */
static void verify_sum(fixture *t)
{
    verify_nothing_is_lost(t);
    const char *total = origin_text(&t->origin, "counter");
    if (strcmp(total, "40") != 0 || (was_gathered && source_stats(t->source).lost_sums == 0))
        assert_string_equal(total, "42");
}

CASE_ON(ON_PLAIN | IN_ONE_MODE, gathering)
{
    use_write_behind(t);
    t->source_options.gather_ms = HOUR_MS;
    sweep(t, (trial){.prepare = load_key, .act = gather_increments, .verify = verify_sum});
}

static void set_write_aside(fixture *t)
{
    t->origin.lenient = false;
    load_key(t);
    assert_ok(put(t->source, "key", ILLEGAL));
}

static void retry_write(fixture *t)
{
    WAIT_UNTIL(l1_source_flush(t->source, 0) == L1_ERR_ORIGIN);
    size_t listed = 0;
    if (succeeds(l1_source_list_set_aside(t->source, note_write, &listed)))
        assert_int_equal(listed, 1);
    t->origin.lenient = true;
    succeeds(l1_source_retry_set_aside(t->source, NULL, 0));
}

static void verify_write_lands(fixture *t)
{
    WAIT_UNTIL(l1_source_retry_set_aside(t->source, NULL, 0) == L1_OK);
    verify_source(t);
    assert_row(t, "key", ILLEGAL);
}

FAULT_CASE(setting_aside)
{
    use_write_behind(t);
    sweep(t, (trial){.prepare = set_write_aside, .act = retry_write, .verify = verify_write_lands});
}

static void put_in_child(fixture *t)
{
    expect_change(t, succeeds(put(t->source, "key", "new")), "new");
}

CASE_ON(ON_PLAIN, forking_a_source)
{
    use_write_through(t);
    t->source_options.refresh_threads = 1;
    t->source_options.double_delete_ms = 1;
    sweep(t, (trial){
                 .prepare = load_key, .act = put_in_child, .verify = verify_source, .forks = true});
}

/* ---- The filter ---- */

static l1_status rebuild_with(fixture *t, l1_bytes key)
{
    l1_rebuild *rebuild = NULL;
    l1_status status = l1_rebuild_begin(t->source, &rebuild);
    if (status == L1_OK)
        status = l1_rebuild_add(rebuild, l1_str("key"));
    if (status == L1_OK)
        status = l1_rebuild_add(rebuild, key);
    if (status == L1_OK)
        return l1_rebuild_commit(rebuild);
    l1_rebuild_abandon(rebuild);
    return status;
}

static void build_filter(fixture *t)
{
    load_key(t);
    assert_ok(rebuild_with(t, rows[0]));
}

/* Whatever fails, a key that the old filter and the new one both have is never denied. */
static void rebuild_filter(fixture *t)
{
    succeeds(rebuild_with(t, rows[0]));
    assert_true(l1_source_may_exist(t->source, rows[0]));
    if (succeeds(l1_source_filter_add(t->source, &rows[1], 1)))
        assert_true(l1_source_may_exist(t->source, rows[1]));
}

static void verify_filter(fixture *t)
{
    verify_source(t);
    assert_ok(rebuild_with(t, rows[1]));
    assert_ok(l1_sync(t->cache));
    assert_true(l1_source_may_exist(t->source, rows[1]));
    assert_false(l1_source_may_exist(t->source, rows[0]));
}

CASE_ON(ON_PLAIN | IN_ONE_MODE, rebuilding_a_filter)
{
    t->source_options.filter_keys = 1000;
    sweep(t, (trial){.prepare = build_filter,
                     .act = rebuild_filter,
                     .verify = verify_filter,
                     .least_stride = 101});
}

/* ---- Reports ---- */

static void count_finding(void *count, const l1_finding *finding)
{
    (void)finding;
    ++*(size_t *)count;
}

static void report(fixture *t)
{
    l1_value text;
    if (succeeds(l1_render_metrics(&t->cache, 1, &text))) {
        assert_true(mentions(text.data, "source=\"test\""));
        assert_int_equal(((const char *)text.data)[text.len - 1], '\n');
    }
    l1_release(&text);
    size_t findings = 0;
    if (succeeds(l1_check_server(t->cache, 0, count_finding, &findings)))
        assert_true(findings >= t->shard_count); /* none has a maxmemory */
}

FAULT_CASE(reporting)
{
    sweep(t, (trial){.prepare = load_key, .act = report, .verify = verify_source});
}
