/*
 * One cached key, in one block: header, key, padding to 8 bytes, value, NUL, and a count of holds.
 * What a hit reads is contiguous, from `expiry` to the start of the value. Once an entry is in the
 * index, only `uses` and the holds change under a reader's eyes.
 */
#ifndef L1_STORE_ENTRY_H
#define L1_STORE_ENTRY_H

#include <l1cache.h>
#include <stdatomic.h>

#include "store/heap.h"

#define ENTRY_MAX_KEY_LEN UINT16_MAX
#define ENTRY_MAX_USES 3U
#define ENTRY_ABSENT 4U   /* shares a byte with the uses, so that a hit tests both at once */
#define ENTRY_NOTED 8U    /* it ends in an entry_note */
#define ENTRY_PRIVATE 16U /* only a lookup for noted entries finds it */
#define ENTRY_ANCHOR 32U  /* see store/result.h */
#define ENTRY_RESULT 64U
#define ENTRY_ROLES (ENTRY_ANCHOR | ENTRY_RESULT)
#define ENTRY_UNUSED 128U /* until its first hit */
#define ENTRY_GENERATION_MASK UINT64_C(0xffff)

/* Which list an entry is on. */
enum entry_place {
    PLACE_NEW,
    PLACE_SMALL,
    PLACE_MAIN,
    PLACE_RETIRED,
    PLACE_BALLOON
};

struct entry {
    heap_ref newer, older;
    uint64_t expiry; /* an instant, whose lowest bits give way to the generation */
    uint32_t value_len;
    uint16_t key_len;
    _Atomic uint8_t uses;
    uint8_t place;
    char key[];
};

/* For an owner that has uses for an entry between its `expiry` and `kept_until`. */
struct entry_note {
    uint64_t kept_until;
    uint64_t fresh_until, leased_until; /* the store does not look at these */
};

struct tally {
    size_t entries, bytes;
};

ALWAYS_INLINE struct entry *entry_at(const struct heap *heap, heap_ref ref)
{
    return heap_at(heap, ref);
}

ALWAYS_INLINE size_t entry_value_offset(size_t key_len)
{
    return round_up(sizeof(struct entry) + key_len, HEAP_GRANULE);
}

static inline size_t entry_holds_offset(size_t key_len, size_t value_len)
{
    return round_up(entry_value_offset(key_len) + value_len + 1, sizeof(uint16_t));
}

static inline size_t entry_size_for(size_t key_len, size_t value_len)
{
    return heap_size_for(entry_holds_offset(key_len, value_len) + sizeof(uint16_t));
}

static inline l1_bytes entry_key(const struct entry *entry)
{
    return (l1_bytes){entry->key, entry->key_len};
}

static inline l1_bytes entry_value(const struct entry *entry)
{
    return (l1_bytes){(const char *)entry + entry_value_offset(entry->key_len), entry->value_len};
}

/* How many callers hold the value without a protection slot. */
static inline _Atomic uint16_t *entry_holds(struct entry *entry)
{
    return (void *)((char *)entry + entry_holds_offset(entry->key_len, entry->value_len));
}

ALWAYS_INLINE unsigned entry_generation(const struct entry *entry)
{
    return (unsigned)(entry->expiry & ENTRY_GENERATION_MASK);
}

/* Relaxed throughout: uses only guide eviction, and every store keeps the other marks. */
ALWAYS_INLINE unsigned entry_marks(const struct entry *entry)
{
    return atomic_load_explicit(&entry->uses, memory_order_relaxed);
}

ALWAYS_INLINE void entry_set_marks(struct entry *entry, unsigned marks)
{
    atomic_store_explicit(&entry->uses, (uint8_t)marks, memory_order_relaxed);
}

/* The count soon stops at its limit, and from then on hits only read the entry. */
ALWAYS_INLINE void entry_note_hit(struct entry *entry, unsigned marks)
{
    unsigned used = (marks & ~ENTRY_UNUSED) + ((marks & ENTRY_MAX_USES) != ENTRY_MAX_USES);
    if (used != marks)
        entry_set_marks(entry, used);
}

