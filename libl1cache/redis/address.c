#include "redis/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <strings.h>

#include "base/text.h"

bool address_set_host(struct address *address, l1_bytes host)
{
    if (host.len == 0 || host.len > MAX_HOST_LEN)
        return false;
    memcpy(address->host, host.data, host.len);
    address->host[host.len] = '\0';
    return strspn(address->host, LETTERS DIGITS ".-_:%") == host.len;
}

bool address_set_port(struct address *address, l1_bytes port)
{
    uint64_t number = 0;
    bool valid = text_to_number(port, UINT16_MAX, &number) && number != 0;
    address->port = (uint16_t)number;
    return valid;
}

bool address_parse(struct address *address, l1_bytes text, const struct address *told)
{
    const char *colon = text.len != 0 ? memrchr(text.data, ':', text.len) : NULL;
    if (colon == NULL)
        return false;
    l1_bytes host = {text.data, (size_t)(colon - (const char *)text.data)};
    l1_bytes port = {colon + 1, text.len - host.len - 1};
    if (host.len == 0)
        host = l1_str(told->port != 0 ? told->host : "localhost");
    return address_set_host(address, host) && address_set_port(address, port);
}

bool address_equals(const struct address *one, const struct address *other)
{
    return one->port == other->port && strcasecmp(one->host, other->host) == 0;
}

bool host_is_numeric(const char *host)
{
    struct in_addr ipv4;
    return strchr(host, ':') != NULL || inet_pton(AF_INET, host, &ipv4) == 1;
}

struct phrase address_phrase(const struct address *address)
{
    if (address->port == 0)
        return printable(l1_str(address->host));
    struct phrase phrase;
    bool ipv6 = strchr(address->host, ':') != NULL;
    (void)snprintf(phrase.text, sizeof phrase.text, "%s%.150s%s:%u", ipv6 ? "[" : "", address->host,
                   ipv6 ? "]" : "", (unsigned)address->port);
    return phrase;
}
