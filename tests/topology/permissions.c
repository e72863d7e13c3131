/* Each feature works with exactly the ACL that docs/operations.md gives it, and uses all of it. */
#include "nodes.h"
#include "writing.h"

#include <stdlib.h>

#define PAGE "docs/operations.md"
#define LOGIN "app:secret"

enum {
    LINE_SIZE = 512,
    MAX_ROWS = 32
};

typedef struct row {
    char feature[LINE_SIZE];
    char rules[LINE_SIZE];
} row;

static row rows[MAX_ROWS];
static size_t row_count;

/* Keeps what is in backquotes. A table has to escape the bar in a subcommand. */
static void read_row(const char *line)
{
    const char *bar = strstr(line + 1, " | ");
    if (!bar || !strchr(bar, '`'))
        return;
    assert_true(row_count < MAX_ROWS);
    row *added = memset(&rows[row_count++], 0, sizeof *added);
    memcpy(added->feature, line, (size_t)(bar - line));
    char *end = added->rules;
    bool quoted = false;
    for (const char *letter = bar; *letter; letter++) {
        quoted ^= *letter == '`';
        if (quoted && *letter != '\\')
            *end++ = (char)(*letter == '`' ? ' ' : *letter);
    }
}

static void read_table(void)
{
    FILE *page = fopen(PAGE, "re");
    assert_non_null(page);
    char line[LINE_SIZE];
    bool inside = false;
    for (row_count = 0; fgets(line, sizeof line, page);) {
        if (line[0] == '#')
            inside = strcmp(line, "## Permissions\n") == 0;
        else if (inside && line[0] == '|')
            read_row(line);
    }
    fclose(page);
    assert_true(row_count > 0);
}

/* The rules of the first row whose feature has the word, or of the very first for "". */
static const char *rules_for(const char *word)
{
    read_table();
    for (size_t i = 0; i < row_count; i++) {
        if (strstr(rows[i].feature, word))
            return rows[i].rules;
    }
    fail_msg(PAGE " has no permissions for '%s'", word);
    return "";
}

static void for_each_rule(redisContext *server, const char *word,
                          void (*action)(redisContext *server, const char *rule))
{
    char rules[LINE_SIZE];
    char *rest = NULL;
    snprintf(rules, sizeof rules, "%s", rules_for(word));
    for (char *rule = strtok_r(rules, " ", &rest); rule; rule = strtok_r(NULL, " ", &rest))
        action(server, rule);
}

static void allow(redisContext *server, const char *rule)
{
    client_run(server, "ACL SETUSER app %s", rule);
}

/* Redis 6.2 counts a subcommand under its command. */
static void assert_used(redisContext *server, const char *rule)
{
    if (rule[0] == '+' && client_count_calls(server, rule + 1) == 0 &&
        client_count_calls(server, formatted("%.*s", (int)strcspn(rule + 1, "|"), rule + 1)) == 0)
        fail_msg(PAGE " asks for %s, which was never used", rule);
}

static void grant(fixture *t, const char *word)
{
    for_each_rule(t->other, word, allow);
}

static void sign_in(fixture *t)
{
    client_run(t->other, "ACL SETUSER app on >secret ~app:* resetchannels");
    grant(t, "");
    if (t->shard_count > 1)
        grant(t, "Cluster");
    use_url(t, login_url(t, LOGIN));
    use_prefix(t, "app:");
    t->source_options.key_prefix = "app:meta:";
}

/* The command, key or channel that the ACL refused last, or "". */
static const char *last_denial(redisContext *server)
{
    redisReply *log = client_reply(server, "ACL LOG");
    assert_non_null(log);
    const char *denied = formatted("%s", log->elements ? log->element[0]->element[7]->str : "");
    freeReplyObject(log);
    return denied;
}

/* The library can get by without some commands, so success alone proves too little. */
static void assert_exact(redisContext *server, const char *word_or_null)
{
    assert_string_equal(last_denial(server), "");
    if (word_or_null)
        for_each_rule(server, word_or_null, assert_used);
}

/* The other client stays out of it, since Redis counts everyone's commands together. */
static void use_the_cache(fixture *t)
{
    assert_ok(l1_set(t->cache, l1_str("app:k"), l1_str("v1"), HOUR_MS));
    assert_ok(l1_sync(t->cache));
    assert_true(is_read_into_l1(t->cache, "app:k", "v1"));
    assert_ok(l1_del(t->cache, l1_str("app:k")));
    assert_get(t->cache, "app:k", ABSENT);
}

CASE_ON(ON_PLAIN, a_cache)
{
    sign_in(t);
    open_cache(t);
    use_the_cache(t);
    assert_exact(t->other, is_bcast(t) ? NULL : "");
    assert_get(t->cache, "theirs", "L1_ERR_AUTH");
    assert_true(mentions(l1_last_error(), "NOPERM"));
}

