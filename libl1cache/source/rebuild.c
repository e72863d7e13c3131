/*
 * Building the filter while it is in use. From the beginning, additions also go to each part's
 * successor, and the caller's scan of the origin comes after that. So every key is in one or the
 * other, and the commit joins them, one part at a time.
 */
#include <inttypes.h>
#include <stdio.h>

#include "base/random.h"
#include "cache/arguments.h"
#include "source/outage.h"
#include "source/scan.h"
#include "source/scripts.h"
#include "source/source.h"

#define SUCCESSOR_TTL_MS "86400000"
#define BYTES_AT_ONCE (4 * MIB)

struct l1_rebuild {
    l1_source *source;
    unsigned depth; /* a child leaves its parent's rebuild alone */
    char header[FILTER_HEADER_LEN + 1];
    unsigned char parts[];
};

enum step {
    STEP_BEGIN,
    STEP_COMMIT,
    STEP_ABANDON
};

static struct change *start(l1_rebuild *rebuild, enum step step, size_t part, struct batch *batch)
{
    l1_source *source = rebuild->source;
    const struct filter *filter = &source->filter;
    l1_bytes built = {rebuild->parts + part * filter->part_len,
                      step == STEP_COMMIT ? filter->part_len : 0};
    struct decimal last_byte;
    struct command begin =
        EVAL(REBUILD_BEGIN_LUA, 1, filter_successor(filter, part), l1_str(rebuild->header),
             decimal_of(filter->part_len - 1, &last_byte), WORD(SUCCESSOR_TTL_MS));
    struct command end = EVAL(REBUILD_COMMIT_LUA, 2, filter_part(filter, part),
                              filter_successor(filter, part), l1_str(rebuild->header), built);
    return change_by_script(source->cache, step == STEP_BEGIN ? begin : end,
                            outage_deadline(source, NEVER), batch);
}

/* Returns the first failure, or else L1_NOT_STORED if any part gave that. */
static l1_status for_every_part(l1_rebuild *rebuild, enum step step)
{
    if (rebuild->depth != fork_depth())
        return L1_NOT_STORED;
    l1_source *source = rebuild->source;
    uint64_t deadline = time_after(clock_now(), source->timeout);
    size_t window = min_u64(BYTES_AT_ONCE / source->filter.part_len, REQUESTS_AT_ONCE);
    struct error failure = {.status = L1_OK};
    for (size_t first = 0; first < FILTER_PARTS && failure.status >= 0; first += window) {
        struct change *changes[REQUESTS_AT_ONCE];
        struct batch batch = BATCH_INIT(batch);
        size_t count = min_u64(FILTER_PARTS - first, window);
        for (size_t i = 0; i < count; i++)
            changes[i] = start(rebuild, step, first + i, &batch);
        batch_send(&batch, outage_deadline(source, deadline));
        for (size_t i = 0; i < count; i++) {
            l1_status status = outage_await_and_release(source, changes[i], deadline);
            if (status < 0 && failure.status >= 0)
                failure = *error_of_thread();
            else if (failure.status == L1_OK)
                failure.status = status;
        }
    }
    return failure.status < 0 ? error_raise(&failure) : failure.status;
}

static l1_status add_pending_writes(const struct scan *scan, const l1_bytes *pairs, size_t count)
{
    for (size_t i = 0; i < count; i += 2) {
        const char *field = pairs[i].data;
        if (*field == BACKLOG_KEY_MARK)
            l1_rebuild_add(scan->context, (l1_bytes){field + 1, pairs[i].len - 1});
    }
    return L1_OK;
}

l1_status l1_rebuild_begin(l1_source *source, l1_rebuild **rebuild)
{
    if (rebuild == NULL)
        return refuse_null("rebuild");
    *rebuild = NULL;
    l1_status status = source_use(source);
    if (status == L1_OK)
        status = filter_require(source);
    if (status != L1_OK)
        return status;
    l1_rebuild *begun = calloc(1, sizeof *begun + FILTER_PARTS * source->filter.part_len);
    if (begun == NULL)
        return error_no_memory();
    begun->source = source;
    begun->depth = fork_depth();
    (void)snprintf(begun->header, sizeof begun->header, FILTER_MAGIC "%012" PRIx64,
                   random_seed() >> 16);
    status = for_every_part(begun, STEP_BEGIN);
    /* The origin lacks them. One that is flushed before we come to it is there for the caller. */
    if (status == L1_OK && source_has(source, L1_WRITE_BEHIND))
        status = scan_members(
            &(struct scan){source, source_deadline(source, 0), add_pending_writes, begun}, "HSCAN",
            source->backlog.keys[BACKLOG_RECORDS]);
    if (status == L1_OK)
        *rebuild = begun;
    else
        free(begun);
    return status;
}

l1_status l1_rebuild_add(l1_rebuild *rebuild, l1_bytes key)
{
    l1_status status = rebuild != NULL ? check_bytes(key, "key") : refuse_null("rebuild");
    if (status != L1_OK)
        return status;
    size_t part_len = rebuild->source->filter.part_len;
    struct filter_spot spot = filter_spot_of(key);
    unsigned char *block =
        rebuild->parts + spot.part * part_len + filter_block_offset(spot, part_len);
    for (unsigned word = 0; word < FILTER_BITS_PER_KEY; word++)
        block[word * 8 + filter_bit(spot, word) / 8] |=
            (unsigned char)(0x80U >> filter_bit(spot, word) % 8);
    return L1_OK;
}

l1_status l1_rebuild_commit(l1_rebuild *rebuild)
{
    if (rebuild == NULL)
        return refuse_null("rebuild");
    l1_status status = for_every_part(rebuild, STEP_COMMIT);
    free(rebuild);
    return status;
}

void l1_rebuild_abandon(l1_rebuild *rebuild)
{
    /* If this fails, the successors end by their TTL. */
    if (rebuild != NULL)
        for_every_part(rebuild, STEP_ABANDON);
    free(rebuild);
}
