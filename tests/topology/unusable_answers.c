/* Maps, redirections and Sentinels' answers that are garbled, incomplete or lead nowhere. */
#include "commands.h"
#include "mock_nodes.h"
#include "sources.h"

static l1_status get_briefly(fixture *t, const char *key)
{
    l1_read_options how = read_options(0, BRIEF_MS);
    l1_value value;
    l1_status status = l1_get_with(t->cache, l1_str(key), &how, &value);
    l1_release(&value);
    return status;
}

CASE_ONCE(a_map_that_cannot_be_used_fails_the_open_with_the_reason)
{
    static const struct {
        const char *rest_of_line;
        l1_status status;
        const char *cause;
    } maps[] = {
        {"master - 0 0 soon connected 0-16383", L1_ERR_SERVER, "cannot read this line"},
        {"master - 0 0 1 connected 16384", L1_ERR_SERVER, "cannot read this line"},
        {"master - 0 0 1 connected 9-3", L1_ERR_SERVER, "cannot read this line"},
        {"master - 0 0 1 connected 0-16383 5", L1_ERR_SERVER, "cannot read this line"},
        {"master - 0 0 1 connected ", L1_ERR_UNAVAILABLE, "no slots assigned"},
        {"master,fail? - 0 0 1 connected 0-16383", L1_ERR_UNAVAILABLE, "the cluster is down"},
    };
    start_mock_cluster(t, "127.0.0.1", USUAL_STORY);
    for (size_t i = 0; i < COUNT_OF(maps); i++) {
        mock_reply_text(mock_node(FIRST), "CLUSTER NODES",
                        formatted("id 127.0.0.1:%d@1 %s\n", port_of(LAST), maps[i].rest_of_line));
        assert_fails(try_open(t), maps[i].status, maps[i].cause);
    }
    mock_reply(mock_node(FIRST), "CLUSTER NODES", "*1\r\n+line\r\n");
    assert_fails(try_open(t), L1_ERR_SERVER, "unexpected reply to CLUSTER NODES");
}

static void tell_everyone(story told)
{
    for (role teller = 0; teller < ROLE_COUNT; teller++)
        tell(teller, told);
}

CASE_ONCE(a_slot_that_nobody_serves_fails_only_its_own_keys_until_somebody_does)
{
    start_mock_cluster(t, "127.0.0.1", USUAL_STORY);
    t->options.flags |= L1_FAIL_FAST;
    open_source(t);
    WAIT_UNTIL(is_read_into_l1(t->cache, "k", "middle"));

    story gapped = USUAL_STORY;
    gapped.middle_slots = "5000-7000 8000-9999";
    tell_everyone(gapped);
    assert_ok(l1_sync(t->cache));
    assert_get(t->cache, "k", UNAVAILABLE);
    assert_fails(set_text(t->cache, "k", "v"), L1_ERR_UNAVAILABLE, "serves slot " SLOT_OF_K);
    assert_get(t->cache, "b", "first");
    origin_put(&t->origin, "k", "from the origin");
    assert_read(t->source, "k", "from the origin");

    tell_everyone(USUAL_STORY);
    assert_ok(l1_sync(t->cache));
    assert_get(t->cache, "k", "middle");
}

CASE_ONCE(a_redirection_that_cannot_be_read_is_the_calls_error)
{
    start_mock_cluster(t, "127.0.0.1", USUAL_STORY);
    open_cache(t);
    mock_reply_once(mock_node(MIDDLE), "GET", "-MOVED " SLOT_OF_K " nowhere\r\n");
    assert_get(t->cache, "k", "L1_ERR_SERVER");
    assert_true(mentions(l1_last_error(), "MOVED " SLOT_OF_K " nowhere"));
    assert_get(t->cache, "k", "middle");
}

static void redirect(role from, const char *word, role to)
{
    mock_reply(mock_node(from), "GET",
               formatted("-%s " SLOT_OF_K " 127.0.0.1:%d\r\n", word, port_of(to)));
}

CASE_ONCE(a_redirection_may_lead_to_a_node_that_no_map_has_yet)
{
    start_mock_cluster(t, "127.0.0.1", USUAL_STORY);
    redirect(MIDDLE, "ASK", HEIR);
    assert_get(open_cache(t), "k", "heir");
    assert_peek(t->cache, "k", NOT_CACHED);
}

