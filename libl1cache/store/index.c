#include "store/index.h"

#include "base/random.h"

static void publish(struct index *index, unsigned side, size_t count, size_t old_count)
{
    /* Release pairs with index_load_layout. The others are hints. */
    atomic_store_explicit(&index->layout,
                          (uint64_t)side << LAYOUT_SIDE_SHIFT | old_count << LAYOUT_COUNT_BITS |
                              count,
                          memory_order_release);
    atomic_store_explicit(&index->buckets, index_buckets_on(index, side), memory_order_relaxed);
    atomic_store_explicit(&index->bucket_count, count, memory_order_relaxed);
}

/* Relaxed: the writer reads only what it wrote itself, or under the same lock. */
static heap_ref peek(const _Atomic heap_ref *slot)
{
    return atomic_load_explicit(slot, memory_order_relaxed);
}

/* Release: whoever sees a ref sees its entry whole, and whoever sees 0 sees where it went. */
static void set_slot(_Atomic heap_ref *slot, heap_ref ref)
{
    atomic_store_explicit(slot, ref, memory_order_release);
}

static void add_to_word(struct bucket *bucket, unsigned word, uint64_t amount)
{
    /* Release pairs with bucket_word. There is one writer, so no read-modify-write is needed. */
    atomic_store_explicit(&bucket->tags[word], bucket_word(bucket, word) + amount,
                          memory_order_release);
}

/* Enters a key (`sign` 1) or takes it out (-1), in the tag and in the buckets that it passed. */
static void mark(struct table table, size_t position, unsigned slot, uint64_t hash, int sign)
{
    add_to_word(&table.buckets[position], slot / 8,
                (uint64_t)sign * bucket_tag((uint32_t)hash, slot) << (slot % 8 * 8));
    for (size_t passed = index_position(hash, table.count); passed != position;
         passed = index_position_after(table, passed))
        add_to_word(&table.buckets[passed], 1, (uint64_t)sign << BUCKET_OVERFLOW_SHIFT);
}

static void place(struct table table, uint64_t hash, heap_ref ref)
{
    for (size_t position = index_position(hash, table.count);;
         position = index_position_after(table, position)) {
        struct bucket *bucket = &table.buckets[position];
        /* 0 is also a real tag, which saves a hit from mapping it to another. */
        for (unsigned empty = bucket_match(bucket, 0); empty != 0; empty &= empty - 1) {
            unsigned slot = (unsigned)__builtin_ctz(empty);
            if (peek(&bucket->slots[slot]) == 0) {
                set_slot(&bucket->slots[slot], ref);
                mark(table, position, slot, hash, 1);
                return;
            }
        }
    }
}

static void displace(struct table table, size_t position, _Atomic heap_ref *slot, uint64_t hash)
{
    set_slot(slot, 0);
    mark(table, position, (unsigned)(slot - table.buckets[position].slots), hash, -1);
}

static _Atomic heap_ref *slot_of(const struct index *index, uint64_t hash, heap_ref ref,
                                 struct index_probe *probe)
{
    index_probe_start(probe, index, hash);
    _Atomic heap_ref *slot = index_probe_next(probe);
    while (peek(slot) != ref)
        slot = index_probe_next(probe);
    return slot;
}

heap_ref index_find(const struct index *index, l1_bytes key, uint64_t hash, unsigned role)
{
    struct index_probe probe;
    index_probe_start(&probe, index, hash);
    for (_Atomic heap_ref *slot; (slot = index_probe_next(&probe)) != NULL;) {
        heap_ref ref = peek(slot);
        const struct entry *entry = entry_at(index->heap, ref);
        if (ref != 0 && (entry_marks(entry) & ENTRY_ROLES) == role &&
            (role == ENTRY_RESULT ? index_hash_of(index, entry) == hash
                                  : entry_has_key(entry, key)))
            return ref;
    }
    return 0;
}

void index_insert(struct index *index, uint64_t hash, heap_ref ref)
{
    place(index_view(index).current, hash, ref);
    index->count++;
}

void index_remove(struct index *index, uint64_t hash, heap_ref ref)
{
    struct index_probe probe;
    _Atomic heap_ref *slot = slot_of(index, hash, ref, &probe);
    displace(probe.table, probe.position, slot, hash);
    index->count--;
}

void index_replace(struct index *index, uint64_t hash, heap_ref ref, heap_ref replacement)
{
    struct index_probe probe;
    set_slot(slot_of(index, hash, ref, &probe), replacement);
}

size_t index_gather(const struct index *index, const struct bucket *bucket, heap_ref *refs)
{
    size_t count = 0;
    for (size_t slot = 0; slot < BUCKET_SLOTS; slot++) {
        refs[count] = peek(&bucket->slots[slot]);
        __builtin_prefetch(entry_at(index->heap, refs[count]));
        __builtin_prefetch(entry_at(index->heap, refs[count])->key + 15);
        count += refs[count] != 0;
    }
    return count;
}

/* ---- Resizing ---- */

static void open_table(struct index *index, unsigned side, size_t buckets, size_t old_buckets)
{
    if (index->huge_pages)
        pages_set_huge(&index->ranges[side], 0, buckets * sizeof(struct bucket), true);
    index->moved_buckets = 0;
    publish(index, side, buckets, old_buckets);
}

void index_begin_resize(struct index *index, size_t buckets)
{
    struct index_view view = index_view(index);
    open_table(index, index_side_of(view.layout) ^ 1U, buckets, view.current.count);
}

/* Returns how many entries moved. */
static size_t move_bucket(struct index *index, const struct index_view *view, size_t position)
{
    struct bucket *bucket = &view->old.buckets[position];
    heap_ref refs[BUCKET_SLOTS];
    size_t count = index_gather(index, bucket, refs);
    for (size_t slot = 0; slot < BUCKET_SLOTS; slot++) {
        heap_ref ref = peek(&bucket->slots[slot]);
        if (ref == 0)
            continue;
        uint64_t hash = index_hash_of(index, entry_at(index->heap, ref));
        place(view->current, hash, ref);
        displace(view->old, position, &bucket->slots[slot], hash);
    }
    return count;
}

size_t index_continue_resize(struct index *index, size_t entries)
{
    struct index_view view = index_view(index);
    for (size_t work = 0; work < entries && index->moved_buckets < view.old.count; work++)
        work += move_bucket(index, &view, index->moved_buckets++);
    if (view.old.count == 0 || index->moved_buckets < view.old.count)
        return 0;

    unsigned side = index_side_of(view.layout);
    size_t size = view.old.count * sizeof(struct bucket);
    publish(index, side, view.current.count, 0);
    pages_release(&index->ranges[side ^ 1U], 0, round_up(size, page_size()));
    return size;
}

bool index_init(struct index *index, const struct heap *heap, size_t buckets, size_t max_buckets,
                bool huge_pages)
{
    index->heap = heap;
    hash_secret_init(&index->secret, random_seed());
    index->huge_pages = huge_pages;
    if (!pages_reserve(&index->ranges[0], max_buckets * sizeof(struct bucket)) ||
        !pages_reserve(&index->ranges[1], max_buckets * sizeof(struct bucket)))
        return false;
    open_table(index, 0, buckets, 0);
    return true;
}

void index_destroy(struct index *index)
{
    pages_unreserve(&index->ranges[0]);
    pages_unreserve(&index->ranges[1]);
}
