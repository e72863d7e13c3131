#include "store/generations.h"

void generation_renew(struct generations *generations, unsigned number, uint64_t deadline)
{
    /* Release pairs with generation_deadline. */
    atomic_store_explicit(&generations->fresh_until[number], deadline, memory_order_release);
}

unsigned generation_begin(struct generations *generations)
{
    for (unsigned number = 1; number < GENERATION_LIMIT; number++) {
        if (!generations->open[number] && generations->tallies[number].entries == 0) {
            generations->open[number] = true;
            return number;
        }
    }
    return 0;
}

void generation_end(struct generations *generations, unsigned number)
{
    generation_renew(generations, number, 0);
    generations->open[number] = false;
    generations->ended.entries += generations->tallies[number].entries;
    generations->ended.bytes += generations->tallies[number].bytes;
}

void generation_add(struct generations *generations, const struct entry *entry)
{
    struct tally *tally = &generations->tallies[entry_generation(entry)];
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
    deduct(&generations->tallies[number], entry);
    if (!generations->open[number])
        deduct(&generations->ended, entry);
}
