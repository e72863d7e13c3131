#include "redis/url_parameters.h"

#include "base/compiler.h"
#include "redis/url_text.h"

static l1_status parse_switch(const char *value, bool *on)
{
    *on = IS_ONE_OF(value, "yes", "true", "1", "required", "cert_required", "full");
    if (*on || IS_ONE_OF(value, "no", "false", "0", "none", "cert_none"))
        return L1_OK;
    return url_malformed("ssl, verify and sentinel_tls must be yes or no");
}

/* It never turns TLS off, and it leaves no Sentinel in the clear by surprise. */
static l1_status parse_tls(const char *value, struct redis_url *url)
{
    bool on = false;
    l1_status status = parse_switch(value, &on);
    if (status != L1_OK || on == url->tls)
        return status;
    if (!on || url->service != NULL || (url->host_count != 0 && url->hosts->port == 0))
        return url_malformed("its ssl parameter contradicts its scheme (rediss means TLS)");
    url->tls = true;
    return L1_OK;
}

static const char **tls_parameter(const char *name, struct tls_options *options)
{
    if (IS_ONE_OF(name, "ca_file", "ssl_ca_certs"))
        return &options->ca_file;
    if (IS_ONE_OF(name, "cert_file", "ssl_certfile"))
        return &options->cert_file;
    if (IS_ONE_OF(name, "key_file", "ssl_keyfile"))
        return &options->key_file;
    return IS_ONE_OF(name, "server_name", "sslHost") ? &options->server_name : NULL;
}

/* These tune machinery that only other clients have, so nothing is lost by passing them over. */
static bool means_nothing_here(const char *name)
{
    return IS_ONE_OF(name, "abortConnect", "allowAdmin", "decode_responses", "encoding", "family",
                     "health_check_interval", "max_connections", "pool_size", "protocol");
}

static l1_status refuse(const char *name)
{
    if (strcasestr(name, "timeout") != NULL)
        return url_malformed("it has a parameter for a timeout, which goes in "
                             "l1_options.timeout_ms instead");
    return url_malformed("it has a parameter other than db, user, password, ssl, ca_file, "
                         "cert_file, key_file, server_name, verify, sentinel_user, "
                         "sentinel_password or sentinel_tls");
}

static l1_status set_password(struct credentials *login, char *password, size_t len)
{
    if (login->password_len != 0)
        return url_malformed("it gives a password twice");
    login->password = password;
    login->password_len = len;
    return L1_OK;
}

static l1_status parse_parameter(const char *name, char *value, size_t len, struct redis_url *url)
{
    l1_status status = L1_OK;
    if (strncasecmp(name, "sentinel_", strlen("sentinel_")) == 0 && url->service == NULL) {
        status = url_malformed("it has a parameter for Sentinels, but not their scheme");
    } else if (IS_ONE_OF(name, "db", "database", "defaultDatabase")) {
        status = url_set_database(url, value);
    } else if (IS_ONE_OF(name, "user", "username")) {
        status = url->login.user == NULL ? L1_OK : url_malformed("it gives a user twice");
        url->login.user = len != 0 ? value : NULL;
    } else if (IS_ONE_OF(name, "password")) {
        status = len != 0 ? set_password(&url->login, value, len) : L1_OK;
    } else if (IS_ONE_OF(name, "sentinel_user", "sentinel_username")) {
        url->sentinel_login.user = value;
    } else if (IS_ONE_OF(name, "sentinel_password")) {
        status = set_password(&url->sentinel_login, value, len);
    } else if (IS_ONE_OF(name, "sentinel_tls")) {
        status = parse_switch(value, &url->sentinel_tls);
    } else if (IS_ONE_OF(name, "ssl", "tls")) {
        status = parse_tls(value, url);
    } else if (IS_ONE_OF(name, "verify", "ssl_cert_reqs", "verifyPeer", "skip_verify")) {
        bool on = false;
        status = parse_switch(value, &on);
        url->tls_options.unverified = on == IS_ONE_OF(name, "skip_verify");
    } else if (tls_parameter(name, &url->tls_options) != NULL) {
        *tls_parameter(name, &url->tls_options) = value;
    } else if (!means_nothing_here(name)) {
        status = refuse(name);
    }
    return status;
}

l1_status url_parameters_parse(char *text, enum parameter_style style, struct redis_url *url)
{
    for (char *next = NULL; text != NULL; text = next) {
        next = url_cut(text, (char)style);
        text += strspn(text, " ");
        if (*text == '\0')
            continue;
        char *value = url_cut(text, '=');
        if (value == NULL)
            return url_malformed("a parameter is not NAME=VALUE");
        size_t len = style == PARAMETERS_IN_QUERY ? url_decode(value) : strlen(value);
        l1_status status = parse_parameter(text, value, len, url);
        if (status != L1_OK)
            return status;
    }
    if (url->login.user != NULL && url->login.password == NULL)
        return url_malformed("it has a user but no password");
    if (url->sentinel_login.user != NULL && url->sentinel_login.password == NULL)
        return url_malformed("sentinel_user needs sentinel_password");
    return L1_OK;
}

size_t url_parameters_free_text(const char *text)
{
    static const char *const name_endings[] = {"password=", "user=", "name=", "file=", "certs="};
    /* Also after a wrong separator, or the end of a password would be taken for the host. */
    const char *pairs = text + strcspn(text, "?&,;");
    size_t start = strlen(text);
    for (size_t i = 0; i < COUNT_OF(name_endings); i++) {
        const char *found = strcasestr(pairs, name_endings[i]);
        if (found != NULL)
            start = min_u64(start, (size_t)(found - text));
    }
    return start;
}