static inline unsigned entry_uses(const struct entry *entry)
{
    return entry_marks(entry) & ENTRY_MAX_USES;
}

static inline void entry_set_uses(struct entry *entry, unsigned uses)
{
    entry_set_marks(entry, (entry_marks(entry) & ~ENTRY_MAX_USES) | uses);
}

static inline bool entry_is_noted(const struct entry *entry)
{
    return (entry_marks(entry) & ENTRY_NOTED) != 0;
}

static inline size_t entry_size(const struct entry *entry)
{
    return entry_size_for(entry->key_len, entry->value_len) +
           (entry_is_noted(entry) ? sizeof(struct entry_note) : 0);
}

/* It follows the holds, unaligned. */
static inline void *entry_note(struct entry *entry)
{
    return (char *)entry + entry_holds_offset(entry->key_len, entry->value_len) + sizeof(uint16_t);
}

/* Writes a whole entry into a block that no reader can see yet. It is on no list. */
static inline void entry_write(struct entry *entry, l1_bytes key, l1_bytes value, uint64_t expiry,
                               unsigned marks, const void *note)
{
    entry->expiry = expiry;
    entry->value_len = (uint32_t)value.len;
    entry->key_len = (uint16_t)key.len;
    entry_set_marks(entry, marks);
    char *bytes = (char *)entry + entry_value_offset(key.len);
    if (key.len != 0)
        memcpy(entry->key, key.data, key.len);
    if (value.len != 0)
        memcpy(bytes, value.data, value.len);
    bytes[value.len] = '\0';
    atomic_init(entry_holds(entry), 0);
    if (note != NULL && (marks & ENTRY_NOTED) != 0)
        memcpy(entry_note(entry), note, sizeof(struct entry_note));
}

/* Compares the first and the last `width` bytes, which is all of a length up to twice that. */
ALWAYS_INLINE bool ends_equal(const char *a, const char *b, size_t len, size_t width)
{
    return LIKELY(memcmp(a, b, width) == 0) &&
           LIKELY(memcmp(a + len - width, b + len - width, width) == 0);
}

/* Likewise for the first and the last `chunks` of 16 bytes, in vectors, and with one branch. */
ALWAYS_INLINE bool chunks_equal(const char *a, const char *b, size_t len, size_t chunks)
{
    typedef uint64_t chunk __attribute__((vector_size(16), aligned(1), may_alias));
    const chunk *a_end = (const chunk *)(a + len);
    const chunk *b_end = (const chunk *)(b + len);
    chunk difference = {0};
#pragma GCC unroll 8
    for (size_t i = 0; i < chunks; i++)
        difference |=
            (((const chunk *)a)[i] ^ ((const chunk *)b)[i]) | (*(a_end - 1 - i) ^ *(b_end - 1 - i));
    return (difference[0] | difference[1]) == 0;
}

ALWAYS_INLINE bool bytes_equal(const char *bytes, l1_bytes key)
{
    /* Comparisons of a constant width become plain loads. */
    if (key.len > 8 && key.len <= 16)
        return ends_equal(bytes, key.data, key.len, 8);
    if (key.len > 16 && key.len <= 32)
        return chunks_equal(bytes, key.data, key.len, 1);
    if (key.len > 32 && key.len <= 64)
        return chunks_equal(bytes, key.data, key.len, 2);
    if (key.len > 64 && key.len <= 128)
        return chunks_equal(bytes, key.data, key.len, 4);
    if (key.len >= 4 && key.len <= 8)
        return ends_equal(bytes, key.data, key.len, 4);
    if (key.len >= 1 && key.len <= 3)
        return ends_equal(bytes, key.data, key.len, 1) &&
               bytes[key.len / 2] == ((const char *)key.data)[key.len / 2];
    return key.len == 0 || memcmp(bytes, key.data, key.len) == 0;
}

ALWAYS_INLINE bool entry_has_key(const struct entry *entry, l1_bytes key)
{
    return LIKELY(entry->key_len == key.len) && bytes_equal(entry->key, key);
}

#endif
