/* G5 for cached commands: a key's TTL, a hash field's own, and max_age_ms. */
#include "commands.h"

IN_EVERY_MODE;

/* Each is a read, its reply at first, and its reply once the TTL has run out. */
typedef const char *const expiring_read[3];

static bool is_cached(fixture *t, expiring_read read)
{
    command_text(t->cache, read[0]);
    return is_hit(t->cache, read[0], read[1]);
}

/* Gives h a field f, and `expire` then starts a TTL of BRIEF_MS that no push will announce. */
static void outlast_ttl(fixture *t, const char *expire, const expiring_read *reads, size_t count)
{
    client_run(t->other, "DEBUG SET-ACTIVE-EXPIRE 0");
    open_cache(t);
    uint64_t set_at_ms = 0;
    size_t cached = 0;
    for (uint64_t start_ms = now_ms(); cached < count;) {
        assert_true(keep_waiting(start_ms));
        client_run(t->other, "DEL h");
        client_run(t->other, "HSET h f v lasting w");
        client_run(t->other, expire, BRIEF_MS);
        set_at_ms = now_ms();
        assert_ok(l1_sync(t->cache));
        for (cached = 0; cached < count && is_cached(t, reads[cached]);)
            cached++;
    }
    wait_out(set_at_ms, BRIEF_MS);

    /* Were Redis to see the first read, its push would hide a fault in the others. */
    proxy_hold(t->proxy, TRACKING_REQUESTS);
    call *calls[8];
    for (size_t i = 0; i < count; i++)
        calls[i] = start_command(t->cache, reads[i][0]);
    proxy_release(t->proxy, TRACKING_REQUESTS);
    for (size_t i = 0; i < count; i++)
        assert_outcome(calls[i], reads[i][2]);
}

CASE_ON(ON_PLAIN, results_end_with_their_keys_ttl_though_no_push_comes)
{
    static const expiring_read reads[] = {{"HGET h f", "v", ABSENT},
                                          {"HVALS h", "[v w]", "[]"},
                                          {"EXISTS h", ":1", ":0"},
                                          {"TYPE h", "hash", "none"}};
    use_proxy(t);
    outlast_ttl(t, "PEXPIRE h %d", reads, COUNT_OF(reads));
}

CASE_ONCE(a_read_of_several_keys_ends_with_the_first_ttl)
{
    client_run(t->other, "DEBUG SET-ACTIVE-EXPIRE 0");
    client_run(t->other, "SET lasting v");
    open_cache(t);
    client_run(t->other, "SET brief v PX %d", BRIEF_MS);
    uint64_t set_at_ms = now_ms();
    assert_ok(l1_sync(t->cache));
    assert_ok(run_command(t->cache, "MGET lasting brief"));
    wait_out(set_at_ms, BRIEF_MS);
    assert_command(t->cache, "MGET lasting brief", "[v _]");
}

CASE_ONCE(max_age_ends_results_that_redis_would_keep)
{
    client_run(t->other, "HSET h f v");
    t->options.max_age_ms = BRIEF_MS;
    open_cache(t);
    cache_reply(t, "HVALS h", "[v]");
    uint64_t cached_at_ms = now_ms();
    /* Younger results of the same key do not prolong it. */
    for (int i = 0; now_ms() <= cached_at_ms + BRIEF_MS + 1; i++) {
        assert_hget(t->cache, "h", formatted("missing%d", i), ABSENT);
        keep_waiting(cached_at_ms);
    }
    client_run(t->other, "SWAPDB 0 1");
    assert_command(t->cache, "HVALS h", "[]");
}

static void need_field_ttls(fixture *t)
{
    if (!client_try(t->other, "HPTTL h FIELDS 1 f"))
        skip(); /* they came with Redis 7.4 and Valkey 9 */
}

CASE_ON(ON_PLAIN, reads_of_a_field_end_with_its_own_ttl)
{
    static const expiring_read reads[] = {{"HGET h f", "v", ABSENT},
                                          {"HMGET h lasting missing f", "[w _ v]", "[w _ _]"},
                                          {"HEXISTS h f", ":1", ":0"},
                                          {"HSTRLEN h f", ":1", ":0"}};
    need_field_ttls(t);
    use_proxy(t);
    outlast_ttl(t, "HPEXPIRE h %d FIELDS 1 f", reads, COUNT_OF(reads));
}

CASE_ONCE(reads_of_a_whole_hash_end_with_its_first_fields_ttl)
{
    static const char *const reads[][2] = {
        {"HGETALL h", "{lasting w}"}, {"HKEYS h", "[lasting]"}, {"HVALS h", "[w]"}};
    need_field_ttls(t);
    client_run(t->other, "DEBUG SET-ACTIVE-EXPIRE 0");
    open_cache(t);
    for (size_t i = 0; i < COUNT_OF(reads); i++) {
        client_run(t->other, "HSET h lasting w f v");
        client_run(t->other, "HPEXPIRE h %d FIELDS 1 lasting", HOUR_MS);
        client_run(t->other, "HPEXPIRE h %d FIELDS 1 f", BRIEF_MS);
        uint64_t set_at_ms = now_ms();
        assert_ok(l1_sync(t->cache));
        assert_ok(run_command(t->cache, reads[i][0]));
        wait_out(set_at_ms, BRIEF_MS);
        assert_command(t->cache, reads[i][0], reads[i][1]);
    }
}

