/* Invalidation by tag: what it removes, what it fences, and how long its records last. */
#include "writing.h"

static l1_source *open_tagger(fixture *t)
{
    use_tags(t);
    t->source_options.store = origin_store;
    t->source_options.close_timeout_ms = L1_OFF;
    return open_source(t);
}

static void drop_tag(l1_source *source, const char *tag)
{
    assert_ok(l1_source_invalidate_tag(source, l1_str(tag), 0));
}

CASE(tagged_values_and_absences_leave_redis_and_every_l1)
{
    open_tagger(t);
    static const struct {
        const char *key, *value;
        bool goes;
    } rows[] = {{"one", "v1#red", true},        {"{two}", "v1#blue#red#red", true},
                {"absent#red", ABSENT, true},   {"other", "v1#blue", false},
                {"longer", "v1#redder", false}, {"red", "v1", false}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        load_into_l1(t, rows[i].key, rows[i].value);
        origin_put(&t->origin, rows[i].key, "v2");
    }
    drop_tag(open_tagger(t), "red");
    drop_tag(t->sources[1], "unknown");
    sync_fleet(t);
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_read(t->source, rows[i].key, rows[i].goes ? "v2" : rows[i].value);
}

static const char *drop_and_read(void *source, const char *key)
{
    l1_status status = l1_source_invalidate_tag(source, l1_str("red"), 0);
    return status == L1_OK ? source_text(source, key) : l1_status_name(status);
}

CASE(the_caller_reads_no_old_value_afterwards_however_late_the_pushes_are)
{
    use_proxy(t);
    open_tagger(t);
    assert_late_pushes_do_no_harm(t, drop_and_read, "k", "v1#red");
}

CASE(a_tag_works_again_for_what_is_loaded_or_put_afterwards)
{
    t->source_options.stale_ms = HOUR_MS;
    open_tagger(t);
    for (int round = 0; round < 3; round++) {
        assert_read(t->source, "row:1#red", "row:1#red");
        assert_ok(put(t->source, "k", "v1#blue#red"));
        assert_int_equal(client_integer(t->other, "EXISTS k row:1#red"), 2);
        drop_tag(t->source, "red");
        assert_int_equal(client_integer(t->other, "EXISTS k row:1#red"), 0);
    }
}

CASE(a_put_without_tags_leaves_them_to_the_loader)
{
    open_tagger(t);
    assert_ok(put(t->source, "k#red", "v1"));
    assert_stored(t, "k#red", NOTHING);
    assert_read(t->source, "k#red", "v1");
    drop_tag(t->source, "red");
    assert_stored(t, "k#red", NOTHING);

    /* So does a delete, since an absence has tags too. */
    assert_ok(put(t->source, "k#red", ABSENT));
    assert_read(t->source, "k#red", ABSENT);
    origin_put(&t->origin, "k#red", "v2");
    drop_tag(t->source, "red");
    assert_read(t->source, "k#red", "v2");
}

CASE(a_refresh_attaches_the_tags_of_the_new_value)
{
    t->source_options.stale_ms = HOUR_MS;
    open_tagger(t);
    load_into_l1(t, "k", "v1#red");
    origin_put(&t->origin, "k", "v2#blue");
    leave_ttl(t, "k", MINUTE_MS);
    await_read(t->source, "k", "v2#blue");
    drop_tag(t->source, "blue");
    assert_stored(t, "k", NOTHING);
}

