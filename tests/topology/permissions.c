/* Each feature works with exactly the ACL that docs/operations.md gives it, and uses all of it. */
#include "nodes.h"
#include "sources.h"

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
    static const char *const prefixes[] = {"app:"};
    client_run(t->other, "ACL SETUSER app on >secret ~app:* resetchannels");
    grant(t, "");
    if (t->shard_count > 1)
        grant(t, "Cluster");
    use_url(t, login_url(t, LOGIN));
    t->options.prefixes = prefixes;
    t->options.prefix_count = 1;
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
static void assert_exact(redisContext *server, const char *word)
{
    assert_string_equal(last_denial(server), "");
    for_each_rule(server, word, assert_used);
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
    if (!is_bcast(t))
        assert_exact(t->other, "");
    assert_string_equal(last_denial(t->other), "");
    assert_get(t->cache, "theirs", "L1_ERR_AUTH");
    assert_true(mentions(l1_last_error(), "NOPERM"));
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

CASE_ON(ON_PLAIN, every_row_of_the_table_has_a_case)
{
    (void)t;
    static const char *const words[] = {
        "", "database", "Cluster", "Sentinel", "source", "max_loads_per_second", "filter"};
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
