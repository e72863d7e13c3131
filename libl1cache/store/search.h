/* What every whole lookup comes down to. Inlined, so that each drops what it does not need. */
#ifndef L1_STORE_SEARCH_H
#define L1_STORE_SEARCH_H

#include "store/lookup.h"

struct search {
    l1_bytes key;
    uint64_t hash;
    unsigned kind;
    uint64_t grace;
    bool is_first_try; /* another lookup follows a miss, and counts it */
    /* For a noted entry: where its note and its own expiry go. */
    struct entry_note *note;
    uint64_t *expiry;
    /* Optional: in place of comparing the key, and a last test after the deadlines are loaded. */
    bool (*matches)(const struct search *search, const struct entry *entry);
    bool (*is_valid)(const struct search *search, struct store *store, struct reader *reader,
                     const struct entry *entry);
};

/* For a thread whose slots are all taken: the entry counts the hold, which frees the spare. */
l1_status search_hold_by_count(struct reader *reader, struct entry *entry, l1_value *value);

/* Deadlines are stored early by the coarse clock's lag. Within that, the exact clock decides. */
static inline bool search_is_fresh(const struct store *store, const struct entry *entry)
{
    return lookup_is_fresh(store, entry, clock_coarse()) ||
           lookup_is_fresh(store, entry, clock_now() - store->clock_lag);
}

static inline bool search_is_in_grace(const struct store *store, const struct entry *entry,
                                      uint64_t now, uint64_t grace)
{
    uint64_t deadline = generation_deadline(&store->generations, entry_generation(entry));
    return deadline != 0 && now - store->clock_lag < time_after(deadline, grace);
}

static inline bool search_is_wanted(const struct store *store, struct entry *entry,
                                    const struct search *search)
{
    if (search->note == NULL && search->grace == 0)
        return search_is_fresh(store, entry);
    uint64_t expiry = time_after(entry->expiry, store->clock_lag);
    if (search->note != NULL) {
        if (!entry_is_noted(entry))
            return false;
        memcpy(search->note, entry_note(entry), sizeof *search->note);
        *search->expiry = expiry;
        expiry = search->note->kept_until;
    }
    uint64_t now = clock_now();
    return now < expiry && search_is_in_grace(store, entry, now, search->grace);
}

static inline bool search_matches(const struct search *search, const struct entry *entry)
{
    if ((entry_marks(entry) & ENTRY_ROLES) != (search->kind & ENTRY_ROLES))
        return false;
    return search->matches != NULL ? search->matches(search, entry)
                                   : entry_has_key(entry, search->key);
}

/* One pass over the key's slots. Sets *again if the writer got in its way. */
static inline l1_status search_pass(struct store *store, struct reader *reader,
                                    const struct search *search, l1_value *value, bool *again)
{
    struct value_slot *slot = reader_find_slot(reader);
    struct index_probe probe;
    index_probe_start(&probe, &store->index, search->hash);
    *again = false;
    for (const _Atomic heap_ref *source; !*again && (source = index_probe_next(&probe)) != NULL;) {
        heap_ref ref = lookup_ref(source);
        if (ref == 0)
            continue;
        struct entry *entry = lookup_entry(store, ref);
        *again = !lookup_protect(slot, source, ref, store->readers.fence_themselves);
        if (*again || !search_matches(search, entry))
            continue;
        bool is_stale = search->grace != 0 && !search_is_fresh(store, entry);
        if (!search_is_wanted(store, entry, search) ||
            (search->is_valid != NULL && !search->is_valid(search, store, reader, entry)))
            break;
        *again = lookup_ref(source) != ref;
        if (*again)
            break;
        l1_status status = lookup_lend(reader, counter_get(&reader->hits), slot, entry,
                                       search->key.len, search->kind, value);
        if (status == L1_OK && slot == &reader->spare)
            status = search_hold_by_count(reader, entry, value);
        value->stale = is_stale;
        return status;
    }
    slot_set(slot, 0);
    *again = *again || index_probe_disturbed(&probe, &store->index);
    return L1_NOT_CACHED;
}

static inline l1_status store_search(struct store *store, const struct search *search,
                                     l1_value *value)
{
    struct reader *reader = reader_join(&store->readers);
    if (reader != NULL) {
        for (bool again = true; again;) {
            l1_status status = search_pass(store, reader, search, value, &again);
            if (status != L1_NOT_CACHED)
                return status;
        }
        counter_set(&reader->misses,
                    counter_get(&reader->misses) + (search->grace == 0 && !search->is_first_try));
    }
    return value_set_status(value, L1_NOT_CACHED);
}

#endif
