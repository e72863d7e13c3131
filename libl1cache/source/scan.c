#include "source/scan.h"

#include <stdlib.h>

#include "source/outage.h"
#include "source/source.h"

#define KEYS_PER_PAGE "1000"
#define MEMBERS_PER_PAGE "250"
#define REACH_POLL_INTERVAL (50 * MILLISECOND)

static l1_status visit_page(const struct scan *scan, const struct query *page)
{
    if (page->count <= 1)
        return L1_OK;
    size_t count = page->count - 1;
    l1_bytes *items = malloc(count * sizeof *items);
    if (items == NULL)
        return error_no_memory();
    for (size_t i = 0; i < count; i++)
        items[i] = query_text(page, i + 1);
    l1_status status = scan->visit(scan, items, count);
    free(items);
    return status;
}

/* L1_NOT_STORED if the cursor may have reached a server that did not give it out. */
static l1_status walk(const struct scan *scan, unsigned slot, struct command command,
                      l1_bytes *cursor)
{
    uint64_t position = 0;
    uint64_t session = 0;
    l1_status status = L1_OK;
    do {
        if (clock_now() >= min_u64(scan->deadline, source_last_moment(scan->source)))
            return error_set(L1_ERR_TIMEOUT, "timed out with keys still to be gone through; repeat "
                                             "the call, with a longer timeout");
        struct decimal digits;
        *cursor = decimal_of(position, &digits);
        struct query *page = NULL;
        status = query_run(scan->source->cache, slot, &command, 1, command.arguments[0].data,
                           outage_deadline(scan->source, scan->deadline), &page);
        *cursor = WORD("");
        if (status != L1_OK)
            return status;
        if (position == 0)
            session = page->request.session;
        status = session == page->request.session ? visit_page(scan, page) : L1_NOT_STORED;
        position = strtoull(query_text(page, 0).data, NULL, 10);
        query_release(page);
    } while (status == L1_OK && position != 0);
    return status;
}

l1_status scan_members(const struct scan *scan, const char *command, l1_bytes key)
{
    l1_bytes words[] = {l1_str(command), key, WORD(""), WORD("COUNT"), WORD(MEMBERS_PER_PAGE)};
    l1_status status = L1_NOT_STORED;
    while (status == L1_NOT_STORED)
        status = walk(scan, topology_slot(scan->source->cache->topology, key),
                      (struct command){COUNT_OF(words), words}, &words[2]);
    return status;
}

/* Changes if one of the slots that stand for the primaries moves to another. */
static uint64_t digest_of_owners(struct topology *topology, const struct shards *shards)
{
    uint64_t digest = 0;
    for (size_t i = 0; i < shards->count; i++) {
        struct phrase server = topology_server(topology, shards->slots[i]);
        digest = XXH3_64bits_withSeed(server.text, strlen(server.text), digest);
    }
    return digest;
}

/*
 * A new primary has keys before it has a slot by which to reach it. Then this waits a little, and
 * gives L1_NOT_STORED.
 */
static l1_status check_reach(const struct scan *scan, const struct shards *shards)
{
    l1_cache *cache = scan->source->cache;
    bool reaches_all = true;
    for (size_t i = 0; topology_is_cluster(cache->topology) && reaches_all && i < shards->count;
         i++) {
        struct query *nodes = NULL;
        l1_status status =
            query_run(cache, shards->slots[i], &COMMAND(WORD("CLUSTER"), WORD("NODES")), 1,
                      "CLUSTER NODES", outage_deadline(scan->source, scan->deadline), &nodes);
        if (status != L1_OK)
            return status;
        reaches_all = view_count_nodes_with_keys(query_text(nodes, 0)) <= shards->count;
        query_release(nodes);
    }
    if (reaches_all)
        return L1_OK;
    uint64_t until = clock_now() + REACH_POLL_INTERVAL;
    if (until >= min_u64(scan->deadline, source_last_moment(scan->source)))
        return error_set(L1_ERR_TIMEOUT, "timed out while a new primary was receiving its first "
                                         "slot; repeat the call when that has moved");
    latch_wait(&(struct latch){0}, until);
    topology_sync(cache->topology, outage_deadline(scan->source, scan->deadline));
    return L1_NOT_STORED;
}

static l1_status walk_primaries(const struct scan *scan, l1_bytes pattern)
{
    struct topology *topology = scan->source->cache->topology;
    l1_bytes words[] = {WORD("SCAN"),        WORD(""),     WORD("MATCH"), pattern, WORD("COUNT"),
                        WORD(KEYS_PER_PAGE), WORD("TYPE"), WORD("string")};
    struct shards shards;
    l1_status status =
        topology_shards(topology, outage_deadline(scan->source, scan->deadline), &shards);
    if (status != L1_OK)
        return status;
    uint64_t owners = digest_of_owners(topology, &shards);
    if (shards.version != topology_version(topology) && clock_now() < scan->deadline)
        return L1_NOT_STORED;
    status = check_reach(scan, &shards);
    for (size_t i = 0; i < shards.count && status == L1_OK; i++)
        status = walk(scan, shards.slots[i], (struct command){COUNT_OF(words), words}, &words[1]);
    if (status == L1_OK)
        status = check_reach(scan, &shards);
    return status == L1_OK && owners != digest_of_owners(topology, &shards) ? L1_NOT_STORED
                                                                            : status;
}

l1_status scan_keys(const struct scan *scan, l1_bytes pattern)
{
    l1_status status = L1_NOT_STORED;
    while (status == L1_NOT_STORED)
        status = walk_primaries(scan, pattern);
    return status;
}
