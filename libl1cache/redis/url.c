#include "redis/url.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>

#include "base/error.h"
#include "base/socket.h"
#include "base/text.h"

#define DEFAULT_PORT 6379
#define SENTINEL_PORT 26379
#define SPACES " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static l1_status malformed(const char *cause)
{
    return error_set(L1_ERR_INVALID,
                     "malformed URL: %s; write redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], "
                     "redis+sentinel://HOST:PORT,HOST:PORT/SERVICE or unix:///PATH",
                     cause);
}

/* Ends the text at its first `separator`, and returns what followed, or NULL. */
static char *cut(char *text, char separator)
{
    char *found = strchr(text, separator);
    if (found == NULL)
        return NULL;
    *found = '\0';
    return found + 1;
}

/* Drops what files and shells leave around a URL. */
static char *trim(char *text)
{
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    text += strspn(text, SPACES);
    size_t len = strlen(text);
    while (len > 0 && strchr(SPACES, text[len - 1]) != NULL)
        len--;
    if (len >= 2 && (text[0] == '"' || text[0] == '\'') && text[len - 1] == text[0]) {
        text++;
        len -= 2;
    }
    text[len] = '\0';
    return text;
}

/* Decodes in place and returns the length. A % that starts no escape stands for itself. */
static size_t percent_decode(char *text)
{
    size_t len = 0;
    for (const char *in = text; *in != '\0'; in++) {
        if (in[0] == '%' && isxdigit((unsigned char)in[1]) && isxdigit((unsigned char)in[2])) {
            text[len++] = (char)strtoul((char[]){in[1], in[2], '\0'}, NULL, 16);
            in += 2;
        } else {
            text[len++] = *in;
        }
    }
    text[len] = '\0';
    return len;
}

static bool is_one_of(const char *word, const char *const *names)
{
    while (*names != NULL && strcasecmp(word, *names) != 0)
        names++;
    return *names != NULL;
}

#define IS_ONE_OF(word, ...) is_one_of(word, (const char *const[]){__VA_ARGS__, NULL})

static l1_status parse_database(const char *text, struct redis_url *url)
{
    uint64_t number = 0;
    if (!text_to_number(l1_str(text), INT_MAX, &number))
        return malformed("the database is not a number");
    url->database = (unsigned)number;
    return L1_OK;
}

/* ---- Parameters ---- */

static l1_status parse_switch(const char *value, bool *on)
{
    *on = IS_ONE_OF(value, "yes", "true", "1", "required", "full");
    if (*on || IS_ONE_OF(value, "no", "false", "0", "none"))
        return L1_OK;
    return malformed("verify and sentinel_tls must be yes or no");
}

static const char **tls_parameter(const char *name, struct tls_options *options)
{
    if (IS_ONE_OF(name, "ca_file", "ssl_ca_certs"))
        return &options->ca_file;
    if (IS_ONE_OF(name, "cert_file", "ssl_certfile"))
        return &options->cert_file;
    if (IS_ONE_OF(name, "key_file", "ssl_keyfile"))
        return &options->key_file;
    return IS_ONE_OF(name, "server_name") ? &options->server_name : NULL;
}

static l1_status parse_parameter(char *name, struct redis_url *url)
{
    char *value = cut(name, '=');
    if (value == NULL)
        return malformed("a parameter is not NAME=VALUE");
    size_t len = percent_decode(value);
    l1_status status = L1_OK;
    if (strncasecmp(name, "sentinel_", strlen("sentinel_")) == 0 && url->service == NULL) {
        status = malformed("it has a parameter for Sentinels, but not their scheme");
    } else if (IS_ONE_OF(name, "db")) {
        status = parse_database(value, url);
    } else if (IS_ONE_OF(name, "sentinel_user", "sentinel_username")) {
        url->sentinel_login.user = value;
    } else if (IS_ONE_OF(name, "sentinel_password")) {
        url->sentinel_login.password = value;
        url->sentinel_login.password_len = len;
    } else if (IS_ONE_OF(name, "sentinel_tls")) {
        status = parse_switch(value, &url->sentinel_tls);
    } else if (IS_ONE_OF(name, "verify", "ssl_cert_reqs")) {
        bool verified = true;
        status = parse_switch(value, &verified);
        url->tls_options.unverified = !verified;
    } else if (tls_parameter(name, &url->tls_options) != NULL) {
        *tls_parameter(name, &url->tls_options) = value;
    } else {
        status = malformed("it has a parameter other than db, ca_file, cert_file, key_file, "
                           "server_name, verify, sentinel_user, sentinel_password or sentinel_tls");
    }
    return status;
}

static l1_status parse_query(char *query, struct redis_url *url)
{
    l1_status status = L1_OK;
    for (char *next = NULL; query != NULL && status == L1_OK; query = next) {
        next = cut(query, '&');
        if (*query != '\0')
            status = parse_parameter(query, url);
    }
    if (status == L1_OK && url->sentinel_login.user != NULL && url->sentinel_login.password == NULL)
        return malformed("sentinel_user needs sentinel_password");
    return status;
}

/* ---- The login and the hosts ---- */

