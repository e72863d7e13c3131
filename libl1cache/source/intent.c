#include "source/intent.h"

#include "base/random.h"
#include "source/invalidate.h"
#include "source/outage.h"
#include "source/scripts.h"

bool put_is_cached(const struct put *put)
{
    return put->kind != PUT_DELETE && !source_has(put->source, L1_DELETE_ON_PUT) &&
           (!source_has(put->source, L1_USE_TAGS) || put->options.tag_count != 0);
}

static l1_bytes manner_of(const struct put *put)
{
    if (!source_has(put->source, L1_WRITE_BEHIND))
        return WORD("through");
    /* A lease may be for the counter's start, which every increment would then put off. */
    return put->kind == PUT_COUNTER ? WORD("counter") : WORD("behind");
}

l1_status intent_begin(const struct put *put, struct intent *intent, uint64_t deadline)
{
    l1_source *source = put->source;
    *intent = (struct intent){.tag_stamp = 0};
    if (outage_stops_writes(source, put->key))
        return source_is_down(source);
    if (put->options.tag_count != 0)
        intent->tag_stamp = tags_watch(source, deadline);

    struct record record = record_of_intent(random_seed());
    struct decimal ms;
    struct batch batch = BATCH_INIT(batch);
    struct change *change = change_by_script(
        source->cache,
        EVAL(INTENT_BEGIN_LUA, 2, put->key, put->companion.bytes, l1_str(record.text),
             decimal_of(INTENT_LIFE / MILLISECOND, &ms), manner_of(put)),
        deadline, &batch);
    if (change == NULL)
        return L1_ERR_NO_MEMORY;
    batch_send(&batch, deadline);
    l1_status status = outage_await(source, &change->request, deadline);
    if (status == L1_OK) {
        intent->record = record;
        memcpy(intent->digest, change->text, sizeof change->text);
    }
    request_release(&change->request);
    return status < 0 ? status : L1_OK;
}

/* L1_NOT_STORED if its tags did not allow it. */
static l1_status cache_value(const struct put *put, const struct intent *intent, l1_bytes value,
                             uint64_t deadline)
{
    l1_source *source = put->source;
    struct terms terms = terms_of_value(source, value, ttl_for(source, put->options.ttl_ms, false));
    struct batch batch = BATCH_INIT(batch);
    if (put->options.tag_count != 0) {
        uint64_t began = clock_now();
        struct tagging tagging = {put->key, put->options.tags, put->options.tag_count,
                                  intent->tag_stamp, terms.ms};
        struct query *attachment = tags_attach(source, &tagging, &batch);
        batch_send(&batch, deadline);
        if (!tags_await(source, attachment, began, deadline))
            return L1_NOT_STORED;
    }
    struct decimal ms;
    struct change *change = change_by_script(
        source->cache,
        EVAL(INTENT_FINISH_LUA, 2, put->key, put->companion.bytes, l1_str(intent->record.text),
             l1_str(intent->digest), value, l1_str(terms.record.text), decimal_of(terms.ms, &ms)),
        deadline, &batch);
    batch_send(&batch, deadline);
    return outage_await_and_release(source, change, deadline);
}

l1_status intent_finish(const struct put *put, const struct intent *intent, l1_bytes value,
                        uint64_t deadline)
{
    l1_source *source = put->source;
    l1_status status = intent->record.text[0] != '\0' && put_is_cached(put)
                           ? cache_value(put, intent, value, deadline)
                           : L1_NOT_STORED;
    if (status < 0)
        source_note_cache_failure(source);
    unsigned steps = INVALIDATE_FILTER | (status != L1_OK ? INVALIDATE_KEYS : 0);
    l1_status landed = invalidate_until_landed(source, &put->key, 1, steps, deadline);
    if (landed != L1_OK && status >= 0)
        source_note_cache_failure(source);
    bool lacked_room = landed == L1_ERR_NO_MEMORY || landed == L1_ERR_LIMITED;
    return lacked_room && !invalidation_is_pending(source, put->key) ? landed : L1_OK;
}
