#include "store/readers.h"

#include "base/thread.h"

_Thread_local size_t reader_offset __attribute__((tls_model("initial-exec")));

static pthread_once_t barrier_once = PTHREAD_ONCE_INIT;
static bool barrier_works;

static void enable_barrier(void)
{
    barrier_works = threads_barrier_enable();
}

static struct reader *record(const struct readers *readers, uint32_t number)
{
    return (struct reader *)(void *)readers->records.start + number;
}

bool readers_init(struct readers *readers)
{
    pthread_once(&barrier_once, enable_barrier);
    readers->fence_themselves = !barrier_works;
    if (!pages_reserve(&readers->records, THREAD_NUMBER_LIMIT * sizeof(struct reader)))
        return false;
    for (size_t slot = 0; slot < READER_SLOTS; slot++)
        slot_set(&record(readers, 0)->slots[slot], UINT32_MAX);
    return true;
}

void readers_destroy(struct readers *readers)
{
    pages_unreserve(&readers->records);
}

static void forget_offset(void)
{
    reader_offset = 0;
}

struct reader *reader_join(struct readers *readers)
{
    if (reader_offset != 0)
        return reader_of_thread(readers);
    uint32_t number = thread_number(forget_offset);
    if (!readers->fence_themselves)
        reader_offset = number * sizeof(struct reader);
    return number != 0 ? record(readers, number) : NULL;
}

struct value_slot *reader_find_slot(struct reader *reader)
{
    uint64_t hits = counter_get(&reader->hits);
    /* After a futile search, try only the next slot for a while, so that holding many is cheap. */
    uint64_t tries = hits < reader->full_until ? 1 : READER_SLOTS;
    for (uint64_t next = hits; next < hits + tries; next++) {
        if (slot_is_free(&reader->slots[next % READER_SLOTS]))
            return &reader->slots[next % READER_SLOTS];
    }
    if (hits >= reader->full_until)
        reader->full_until = hits + READER_SLOTS;
    return &reader->spare;
}

bool readers_fence(const struct readers *readers)
{
    if (!readers->fence_themselves)
        return threads_barrier();
    /* Pairs with the reader's fence: our removals precede the scan, its slot precedes its check. */
    atomic_thread_fence(memory_order_seq_cst);
    return true;
}

static size_t bit_of(const struct protected_set *set, heap_ref ref)
{
    return scale_down(ref * set->salt, COUNT_OF(set->bits) * 64);
}

static void add_protected(struct protected_set *set, const struct value_slot *slot)
{
    /* Acquire pairs with slot_set and with the release of a value. */
    heap_ref ref = atomic_load_explicit(&slot->ref, memory_order_acquire);
    if (ref != 0)
        set->bits[bit_of(set, ref) / 64] |= UINT64_C(1) << (bit_of(set, ref) % 64);
}

void readers_scan(const struct readers *readers, uint64_t salt, struct protected_set *set)
{
    *set = (struct protected_set){.salt = salt | 1};
    uint32_t end = thread_number_end();
    for (uint32_t number = 1; number < end; number++) {
        const struct reader *reader = record(readers, number);
        for (size_t slot = 0; slot < READER_SLOTS; slot++)
            add_protected(set, &reader->slots[slot]);
        add_protected(set, &reader->spare);
        add_protected(set, &reader->anchor);
    }
}

bool protected_set_has(const struct protected_set *set, heap_ref ref)
{
    return (set->bits[bit_of(set, ref) / 64] >> (bit_of(set, ref) % 64) & 1) != 0;
}

void readers_sum(const struct readers *readers, uint64_t *hits, uint64_t *misses)
{
    *hits = 0;
    *misses = 0;
    uint32_t end = thread_number_end();
    for (uint32_t number = 1; number < end; number++) {
        *hits += counter_get(&record(readers, number)->hits);
        *misses += counter_get(&record(readers, number)->misses);
    }
}
