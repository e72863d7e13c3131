/* What each tracking mode asks of Redis. The runner checks the guarantees in all of them. */
#include "commands.h"

IN_EVERY_MODE;

static bool has_flag(const fixture *t, uint32_t flag)
{
    return (t->options.flags & flag) != 0;
}

static long long count_tracked_keys(fixture *t)
{
    return client_info(t->other, "tracking_total_keys");
}

CASE_ON(ON_PLAIN | UNSAMPLED, redis_is_asked_for_the_chosen_mode_and_never_for_noloop)
{
    open_through_proxy(t);
    put_in_l1(t, "k", "v");
    static const struct {
        const char *word;
        uint32_t flag;
    } words[] = {
        {"OPTIN", L1_TRACK_OPTIN}, {"YES", L1_TRACK_OPTIN}, {"OPTOUT", L1_TRACK_OPTOUT},
        {"BCAST", L1_TRACK_BCAST}, {"NOLOOP", 0},           {"REDIRECT", L1_TRACK_REDIRECT}};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        assert_int_equal(proxy_count_seen(t->proxy, TRACKING_REQUESTS, words[i].word) > 0,
                         has_flag(t, words[i].flag));
    assert_int_equal(count_tracked_keys(t), !is_bcast(t));
    assert_int_equal(client_find_id(t->other, "l1cache-reads") != 0, is_redirected(t));
}

static void read_past_l1(fixture *t)
{
    l1_read_options read = {.size = sizeof read, .flags = L1_READ_BYPASS};
    l1_command_options command = {.size = sizeof command, .flags = L1_READ_BYPASS};
    l1_value value;
    assert_status(l1_get_with(t->cache, l1_str("bypassed"), &read, &value), L1_NOT_FOUND);
    assert_string_equal(command_text_with(t->cache, "HLEN bypassed", &command), ":0");
    assert_get(t->cache, "out:1", ABSENT);
    assert_hget(t->cache, "out:2", "f", ABSENT);
    assert_command(t->cache, "TTL uncached", ":-2");
}

CASE_ON(ON_PLAIN | UNSAMPLED, reads_that_stay_out_of_l1_leave_the_next_one_tracked)
{
    static const char *const excluded[] = {"out:"};
    t->options.excluded_prefixes = excluded;
    t->options.excluded_prefix_count = 1;
    open_cache(t);
    read_past_l1(t);
    assert_int_equal(stats_of(t->cache).entries, 0);
    if (!has_flag(t, L1_TRACK_ALL))
        assert_int_equal(count_tracked_keys(t), 0);

    assert_true(is_read_into_l1(t->cache, "k", ABSENT));
    read_past_l1(t);
    cache_reply(t, "HLEN h", ":0");
    client_run(t->other, "SET k v");
    client_run(t->other, "HSET h f v");
    assert_ok(l1_sync(t->cache));
    assert_get(t->cache, "k", "v");
    assert_command(t->cache, "HLEN h", ":1");
}

CASE_ON(ON_PLAIN, an_excluded_prefix_prevails_over_an_included_one)
{
    static const char *const prefixes[] = {"user:", "item:hot:"};
    static const char *const outside[] = {"user:session:1", "user:session:", "item:hot:1",
                                          "user:*1"};
    static const char *const inside[] = {"user:1", "user:session", "user:t"};
    char borrowed[] = "user:session:";
    const char *excluded[] = {"item:", borrowed, "user:*", "item:hot:1:"};
    t->options.prefixes = prefixes;
    t->options.prefix_count = COUNT_OF(prefixes);
    t->options.excluded_prefixes = excluded;
    t->options.excluded_prefix_count = COUNT_OF(excluded);
    open_cache(t);
    borrowed[0] = '?';
    for (size_t i = 0; i < COUNT_OF(outside); i++) {
        assert_get(t->cache, outside[i], ABSENT);
        assert_peek(t->cache, outside[i], NOT_CACHED);
    }
    for (size_t i = 0; i < COUNT_OF(inside); i++)
        assert_true(is_read_into_l1(t->cache, inside[i], ABSENT));
}

CASE_ON(ON_PLAIN, options_that_make_no_sense_are_refused)
{
    static const uint32_t modes[] = {L1_TRACK_OPTIN, L1_TRACK_BCAST, L1_TRACK_ALL, L1_TRACK_OPTOUT};
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        for (size_t j = 0; j < i; j++) {
            t->options.flags = modes[i] | modes[j];
            assert_fails(try_open(t), L1_ERR_INVALID, "L1_TRACK_");
        }
    }
    t->options.flags = L1_TRACK_REDIRECT;
    t->options.excluded_prefix_count = 1;
    assert_fails(try_open(t), L1_ERR_INVALID, "excluded_prefixes");
    t->options.excluded_prefixes = (const char *const[]){NULL};
    assert_fails(try_open(t), L1_ERR_INVALID, "excluded_prefixes");
    t->options.excluded_prefix_count = 0;
    open_cache(t);
    put_in_l1(t, "k", "v");
}
