/* l1_check_server: each finding, the set-ups that have none, and servers that tell little. */
#include "sources.h"

#include <ctype.h>
#include <stdio.h>

enum {
    KINDS = L1_FINDING_EVICTS_TAGS + 1
};

#define FOUND(name) (1U << L1_FINDING_##name)

typedef struct report {
    unsigned kinds;
    size_t counts[KINDS];
    char remedies[KINDS][512];
    char server[128];
    bool malformed;
} report;

static bool is_printable(const char *text)
{
    const char *end = text;
    while (isprint((unsigned char)*end))
        end++;
    return end > text && *end == '\0';
}

static void note(void *context, const l1_finding *finding)
{
    report *found = context;
    found->malformed |= !is_printable(finding->server) || !is_printable(finding->problem) ||
                        !is_printable(finding->remedy);
    found->kinds |= 1U << finding->kind;
    found->counts[finding->kind]++;
    snprintf(found->remedies[finding->kind], sizeof found->remedies[0], "%s", finding->remedy);
    snprintf(found->server, sizeof found->server, "%s", finding->server);
}

static report check(fixture *t, uint32_t source_flags, unsigned expected_kinds)
{
    report found = {0};
    assert_ok(l1_check_server(t->cache, source_flags, note, &found));
    assert_false(found.malformed);
    assert_int_equal(found.kinds, expected_kinds);
    return found;
}

static void assert_advises(fixture *t, uint32_t source_flags, l1_finding_kind only,
                           const char *words)
{
    report found = check(t, source_flags, 1U << only);
    assert_true(mentions(found.remedies[only], words));
}

static void limit_memory(fixture *t, const char *policy)
{
    client_run(t->other, "CONFIG SET maxmemory 1gb");
    client_run(t->other, "CONFIG SET maxmemory-policy %s", policy);
}

CASE_ON(ON_ONE_SERVER, a_sound_server_has_no_findings_and_is_not_changed)
{
    limit_memory(t, "allkeys-lru");
    client_run(t->other, "SET k v1");
    long long changes = client_info(t->other, "rdb_changes_since_last_save");
    open_cache(t);
    check(t, 0, 0);
    check(t, L1_NO_JITTER | L1_DELETE_ON_PUT, 0);
    assert_int_equal(client_info(t->other, "rdb_changes_since_last_save"), changes);
}

CASE_ON(ON_ONE_SERVER, noeviction_is_a_finding)
{
    limit_memory(t, "noeviction");
    open_cache(t);
    assert_advises(t, 0, L1_FINDING_NO_EVICTION, "allkeys-l");
    assert_advises(t, L1_USE_TAGS, L1_FINDING_NO_EVICTION, "below maxmemory");
    report found = check(t, L1_WRITE_BEHIND, FOUND(NO_EVICTION) | FOUND(NO_PERSISTENCE));
    assert_true(mentions(found.remedies[L1_FINDING_NO_EVICTION], "volatile-lru"));
}

CASE_ON(ON_ONE_SERVER, a_volatile_policy_is_a_finding_only_with_keys_that_lack_ttls)
{
    limit_memory(t, "volatile-lru");
    open_cache(t);
    check(t, 0, 0);
    client_run(t->other, "SET k1 v1 PX %d", HOUR_MS);
    check(t, 0, 0);
    keys_create(t->other, "endless", 100, 8);
    assert_advises(t, 0, L1_FINDING_KEYS_WITHOUT_TTL, "TTL");
    report found = check(t, L1_WRITE_BEHIND, FOUND(KEYS_WITHOUT_TTL) | FOUND(NO_PERSISTENCE));
    assert_null(strstr(found.remedies[L1_FINDING_KEYS_WITHOUT_TTL], "allkeys"));
}

CASE_ON(ON_PLAIN, keys_in_other_databases_count_too)
{
    limit_memory(t, "volatile-ttl");
    client_run(t->other, "SELECT 12");
    keys_create(t->other, "endless", 100, 8);
    open_cache(t);
    check(t, 0, FOUND(KEYS_WITHOUT_TTL));
}

