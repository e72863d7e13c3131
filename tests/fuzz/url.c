#include "targets.h"

#include <stdlib.h>

#include "redis/url.h"

/* The corpus uses it as its password, and mutations move it to every other place. */
#define SECRET "s3cr3t"

static bool lies_in(const struct redis_url *url, const char *part, size_t len)
{
    return part == NULL || (part >= url->text && part + len <= url->text + url->text_len);
}

static void check_parts(const struct redis_url *url)
{
    REQUIRE(url->host_count >= 1 && url->host_count <= URL_MAX_HOSTS);
    for (size_t i = 0; i < url->host_count; i++) {
        const struct address *host = &url->hosts[i];
        REQUIRE(host->port != 0 ? host->host[0] != '\0' : host->host[0] == '/');
        REQUIRE(is_printable(address_phrase(host).text));
    }
    REQUIRE(!url->tls || url->hosts->port != 0);
    REQUIRE(lies_in(url, url->login.password, url->login.password_len));
    REQUIRE(lies_in(url, url->sentinel_login.password, url->sentinel_login.password_len));
    REQUIRE(url->login.user == NULL || url->login.password != NULL);
    REQUIRE(url->service != NULL || url->sentinel_login.password == NULL);
}

static void check_that_it_can_be_a_password(l1_bytes password)
{
    char *text = malloc(3 * password.len + sizeof "rediss://user:@host:1/2");
    REQUIRE(text != NULL);
    char *end = stpcpy(text, "rediss://user:");
    for (size_t i = 0; i < password.len; i++) {
        unsigned byte = ((const uint8_t *)password.data)[i];
        end = mempcpy(
            end, (char[]){'%', "0123456789abcdef"[byte / 16], "0123456789ABCDEF"[byte % 16]}, 3);
    }
    stpcpy(end, "@host:1/2");
    struct redis_url url;
    REQUIRE(redis_url_parse(text, &url) == L1_OK);
    REQUIRE(url.login.password_len == password.len);
    REQUIRE(memcmp(url.login.password, password.data, password.len) == 0);
    REQUIRE(strcmp(url.hosts[0].host, "host") == 0 && url.database == 2 && url.tls);
    redis_url_free(&url);
    free(text);
}

bool fuzz_url(l1_bytes input)
{
    check_that_it_can_be_a_password(input);
    char *text = terminated(input);
    struct redis_url url;
    l1_status status = redis_url_parse(text, &url);
    free(text);
    if (status != L1_OK) {
        REQUIRE(status == L1_ERR_INVALID);
        REQUIRE(is_printable(error_last()) && strstr(error_last(), SECRET) == NULL);
        return false;
    }
    check_parts(&url);
    redis_url_free(&url);
    return true;
}
