#include "redis/url.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>

#include "base/error.h"
#include "base/socket.h"

#define DEFAULT_PORT 6379
#define MAX_HOST_LEN 253
#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define SPACES " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static l1_status malformed(const char *cause)
{
    return error_set(L1_ERR_INVALID,
                     "malformed URL: %s; write redis://[[USER]:PASSWORD@]HOST[:PORT][/DB] or "
                     "unix://[[USER]:PASSWORD@]/PATH[?db=DB]",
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

static bool consists_of(const char *text, const char *characters)
{
    return *text != '\0' && text[strspn(text, characters)] == '\0';
}

static bool parse_number(const char *text, unsigned most, unsigned *number)
{
    unsigned long parsed = strtoul(text, NULL, 10);
    *number = (unsigned)parsed;
    return consists_of(text, DIGITS) && parsed <= most;
}

static l1_status parse_database(const char *text, struct redis_url *url)
{
    return parse_number(text, INT_MAX, &url->database) ? L1_OK
                                                       : malformed("the database is not a number");
}

static l1_status parse_query(char *query, struct redis_url *url)
{
    if (query == NULL || *query == '\0')
        return L1_OK;
    if (strncasecmp(query, "db=", 3) != 0 || strchr(query, '&') != NULL)
        return malformed("it has a parameter other than db");
    return parse_database(query + 3, url);
}

/* As in redis-cli, a single word is the password. */
static void parse_login(char *login, struct redis_url *url)
{
    char *password = cut(login, ':');
    if (password != NULL && percent_decode(login) != 0)
        url->user = login;
    url->password = password != NULL ? password : login;
    url->password_len = percent_decode(url->password);
    if (url->user == NULL && url->password_len == 0)
        url->password = NULL;
}

static l1_status parse_host_and_port(char *text, struct redis_url *url)
{
    char *port = NULL;
    if (strchr(text, ',') != NULL)
        return malformed("it names several hosts, and only a single server is supported");
    if (*text == '[') {
        url->host = text + 1;
        char *rest = cut(text, ']');
        if (rest == NULL || (*rest != '\0' && *rest != ':'))
            return malformed("an IPv6 address must end in ] and an optional :PORT");
        port = cut(rest, ':');
        percent_decode(url->host);
    } else {
        url->host = text;
        port = cut(text, ':');
        if (port != NULL && strchr(port, ':') != NULL)
            return malformed("the host has several colons (an IPv6 address goes in brackets)");
    }
    if (*url->host == '\0')
        return malformed("it has no host");
    if (!consists_of(url->host, LETTERS DIGITS ".-_:%") || strlen(url->host) > MAX_HOST_LEN)
        return malformed("the host is neither a name nor an address");

    unsigned number = DEFAULT_PORT;
    if (port != NULL && (!parse_number(port, UINT16_MAX, &number) || number == 0))
        return malformed("the port is not a number from 1 to 65535");
    url->port = (uint16_t)number;
    return L1_OK;
}

static l1_status parse_network(char *text, struct redis_url *url)
{
    /* The last @, so that a password works even if its @, / or ? was not encoded. */
    char *at = strrchr(text, '@');
    if (at != NULL) {
        *at = '\0';
        parse_login(text, url);
        text = at + 1;
    }
    char *query = cut(text, '?');
    char *path = cut(text, '/');
    l1_status status = parse_host_and_port(text, url);
    if (status == L1_OK && path != NULL && *path != '\0') {
        if (path[strlen(path) - 1] == '/')
            path[strlen(path) - 1] = '\0';
        status = parse_database(path, url);
    }
    return status == L1_OK ? parse_query(query, url) : status;
}

static l1_status parse_local(char *text, struct redis_url *url)
{
    char *at = *text != '/' ? strstr(text, "@/") : NULL;
    if (at != NULL) {
        *at = '\0';
        parse_login(text, url);
        text = at + 1;
    }
    char *query = cut(text, '?');
    url->socket_path = text;
    if (*text != '/')
        return malformed("the socket's path is not absolute");
    if (percent_decode(text) > SOCKET_MAX_PATH_LEN)
        return malformed("the socket's path is longer than the 107 bytes that Linux allows");
    return parse_query(query, url);
}

static bool is_one_of(const char *scheme, const char *const *names)
{
    while (*names != NULL && strcasecmp(scheme, *names) != 0)
        names++;
    return *names != NULL;
}

#define SCHEME_IS(scheme, ...) is_one_of(scheme, (const char *const[]){__VA_ARGS__, NULL})

static l1_status parse(char *text, struct redis_url *url)
{
    if (*text == '\0')
        return malformed("it is empty");
    if (*text == '/')
        return parse_local(text, url);
    char *scheme_end = text + strspn(text, LETTERS DIGITS "+-");
    if (strncmp(scheme_end, ":/", 2) != 0)
        return parse_network(text, url);

    *scheme_end = '\0';
    bool has_authority = scheme_end[2] == '/';
    char *rest = scheme_end + (has_authority ? 3 : 1);
    if (SCHEME_IS(text, "unix", "redis+unix", "valkey+unix"))
        return parse_local(rest, url);
    if (SCHEME_IS(text, "redis", "valkey", "tcp"))
        return has_authority ? parse_network(rest, url) : malformed("the scheme needs two slashes");
    if (SCHEME_IS(text, "rediss", "valkeys"))
        return error_set(L1_ERR_INVALID, "the URL asks for TLS (%s://), which is not supported",
                         text);
    if (SCHEME_IS(text, "redis+sentinel"))
        return error_set(L1_ERR_INVALID, "the URL asks for Sentinel, which is not supported");
    return malformed("the scheme is unknown");
}

l1_status redis_url_parse(const char *text, struct redis_url *url)
{
    *url = (struct redis_url){.text = strdup(text)};
    if (url->text == NULL)
        return error_no_memory();
    l1_status status = parse(trim(url->text), url);
    if (status != L1_OK)
        redis_url_free(url);
    return status;
}

void redis_url_free(struct redis_url *url)
{
    if (url->password != NULL)
        explicit_bzero(url->password, url->password_len);
    free(url->text);
    *url = (struct redis_url){0};
}
