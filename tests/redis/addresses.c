/* URLs as people write them, over each kind of socket. */
#include "fixture.h"

#include <stdio.h>

/* Opens the URL, and shows that it leads to that database of the test's server. */
static void assert_reaches(fixture *t, const char *url, int database)
{
    char kept_url[256];
    snprintf(kept_url, sizeof kept_url, "%s", url);
    t->options.url = kept_url;
    l1_status status = try_open(t);
    t->options.url = NULL;
    if (status != L1_OK)
        fail_msg("'%s': %s", kept_url, l1_last_error());

    client_run(t->other, "SELECT %d", database);
    put_in_l1(t, "k", "v1");
    put_in_l1(t, "k", "v2");
    assert_ok(l1_del(t->cache, l1_str("k")));
    assert_int_equal(client_integer(t->other, "EXISTS k"), 0);
    close_caches(t);
}

/* What goes before and after the port or the socket's path, and the database that this selects. */
typedef struct url_form {
    const char *before;
    const char *after;
    int database;
} url_form;

static void assert_all_reach(fixture *t, const url_form *forms, size_t count, bool over_tcp)
{
    for (const url_form *form = forms; form < forms + count; form++) {
        const char *middle = over_tcp ? formatted("%d", t->server.port) : t->server.socket_path;
        assert_reaches(t, formatted("%s%s%s", form->before, middle, form->after), form->database);
    }
}

CASE_ON(ON_PLAIN, tcp_urls_are_understood)
{
    static const url_form forms[] = {
        {"redis://127.0.0.1:", "", 0},
        {"redis://localhost:", "", 0},
        {"redis://127.0.0.1:", "/", 0},
        {"redis://127.0.0.1:", "/0", 0},
        {"redis://127.0.0.1:", "/15", 15},
        {"redis://127.0.0.1:", "/3/", 3},
        {"REDIS://LOCALHOST:", "/2", 2},
        {"  redis://127.0.0.1:", "/1 \r\n", 1},
        {"valkey://127.0.0.1:", "/4", 4},
        {"127.0.0.1:", "", 0},
        {"localhost:", "", 0},
        {"redis://127.0.0.1:", "?db=5", 5},
        {"\"redis://127.0.0.1:", "/6\"", 6},
        {"\xef\xbb\xbf' redis://127.0.0.1:", "/7 '\r\n", 7},
        {"redis://127.0.0.1:", "?family=0&protocol=3&decode_responses=True&database=8", 8},
        {"redis://127.0.0.1:", "/?ssl=false&password=", 0},
    };
    assert_all_reach(t, forms, COUNT_OF(forms), true);
}

CASE_ON(ON_PLAIN, ipv6_urls_are_understood)
{
    static const url_form forms[] = {
        {"redis://[::1]:", "", 0}, {"redis://[0:0:0:0:0:0:0:1]:", "/2", 2}, {"[::1]:", "", 0}};
    if (!t->server.has_ipv6)
        skip();
    assert_all_reach(t, forms, COUNT_OF(forms), true);
}

CASE_ON(ON_PLAIN, unix_socket_urls_are_understood)
{
    static const url_form forms[] = {
        {"unix://", "", 0}, {"unix://", "?db=7", 7}, {" UNIX://", " ", 0}, {"", "", 0}};
    assert_all_reach(t, forms, COUNT_OF(forms), false);
}

CASE_ON(ON_PLAIN, credentials_come_from_the_url)
{
    static const url_form tcp_forms[] = {
        {"redis://:secret@127.0.0.1:", "", 0},
        {"redis://default:secret@127.0.0.1:", "/1", 1},
        {"redis://app:p%40ss%3aw%2Frd%20%25@127.0.0.1:", "", 0},
        {"redis://secret@127.0.0.1:", "", 0},
        {"redis://raw:100%zz/?%4@127.0.0.1:", "", 0},
        {"redis://a%40b:c:d@e+f@127.0.0.1:", "/2", 2},
        {"redis://odd:#a@/b,c=@127.0.0.1:", "/4", 4},
        {"redis://127.0.0.1:", "/5?password=secret", 5},
        {"redis://127.0.0.1:", "?username=a@b&password=c:d@e+f", 0},
        {"127.0.0.1:", ",password=secret,ssl=False,abortConnect=False", 0},
        {"127.0.0.1:", ", user=raw, password=100%zz/?%4, defaultDatabase=6", 6},
        {"redis://127.0.0.1:", ",user=a@b,password=c:d@e+f", 0},
    };
    static const url_form unix_forms[] = {{"unix://:secret@", "", 0},
                                          {"unix://odd:#a@/b,c=@", "", 0},
                                          {"redis+socket://", "?db=2&password=secret", 2},
                                          {"unix://app:p%40ss%3aw%2Frd%20%25@", "?db=3", 3}};
    client_run(t->other, "ACL SETUSER app on %s ~* +@all", ">p@ss:w/rd %");
    client_run(t->other, "ACL SETUSER a@b on >c:d@e+f ~* +@all");
    client_run(t->other, "ACL SETUSER raw on %s ~* +@all", ">100%zz/?%4");
    client_run(t->other, "ACL SETUSER odd on >#a@/b,c= ~* +@all");
    client_run(t->other, "CONFIG SET requirepass secret");
    client_run(t->other, "AUTH secret");
    assert_all_reach(t, tcp_forms, COUNT_OF(tcp_forms), true);
    assert_all_reach(t, unix_forms, COUNT_OF(unix_forms), false);
}

