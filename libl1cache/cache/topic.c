#include "cache/topic.h"

#include "cache/arguments.h"
#include "cache/inquiry.h"
#include "cache/miss.h"

struct topic topic_of_field(l1_bytes key, l1_bytes field, l1_bytes words[static 3])
{
    words[0] = WORD("HGET");
    words[1] = key;
    words[2] = field;
    return (struct topic){words, 3, {COMMAND_CACHED_FIELDS, FORM_FIELD, 1, 1, 1, false}, true};
}

struct result_name topic_name(const struct topic *topic)
{
    const struct command_facts *facts = &topic->facts;
    return (struct result_name){facts->number, topic->words + 1, topic->count - 1,
                                facts->first_key - 1, facts->key_count};
}

l1_status topic_look_up(l1_cache *cache, const struct topic *topic, l1_value *value)
{
    struct result_name name = topic_name(topic);
    if (store_get_result(&cache->store, &name, 0, value) == L1_NOT_CACHED &&
        cache->stale_if_down != 0 &&
        store_get_result(&cache->store, &name, cache->stale_if_down, value) != L1_NOT_CACHED)
        miss_count_stale(cache, value);
    return value->status;
}

l1_status topic_answer(l1_cache *cache, const struct topic *topic, enum fill_kind kind,
                       uint64_t timeout_us, l1_value *value)
{
    if (kind != FILL_UNCACHED && topic_look_up(cache, topic, value) != L1_NOT_CACHED)
        return value->status;
    uint64_t now = clock_now();
    uint64_t deadline = call_deadline(cache, now, timeout_us);
    l1_status status = check_cache(cache);
    for (; status == L1_OK; kind = FILL_OWN, now = clock_now()) {
        struct batch batch = BATCH_INIT(batch);
        struct inquiry *inquiry = inquiry_start(cache, topic, kind, now, deadline, &batch);
        if (inquiry == NULL)
            return value_set_status(value, L1_ERR_NO_MEMORY);
        batch_send(&batch, deadline);
        status = request_await(&inquiry->request, deadline);
        bool again = status >= 0 && inquiry_was_too_old(inquiry, now);
        if (status == L1_OK && !again)
            return inquiry_lend(inquiry, value);
        request_release(&inquiry->request);
        status = again ? L1_OK : status;
    }
    return value_set_status(value, status);
}
