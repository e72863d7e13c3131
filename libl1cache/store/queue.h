/* A FIFO of entries, linked by refs, which take half the room of pointers. */
#ifndef L1_STORE_QUEUE_H
#define L1_STORE_QUEUE_H

#include "store/entry.h"

struct queue {
    heap_ref newest, oldest;
    size_t count, bytes;
};

static inline void queue_push(struct queue *queue, const struct heap *heap, heap_ref ref)
{
    struct entry *entry = entry_at(heap, ref);
    entry->newer = 0;
    entry->older = queue->newest;
    *(queue->newest != 0 ? &entry_at(heap, queue->newest)->newer : &queue->oldest) = ref;
    queue->newest = ref;
    queue->count++;
    queue->bytes += entry_size(entry);
}

/* Makes the neighbours of `entry` point to others. */
static inline void queue_relink(struct queue *queue, const struct heap *heap,
                                const struct entry *entry, heap_ref older, heap_ref newer)
{
    *(entry->newer != 0 ? &entry_at(heap, entry->newer)->older : &queue->newest) = older;
    *(entry->older != 0 ? &entry_at(heap, entry->older)->newer : &queue->oldest) = newer;
}

static inline void queue_remove(struct queue *queue, const struct heap *heap, heap_ref ref)
{
    const struct entry *entry = entry_at(heap, ref);
    queue_relink(queue, heap, entry, entry->older, entry->newer);
    queue->count--;
    queue->bytes -= entry_size(entry);
}

/* The queue must not be empty. */
static inline heap_ref queue_pop(struct queue *queue, const struct heap *heap)
{
    heap_ref ref = queue->oldest;
    queue_remove(queue, heap, ref);
    return ref;
}

/* `copy`, an entry of the same size, takes the place of `ref`. */
static inline void queue_replace(struct queue *queue, const struct heap *heap, heap_ref ref,
                                 heap_ref copy)
{
    const struct entry *entry = entry_at(heap, ref);
    entry_at(heap, copy)->newer = entry->newer;
    entry_at(heap, copy)->older = entry->older;
    entry_at(heap, copy)->place = entry->place;
    queue_relink(queue, heap, entry, copy, copy);
}

#endif
