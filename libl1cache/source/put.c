/* The public writes of a source, and write-through. */
#include "source/put.h"

#include <inttypes.h>
#include <stdio.h>

#include "cache/arguments.h"
#include "source/invalidate.h"
#include "source/origin_batch.h"
#include "source/outage.h"
#include "source/write_behind.h"

static l1_status write_through(const struct put *put)
{
    l1_source *source = put->source;
    uint64_t deadline = outage_deadline(source, NEVER);
    if (put->kind != PUT_DELETE)
        invalidate_until_landed(source, &put->key, 1, INVALIDATE_FILTER, deadline);
    struct intent intent;
    intent_begin(put, &intent, deadline);

    struct batch_entry entry = {.write = {put->key, put->value, put->kind == PUT_DELETE, 0}};
    l1_batch batch = {.source = source, .entries = &entry, .count = 1};
    origin_batch_store(&batch);
    bool stored = origin_batch_fault(&batch, 0) == NULL;

    /* The callback may have forked. */
    l1_status status = source_use(source);
    if (status != L1_OK)
        return status;
    /* An origin that failed may still have committed, so then too the key has to go. */
    status = intent_finish(put, stored ? &intent : &(struct intent){.tag_stamp = 0}, put->value,
                           outage_deadline(source, NEVER));
    if (second_deletes_add(source, TARGET_KEY, &put->key, 1) != L1_OK)
        source_note_cache_failure(source);
    if (!stored)
        return origin_batch_error(&batch, 0);
    if (status == L1_OK)
        return L1_OK;
    return error_set(status,
                     "the origin has the write to \"%.64s\", but there was no %s to invalidate the "
                     "key; call l1_source_invalidate for it",
                     printable(put->key).text,
                     status == L1_ERR_NO_MEMORY ? "memory" : "room in the queue");
}

/* For L1_KEEP_OWN_WRITES. As prefetch_read_back, but with the companion, as a source's hit needs.
 */
static void read_back(l1_source *source, l1_bytes key)
{
    l1_cache *cache = source->cache;
    uint64_t deadline = outage_deadline(source, NEVER);
    if (!prefixes_cover(&cache->settings.prefixes, key) || outage_stops_reads(source, key) ||
        (cache->settings.redirects && topology_sync(cache->topology, deadline) != L1_OK))
        return;
    struct batch batch = BATCH_INIT(batch);
    struct fill *fill = invalidation_fetch_unless_pending(source, key, clock_now(), &batch);
    batch_send(&batch, deadline);
    if (fill != NULL) {
        outage_await(source, &fill->request, deadline);
        request_release(&fill->request);
    }
}

static l1_status check_put(struct put *put, const l1_put_options *how)
{
    const l1_source *source = put->source;
    if (source->options.store == NULL)
        return error_set(L1_ERR_INVALID, "source \"%s\" has no store callback", source->name);
    const l1_put_options *options = &put->options;
    l1_status status = copy_sized(&put->options, sizeof put->options, how, "l1_put_options");
    if (status == L1_OK)
        status = check_bytes(put->key, "key");
    if (status == L1_OK)
        status = check_bytes(put->value, "value");
    if (status == L1_OK && options->tags == NULL && options->tag_count != 0)
        return refuse_null("tags");
    for (size_t i = 0; i < options->tag_count && status == L1_OK; i++)
        status = tags_check(source, options->tags[i], options->tag_count);
    return status;
}

static l1_status run(l1_source *source, enum put_kind kind, l1_bytes key, l1_bytes value,
                     const l1_put_options *how, struct counting *counting)
{
    struct put put;
    put.source = source;
    put.kind = kind;
    put.key = key;
    put.value = value;
    put.counting = counting;
    l1_status status = source_use(source);
    if (status == L1_OK)
        status = check_put(&put, how);
    if (status != L1_OK)
        return status;
    if (!companion_name_init(&put.companion, key))
        return L1_ERR_NO_MEMORY;
    status = source_has(source, L1_WRITE_BEHIND) ? write_behind(&put) : write_through(&put);
    companion_name_destroy(&put.companion);
    if (status == L1_OK && source->cache->keeps_own_writes && put_is_cached(&put))
        read_back(source, key);
    source_count(source, COUNT_WRITES, status == L1_OK);
    return status;
}

l1_status l1_source_put_with(l1_source *source, l1_bytes key, l1_bytes value,
                             const l1_put_options *how)
{
    return run(source, PUT_VALUE, key, value, how, NULL);
}

l1_status l1_source_put(l1_source *source, l1_bytes key, l1_bytes value)
{
    return run(source, PUT_VALUE, key, value, NULL, NULL);
}

l1_status l1_source_delete_from_origin(l1_source *source, l1_bytes key)
{
    return run(source, PUT_DELETE, key, WORD(""), NULL, NULL);
}

l1_status put_increment(l1_source *source, l1_bytes key, int64_t delta, struct counting *counting)
{
    char digits[sizeof "-9223372036854775808"];
    (void)snprintf(digits, sizeof digits, "%" PRId64, delta);
    return run(source, PUT_COUNTER, key, l1_str(digits), NULL, counting);
}

l1_status l1_source_increment(l1_source *source, l1_bytes key, int64_t delta, int64_t *total)
{
    l1_status status = backlog_require(source);
    if (status != L1_OK)
        return status;
    if (!source_has_loader(source))
        return error_set(L1_ERR_INVALID, "source \"%s\" has no loader to start a counter from",
                         source->name);
    struct counting counting = {0};
    status = put_increment(source, key, delta, &counting);
    if (status == L1_OK && total != NULL)
        *total = counting.total;
    return status;
}
