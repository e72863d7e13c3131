#include "redis/url.h"

#include "base/socket.h"
#include "redis/url_parameters.h"
#include "redis/url_text.h"

#define DEFAULT_PORT 6379
#define AZURE_TLS_PORT 6380
#define SENTINEL_PORT 26379
#define SPACES " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static char *trim_spaces(char *text)
{
    text += strspn(text, SPACES);
    size_t len = strlen(text);
    while (len > 0 && strchr(SPACES, text[len - 1]) != NULL)
        len--;
    text[len] = '\0';
    return text;
}

/* Drops what files and shells leave around a URL. */
static char *trim(char *text)
{
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    text = trim_spaces(text);
    size_t len = strlen(text);
    if (len < 2 || (text[0] != '"' && text[0] != '\'') || text[len - 1] != text[0])
        return text;
    text[len - 1] = '\0';
    return trim_spaces(text + 1);
}

/* ---- The login and the hosts ---- */

/* As in redis-cli, a single word is the password. */
static void parse_login(char *text, struct credentials *login)
{
    char *password = url_cut(text, ':');
    if (password != NULL && url_decode(text) != 0)
        login->user = text;
    login->password = password != NULL ? password : text;
    login->password_len = url_decode(login->password);
    if (login->user == NULL && login->password_len == 0)
        login->password = NULL;
}

/*
 * Returns what follows the login, which ends at the last `ending`. So a password works even if its
 * @, / or ? was not encoded.
 */
static char *take_login(char *text, const char *ending, struct credentials *login)
{
    for (size_t at = url_parameters_free_text(text); at-- > 0;) {
        if (strncmp(text + at, ending, strlen(ending)) == 0) {
            text[at] = '\0';
            parse_login(text, login);
            return text + at + 1;
        }
    }
    return text;
}

static l1_status parse_host(char *text, uint16_t default_port, struct address *address)
{
    char *host = trim(text);
    char *port = NULL;
    if (*host == '[') {
        char *rest = url_cut(++host, ']');
        if (rest == NULL || (*rest != '\0' && *rest != ':'))
            return url_malformed("an IPv6 address must end in ] and an optional :PORT");
        port = url_cut(rest, ':');
        url_decode(host);
    } else {
        port = url_cut(host, ':');
        if (port != NULL && strchr(port, ':') != NULL)
            return url_malformed("the host has several colons (an IPv6 address goes in brackets)");
    }
    if (*host == '\0')
        return url_malformed("it has no host");
    if (!address_set_host(address, l1_str(host)))
        return url_malformed("the host is neither a name nor an address");
    address->port = default_port;
    if (port != NULL && !address_set_port(address, l1_str(port)))
        return url_malformed("the port is not a number from 1 to 65535");
    return L1_OK;
}

static struct address *add_host(struct redis_url *url)
{
    struct address *hosts = reallocarray(url->hosts, url->host_count + 1, sizeof *hosts);
    if (hosts == NULL)
        return NULL;
    url->hosts = hosts;
    return memset(&hosts[url->host_count++], 0, sizeof *hosts);
}

static l1_status parse_hosts(char *text, uint16_t default_port, struct redis_url *url)
{
    l1_status status = L1_OK;
    do {
        char *next = url_cut(text, ',');
        if (url->host_count == URL_MAX_HOSTS)
            return url_malformed("it names more than 64 hosts");
        struct address *address = add_host(url);
        status = address != NULL ? parse_host(text, default_port, address) : error_no_memory();
        text = next;
    } while (status == L1_OK && text != NULL && *text != '\0');
    return status;
}

/* ---- The whole ---- */

static l1_status parse_path(char *path, bool has_service, struct redis_url *url)
{
    if (path != NULL && *path != '\0' && path[strlen(path) - 1] == '/')
        path[strlen(path) - 1] = '\0';
    if (has_service) {
        url->service = path;
        path = path != NULL ? url_cut(path, '/') : NULL;
        if (url->service == NULL || url_decode(url->service) == 0)
            return url_malformed("it names no service for the Sentinels to look up");
    }
    return path != NULL && *path != '\0' ? url_set_database(url, path) : L1_OK;
}

/* Ends the hosts before the first item that is NAME=VALUE, and returns that item, or NULL. */
static char *cut_list(char *text)
{
    size_t len = strcspn(text, "=?/");
    char *comma = text[len] == '=' ? memrchr(text, ',', len) : NULL;
    return comma != NULL ? url_cut(comma, ',') : NULL;
}

/* A # further on is part of a service's name. */
static bool has_fragment(const char *hosts, const char *path)
{
    return strchr(hosts, '#') != NULL || (path != NULL && path[strspn(path, DIGITS "/")] == '#');
}