CASE_ON(ON_UNSHARDED, a_tracking_table_is_full_from_nine_tenths)
{
    limit_memory(t, "allkeys-lru");
    client_run(t->other, "CONFIG SET tracking-table-max-keys 100");
    open_cache(t);
    bool uses_table = !is_bcast(t);
    t->options.flags = L1_TRACK_OPTIN;
    l1_cache *reader = open_cache(t);
    key_set set = keys_create(t->other, "k", 89, 8);
    assert_reads_all(reader, &set);
    check(t, 0, 0);
    assert_get(reader, "ninetieth", ABSENT);
    if (uses_table)
        assert_advises(t, 0, L1_FINDING_TRACKING_TABLE_FULL, "tracking-table-max-keys");
    else
        check(t, 0, 0);
    client_run(t->other, "CONFIG SET tracking-table-max-keys 0");
    check(t, 0, 0);
}

CASE_ON(ON_PLAIN, write_behind_needs_persistence_and_a_policy_that_spares_it)
{
    limit_memory(t, "volatile-lru");
    open_cache(t);
    assert_advises(t, L1_WRITE_BEHIND, L1_FINDING_NO_PERSISTENCE, "appendonly");
    client_run(t->other, "CONFIG SET appendonly yes");
    WAIT_UNTIL(client_info(t->other, "aof_rewrite_in_progress") == 0);
    check(t, L1_WRITE_BEHIND, 0);
    limit_memory(t, "allkeys-lfu");
    assert_advises(t, L1_WRITE_BEHIND, L1_FINDING_EVICTS_WRITES, "noeviction");
}

CASE_ON(ON_ONE_SERVER, tags_need_a_server_that_does_not_evict)
{
    limit_memory(t, "volatile-lru");
    open_cache(t);
    check(t, L1_USE_TAGS, FOUND(EVICTS_TAGS));
    client_run(t->other, "CONFIG SET maxmemory 0");
    check(t, L1_USE_TAGS, FOUND(NO_MAXMEMORY));
}

CASE_ON(ON_ONE_SERVER, it_works_where_config_is_forbidden_and_says_when_info_is)
{
    limit_memory(t, "allkeys-lru");
    client_run(t->other, "ACL SETUSER app on >secret ~* +@all -config");
    t->options.url = login_url(t, "app:secret");
    open_cache(t);
    check(t, L1_WRITE_BEHIND, FOUND(EVICTS_WRITES) | FOUND(NO_PERSISTENCE));
    client_run(t->other, "ACL SETUSER app -info");
    report found = {0};
    assert_fails(l1_check_server(t->cache, 0, note, &found), L1_ERR_AUTH, "INFO");
    assert_int_equal(found.kinds, 0);
}

CASE_ON(ON_PLAIN, without_config_the_table_has_its_default_size_and_a_failing_aof_is_seen)
{
    use_mock(t);
    mock_reply(t->mock, "CONFIG", "-ERR unknown command 'CONFIG'\r\n");
    open_cache(t);
    mock_reply_text(t->mock, "INFO",
                    "# Memory\r\nmaxmemory:1000000\r\nmaxmemory_policy:volatile-lru\r\n"
                    "aof_enabled:1\r\naof_last_write_status:err\r\ntracking_total_keys:950000\r\n");
    check(t, L1_WRITE_BEHIND,
          (is_bcast(t) ? 0 : FOUND(TRACKING_TABLE_FULL)) | FOUND(NO_PERSISTENCE));

    /* What a server hides is not a finding. */
    mock_reply_text(t->mock, "INFO", "# Server\r\nredis_version:7.0.0\r\n");
    check(t, 0, 0);
}

CASE(bad_arguments_and_a_silent_server_are_errors)
{
    report found = {0};
    open_impatient_cache(t);
    assert_invalid(l1_check_server(NULL, 0, note, &found));
    assert_invalid(l1_check_server(t->cache, 0, NULL, NULL));
    assert_fails(l1_check_server(t->cache, L1_TRACK_BCAST, note, &found), L1_ERR_INVALID, "flag");
    pause_server(t);
    l1_status status = l1_check_server(t->cache, 0, note, &found);
    resume_server(t);
    assert_status(status, L1_ERR_TIMEOUT);
    assert_int_equal(found.kinds, 0);
}

CASE(every_primary_without_maxmemory_is_named)
{
    client_run(t->other, "CONFIG SET maxmemory-policy allkeys-lru");
    open_cache(t);
    report found = check(t, 0, FOUND(NO_MAXMEMORY));
    assert_int_equal(found.counts[L1_FINDING_NO_MAXMEMORY], t->shard_count);
    assert_true(mentions(found.remedies[L1_FINDING_NO_MAXMEMORY], "maxmemory"));
    assert_true(mentions(found.server, "127.0.0.1:"));
}