/* As in redis-cli, a single word is the password. */
static void parse_login(char *text, struct credentials *login)
{
    char *password = cut(text, ':');
    if (password != NULL && percent_decode(text) != 0)
        login->user = text;
    login->password = password != NULL ? password : text;
    login->password_len = percent_decode(login->password);
    if (login->user == NULL && login->password_len == 0)
        login->password = NULL;
}

/* The last @, so that a password works even if its @, / or ? was not encoded. */
static char *end_of_login(char *text)
{
    static const char *const may_hold_one[] = {"sentinel_password=", "sentinel_user", "_file="};
    size_t len = strlen(text);
    const char *query = strchr(text, '?');
    for (size_t i = 0; i < COUNT_OF(may_hold_one) && query != NULL; i++) {
        const char *parameter = strcasestr(query, may_hold_one[i]);
        if (parameter != NULL)
            len = min_u64(len, (size_t)(parameter - text));
    }
    return memrchr(text, '@', len);
}

static l1_status parse_host(char *text, uint16_t default_port, struct address *address)
{
    char *host = trim(text);
    char *port = NULL;
    if (*host == '[') {
        char *rest = cut(++host, ']');
        if (rest == NULL || (*rest != '\0' && *rest != ':'))
            return malformed("an IPv6 address must end in ] and an optional :PORT");
        port = cut(rest, ':');
        percent_decode(host);
    } else {
        port = cut(host, ':');
        if (port != NULL && strchr(port, ':') != NULL)
            return malformed("the host has several colons (an IPv6 address goes in brackets)");
    }
    if (*host == '\0')
        return malformed("it has no host");
    if (!address_set_host(address, l1_str(host)))
        return malformed("the host is neither a name nor an address");
    address->port = default_port;
    if (port != NULL && !address_set_port(address, l1_str(port)))
        return malformed("the port is not a number from 1 to 65535");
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
        char *next = cut(text, ',');
        if (url->host_count == URL_MAX_HOSTS)
            return malformed("it names more than 64 hosts");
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
        path = path != NULL ? cut(path, '/') : NULL;
        if (url->service == NULL || percent_decode(url->service) == 0)
            return malformed("it names no service for the Sentinels to look up");
    }
    return path != NULL && *path != '\0' ? parse_database(path, url) : L1_OK;
}

static l1_status parse_network(char *text, bool sentinels, struct redis_url *url)
{
    char *at = end_of_login(text);
    if (at != NULL) {
        *at = '\0';
        parse_login(text, &url->login);
        text = at + 1;
    }
    char *query = cut(text, '?');
    char *path = cut(text, '/');
    url->sentinel_tls = sentinels && url->tls;
    l1_status status = parse_hosts(text, sentinels ? SENTINEL_PORT : DEFAULT_PORT, url);
    if (status == L1_OK)
        status = parse_path(path, sentinels, url);
    return status == L1_OK ? parse_query(query, url) : status;
}

static l1_status parse_local(char *text, struct redis_url *url)
{
    char *at = *text != '/' ? strstr(text, "@/") : NULL;
    if (at != NULL) {
        *at = '\0';
        parse_login(text, &url->login);
        text = at + 1;
    }
    char *query = cut(text, '?');
    if (*text != '/')
        return malformed("the socket's path is not absolute");
    size_t len = percent_decode(text);
    if (len > SOCKET_MAX_PATH_LEN)
        return malformed("the socket's path is longer than the 107 bytes that Linux allows");
    struct address *address = add_host(url);
    if (address == NULL)
        return error_no_memory();
    memcpy(address->host, text, len);
    return parse_query(query, url);
}

static l1_status parse(char *text, struct redis_url *url)
{
    if (*text == '\0')
        return malformed("it is empty");
    if (*text == '/')
        return parse_local(text, url);
    char *scheme_end = text + strspn(text, LETTERS DIGITS "+-");
    if (strncmp(scheme_end, ":/", 2) != 0)
        return parse_network(text, false, url);

    *scheme_end = '\0';
    bool has_authority = scheme_end[2] == '/';
    char *rest = scheme_end + (has_authority ? 3 : 1);
    if (IS_ONE_OF(text, "unix", "redis+unix", "valkey+unix"))
        return parse_local(rest, url);
    char *kind = cut(text, strchr(text, '+') != NULL ? '+' : '-');
    url->tls = IS_ONE_OF(text, "rediss", "valkeys");
    if (!(url->tls || IS_ONE_OF(text, "redis", "valkey", "tcp")) ||
        (kind != NULL && !IS_ONE_OF(kind, "sentinel", "cluster")))
        return malformed("the scheme is unknown");
    if (!has_authority)
        return malformed("the scheme needs two slashes");
    return parse_network(rest, kind != NULL && IS_ONE_OF(kind, "sentinel"), url);
}

l1_status redis_url_parse(const char *text, struct redis_url *url)
{
    *url = (struct redis_url){.text = strdup(text), .text_len = strlen(text)};
    if (url->text == NULL)
        return error_no_memory();
    l1_status status = parse(trim(url->text), url);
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
