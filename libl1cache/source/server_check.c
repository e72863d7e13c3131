#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "cache/arguments.h"
#include "source/server_info.h"
#include "source/source.h"

#define DEFAULT_TRACKING_TABLE_KEYS 1000000

/* Pending writes have no TTL on purpose. This allows for the backlogs of several sources. */
#define BACKLOG_KEYS_ALLOWED (UINT64_C(10) * BACKLOG_KEYS)

struct examination {
    l1_cache *cache;
    uint32_t flags;
    l1_finding_fn report;
    void *context;
    uint64_t deadline;
    unsigned slot;
    struct query *info;
};

static PRINTF_LIKE(4) void find(struct examination *examination, l1_finding_kind kind,
                                const char *remedy, const char *format, ...)
{
    char problem[ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    struct phrase server = topology_server(examination->cache->topology, examination->slot);
    uint64_t began = clock_now();
    examination->report(examination->context, &(l1_finding){kind, server.text, problem, remedy});
    examination->deadline = time_after(examination->deadline, clock_now() - began);
}

static const char *remedy_for_no_eviction(uint32_t flags)
{
    if ((flags & L1_USE_TAGS) != 0)
        return "keep Redis well below maxmemory, since any other policy could evict tags";
    if ((flags & L1_WRITE_BEHIND) != 0)
        return "set maxmemory-policy to volatile-lru, which spares pending writes";
    return "set maxmemory-policy to allkeys-lru or allkeys-lfu";
}

/* Some hosted servers hide fields. Nothing is said about those. */
static void examine_memory(struct examination *examination)
{
    const struct query *info = examination->info;
    bool write_behind = (examination->flags & L1_WRITE_BEHIND) != 0;
    struct phrase policy = server_info_text(info, "maxmemory_policy");
    bool has_limit = !server_info_says(info, "maxmemory", "0");
    bool evicts = strcmp(policy.text, "noeviction") != 0;
    bool spares = policy_spares_lasting_keys(policy.text);
    uint64_t lasting = server_info_keys_without_ttl(info);
    if (!has_limit)
        find(examination, L1_FINDING_NO_MAXMEMORY,
             "set maxmemory to about three quarters of the memory that Redis may use",
             "maxmemory is not set, so Redis grows until the system kills it");
    if (policy.text[0] == '\0')
        return;
    if (!evicts)
        find(examination, L1_FINDING_NO_EVICTION, remedy_for_no_eviction(examination->flags),
             "maxmemory-policy is noeviction, so a full server refuses writes and caches no loads");
    if (evicts && spares && lasting > (write_behind ? BACKLOG_KEYS_ALLOWED : 0))
        find(examination, L1_FINDING_KEYS_WITHOUT_TTL,
             write_behind ? "give the keys a TTL, or leave room for them in maxmemory"
                          : "give the keys a TTL, or set maxmemory-policy to allkeys-lru",
             "maxmemory-policy %s cannot evict the %" PRIu64 " keys that have no TTL, and Redis "
             "refuses writes once they fill it",
             policy.text, lasting);
    if (write_behind && !spares)
        find(examination, L1_FINDING_EVICTS_WRITES, REMEDY_FOR_EVICTED_WRITES,
             "maxmemory-policy %s could evict pending writes", policy.text);
    if ((examination->flags & L1_USE_TAGS) != 0 && has_limit && evicts)
        find(examination, L1_FINDING_EVICTS_TAGS,
             "keep Redis below maxmemory, or use noeviction, or invalidate by prefix",
             "maxmemory-policy %s could evict a tag's list of keys, which then escape its "
             "invalidation until their TTL",
             policy.text);
}

static void examine_persistence(struct examination *examination)
{
    const struct query *info = examination->info;
    if ((examination->flags & L1_WRITE_BEHIND) == 0)
        return;
    if (server_info_says(info, "aof_enabled", "0"))
        find(examination, L1_FINDING_NO_PERSISTENCE,
             "set appendonly to yes, and appendfsync to everysec or always",
             "there is no append-only file, so a crash loses the pending writes since the last "
             "snapshot, or all of them without snapshots");
    else if (server_info_says(info, "aof_last_write_status", "err"))
        find(examination, L1_FINDING_NO_PERSISTENCE, "see the server's log, and free its disk",
             "the append-only file cannot be written, so a crash loses pending writes");
}

static l1_status examine_tracking(struct examination *examination)
{
    if (examination->cache->settings.mode == TRACKING_BCAST)
        return L1_OK;
    struct query *setting = NULL;
    l1_status status =
        query_run(examination->cache, examination->slot,
                  &COMMAND(WORD("CONFIG"), WORD("GET"), WORD("tracking-table-max-keys")), 1,
                  "CONFIG GET", examination->deadline, &setting);
    if (status_is_outage(status))
        return status;
    bool is_known = status == L1_OK && setting->count == 2;
    uint64_t limit =
        is_known ? strtoull(query_text(setting, 1).data, NULL, 10) : DEFAULT_TRACKING_TABLE_KEYS;
    query_release(setting);
    uint64_t tracked = server_info_number(examination->info, "tracking_total_keys");
    if (limit != 0 && tracked >= limit - limit / 10)
        find(examination, L1_FINDING_TRACKING_TABLE_FULL,
             "raise tracking-table-max-keys, or use L1_TRACK_BCAST",
             "the tracking table has %" PRIu64 " keys of %s%" PRIu64 ", and to make room Redis "
             "invalidates keys that did not change",
             tracked, is_known ? "" : "presumably ", limit);
    return L1_OK;
}

static l1_status examine(struct examination *examination)
{
    l1_status status = server_info_read(examination->cache, examination->slot, "default",
                                        examination->deadline, &examination->info);
    if (status != L1_OK)
        return status;
    examine_memory(examination);
    examine_persistence(examination);
    status = examine_tracking(examination);
    query_release(examination->info);
    return status;
}

l1_status l1_check_server(l1_cache *cache, uint32_t source_flags, l1_finding_fn report,
                          void *context)
{
    l1_status status = check_cache(cache);
    if (status == L1_OK)
        status = report != NULL ? check_flags(source_flags, SOURCE_FLAGS, "source_flags")
                                : refuse_null("report");
    if (status != L1_OK)
        return status;
    struct examination examination = {.cache = cache,
                                      .flags = source_flags,
                                      .report = report,
                                      .context = context,
                                      .deadline = call_deadline(cache, clock_now(), 0)};
    struct shards shards;
    status = topology_shards(cache->topology, examination.deadline, &shards);
    for (size_t i = 0; status == L1_OK && i < shards.count; i++) {
        examination.slot = shards.slots[i];
        status = examine(&examination);
    }
    return status;
}
