/* The origin, whose rows are words in the history, so that a kill never leaves one half written. */
#include "worker.h"

#include "unit.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    LONGEST_DAWDLE_US = 3000
};

/* Versions are times in microseconds, and no round outlasts what is left of them here. */
static uint64_t pack(uint64_t version, uint64_t number)
{
    return (version - past->start_version) << NUMBER_BITS | number;
}

l1_bytes counter_name(unsigned counter, char buffer[NAME_SIZE])
{
    snprintf(buffer, NAME_SIZE, "counter:%" PRIu64 ":%02u", past->plan.seed, counter);
    return l1_str(buffer);
}

bool is_counter(l1_bytes name)
{
    return *(const char *)name.data == 'c';
}

/* Widens the races between reading or writing a row and telling Redis. */
static void dawdle(void)
{
    uint64_t random = history_now();
    if (draw(&random, 4) == 0)
        usleep(draw(&random, LONGEST_DAWDLE_US));
}

/* The order of rows is that of their commits, so the write's times are narrowed to that. */
void origin_commit(write_record *write)
{
    dawdle();
    write->began = history_now();
    past->keys[write->key].row = write->number;
    write_landed(write);
    dawdle();
}

l1_status origin_load(void *context, l1_bytes name, l1_load *load)
{
    (void)context;
    unsigned key = key_named(name);
    if (is_counter(name)) {
        unsigned total = flushed_number(past->counters[key].flushed);
        dawdle();
        return total ? l1_load_set_value(load, l1_str(formatted("%u", total))) : L1_NOT_FOUND;
    }
    key_history *log = &past->keys[key];
    bool is_behind = family_of(key) == BEHIND_ROWS;
    const write_record *row = &log->writes[is_behind ? flushed_number(log->flushed) : log->row];
    dawdle();
    if (!is_behind && (past->plan.source_flags & L1_USE_TAGS))
        l1_load_add_tag(load, name);
    char buffer[VALUE_SIZE];
    return row->effect == STORES ? l1_load_set_value(load, value_of(row, buffer)) : L1_NOT_FOUND;
}

l1_status origin_load_many(void *context, const l1_bytes *names, l1_load *const *loads,
                           size_t count)
{
    for (size_t i = 0; i < count; i++)
        origin_load(context, names[i], loads[i]);
    return L1_OK;
}

/* A flushed delete does not say which one it was, so it stands for the key's first absence. */
static void apply_if_newer(const l1_write *write)
{
    unsigned key = key_named(write->key);
    if (is_counter(write->key)) {
        raise_to(&past->counters[key].flushed,
                 pack(write->version, strtoull(write->value.data, NULL, 10)));
        return;
    }
    const write_record *stored =
        write->deleted ? past->keys[key].writes : write_of(key, write->value);
    if (stored)
        raise_to(&past->keys[key].flushed, pack(write->version, stored->number));
    else
        violation("G7: %s was flushed with a value that nobody wrote",
                  (const char *)write->key.data);
}

l1_status origin_store(l1_batch *batch)
{
    uint64_t random = history_now();
    dawdle();
    for (size_t i = 0; i < l1_batch_count(batch); i++) {
        if (draw(&random, 200) == 0)
            return l1_batch_fail(batch, "the origin failed part of the way");
        apply_if_newer(l1_batch_get(batch, i));
    }
    return L1_OK;
}
