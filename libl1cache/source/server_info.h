/* What a server says about itself in INFO, which is allowed where CONFIG often is not. */
#ifndef L1_SOURCE_SERVER_INFO_H
#define L1_SOURCE_SERVER_INFO_H

#include "source/query.h"

#define REMEDY_FOR_EVICTED_WRITES                                                                  \
    "set maxmemory-policy to volatile-lru or noeviction, or open a second cache on a Redis that "  \
    "is kept for write-behind"

/* As query_run. */
l1_status server_info_read(l1_cache *cache, unsigned slot, const char *section, uint64_t deadline,
                           struct query **info);

/* Empty, or 0, if there is no such field. */
struct phrase server_info_text(const struct query *info, const char *field);
uint64_t server_info_number(const struct query *info, const char *field);

bool server_info_says(const struct query *info, const char *field, const char *text);

/* Over all databases. */
uint64_t server_info_keys_without_ttl(const struct query *info);

/* Whether a maxmemory-policy leaves keys without a TTL alone. */
bool policy_spares_lasting_keys(const char *policy);

#endif
