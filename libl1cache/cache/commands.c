/* The public calls for commands and for the other data types. */
#include "cache/arguments.h"
#include "cache/errand.h"
#include "cache/topic.h"

/* ---- Any command ---- */

static NEVER_INLINE l1_status run_slowly(l1_cache *cache, const l1_bytes *words, size_t count,
                                         const l1_command_options *how, l1_value *reply)
{
    if (reply == NULL)
        return refuse_null("reply");
    l1_command_options options = {0};
    l1_status status = cache != NULL ? check_command(words, count) : refuse_null("cache");
    if (status == L1_OK && how != NULL)
        status = check_command_options(how, &options);
    if (status != L1_OK)
        return value_set_status(reply, status);

    struct topic topic = {.words = words, .count = count, .facts = catalog_look_up(words, count)};
    if (catalog_is_cached(&topic.facts))
        return topic_answer(cache, &topic, fill_kind_for(options.flags), options.timeout_us, reply);
    status = check_cache(cache);
    if (status != L1_OK)
        return value_set_status(reply, status);
    return errand_run(cache, (struct command){count, words}, &topic.facts, options.route,
                      call_deadline(cache, clock_now(), options.timeout_us), reply);
}

l1_status l1_command_with(l1_cache *cache, const l1_bytes *words, size_t count,
                          const l1_command_options *how, l1_value *reply)
{
    l1_status status =
        cache != NULL && reply != NULL ? topic_try(cache, words, count, how, reply) : L1_NOT_CACHED;
    return status != L1_NOT_CACHED ? status : run_slowly(cache, words, count, how, reply);
}

l1_status l1_command(l1_cache *cache, const l1_bytes *words, size_t count, l1_value *reply)
{
    return l1_command_with(cache, words, count, NULL, reply);
}

/* ---- One field ---- */

static NEVER_INLINE l1_status get_field_slowly(l1_cache *cache, l1_bytes key, l1_bytes field,
                                               const l1_read_options *how, l1_value *value)
{
    if (value == NULL)
        return refuse_null("value");
    l1_read_options options = {0};
    l1_status status = cache != NULL ? check_bytes(key, "key") : refuse_null("cache");
    if (status == L1_OK)
        status = check_bytes(field, "field");
    if (status == L1_OK && how != NULL)
        status = check_read_options(how, &options);
    if (status != L1_OK)
        return value_set_status(value, status);
    l1_bytes words[3];
    struct topic topic = topic_of_field(key, field, words);
    return topic_answer(cache, &topic, fill_kind_for(options.flags), options.timeout_us, value);
}

#define SHORT_FIELD 16

/* As in cache/quick_get.h. The field's length is a second branch, so short ones are set apart. */
#define DEFINE_GET_FIELD(least, most)                                                              \
    FOR_KEY_LENGTHS l1_status get_short_field_##most(l1_cache *cache, l1_bytes key,                \
                                                     l1_bytes field, l1_value *value)              \
    {                                                                                              \
        ASSUME(key.len >= (least) && key.len <= (most));                                           \
        ASSUME(field.len >= 1 && field.len <= SHORT_FIELD);                                        \
        l1_status status = store_get_result_quickly(&cache->store, FORM_FIELD,                     \
                                                    (l1_bytes[]){key, field}, 2, value);           \
        return LIKELY(status != L1_NOT_CACHED) ? status                                            \
                                               : get_field_slowly(cache, key, field, NULL, value); \
    }

FOR_EACH_KEY_LENGTHS(DEFINE_GET_FIELD)

static NEVER_INLINE l1_status get_any_field(l1_cache *cache, l1_bytes key, l1_bytes field,
                                            const l1_read_options *how, l1_value *value)
{
    l1_status status = cache != NULL && value != NULL
                           ? topic_try_field(cache, key, field, how, value)
                           : L1_NOT_CACHED;
    return status != L1_NOT_CACHED ? status : get_field_slowly(cache, key, field, how, value);
}

#define TRY_GET_FIELD(least, most)                                                                 \
    if (key.len >= (least) && key.len <= (most))                                                   \
        return get_short_field_##most(cache, key, field, value);