CASE_ON(ON_PLAIN, a_malformed_url_is_refused_with_its_fault_but_not_its_password)
{
    /* Were one accepted, it could lead only to the test's own server. */
    static const struct {
        const char *before;
        const char *after;
        const char *fault;
    } urls[] = {
        {"http://:hunter2@127.0.0.1:", "", "scheme"},
        {"http+sentinel://:hunter2@127.0.0.1:", "/primary", "scheme"},
        {"redis://:hunter2@127.0.0.1:", "x", "port"},
        {"redis://:hunter2@127.0.0.1:-", "", "port"},
        {"redis://:hunter2@127.0.0.1:", "/zero", "database"},
        {"redis://:hunter2@127.0.0.1:", "/-1", "database"},
        {"redis://:hunter2@127.0.0.1:", "/1/2", "database"},
        {"redis://:hunter2@127.0.0.1:", "/99999999999999999999", "database"},
        {"redis://:hunter2@127.0.0.1:", "?colour=red", "URL"},
        {"redis://:hunter2@[::1:", "", "]"},
        {"redis:/:hunter2@127.0.0.1:", "", "slashes"},
        {"redis://:hunter2@::1:", "", "brackets"},
        {"https://:hunter2@127.0.0.1:", "", "REST"},
        {"REDIS_URL=rediss://:hunter2@127.0.0.1:", "", "variable"},
        {"redis-cli --tls -u redis://default:hunter2@127.0.0.1:", "", "command"},
        {"\"rediss://:hunter2@127.0.0.1:", "", "quote"},
        {"rediss//:hunter2@127.0.0.1:", "", "scheme"},
        {"redis://127.0.0.1\nPASSWORD:hunter2@127.0.0.1:", "", "lines"},
        {"redis://:hunter2@127.0.0.1,redis://:hunter2@127.0.0.1:", "", "second scheme"},
        {"rediss://:hunter2@127.0.0.1:", "/#insecure", "verify=none"},
        {"redis-sentinel://hunter2@127.0.0.1:", "/0#main", "/SERVICE"},
        {"rediss://:hunter2@127.0.0.1:", "?ssl=false", "contradicts"},
        {"redis+sentinel://:hunter2@127.0.0.1:", "/main?ssl=true", "contradicts"},
        {"redis://:hunter2@127.0.0.1:", "?socket_timeout=5", "timeout_ms"},
        {"redis://:hunter2@127.0.0.1:", "?password=hunter2", "twice"},
        {"redis://127.0.0.1:", "?user=hunter2", "no password"},
        {"redis://127.0.0.1:", ";password=hunter2", "port"},
        {"redis+sentinel://127.0.0.1:", "/main&sentinel_password=hunter2", "start with ?"},
        {"rediss://127.0.0.1:", "?ca_file=/none;password=hunter2", "parted by &"},
        {"unix:///none/", "&password=hunter2", "start with ?"},
        {"unix:///:hunter2@/none/", "", "two slashes"},
    };
    for (size_t i = 0; i < COUNT_OF(urls); i++) {
        t->options.url = formatted("%s%d%s", urls[i].before, t->server.port, urls[i].after);
        assert_fails(try_open(t), L1_ERR_INVALID, urls[i].fault);
        assert_null(strstr(l1_last_error(), "hunter2"));
    }
}

CASE_ON(ON_PLAIN, a_port_out_of_range_does_not_wrap_around)
{
    static const long long excesses[] = {1LL << 16, 1LL << 32};
    for (size_t i = 0; i < COUNT_OF(excesses); i++) {
        t->options.url = formatted("redis://127.0.0.1:%lld", t->server.port + excesses[i]);
        assert_fails(try_open(t), L1_ERR_INVALID, "port");
    }
}

CASE_ON(ON_PLAIN, a_socket_path_that_is_missing_or_too_long_is_refused)
{
    t->options.url = "unix://";
    assert_fails(try_open(t), L1_ERR_INVALID, "path");
    t->options.url = formatted("unix://%s%0200d", t->server.socket_path, 0);
    assert_fails(try_open(t), L1_ERR_INVALID, "path");
}
