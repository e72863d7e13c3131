/*
 * An invalidation does not say which write caused it, so G1 needs help. After a write, the plain
 * client sets a mark: a key in the same slot that is written only once. Its invalidation comes
 * behind the write's, so a cache whose listener has heard of the mark has had both.
 */
#include "worker.h"

#include <inttypes.h>
#include <stdlib.h>

#define MARK_START "mark:"

static l1_bytes mark_name(unsigned group, unsigned index, char buffer[NAME_SIZE])
{
    snprintf(buffer, NAME_SIZE, MARK_START "%u:{%" PRIu64 ".%u}", group * MAX_MARKS + index,
             past->plan.seed, group);
    return l1_str(buffer);
}

bool mark_begin(const write_record *write, char name[NAME_SIZE])
{
    unsigned group = write->key % GROUP_COUNT;
    unsigned index = past->mark_counts[group];
    if (index == MAX_MARKS)
        return false;
    past->marks[group * MAX_MARKS + index] = write->number * KEY_COUNT + write->key;
    past->mark_counts[group]++;
    mark_name(group, index, name);
    return true;
}

void track_next_marks(l1_cache *cache)
{
    for (unsigned group = 0; group < GROUP_COUNT; group++) {
        char buffer[NAME_SIZE];
        l1_bytes name = mark_name(group, past->mark_counts[group], buffer);
        l1_prefetch(cache, &name, 1);
    }
}

void hear_mark(void *context, const l1_bytes *key)
{
    (void)context;
    char heard[NAME_SIZE] = "";
    char expected[NAME_SIZE];
    if (!key || key->len >= NAME_SIZE || past->announces_unchanged_keys)
        return;
    memcpy(heard, key->data, key->len);
    unsigned number = (unsigned)strtoul(heard + strlen(MARK_START), NULL, 10);
    mark_name(number / MAX_MARKS, number % MAX_MARKS, expected);
    if (strcmp(heard, expected) != 0 || number >= GROUP_COUNT * MAX_MARKS)
        return;
    unsigned mark = past->marks[number];
    note_invalidation(&past->keys[mark % KEY_COUNT].writes[mark / KEY_COUNT]);
    past->tallies[MARKS_HEARD]++;
}
