/*
 * Results: entries that depend on one or more keys, any number of which must go at once.
 *
 * Each such key has an anchor, an entry whose value is a number that no other anchor ever had. A
 * result is stamped with the sum of its keys' numbers, and counts only while that is still their
 * sum. So removing one anchor ends all the key's results, which eviction then collects. Numbers
 * only grow, so a sum with a new anchor in it is never an old one.
 */
#ifndef L1_STORE_RESULT_H
#define L1_STORE_RESULT_H

#include "store/lookup.h"

/* Words that are the same under one form have the same result. */
struct result_name {
    uint16_t form;
    const l1_bytes *words;
    size_t count;
    size_t first_key, key_count; /* among the words */
};

/*
 * A result's key in the store is this, and then each word but the first key, which the stamp stands
 * for. All but the last of those follow their length, in two bytes.
 */
struct __attribute__((packed, may_alias)) result_header {
    uint64_t hash, stamp;
    uint32_t shape;
};

ALWAYS_INLINE uint32_t result_shape(uint16_t form, size_t count)
{
    return (uint32_t)count << 16 | form;
}

ALWAYS_INLINE uint64_t result_hash_step(uint64_t so_far, uint64_t word_hash)
{
    return so_far * UINT64_C(0x9e3779b97f4a7c15) + word_hash;
}

/* Goes on with the words from `first` on. */
ALWAYS_INLINE uint64_t result_hash_on(const struct store *store, uint64_t so_far,
                                      const struct result_name *name, size_t first)
{
    for (size_t i = first; i < name->count; i++)
        so_far = result_hash_step(so_far, store_hash(store, name->words[i]));
    return so_far;
}

uint64_t result_hash(const struct store *store, const struct result_name *name);

typedef uint16_t result_word_len;

ALWAYS_INLINE bool result_has_length(const struct result_name *name, size_t word)
{
    return word + 1 + (name->first_key > word) < name->count;
}

/* Over ENTRY_MAX_KEY_LEN, it cannot be kept. */
ALWAYS_INLINE size_t result_key_len(const struct result_name *name)
{
    size_t len = sizeof(struct result_header);
    for (size_t i = 0; i < name->count; i++) {
        if (i != name->first_key)
            len += name->words[i].len + (result_has_length(name, i) ? sizeof(result_word_len) : 0);
    }
    return len;
}

/* For a key that is as long as the name's. */
ALWAYS_INLINE bool result_has_words(const struct result_header *key, const struct result_name *name)
{
    if (UNLIKELY(key->shape != result_shape(name->form, name->count)))
        return false;
    const char *at = (const char *)(key + 1);
    for (size_t i = 0; i < name->count; i++) {
        if (i == name->first_key)
            continue;
        result_word_len len = (result_word_len)name->words[i].len;
        if (result_has_length(name, i) && UNLIKELY(memcmp(at, &len, sizeof len) != 0))
            return false;
        at += result_has_length(name, i) ? sizeof len : 0;
        if (UNLIKELY(!bytes_equal(at, name->words[i])))
            return false;
        at += len;
    }
    return true;
}

/* The stamp is left 0. */
void result_write_key(const struct result_name *name, uint64_t hash, struct result_header *key);

/* As store_get, or store_get_stale with a grace. */
l1_status store_get_result(struct store *store, const struct result_name *name, uint64_t grace,
                           l1_value *value);

/* store_get_result_quickly, for words that nobody has checked. */
l1_status store_try_result(struct store *store, uint16_t form, const l1_bytes *words, size_t count,
                           l1_value *value);

/* ---- For the writer ---- */

/* The key's number, or 0 if it has no anchor. */
uint64_t store_anchor_number(struct store *store, l1_bytes key);

/* Likewise, but adds an anchor if it can. */
uint64_t store_anchor(struct store *store, l1_bytes key, unsigned generation);

/* ---- The quick path ---- */

/* The number of the anchor in a slot of the index, if that is the key's, or else 0. */
ALWAYS_INLINE uint64_t result_read_anchor(struct store *store, struct reader *reader,
                                          const _Atomic heap_ref *source, heap_ref ref,
                                          l1_bytes key, bool fence)
{
    struct entry *entry = lookup_entry(store, ref);
    uint64_t number = 0;
    if (lookup_protect(&reader->anchor, source, ref, fence) && LIKELY(entry_has_key(entry, key))) {
        unsigned marks = entry_marks(entry);
        if (UNLIKELY(marks != (ENTRY_ANCHOR | ENTRY_MAX_USES)) && (marks & ENTRY_ANCHOR) != 0)
            entry_note_hit(entry, marks);
        if (LIKELY((marks & ENTRY_ANCHOR) != 0))
            memcpy(&number, (char *)entry + entry_value_offset(key.len), sizeof number);
    }
    slot_set(&reader->anchor, 0);
    return number;
}

/* store_get_quickly for a result whose first word is its only key. */
ALWAYS_INLINE l1_status store_get_result_quickly(struct store *store, uint16_t form,
                                                 const l1_bytes *words, size_t count,
                                                 l1_value *value)
{
    const struct result_name name = {form, words, count, .key_count = 1};
    l1_bytes key = words[0];
    uint64_t key_hash = store_hash(store, key);
    const struct bucket *anchors = index_home(&store->index, anchor_hash(key_hash));
    __builtin_prefetch(anchors);
    uint64_t hash = result_hash_on(store, result_hash_step(form, key_hash), &name, 1);
    const struct bucket *home = index_home(&store->index, hash);
    __builtin_prefetch(home);
    uint64_t now = clock_coarse();
    unsigned anchor_matches = bucket_match(anchors, (uint32_t)anchor_hash(key_hash));
    unsigned matches = bucket_match(home, (uint32_t)hash);
    if (UNLIKELY(anchor_matches == 0) || UNLIKELY(matches == 0))
        return L1_NOT_CACHED;

    struct reader *reader = reader_of_thread(&store->readers);
    uint64_t hits = counter_get(&reader->hits);
    struct value_slot *slot = &reader->slots[hits % READER_SLOTS];
    if (UNLIKELY(!slot_is_free(slot)))
        return L1_NOT_CACHED;
    const _Atomic heap_ref *source = lookup_first(home, matches);
    const _Atomic heap_ref *anchor = lookup_first(anchors, anchor_matches);
    heap_ref ref = lookup_ref(source);
    struct entry *entry = lookup_entry(store, ref);
    const struct result_header *header = (const void *)entry->key;
    size_t key_len = result_key_len(&name);
    /* The anchor comes after the deadline, for the reason that lookup_is_fresh gives. */
    if (lookup_protect(slot, source, ref, false) && LIKELY(entry->key_len == key_len) &&
        result_has_words(header, &name) && lookup_is_fresh(store, entry, now) &&
        LIKELY(lookup_ref(source) == ref) &&
        LIKELY(result_read_anchor(store, reader, anchor, lookup_ref(anchor), key, false) ==
               header->stamp))
        return lookup_lend(reader, hits, slot, entry, key_len, LOOKUP_RESULT, value);
    slot_set(slot, 0);
    return L1_NOT_CACHED;
}

#endif
