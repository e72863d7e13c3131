#include "store/result.h"

#include "store/search.h"

uint64_t result_hash(const struct store *store, const struct result_name *name)
{
    return result_hash_on(store, name->form, name, 0);
}

void result_write_key(const struct result_name *name, uint64_t hash, struct result_header *key)
{
    *key = (struct result_header){.hash = hash, .shape = result_shape(name->form, name->count)};
    char *out = (char *)(key + 1);
    for (size_t i = 0; i < name->count; i++) {
        result_word_len len = (result_word_len)name->words[i].len;
        if (i != name->first_key && result_has_length(name, i))
            out = mempcpy(out, &len, sizeof len);
        if (i != name->first_key && len != 0)
            out = mempcpy(out, name->words[i].data, len);
    }
}

/* ---- Readers ---- */

struct result_search {
    struct search search;
    const struct result_name *name;
};

static bool has_name(const struct search *search, const struct entry *entry)
{
    const struct result_name *name = ((const struct result_search *)search)->name;
    const struct result_header *header = (const void *)entry->key;
    return entry->key_len == search->key.len && header->hash == search->hash &&
           result_has_words(header, name);
}

/* If the anchor is being moved it may find none, which is only a miss. */
static uint64_t find_anchor(struct store *store, struct reader *reader, l1_bytes key)
{
    struct index_probe probe;
    uint64_t number = 0;
    do {
        index_probe_start(&probe, &store->index, anchor_hash(store_hash(store, key)));
        for (const _Atomic heap_ref *source;
             number == 0 && (source = index_probe_next(&probe)) != NULL;)
            number = result_read_anchor(store, reader, source, lookup_ref(source), key,
                                        store->readers.fence_themselves);
    } while (number == 0 && index_probe_disturbed(&probe, &store->index));
    return number;
}

static bool is_anchored(const struct search *search, struct store *store, struct reader *reader,
                        const struct entry *entry)
{
    const struct result_name *name = ((const struct result_search *)search)->name;
    uint64_t stamp = 0;
    for (size_t i = 0; i < name->key_count; i++) {
        uint64_t number = find_anchor(store, reader, name->words[name->first_key + i]);
        if (number == 0)
            return false;
        stamp += number;
    }
    return stamp == ((const struct result_header *)entry->key)->stamp;
}

__attribute__((flatten)) l1_status store_get_result(struct store *store,
                                                    const struct result_name *name, uint64_t grace,
                                                    l1_value *value)
{
    struct result_search search = {
        .search = {.key.len = result_key_len(name),
                   .hash = result_hash(store, name),
                   .kind = LOOKUP_RESULT,
                   .grace = grace,
                   .matches = has_name,
                   .is_valid = is_anchored},
        .name = name,
    };
    return store_search(store, &search.search, value);
}

__attribute__((flatten)) l1_status store_try_result(struct store *store, uint16_t form,
                                                    const l1_bytes *words, size_t count,
                                                    l1_value *value)
{
    for (size_t i = 0; i < count; i++) {
        if (words[i].data == NULL || words[i].len - 1 >= ENTRY_MAX_KEY_LEN)
            return L1_NOT_CACHED;
    }
    return store_get_result_quickly(store, form, words, count, value);
}

/* ---- The writer ---- */

static struct entry *living_anchor(struct store *store, l1_bytes key, uint64_t hash)
{
    heap_ref ref = index_find(&store->index, key, hash, ENTRY_ANCHOR);
    struct entry *entry = ref != 0 ? entry_at(&store->heap, ref) : NULL;
    return entry != NULL && generation_is_open(&store->generations, entry) ? entry : NULL;
}

static uint64_t number_of(const struct entry *anchor)
{
    uint64_t number = 0;
    if (anchor != NULL)
        memcpy(&number, entry_value(anchor).data, sizeof number);
    return number;
}

uint64_t store_anchor_number(struct store *store, l1_bytes key)
{
    return number_of(living_anchor(store, key, anchor_hash(store_hash(store, key))));
}

uint64_t store_anchor(struct store *store, l1_bytes key, unsigned generation)
{
    uint64_t hash = anchor_hash(store_hash(store, key));
    struct entry *anchor = living_anchor(store, key, hash);
    if (anchor != NULL) {
        /* Or results that are read for the first time would soon lose it. */
        entry_set_uses(anchor, ENTRY_MAX_USES);
        return number_of(anchor);
    }
    uint64_t number = ++store->anchors_made;
    struct store_item item = {.key = key,
                              .hash = hash,
                              .value = {&number, sizeof number},
                              .expiry = NEVER,
                              .generation = generation,
                              .role = ENTRY_ANCHOR};
    return store_put(store, &item) ? number : 0;
}
