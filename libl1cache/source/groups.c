#include "source/groups.h"

#include "base/bytes.h"
#include "cache/arguments.h"
#include "source/invalidate.h"
#include "source/outage.h"
#include "source/scan.h"

struct sweep {
    l1_source *source;
    l1_bytes prefix;
};

/* A prefix can cover these, if key_prefix shares it. */
static bool is_sources_own(const l1_source *source, l1_bytes name)
{
    l1_bytes start = l1_str(source->key_prefix);
    if (!bytes_start_with(name, start))
        return false;
    l1_bytes rest = {(const char *)name.data + start.len, name.len - start.len};
    return bytes_start_with(rest, WORD("filter:{")) || bytes_start_with(rest, WORD("writes:{")) ||
           bytes_are(rest, WORD("rate"));
}

static l1_status sweep_page(const struct scan *scan, const l1_bytes *names, size_t count)
{
    const struct sweep *sweep = scan->context;
    l1_status status = L1_OK;
    for (size_t next = 0; next < count && status == L1_OK;) {
        l1_bytes keys[REQUESTS_AT_ONCE];
        size_t size = 0;
        for (; next < count && size < REQUESTS_AT_ONCE; next++) {
            l1_bytes key = names[next];
            companion_to_key(&key);
            if (bytes_start_with(key, sweep->prefix) && !is_sources_own(sweep->source, key))
                keys[size++] = key;
        }
        status = invalidate_once(sweep->source, keys, size, scan->deadline);
    }
    return status;
}

/* One pass over the names that are the prefix and then match `ending`. */
static l1_status sweep(l1_source *source, l1_bytes prefix, const char *ending, uint64_t deadline)
{
    char *pattern = malloc(2 * prefix.len + strlen(ending) + 1);
    if (pattern == NULL)
        return error_no_memory();
    char *end = pattern;
    for (size_t i = 0; i < prefix.len; i++) {
        char byte = ((const char *)prefix.data)[i];
        if (byte != '\0' && strchr("*?[]\\", byte) != NULL)
            *end++ = '\\';
        *end++ = byte;
    }
    end = stpcpy(end, ending);
    struct sweep what = {source, prefix};
    l1_status status = scan_keys(&(struct scan){source, deadline, sweep_page, &what},
                                 (l1_bytes){pattern, (size_t)(end - pattern)});
    free(pattern);
    return status;
}

/*
 * A scan finds only what stays put while it runs. A load that ends turns a companion into a value,
 * so companions get a pass of their own first. In a cluster a key may also move to a primary that
 * has been scanned already, which takes one pass more.
 */
static l1_status invalidate_prefix(l1_source *source, l1_bytes prefix, uint64_t deadline)
{
    l1_status status = sweep(source, prefix, "*~l1~??", deadline);
    if (status == L1_OK)
        status = sweep(source, prefix, "*", deadline);
    if (status == L1_OK && topology_is_cluster(source->cache->topology))
        status = sweep(source, prefix, "*", deadline);
    return status;
}

l1_status group_invalidate(l1_source *source, enum target target, l1_bytes name, uint64_t deadline)
{
    l1_status status = target == TARGET_TAG ? tags_invalidate(source, name, deadline)
                                            : invalidate_prefix(source, name, deadline);
    /*
     * L1 may still have keys that another process deleted before we came to them, and loads made
     * without Redis. If the sync fails, both end within max_staleness_ms.
     */
    if (status == L1_OK)
        topology_sync(source->cache->topology, outage_deadline(source, deadline));
    return status;
}

static l1_status invalidate_twice(l1_source *source, enum target target, l1_bytes name,
                                  uint64_t timeout_ms)
{
    struct error failure = {.status = L1_OK};
    if (second_deletes_add(source, target, &name, 1) != L1_OK)
        failure = *error_of_thread();
    l1_status status = group_invalidate(source, target, name, source_deadline(source, timeout_ms));
    return status == L1_OK ? error_raise_kept(&failure, L1_OK) : status;
}

l1_status l1_source_invalidate_tag(l1_source *source, l1_bytes tag, uint64_t timeout_ms)
{
    l1_status status = source_use(source);
    if (status == L1_OK)
        status = tags_check(source, tag, 1);
    return status == L1_OK ? invalidate_twice(source, TARGET_TAG, tag, timeout_ms) : status;
}

l1_status l1_source_invalidate_prefix(l1_source *source, l1_bytes prefix, uint64_t timeout_ms)
{
    l1_status status = source_use(source);
    if (status == L1_OK)
        status = check_bytes(prefix, "prefix");
    if (status == L1_OK && prefix.len == 0)
        return error_set(L1_ERR_INVALID, "the prefix is empty, and would remove every string key");
    return status == L1_OK ? invalidate_twice(source, TARGET_PREFIX, prefix, timeout_ms) : status;
}