CASE_ONCE(l1_hget_honours_a_fields_ttl_and_keeps_the_other_fields)
{
    need_field_ttls(t);
    client_run(t->other, "DEBUG SET-ACTIVE-EXPIRE 0");
    client_run(t->other, "HSET h f v lasting w");
    client_run(t->other, "HPEXPIRE h %d FIELDS 1 lasting", HOUR_MS);
    open_cache(t);
    client_run(t->other, "HPEXPIRE h %d FIELDS 1 f", BRIEF_MS);
    uint64_t set_at_ms = now_ms();
    assert_ok(l1_sync(t->cache));
    hget_text(t->cache, "h", "f");
    assert_ok(l1_sync(t->cache));
    assert_hget(t->cache, "h", "lasting", "w");
    wait_out(set_at_ms, BRIEF_MS);

    uint64_t hits = stats_of(t->cache).hits;
    assert_hget(t->cache, "h", "lasting", "w");
    assert_int_equal(stats_of(t->cache).hits, hits + 1);
    assert_hget(t->cache, "h", "f", ABSENT);
}

CASE_ON(ON_PLAIN, a_hash_whose_fields_expire_late_is_cached_whole)
{
    need_field_ttls(t);
    client_run(t->other, "HSET h f v lasting w");
    client_run(t->other, "HPEXPIRE h %d FIELDS 1 f", HOUR_MS);
    open_cache(t);
    assert_ok(run_command(t->cache, "HGETALL h"));
    assert_ok(run_command(t->cache, "HGETALL h"));
    assert_int_equal(stats_of(t->cache).hits, 1);
}

/* So that these paths are also covered where the installed Redis is older. */
static void open_on_a_mock(fixture *t, const char *version)
{
    use_mock(t);
    mock_reply(
        t->mock, "HELLO",
        formatted("%%3\r\n+server\r\n+redis\r\n+version\r\n+%s\r\n+proto\r\n:3\r\n", version));
    mock_reply(t->mock, "HMGET", "*2\r\n+v\r\n+w\r\n");
    mock_reply(t->mock, "HVALS", "*2\r\n+v\r\n+w\r\n");
    open_cache(t);
}

static void outlast_the_least_field_ttl(fixture *t, const char *version)
{
    static const char *const reads[] = {"HMGET h f g", "HVALS h"};
    open_on_a_mock(t, version);
    mock_reply(t->mock, "HPTTL", formatted("*2\r\n:-1\r\n:%d\r\n", BRIEF_MS));
    mock_reply(t->mock, "EVAL_RO", formatted(":%d\r\n", BRIEF_MS));
    for (size_t i = 0; i < COUNT_OF(reads); i++)
        cache_reply(t, reads[i], "[v w]");
    wait_out(now_ms(), BRIEF_MS);
    for (size_t i = 0; i < COUNT_OF(reads); i++)
        assert_false(is_hit(t->cache, reads[i], "[v w]"));
}

CASE_ONCE(the_least_ttl_that_the_server_gives_for_the_fields_counts)
{
    outlast_the_least_field_ttl(t, "7.4.0");
}

CASE_ONCE(so_it_does_on_a_valkey_that_calls_itself_redis)
{
    outlast_the_least_field_ttl(t, "7.2.4");
}

CASE_ON(ON_PLAIN, the_redis_of_that_version_has_no_field_ttls_and_is_cached)
{
    static const char *const reads[] = {"HMGET h f g", "HVALS h"};
    for (size_t i = 0; i < COUNT_OF(reads); i++) {
        open_on_a_mock(t, "7.2.4");
        mock_reply(t->mock, "HPTTL", "-ERR unknown command 'HPTTL', with args beginning with\r\n");
        mock_reply(t->mock, "EVAL_RO", "-ERR Unknown Redis command called from script\r\n");
        cache_reply(t, reads[i], "[v w]");
        close_caches(t);
    }
    assert_int_equal(log_count(&t->log, "warning: "), 0);
}

CASE_ON(ON_PLAIN, a_read_whose_ttls_are_refused_is_answered_but_not_kept)
{
    static const char *const refusals[][2] = {
        {"HPTTL", "HMGET h f g"}, {"EVAL_RO", "HVALS h"}, {"PTTL", "HVALS h"}};
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        open_on_a_mock(t, "7.4.0");
        mock_reply(t->mock, "EVAL_RO", ":-1\r\n");
        mock_reply(t->mock, refusals[i][0], "-NOPERM no\r\n");
        assert_command(t->cache, refusals[i][1], "[v w]");
        assert_false(is_hit(t->cache, refusals[i][1], "[v w]"));
        WAIT_UNTIL(log_count(&t->log, "cannot be cached") == i + 1);
        close_caches(t);
    }
}
