#include "store/generations.h"

#include <stdlib.h>

#define MIN_GENERATIONS 64
#define BYTES_PER_GENERATION 4096

bool generations_init(struct generations *generations, size_t max_memory)
{
    generations->count = (unsigned)min_u64(
        max_u64(max_memory / BYTES_PER_GENERATION, MIN_GENERATIONS), GENERATION_LIMIT);
    generations->all = calloc(generations->count, sizeof *generations->all);
    return generations->all != NULL;
}

void generations_destroy(struct generations *generations)
{
    free(generations->all);
}

void generation_renew(struct generations *generations, unsigned number, uint64_t deadline)
{
    /* Release pairs with generation_deadline. */
    atomic_store_explicit(&generations->fresh_until[number], deadline, memory_order_release);
}

unsigned generation_begin(struct generations *generations)
{
    for (unsigned number = 1; number < generations->count; number++) {
        if (!generations->all[number].open && generations->all[number].tally.entries == 0) {
            generations->all[number].open = true;
            return number;
        }
    }
    return 0;
}

void generation_end(struct generations *generations, unsigned number)
{
    generation_renew(generations, number, 0);
    generations->all[number].open = false;
    generations->ended.entries += generations->all[number].tally.entries;
    generations->ended.bytes += generations->all[number].tally.bytes;
}

void generation_add(struct generations *generations, const struct entry *entry)
{
    struct tally *tally = &generations->all[entry_generation(entry)].tally;
    tally->entries++;
    tally->bytes += entry_size(entry);
}

static void deduct(struct tally *tally, const struct entry *entry)
{
    tally->entries--;
    tally->bytes -= entry_size(entry);
}

void generation_remove(struct generations *generations, const struct entry *entry)
{
    unsigned number = entry_generation(entry);
    deduct(&generations->all[number].tally, entry);
    if (!generations->all[number].open)
        deduct(&generations->ended, entry);
}
