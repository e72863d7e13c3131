/* URLs of clusters and Sentinels as people write them. In a form, # stands for each next port. */
#include "nodes.h"

/* The result lasts as long as that of formatted(). */
static const char *fill_in(const fixture *t, const char *form)
{
    const deployment *servers = t->deployment;
    const redis_server *next = servers->sentinel_count ? servers->sentinels : servers->nodes;
    buffer url = {0};
    for (const char *letter = form; *letter; letter++)
        buffer_append_text(&url, *letter == '#' ? formatted("%d", next++->port)
                                                : formatted("%c", *letter));
    const char *filled = formatted("%s", url.data);
    buffer_free(&url);
    return filled;
}

static void assert_form_reaches(fixture *t, const char *form, int database)
{
    use_url(t, fill_in(t, form));
    if (try_open(t) != L1_OK)
        fail_msg("'%s': %s", form, l1_last_error());
    assert_ok(set_text(t->cache, "k", form));
    assert_get(t->cache, "k", form);
    close_caches(t);
    redisContext *primary = direct(owner_of(t, "k"));
    client_run(primary, "SELECT %d", database);
    assert_string_equal(client_text(primary, "GET k"), form);
}

CASE_ON(ON_CLUSTER, cluster_urls_are_understood)
{
    static const char *const forms[] = {
        "redis://127.0.0.1:#",
        "redis://localhost:#,127.0.0.1:#/",
        "redis://127.0.0.1:#,127.0.0.1:#,127.0.0.1:#,127.0.0.1:#,127.0.0.1:#,127.0.0.1:#/0",
        "127.0.0.1:#,127.0.0.1:#",
        " redis://127.0.0.1:#, 127.0.0.1:#,\n",
        "valkey://default:any@127.0.0.1:#,127.0.0.1:#?db=0",
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        assert_form_reaches(t, forms[i], 0);
    if (t->deployment->nodes[0].has_ipv6)
        assert_form_reaches(t, "redis://[::1]:#,[::1]:#", 0);
}

CASE_ON(ON_SENTINEL, sentinel_urls_are_understood)
{
    static const struct {
        const char *form;
        int database;
    } urls[] = {
        {"redis+sentinel://127.0.0.1:#/main", 0},
        {"redis+sentinel://localhost:#,127.0.0.1:#/main/", 0},
        {"redis+sentinel://127.0.0.1:#,127.0.0.1:#,127.0.0.1:#/main/3", 3},
        {"REDIS+SENTINEL://127.0.0.1:#/m%61in?db=4", 4},
        {"valkey+sentinel://default:any@127.0.0.1:#/main/5?sentinel_tls=no", 5},
    };
    for (size_t i = 0; i < COUNT_OF(urls); i++)
        assert_form_reaches(t, urls[i].form, urls[i].database);
}

CASE_ON(ON_SENTINEL, a_malformed_url_is_refused_with_its_fault_but_not_its_passwords)
{
    static const char *const urls[][2] = {
        {"redis+sentinel://:hunter2@127.0.0.1:#", "service"},
        {"redis+sentinel://:hunter2@127.0.0.1:#/", "service"},
        {"redis+sentinel://:hunter2@127.0.0.1:#/main/first", "database"},
        {"redis+sentinel://127.0.0.1:#,127.0.0.1:x/main?sentinel_password=hunter2", "port"},
        {"redis+sentinel://127.0.0.1:#/main?sentinel_user=hunter2", "sentinel_password"},
        {"redis+sentinel://127.0.0.1:#/main?sentinel_password=hunter2&sentinel_tls=maybe", "yes"},
        {"redis://127.0.0.1:#?sentinel_password=hunter2", "Sentinel"},
        {"redis://:hunter2@127.0.0.1:#,,127.0.0.1:#", "host"},
        {"rediss://:hunter2@127.0.0.1:#?verify=perhaps", "verify"},
        {"rediss://:hunter2@127.0.0.1:#?ca_file", "NAME=VALUE"},
    };
    for (size_t i = 0; i < COUNT_OF(urls); i++) {
        use_url(t, fill_in(t, urls[i][0]));
        assert_fails(try_open(t), L1_ERR_INVALID, urls[i][1]);
        assert_null(strstr(l1_last_error(), "hunter2"));
    }
}

/* The certificate is nobody's that the system trusts, so these pass only with TLS unverified. */
CASE_ON(ON_TLS, other_clients_words_for_tls_are_understood)
{
    static const char *const forms[] = {
        "valkeys://127.0.0.1:#?verify=none",
        "rediss://:any@127.0.0.1:#/0?ssl_cert_reqs=CERT_NONE",
        "tls://127.0.0.1:#?skip_verify=true",
        "redis://127.0.0.1:#?ssl=true&verifyPeer=NONE",
        "127.0.0.1:#,password=aB/c+d=,ssl=True,abortConnect=False,verify=none",
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        t->options.url = fill_in(t, forms[i]);
        assert_ok(try_open(t));
    }
    t->options.url = fill_in(t, "127.0.0.1:#,ssl=True,skip_verify=false");
    assert_fails(try_open(t), L1_ERR_AUTH, "certificate");
}

/* Picking either would split the fleet between them. */
CASE_ON(ON_PLAIN, several_hosts_that_are_no_cluster_are_refused)
{
    use_mock(t);
    use_url(t, formatted("%s,127.0.0.1:%d", t->url, mock_port(t->mock)));
    assert_fails(try_open(t), L1_ERR_SERVER, "cluster");
}