CASE_ON(ON_PLAIN, a_third_connection_and_reading_back_need_no_more)
{
    t->options.flags |= L1_TRACK_REDIRECT | L1_KEEP_OWN_WRITES | L1_REFILL_HOT_KEYS;
    sign_in(t);
    open_cache(t);
    use_the_cache(t);
    assert_exact(t->other, NULL);
}

CASE_ON(ON_PLAIN, hashes)
{
    client_run(t->other, "HSET app:h f v");
    sign_in(t);
    client_run(t->other, "ACL SETUSER app +hget +hgetall");
    bool has_field_ttls = client_try(t->other, "HEXPIRE app:h 3600 FIELDS 1 f");
    if (has_field_ttls)
        grant(t, "Hashes");
    open_cache(t);
    for (int pass = 0; pass < 2; pass++) {
        l1_value values[2];
        assert_ok(l1_hget(t->cache, l1_str("app:h"), l1_str("f"), &values[0]));
        assert_ok(l1_hgetall(t->cache, l1_str("app:h"), &values[1]));
        release_all(values, COUNT_OF(values));
    }
    assert_int_equal(stats_of(t->cache).hits, 2);
    assert_exact(t->other, has_field_ttls ? "Hashes" : NULL);
}

CASE_ON(ON_PLAIN, another_database)
{
    sign_in(t);
    grant(t, "database");
    add_parameter(t, "db=2");
    open_cache(t);
    use_the_cache(t);
    assert_exact(t->other, "database");
}

CASE_ON(ON_CLUSTER, a_cluster)
{
    sign_in(t);
    open_cache(t);
    use_the_cache(t);
    assert_done(t,
                cluster_begin_move(t->deployment, slot_for(t, "app:x"), stranger_to(t, "app:x")));
    assert_get(t->cache, "app:x", ABSENT);
    assert_exact(t->other, "Cluster");
}

CASE_ON(ON_SENTINEL, sentinels)
{
    redis_server *sentinel = t->deployment->sentinels;
    client_run(direct(sentinel), "ACL SETUSER app on >watching resetchannels");
    for_each_rule(direct(sentinel), "Sentinel", allow);
    sign_in(t);
    use_url(t, formatted("redis+sentinel://" LOGIN "@127.0.0.1:%d/" SERVICE_NAME, sentinel->port));
    add_parameter(t, "sentinel_user=app&sentinel_password=watching");
    open_cache(t);
    use_the_cache(t);
    assert_string_equal(last_denial(t->other), "");
    /* A Sentinel does not count commands. */
    WAIT_UNTIL(strstr(client_text(direct(sentinel), "CLIENT LIST"), " sub=1 "));
    assert_string_equal(last_denial(direct(sentinel)), "");
}

static void open_signed_in_source(fixture *t, const char *feature)
{
    sign_in(t);
    grant(t, "source");
    grant(t, feature);
    origin_put(&t->origin, "app:k", "v1");
    open_source(t);
}

static void use_the_source(fixture *t)
{
    assert_read(t->source, "app:k", "v1");
    await_hit(t, "app:k", "v1");
    assert_read(t->source, "app:none", ABSENT);
    assert_ok(invalidate(t->source, "app:k"));
    assert_read(t->source, "app:k", "v1");
    assert_int_equal(source_stats(t->source).offline_loads, 0);
}

CASE_ON(ON_PLAIN | ON_CLUSTER, a_source)
{
    t->source_options.lease_ms = BRIEF_MS;
    t->source_options.stale_ms = HOUR_MS;
    open_signed_in_source(t, "source");
    use_the_source(t);
    l1_load *ticket = take_ticket(t->source, "app:slow");
    WAIT_UNTIL(client_count_calls(t->other, "pexpire") > 0 || *last_denial(t->other));
    l1_ticket_abandon(ticket);
    assert_exact(t->other, "source");
}

CASE_ON(ON_PLAIN, a_rate_limit)
{
    t->source_options.max_loads_per_second = 1000;
    open_signed_in_source(t, "max_loads_per_second");
    use_the_source(t);
    assert_exact(t->other, "max_loads_per_second");
}

CASE_ON(ON_PLAIN, a_filter)
{
    t->source_options.filter_keys = 1000;
    open_signed_in_source(t, "filter");
    for (int round = 0; round < 2; round++) {
        l1_rebuild *rebuild = NULL;
        l1_bytes added = l1_str("app:added");
        assert_ok(l1_rebuild_begin(t->source, &rebuild));
        assert_ok(l1_rebuild_add(rebuild, l1_str("app:k")));
        assert_ok(l1_source_filter_add(t->source, &added, 1));
        assert_ok(l1_rebuild_commit(rebuild));
    }
    use_the_source(t);
    assert_false(l1_source_may_exist(t->source, l1_str("app:none")));
    assert_exact(t->other, "filter");
}

CASE_ON(ON_PLAIN, write_through)
{
    use_write_through(t);
    open_signed_in_source(t, "source");
    assert_ok(put(t->source, "app:k", "v2"));
    assert_stored(t, "app:k", "v2");
    assert_ok(put(t->source, "app:k", ABSENT));
    assert_int_equal(source_stats(t->source).cache_write_failures, 0);
    assert_string_equal(last_denial(t->other), "");
}

