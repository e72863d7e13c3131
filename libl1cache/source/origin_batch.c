#include "source/origin_batch.h"

#include "cache/arguments.h"
#include "source/source.h"

void origin_batch_store(l1_batch *batch)
{
    l1_source *source = batch->source;
    l1_status returned = source->options.store(source->options.context, batch);
    if (returned != L1_OK && !batch->failed)
        l1_batch_fail(batch, l1_status_name(returned));
    size_t failures = 0;
    for (size_t i = 0; i < batch->count; i++)
        failures += origin_batch_fault(batch, i) != NULL;
    source_count(source, COUNT_STORE_BATCHES, 1);
    source_count(source, COUNT_STORES, batch->count);
    source_count(source, COUNT_STORE_FAILURES, failures);
}

const char *origin_batch_fault(const l1_batch *batch, size_t index)
{
    if (batch->entries[index].rejected)
        return batch->entries[index].reason.text;
    return batch->failed ? batch->reason.text : NULL;
}

l1_status origin_batch_error(const l1_batch *batch, size_t index)
{
    return error_set(L1_ERR_ORIGIN, "source \"%.40s\" could not store \"%.64s\": %s",
                     batch->source->name, printable(batch->entries[index].write.key).text,
                     origin_batch_fault(batch, index));
}

/* ---- What the callback calls ---- */

size_t l1_batch_count(const l1_batch *batch)
{
    return batch != NULL ? batch->count : 0;
}

const l1_write *l1_batch_get(const l1_batch *batch, size_t index)
{
    return index < l1_batch_count(batch) ? &batch->entries[index].write : NULL;
}

void l1_batch_reject(l1_batch *batch, size_t index, const char *reason)
{
    if (index >= l1_batch_count(batch))
        return;
    batch->entries[index].rejected = true;
    batch->entries[index].reason = reason_phrase(reason);
}

l1_status l1_batch_fail(l1_batch *batch, const char *reason)
{
    if (batch == NULL)
        return refuse_null("batch");
    batch->failed = true;
    batch->reason = reason_phrase(reason);
    return origin_batch_error(batch, 0);
}
