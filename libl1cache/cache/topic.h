/* A command whose reply L1 may have, and the blocking way to that reply. */
#ifndef L1_CACHE_TOPIC_H
#define L1_CACHE_TOPIC_H

#include "cache/catalog.h"
#include "cache/fill.h"
#include "store/result.h"

/* The form of l1_hget's results, which are bare strings. Others have their command's number. */
#define FORM_FIELD 0

/* A command for which catalog_is_cached holds. Its words are borrowed. */
struct topic {
    const l1_bytes *words;
    size_t count;
    struct command_facts facts;
    bool is_bare; /* the value is the string itself, and not a tree */
};

/* For l1_hget. `words` is room that must last as long as the topic. */
struct topic topic_of_field(l1_bytes key, l1_bytes field, l1_bytes words[static 3]);

/*
 * The quick path of a command, before anything about it is checked. L1_NOT_CACHED only means that
 * the whole way must be taken.
 */
static inline l1_status topic_try(l1_cache *cache, const l1_bytes *words, size_t count,
                                  const l1_command_options *how, l1_value *reply)
{
    bool is_ordinary =
        how == NULL || (how->size == sizeof *how && how->flags == 0 && how->route.len == 0);
    uint16_t number = words != NULL && count > 1 && is_ordinary ? catalog_plain_read(words[0]) : 0;
    return number != 0 ? store_try_result(&cache->store, number, words + 1, count - 1, reply)
                       : L1_NOT_CACHED;
}

/* Likewise for l1_hget_with. */
static inline l1_status topic_try_field(l1_cache *cache, l1_bytes key, l1_bytes field,
                                        const l1_read_options *how, l1_value *value)
{
    return how == NULL || (how->size == sizeof *how && how->flags == 0)
               ? store_try_result(&cache->store, FORM_FIELD, (l1_bytes[]){key, field}, 2, value)
               : L1_NOT_CACHED;
}

/* L1 alone: as store_get, and then as miss_serve_stale. It never blocks or allocates. */
l1_status topic_look_up(l1_cache *cache, const struct topic *topic, l1_value *value);

struct result_name topic_name(const struct topic *topic);

/* L1 unless `kind` bypasses it, and then Redis. Fills in *value. */
l1_status topic_answer(l1_cache *cache, const struct topic *topic, enum fill_kind kind,
                       uint64_t timeout_us, l1_value *value);

#endif