CASE_ONCE(redirections_that_go_round_in_a_circle_end_at_the_timeout_with_the_cause)
{
    start_mock_cluster(t, "127.0.0.1", USUAL_STORY);
    redirect(MIDDLE, "MOVED", LAST);
    redirect(LAST, "MOVED", MIDDLE);
    open_cache(t);
    /* A request gives up just before its caller would, and a stalled machine can miss that. */
    WAIT_UNTIL(get_briefly(t, "k") != L1_ERR_TIMEOUT);
    assert_true(mentions(l1_last_error(), "agree on their slots"));
}

CASE_ONCE(a_command_that_cannot_revoke_its_keys_lease_is_not_sent)
{
    start_mock_cluster(t, "127.0.0.1", USUAL_STORY);
    t->options.flags |= L1_FAIL_FAST;
    open_cache(t);
    mock_reply(mock_node(MIDDLE), "", "-LOADING Redis is loading the dataset\r\n");
    mock_reply_once(mock_node(MIDDLE), "GETDEL", "$4\r\nonce\r\n");
    assert_fails(run_command(t->cache, "GETDEL k"), L1_ERR_UNAVAILABLE, "LOADING");

    /* A user who may not write companions cannot have any, so then there is nothing to revoke. */
    mock_reply(mock_node(MIDDLE), "", "-NOPERM no permissions to access a key\r\n");
    assert_command(t->cache, "GETDEL k", "once");
}

CASE_ONCE(a_command_for_every_primary_fails_if_one_refuses_or_none_is_known)
{
    start_mock_cluster(t, "127.0.0.1", USUAL_STORY);
    open_cache(t);
    mock_reply(mock_node(MIDDLE), "FLUSHALL", "-ERR not today\r\n");
    assert_fails(run_command(t->cache, "FLUSHALL"), L1_ERR_SERVER, "not today");

    keep_quiet(FIRST);
    t->options.flags |= L1_OPEN_OFFLINE;
    l1_cache *offline = open_cache(t);
    assert_fails(run_command(offline, "FLUSHALL"), L1_ERR_UNAVAILABLE, "LOADING");
    assert_fails(run_command(offline, "DBSIZE"), L1_ERR_UNAVAILABLE, "LOADING");
    assert_int_equal(stats_of(offline).primaries, 0);
}

CASE_ONCE(a_server_that_comes_back_in_cluster_mode_is_refused)
{
    use_mock(t);
    open_through_proxy(t);
    assert_get(t->cache, "k", "mock");
    mock_reply(t->mock, "HELLO", "%1\r\n+mode\r\n+cluster\r\n");
    proxy_cut(t->proxy, ALL_LANES);
    await_get(t->cache, "k", "L1_ERR_SERVER");
    assert_true(mentions(l1_last_error(), "cluster mode; open the cache again"));
}

/* ---- Sentinels ---- */

static void start_one_sentinel(fixture *t)
{
    start_mock_nodes();
    name_primary(FIRST, MIDDLE, 1);
    use_url(t, formatted("redis+sentinel://127.0.0.1:%d/" SERVICE_NAME, port_of(FIRST)));
}

CASE_ONCE(a_sentinel_that_gives_no_usable_address_fails_the_open)
{
    static const char *const addresses[][2] = {
        {"*0\r\n", "names no primary"},
        {"*1\r\n+127.0.0.1\r\n", "names no primary"},
        {"*2\r\n+127.0.0.1\r\n+0\r\n", "unexpected reply"},
        {"*2\r\n+127.0.0.1\r\n+http\r\n", "unexpected reply"},
    };
    start_one_sentinel(t);
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        mock_reply(mock_node(FIRST), "SENTINEL GET-MASTER-ADDR-BY-NAME", addresses[i][0]);
        assert_fails(try_open(t), L1_ERR_SERVER, addresses[i][1]);
    }
}

CASE_ONCE(a_write_that_a_demoted_primary_refuses_waits_for_its_successor)
{
    start_one_sentinel(t);
    open_cache(t);
    mock_reply(mock_node(MIDDLE), "SET",
               "-READONLY You can't write against a read only replica.\r\n");
    call *writer = start_set(t->cache, "k", "v");
    assert_ok(l1_sync(t->cache));
    assert_false(call_has_ended(writer));
    name_primary(FIRST, HEIR, 2);
    assert_outcome(writer, SUCCEEDED);
    assert_get(t->cache, "k", "heir");
}