CASE(a_pending_write_stays_and_keeps_its_tags_for_after_the_flush)
{
    use_write_behind(t);
    assert_ok(put(open_tagger(t), "k1", "v1#red"));
    drop_tag(t->source, "red");
    assert_read(t->source, "k1", "v1#red");
    assert_ok(put(t->source, "k2", "v1#red"));
    assert_ok(put(t->source, "k3#red", "v1"));
    assert_read(t->source, "k3#red", "v1");
    assert_increment(t->source, "k4#red", 1, "1");
    assert_read(t->source, "k4#red", "1");
    assert_flushes(t->source);
    assert_row(t, "k1", "v1#red");

    static const char *const keys[] = {"k1", "k2", "k3#red", "k4#red"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        origin_put(&t->origin, keys[i], "v2");
    drop_tag(t->source, "red");
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        assert_tiers_agree(t, keys[i]);
}

/* ---- Fences ---- */

CASE(a_load_is_fenced_though_its_tags_are_known_only_at_its_end)
{
    open_tagger(t);
    open_tagger(t);
    for (size_t member = 0; member < 2; member++) {
        l1_load *value = take_ticket(t->source, "k");
        l1_load *absence = take_ticket(t->source, "absent");
        drop_tag(t->sources[member], "red");
        assert_ok(l1_load_add_tag(value, l1_str("blue")));
        assert_ok(l1_load_add_tag(value, l1_str("red")));
        assert_ok(l1_load_add_tag(absence, l1_str("red")));
        l1_status outcomes[] = {fill_ticket(value, "v1"), l1_ticket_finish(absence, L1_NOT_FOUND)};
        assert_status(outcomes[0], L1_NOT_STORED);
        assert_status(outcomes[1], L1_NOT_STORED);
    }
    assert_stored(t, "k", NOTHING);
}

CASE(a_reader_that_joins_after_the_invalidation_does_not_get_the_fenced_value)
{
    open_tagger(t);
    origin_put(&t->origin, "k", "v1#red");
    call *first = start_held_load(t, t->source, "k");
    origin_admit(&t->origin);
    origin_put(&t->origin, "k", "v2#red");
    drop_tag(open_tagger(t), "red");
    call *second = start_read(t->source, "k");
    origin_release(&t->origin);
    call_outcome(first);
    assert_outcome(second, "v2#red");
    assert_tiers_agree(t, "k");
}

CASE(a_load_with_other_tags_is_stored)
{
    l1_load *ticket = take_ticket(open_tagger(t), "k");
    drop_tag(t->source, "red");
    assert_ok(l1_load_add_tag(ticket, l1_str("blue")));
    assert_ok(fill_ticket(ticket, "v1"));
}

CASE(the_fence_outlasts_the_lease_and_the_ttl)
{
    t->source_options.lease_ms = 20;
    t->source_options.ttl_ms = 20;
    l1_load *ticket = take_ticket(open_tagger(t), "k");
    drop_tag(t->source, "red");
    wait_out(now_ms(), BRIEF_MS / 2);
    assert_ok(l1_load_add_tag(ticket, l1_str("red")));
    assert_status(fill_ticket(ticket, "v1"), L1_NOT_STORED);
}

CASE(a_put_that_is_under_way_is_fenced)
{
    call *slow = start_held_put(t, open_tagger(t), AFTER_COMMIT, "k", "v1#red");
    origin_put(&t->origin, "k", "v2#red");
    drop_tag(open_tagger(t), "red");
    origin_release(&t->origin);
    assert_outcome(slow, SUCCEEDED);
    assert_tiers_agree(t, "k");
}

static const char *fill_with_old_value(void *ticket)
{
    l1_load_add_tag(ticket, l1_str("red"));
    return l1_status_name(fill_ticket(ticket, "the-old-value"));
}

static bool is_old_value_on_its_way(fixture *t)
{
    return proxy_count_seen(t->proxy, COMMAND_REQUESTS, "the-old-value") > 0;
}

CASE(a_load_is_fenced_between_recording_its_tags_and_storing_its_value)
{
    l1_source *rival = open_tagger(t);
    use_proxy(t);
    l1_load *ticket = take_ticket(open_tagger(t), "k");
    proxy_hold(t->proxy, COMMAND_LINK);
    call *filling = start_call(fill_with_old_value, ticket);
    step_until(t, filling, is_old_value_on_its_way);
    drop_tag(rival, "red");
    proxy_release(t->proxy, COMMAND_LINK);
    call_outcome(filling);
    assert_stored(t, "k", NOTHING);
}

/* ---- Records ---- */

static void load_with_ttl(fixture *t, const char *key, uint64_t ttl_ms)
{
    l1_load *ticket = take_ticket(t->source, key);
    l1_load_set_ttl(ticket, ttl_ms);
    assert_ok(l1_load_add_tag(ticket, l1_str("red")));
    assert_ok(fill_ticket(ticket, "v1"));
}

CASE(a_record_lasts_as_long_as_its_longest_lived_key)
{
    t->source_options.ttl_ms = 10;
    open_tagger(t);
    load_with_ttl(t, "brief", 10);
    load_with_ttl(t, "endless", L1_FOREVER);
    load_with_ttl(t, "long", HOUR_MS);
    load_with_ttl(t, "brief too", 10);
    wait_out(now_ms(), 30);
    load_with_ttl(t, "last", 10);
    drop_tag(t->source, "red");
    assert_int_equal(client_integer(t->other, "EXISTS endless long"), 0);
}

/* How many keys the records of the tag "red" list. */
static long long count_listed(fixture *t)
{
    static const char script[] = "local count = 0 "
                                 "for _, name in ipairs(redis.call('KEYS', 'l1cache:*red')) do "
                                 "  count = count + redis.call('ZCARD', name) "
                                 "end return count";
    return client_integer(t->other, "EVAL %s 0", script);
}

CASE(records_do_not_outlive_keys_that_expire)
{
    open_tagger(t);
    load_with_ttl(t, "first", BRIEF_MS / 3);
    WAIT_UNTIL(count_listed(t) == 0);

    /* Nor does a record that one key keeps alive collect the others. */
    load_with_ttl(t, "long", HOUR_MS);
    for (int i = 0; i < 20; i++)
        load_with_ttl(t, formatted("brief:%d", i), 10);
    wait_out(now_ms(), 10);
    WAIT_UNTIL(put(t->source, "long", "v2#red") == L1_OK && count_listed(t) == 1);
}

CASE(records_do_not_outlive_endless_keys_that_are_removed)
{
    t->source_options.ttl_ms = L1_FOREVER;
    open_tagger(t);
    assert_read(t->source, "row:1#red", "row:1#red");
    assert_ok(put(t->source, "k", "v1#red#blue"));
    assert_int_equal(count_listed(t), 2);
    assert_ok(invalidate(t->source, "row:1#red"));
    drop_tag(t->source, "blue");
    WAIT_UNTIL(count_listed(t) == 0);
}

CASE_ON(ON_PLAIN, nor_when_the_process_that_attached_them_has_gone)
{
    t->source_options.ttl_ms = L1_FOREVER;
    assert_read(open_tagger(t), "row:1#red", "row:1#red");
    close_caches(t);
    assert_ok(invalidate(open_tagger(t), "row:1#red"));
    /* Only the log is left. */
    WAIT_UNTIL(client_integer(t->other, "DBSIZE") == 1);
}

CASE(a_load_is_fenced_even_if_redis_loses_the_sources_own_keys)
{
    static const char forget[] = "for _, name in ipairs(redis.call('KEYS', 'l1cache:*')) do "
                                 "  redis.call('DEL', name) "
                                 "end";
    l1_load *ticket = take_ticket(open_tagger(t), "k");
    drop_tag(t->source, "red");
    client_run(t->other, "EVAL %s 0", forget);
    assert_read(t->source, "row:1#red", "row:1#red");
    assert_ok(l1_load_add_tag(ticket, l1_str("red")));
    assert_status(fill_ticket(ticket, "v1"), L1_NOT_STORED);
}

CASE(thousands_of_keys_go_in_steps)
{
    key_set rows = keys_name("row:#red#", 3000);
    assert_int_equal(count_rows_read(open_tagger(t), &rows), rows.count);
    drop_tag(t->source, "red");
    assert_int_equal(client_count_calls(t->other, "keys"), 0);
    assert_int_equal(count_rows_read(t->source, &rows), rows.count);
    assert_int_equal(t->origin.loads, 2 * rows.count);
}

CASE_ON(ON_ONE_SERVER, an_invalidation_that_failed_part_way_can_be_repeated)
{
    open_tagger(t);
    load_into_l1(t, "k", "v1#red");
    client_run(t->other, "ACL SETUSER app on >secret ~l1cache:* +@all");
    t->options.url = login_url(t, "app:secret");
    assert_status(l1_source_invalidate_tag(open_tagger(t), l1_str("red"), 0), L1_ERR_AUTH);
    assert_stored(t, "k", "v1#red");
    drop_tag(t->source, "red");
    assert_stored(t, "k", NOTHING);
}

CASE(it_works_on_a_full_redis_and_times_out_on_a_silent_one)
{
    open_tagger(t);
    load_into_l1(t, "k", "v1#red");
    client_run(t->other, "CONFIG SET maxmemory 1");
    drop_tag(t->source, "red");
    assert_stored(t, "k", NOTHING);
    pause_server(t);
    l1_status status = l1_source_invalidate_tag(t->source, l1_str("red"), BRIEF_MS / 5);
    resume_server(t);
    assert_status(status, L1_ERR_TIMEOUT);
}