static bool count_write(void *count, const l1_write *write, const char *reason)
{
    (void)write;
    (void)reason;
    ++*(size_t *)count;
    return true;
}

CASE_ON(ON_PLAIN | ON_CLUSTER, write_behind)
{
    use_write_behind(t);
    open_signed_in_source(t, "write-behind");
    assert_ok(put(t->source, "app:k", "v2"));
    assert_increment(t->source, "app:n", INT64_MAX, "9223372036854775807");
    assert_flushes(t->source);
    assert_row(t, "app:k", "v2");

    assert_ok(put(t->source, "app:k", ILLEGAL));
    assert_status(l1_source_flush(t->source, 0), L1_ERR_ORIGIN);
    size_t listed = 0;
    assert_ok(l1_source_list_set_aside(t->source, count_write, &listed));
    assert_int_equal(listed, 1);
    t->origin.lenient = true;
    assert_ok(l1_source_retry_set_aside(t->source, NULL, 0));
    assert_flushes(t->source);
    assert_int_equal(backlog_of(t->source).pending, 0);
    assert_exact(t->other, "write-behind");
}

/* The backlog takes the key as an argument, which the ACL does not look at. */
CASE_ON(ON_PLAIN | ON_CLUSTER, write_behind_accepts_no_write_to_a_forbidden_key)
{
    use_write_behind(t);
    t->source_options.flags |= L1_DELETE_ON_PUT;
    open_signed_in_source(t, "write-behind");
    assert_status(put(t->source, "theirs", "v2"), L1_ERR_AUTH);
    assert_status(put(t->source, "theirs", ABSENT), L1_ERR_AUTH);
    assert_increment(t->source, "theirs", 1, "L1_ERR_AUTH");
    assert_int_equal(backlog_of(t->source).pending, 0);
}

CASE_ON(ON_SENTINEL, waiting_for_replicas)
{
    use_write_behind(t);
    t->source_options.min_replicas = 1;
    grant(t, "write-behind");
    open_signed_in_source(t, "min_replicas");
    assert_ok(put(t->source, "app:k", "v2"));
    assert_exact(t->other, "min_replicas");
}

CASE_ON(ON_PLAIN, tags)
{
    use_tags(t);
    open_signed_in_source(t, "tags");
    origin_put(&t->origin, "app:k#red", "v1");
    assert_read(t->source, "app:k#red", "v1");
    /* Keys leave a tag's list in two ways: once they are due, and once they are found gone. */
    redisReply *lists = client_reply(t->other, "KEYS app:meta:*red");
    assert_int_equal(lists->elements, 1);
    client_run(t->other, "ZADD %s 1 app:overdue", lists->element[0]->str);
    freeReplyObject(lists);
    assert_read(t->source, "app:none#red", ABSENT);
    WAIT_UNTIL(client_count_calls(t->other, "exists") > 0 || *last_denial(t->other));
    assert_ok(l1_source_invalidate_tag(t->source, l1_str("red"), 0));
    assert_stored(t, "app:k#red", NOTHING);
    assert_exact(t->other, "tags");
}

CASE_ON(ON_PLAIN, invalidation_by_prefix)
{
    open_signed_in_source(t, "invalidate_prefix");
    assert_read(t->source, "app:k", "v1");
    assert_ok(l1_source_invalidate_prefix(t->source, l1_str("app:k"), 0));
    assert_stored(t, "app:k", NOTHING);
    assert_exact(t->other, "invalidate_prefix");
}

static void count_finding(void *count, const l1_finding *finding)
{
    (void)finding;
    ++*(size_t *)count;
}

CASE_ON(ON_PLAIN, the_server_check)
{
    sign_in(t);
    grant(t, "l1_check_server");
    size_t findings = 0;
    assert_ok(l1_check_server(open_cache(t), 0, count_finding, &findings));
    assert_true(findings > 0);
    /* BCAST has no tracking table to ask about. */
    assert_exact(t->other, is_bcast(t) ? NULL : "l1_check_server");
}

CASE_ON(ON_PLAIN, every_row_of_the_table_has_a_case)
{
    (void)t;
    static const char *const words[] = {"",
                                        "database",
                                        "Cluster",
                                        "Sentinel",
                                        "source",
                                        "max_loads_per_second",
                                        "filter",
                                        "write-behind",
                                        "min_replicas",
                                        "tags",
                                        "invalidate_prefix",
                                        "l1_check_server",
                                        "Hashes"};
    bool covered[MAX_ROWS] = {false};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        const char *rules = rules_for(words[i]);
        for (size_t j = 0; j < row_count; j++)
            covered[j] |= rules == rows[j].rules;
    }
    for (size_t i = 0; i < row_count; i++) {
        if (!covered[i])
            fail_msg("no case runs with the permissions for '%s'", rows[i].feature);
    }
}
