#include "source/server_info.h"

#include <stdio.h>
#include <stdlib.h>

l1_status server_info_read(l1_cache *cache, unsigned slot, const char *section, uint64_t deadline,
                           struct query **info)
{
    return query_run(cache, slot, &COMMAND(WORD("INFO"), l1_str(section)), 1, "INFO", deadline,
                     info);
}

struct phrase server_info_text(const struct query *info, const char *field)
{
    char start[64];
    (void)snprintf(start, sizeof start, "\n%s:", field);
    const char *line = strstr(query_text(info, 0).data, start);
    const char *text = line != NULL ? line + strlen(start) : "";
    return printable((l1_bytes){text, strcspn(text, "\r\n")});
}

uint64_t server_info_number(const struct query *info, const char *field)
{
    return strtoull(server_info_text(info, field).text, NULL, 10);
}

bool server_info_says(const struct query *info, const char *field, const char *text)
{
    return strcmp(server_info_text(info, field).text, text) == 0;
}

/* Each database has a line such as "db0:keys=7,expires=5,avg_ttl=0". */
uint64_t server_info_keys_without_ttl(const struct query *info)
{
    static const char keys_field[] = ":keys=";
    static const char expires_field[] = ",expires=";
    uint64_t total = 0;
    for (const char *at = query_text(info, 0).data; (at = strstr(at, keys_field)) != NULL;) {
        char *end = NULL;
        uint64_t keys = strtoull(at + strlen(keys_field), &end, 10);
        if (strncmp(end, expires_field, strlen(expires_field)) == 0)
            total += excess_u64(keys, strtoull(end + strlen(expires_field), NULL, 10));
        at = end;
    }
    return total;
}

bool policy_spares_lasting_keys(const char *policy)
{
    return strcmp(policy, "noeviction") == 0 ||
           strncmp(policy, "volatile-", strlen("volatile-")) == 0;
}