static l1_status parse_network(char *text, bool sentinels, struct redis_url *url)
{
    text = take_login(text, "@", &url->login);
    char *list = cut_list(text);
    char *query = url_cut(text, '?');
    char *path = url_cut(text, '/');
    if (has_fragment(text, path))
        return url_malformed("it has a #fragment (#insecure is ?verify=none here, and #SERVICE is "
                             "/SERVICE)");
    url->sentinel_tls = sentinels && url->tls;
    l1_status status = parse_path(path, sentinels, url);
    if (status == L1_OK && list != NULL)
        status = url_parameters_parse(list, PARAMETERS_IN_LIST, url);
    else if (status == L1_OK)
        status = url_parameters_parse(query, PARAMETERS_IN_QUERY, url);
    uint16_t port = list != NULL && url->tls ? AZURE_TLS_PORT : DEFAULT_PORT;
    return status == L1_OK ? parse_hosts(text, sentinels ? SENTINEL_PORT : port, url) : status;
}

static l1_status parse_local(char *text, struct redis_url *url)
{
    if (*text != '/')
        text = take_login(text, "@/", &url->login);
    char *query = url_cut(text, '?');
    const char *colon = strchr(text, ':');
    if (colon != NULL && strstr(colon, "@/") != NULL)
        return url_malformed("the login goes after two slashes, as in unix://:PASSWORD@/PATH");
    if (*text != '/')
        return url_malformed("the socket's path is not absolute");
    size_t len = url_decode(text);
    if (len > SOCKET_MAX_PATH_LEN)
        return url_malformed("the socket's path is longer than the 107 bytes that Linux allows");
    struct address *address = add_host(url);
    if (address == NULL)
        return error_no_memory();
    memcpy(address->host, text, len);
    return url_parameters_parse(query, PARAMETERS_IN_QUERY, url);
}

/* Taken for a login, REDIS_URL=rediss://... would send the password without TLS. */
static l1_status parse_bare(char *text, struct redis_url *url)
{
    size_t first_word = strcspn(text, ":,?");
    if (strcspn(text, " \t=") < first_word || memmem(text, strcspn(text, ",?"), "//", 2) != NULL)
        return url_malformed("it does not start with its scheme or host, but with something like a "
                             "command, a variable's name or a lone quote");
    return parse_network(text, false, url);
}

static bool has_another_url(const char *text)
{
    static const char *const starts[] = {"redis://", "rediss://", "valkey://", "valkeys://"};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (strcasestr(text, starts[i]) != NULL)
            return true;
    }
    return false;
}

static l1_status parse_after_scheme(char *scheme, char *rest, bool has_authority,
                                    struct redis_url *url)
{
    if (has_another_url(rest))
        return url_malformed(
            "it has a second scheme, though one scheme and login serve all its hosts");
    if (IS_ONE_OF(scheme, "unix", "redis+unix", "valkey+unix", "redis+socket", "redis-socket"))
        return parse_local(rest, url);
    if (IS_ONE_OF(scheme, "http", "https"))
        return url_malformed("the scheme is that of a REST endpoint, which cannot track keys");
    char *kind = url_cut(scheme, strchr(scheme, '+') != NULL ? '+' : '-');
    url->tls = IS_ONE_OF(scheme, "rediss", "valkeys", "tls");
    if (!(url->tls || IS_ONE_OF(scheme, "redis", "valkey", "tcp")) ||
        (kind != NULL && !IS_ONE_OF(kind, "sentinel", "cluster")))
        return url_malformed("the scheme is unknown");
    if (!has_authority)
        return url_malformed("the scheme needs two slashes");
    return parse_network(rest, kind != NULL && IS_ONE_OF(kind, "sentinel"), url);
}

static l1_status parse(char *text, struct redis_url *url)
{
    if (*text == '\0')
        return url_malformed("it is empty");
    /* A list of hosts may go on after a comma. Any other line is some other setting. */
    for (const char *end = text; (end = strpbrk(end, "\r\n")) != NULL; end += strspn(end, SPACES)) {
        if (end[-1] != ',')
            return url_malformed("it has several lines");
    }
    if (*text == '/')
        return parse_local(text, url);
    char *scheme_end = text + strspn(text, LETTERS DIGITS "+-");
    if (strncmp(scheme_end, ":/", 2) != 0)
        return parse_bare(text, url);
    *scheme_end = '\0';
    bool has_authority = scheme_end[2] == '/';
    return parse_after_scheme(text, scheme_end + (has_authority ? 3 : 1), has_authority, url);
}

/* Errors and logs quote these parts, and a wrong separator can leave a password in any of them. */
static l1_status check_quoted_parts(const struct redis_url *url)
{
    const struct tls_options *tls = &url->tls_options;
    const char *parts[] = {url->hosts->host, url->service, tls->ca_file, tls->cert_file,
                           tls->key_file};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i] != NULL && strcasestr(parts[i], "password=") != NULL)
            return url_malformed("its parameters must start with ? and be parted by &");
    }
    return L1_OK;
}

l1_status redis_url_parse(const char *text, struct redis_url *url)
{
    *url = (struct redis_url){.text = strdup(text), .text_len = strlen(text)};
    if (url->text == NULL)
        return error_no_memory();
    l1_status status = parse(trim(url->text), url);
    if (status == L1_OK)
        status = check_quoted_parts(url);
    if (status != L1_OK)
        redis_url_free(url);
    return status;
}

void redis_url_free(struct redis_url *url)
{
    if (url->text != NULL)
        explicit_bzero(url->text, url->text_len);
    free(url->text);
    free(url->hosts);
    *url = (struct redis_url){0};
}
