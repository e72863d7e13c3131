/* l1_render_metrics, checked by Prometheus's own promtool. */
#include "sources.h"

#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static l1_value render(fixture *t)
{
    l1_value text;
    assert_ok(l1_render_metrics(t->caches, t->cache_count, &text));
    assert_int_equal(strlen(text.data), text.len);
    return text;
}

/* It prints its complaints, and fails on a fault of style as on one of syntax. */
static bool promtool_accepts(const void *text, size_t len)
{
    int input = memfd_create("metrics", MFD_CLOEXEC);
    assert_int_equal(pwrite(input, text, len, 0), len);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    char words[][16] = {"promtool", "check", "metrics"};
    char *arguments[] = {words[0], words[1], words[2], NULL};
    pid_t child;
    int error = posix_spawnp(&child, words[0], &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(input);
    if (error)
        fail_msg("cannot run promtool, of the package prometheus: %s", strerror(error));
    int status = -1;
    waitpid(child, &status, 0);
    return status == 0;
}

/* The value on the first line that has both texts, or -1. */
static double sample(const l1_value *text, const char *name, const char *labels)
{
    for (const char *line = text->data; *line; line += strcspn(line, "\n") + 1) {
        const char *copy = formatted("%.*s", (int)strcspn(line, "\n"), line);
        if (*line != '#' && strstr(copy, name) && strstr(copy, labels))
            return strtod(strrchr(copy, ' '), NULL);
    }
    return -1;
}

CASE_ONCE(promtool_accepts_several_caches_and_sources_with_awkward_names)
{
    static const char *const names[][2] = {
        {"plain", "\"plain\""},
        {"a\"b\\c\nd", "\"a\\\"b\\\\c\\nd\""},
        {"x\"} 1\n# %s%n", "\"x\\\"} 1\\n# %s%n\""},
        {"caf\xc3\xa9", "\"caf\xc3\xa9\""},
        {"not UTF-8: \xff\xc3", "\"not UTF-8: \\\\xff\\\\xc3\""},
        {"stray \x80", "\"stray \\\\x80\""},
        {"overlong \xc0\xaf", "\"overlong \\\\xc0\\\\xaf\""},
        {"surrogate \xed\xa0\x80", "\"surrogate \\\\xed\\\\xa0\\\\x80\""},
        {"too high \xf4\x90\x80\x80", "\"too high \\\\xf4\\\\x90\\\\x80\\\\x80\""},
        {"\xf0\x9f\x98\x80", "\"\xf0\x9f\x98\x80\""}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        t->options.name = names[i][0];
        l1_cache *cache = open_cache(t);
        t->source_options.name = names[i][0];
        assert_ok(try_open_source(t, cache));
        assert_read(t->sources[t->source_count - 1], "row:1", "row:1");
    }
    l1_value text = render(t);
    for (size_t i = 0; i < t->cache_count; i++)
        assert_true(sample(&text, "hits_total", names[i][1]) >= 0);
    assert_true(promtool_accepts(text.data, text.len));
    l1_release(&text);
}

CASE_ON(ON_PLAIN, each_cache_and_source_has_its_own_figures)
{
    open_source(t);
    char name[] = "second";
    t->options.name = name;
    l1_cache *second = open_cache(t);
    name[0] = '?';
    for (int i = 0; i < 8; i++)
        assert_get(second, "k", ABSENT);
    assert_read(t->source, "row:1", "row:1");
    assert_read(t->source, "row:2", "row:2");

    l1_value text = render(t);
    assert_true(sample(&text, "l1cache_hits_total", "\"second\"") == 7);
    assert_true(sample(&text, "l1cache_misses_total", "\"second\"") == 1);
    assert_true(sample(&text, "l1cache_hits_total", "\"default\"") ==
                (double)stats_of(t->cache).hits);
    assert_true(sample(&text, "source_loads_total", "\"test\"") == 2);
    l1_release(&text);
}

CASE_ON(ON_PLAIN, a_histogram_is_cumulative_and_in_seconds)
{
    key_set set = keys_create(t->other, "k", 50, 8);
    open_cache(t);
    assert_reads_all(t->cache, &set);
    l1_histogram latency = stats_of(t->cache).miss_latency;
    l1_value text = render(t);

    uint64_t total = 0;
    size_t index = 0;
    for (const char *line = text.data; (line = strstr(line, "_seconds_bucket{")); line++, index++) {
        char *end;
        double bound = strtod(strstr(line, "le=\"") + strlen("le=\""), &end);
        if (index < L1_HISTOGRAM_BUCKETS) {
            assert_int_equal((uint64_t)(bound * 1e6 + 0.5), UINT64_C(16) << index);
            total += latency.buckets[index];
        }
        assert_int_equal(strtoull(strchr(end, ' '), NULL, 10), total);
    }
    assert_int_equal(index, L1_HISTOGRAM_BUCKETS + 1);
    assert_true(sample(&text, "_seconds_count", "") == 50);
    assert_int_equal((uint64_t)(sample(&text, "_seconds_sum", "") * 1e6 + 0.5), latency.sum_us);
    l1_release(&text);
}

static void open_and_close_sources_or_render(void *context, size_t index)
{
    fixture *t = context;
    for (int round = 0; round < 30; round++) {
        l1_source *source = NULL;
        l1_value text = {0};
        if (index == 0 ? l1_source_open(t->cache, &t->source_options, &source) != L1_OK
                       : l1_render_metrics(&t->cache, 1, &text) != L1_OK)
            abort();
        l1_source_close(source);
        l1_release(&text);
    }
}

CASE_ON(ON_PLAIN, sources_may_come_and_go_meanwhile)
{
    open_cache(t);
    run_threads(3, open_and_close_sources_or_render, t);
    l1_value text = render(t);
    assert_null(strstr(text.data, "\"test\""));
    l1_release(&text);
}

CASE_ON(ON_PLAIN, two_sources_of_one_name_give_no_series_twice)
{
    open_source(t);
    assert_ok(try_open_source(t, t->cache));
    l1_value text = render(t);
    assert_true(sample(&text, "source_loads_total", "copy=\"2\"") == 0);
    for (const char *line = text.data; *line; line += strcspn(line, "\n") + 1) {
        const char *series = formatted("\n%.*s}", (int)strcspn(line, "}\n"), line);
        if (*line != '#' && strstr(line, series))
            fail_msg("this is there twice: %s", series);
    }
    l1_release(&text);
}

CASE_ON(ON_PLAIN, rendering_never_waits_for_redis)
{
    open_source(t);
    pause_server(t);
    uint64_t start_ms = now_ms();
    l1_value text = render(t);
    assert_true(now_ms() - start_ms < PATIENCE_MS);
    assert_true(sample(&text, "source_loads_total", "\"test\"") == 0);
    l1_release(&text);
    resume_server(t);
}

CASE_ON(ON_PLAIN, bad_arguments_are_refused)
{
    l1_cache *caches[] = {open_cache(t), open_cache(t), NULL};
    l1_value text;
    assert_fails(l1_render_metrics(caches, 2, &text), L1_ERR_INVALID, "name");
    assert_null(text.data);
    assert_status(l1_render_metrics(caches + 1, 2, &text), L1_ERR_INVALID);
    assert_status(l1_render_metrics(NULL, 1, &text), L1_ERR_INVALID);
    assert_status(l1_render_metrics(caches, 1, NULL), L1_ERR_INVALID);
    assert_ok(l1_render_metrics(NULL, 0, &text));
    l1_release(&text);
}
