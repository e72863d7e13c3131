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

/* L1 alone: as store_get, and then as miss_serve_stale. It never blocks or allocates. */
l1_status topic_look_up(l1_cache *cache, const struct topic *topic, l1_value *value);

struct result_name topic_name(const struct topic *topic);

/* L1 unless `kind` bypasses it, and then Redis. Fills in *value. */
l1_status topic_answer(l1_cache *cache, const struct topic *topic, enum fill_kind kind,
                       uint64_t timeout_us, l1_value *value);

#endif