l1_status l1_hget(l1_cache *cache, l1_bytes key, l1_bytes field, l1_value *value)
{
    if (LIKELY(cache != NULL) && LIKELY(value != NULL) && LIKELY(key.data != NULL) &&
        LIKELY(field.data != NULL) && LIKELY(field.len - 1 < SHORT_FIELD)) {
        FOR_EACH_KEY_LENGTHS(TRY_GET_FIELD)
    }
    return get_any_field(cache, key, field, NULL, value);
}

l1_status l1_hget_with(l1_cache *cache, l1_bytes key, l1_bytes field, const l1_read_options *how,
                       l1_value *value)
{
    return get_any_field(cache, key, field, how, value);
}

/* ---- The commonest reads ---- */

static l1_status run(l1_cache *cache, uint16_t number, struct command command, l1_value *reply)
{
    l1_status status = cache != NULL && reply != NULL
                           ? store_try_result(&cache->store, number, command.arguments + 1,
                                              command.count - 1, reply)
                           : L1_NOT_CACHED;
    return status != L1_NOT_CACHED
               ? status
               : run_slowly(cache, command.arguments, command.count, NULL, reply);
}

l1_status l1_hgetall(l1_cache *cache, l1_bytes key, l1_value *map)
{
    return run(cache, NUMBER_OF_HGETALL, COMMAND(WORD("HGETALL"), key), map);
}

l1_status l1_smembers(l1_cache *cache, l1_bytes key, l1_value *set)
{
    return run(cache, NUMBER_OF_SMEMBERS, COMMAND(WORD("SMEMBERS"), key), set);
}

static l1_status read_range(l1_cache *cache, uint16_t number, l1_bytes name, l1_bytes key,
                            int64_t first, int64_t last, l1_value *array)
{
    struct decimal from;
    struct decimal to;
    return run(cache, number,
               COMMAND(name, key, signed_decimal_of(first, &from), signed_decimal_of(last, &to)),
               array);
}

l1_status l1_lrange(l1_cache *cache, l1_bytes key, int64_t first, int64_t last, l1_value *array)
{
    return read_range(cache, NUMBER_OF_LRANGE, WORD("LRANGE"), key, first, last, array);
}

l1_status l1_zrange(l1_cache *cache, l1_bytes key, int64_t first, int64_t last, l1_value *array)
{
    return read_range(cache, NUMBER_OF_ZRANGE, WORD("ZRANGE"), key, first, last, array);
}

static l1_status read_double(l1_cache *cache, uint16_t number, struct command command,
                             double *answer)
{
    l1_value reply;
    l1_status status = run(cache, number, command, &reply);
    /* There is nowhere to mark it as stale. */
    if (reply.stale) {
        value_release(&reply);
        status = l1_command_with(
            cache, command.arguments, command.count,
            &(l1_command_options){.size = sizeof(l1_command_options), .flags = L1_READ_BYPASS},
            &reply);
    }
    l1_reply_type type = l1_reply_type_of(l1_reply_of(&reply));
    if (status == L1_OK && type != L1_REPLY_INTEGER && type != L1_REPLY_DOUBLE &&
        type != L1_REPLY_BOOLEAN)
        status = error_set(L1_ERR_SERVER, "Redis gave an unexpected reply to %s",
                           (const char *)command.arguments[0].data);
    *answer = l1_reply_double(l1_reply_of(&reply));
    value_release(&reply);
    return status;
}

l1_status l1_sismember(l1_cache *cache, l1_bytes key, l1_bytes member)
{
    double found = 0;
    l1_status status =
        read_double(cache, NUMBER_OF_SISMEMBER, COMMAND(WORD("SISMEMBER"), key, member), &found);
    return status == L1_OK && found == 0 ? L1_NOT_FOUND : status;
}

l1_status l1_zscore(l1_cache *cache, l1_bytes key, l1_bytes member, double *score)
{
    if (score == NULL)
        return refuse_null("score");
    return read_double(cache, NUMBER_OF_ZSCORE, COMMAND(WORD("ZSCORE"), key, member), score);
}
