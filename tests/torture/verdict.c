#include "verdict.h"

#include <inttypes.h>

enum {
    REDIS_CLOCK_ERROR_MS = 2, /* it counts whole milliseconds */
    WRITES_SHOWN = 6
};

static _Atomic unsigned own_writes[KEY_COUNT], seen_writes[KEY_COUNT], announced_writes[KEY_COUNT];
static _Atomic uint64_t synced;

static const write_record *numbered(unsigned key, unsigned number)
{
    return &past->keys[key].writes[number];
}

static void advance(_Atomic unsigned *latest, const write_record *write)
{
    unsigned number = *latest;
    while (numbered(write->key, number)->began < write->began &&
           !atomic_compare_exchange_weak(latest, &number, write->number))
        ;
}

void note_own_write(write_record *write)
{
    if (write_confirm(write))
        advance(&own_writes[write->key], write);
}

void note_sync(uint64_t began)
{
    raise_to(&synced, began);
}

void note_invalidation(const write_record *write)
{
    advance(&announced_writes[write->key], write);
}

void forget_what_was_known(void)
{
    for (size_t key = 0; key < KEY_COUNT; key++)
        own_writes[key] = seen_writes[key] = announced_writes[key] = 0;
    synced = 0;
}

read_record read_begin(unsigned client, const char *call, unsigned key)
{
    read_record read = {.client = client,
                        .key = key,
                        .call = call,
                        .own_write = own_writes[key],
                        .seen_write = seen_writes[key],
                        .announced_write = announced_writes[key],
                        .synced = synced};
    read.began = history_now();
    return read;
}

/*
 * Where one connection carries replies and invalidations in the order of events, a cache that has
 * returned a value has had the invalidations of all older ones.
 */
static bool replies_follow_invalidations(unsigned key)
{
    return family_of(key) <= COLLECTIONS && !past->keys_moved &&
           !(past->plan.cache_flags & (L1_TRACK_BCAST | L1_TRACK_REDIRECT));
}

typedef struct objection {
    const char *guarantee; /* NULL if there is none */
    const write_record *newer;
} objection;

static objection object_to(const read_record *read, const write_record *write)
{
    uint64_t landed = write->landed;
    unsigned replaced_by = write->replaced_by;
    const write_record *newer = numbered(read->key, replaced_by);
    if (replaced_by != 0 && newer->confirmed + past->plan.staleness_ms * NS_PER_MS < read->began)
        return (objection){"G2 (bounded staleness)", newer};
    if (replaced_by != 0 && newer->confirmed < read->synced)
        return (objection){"G4 (sync)", newer};
    newer = numbered(read->key, read->own_write);
    if (landed < newer->began)
        return (objection){"G3 (own writes)", newer};
    newer = numbered(read->key, read->seen_write);
    if (landed < newer->began && replies_follow_invalidations(read->key))
        return (objection){"G1 (coherence)", newer};
    newer = numbered(read->key, read->announced_write);
    if (landed < newer->began && !past->keys_moved)
        return (objection){"G1 (coherence)", newer};
    return (objection){0};
}

static void report(const read_record *read, const write_record *given, objection broken)
{
    /* That is how a load that was not fenced, or a write that was lost, shows. */
    const char *cause = family_of(read->key) >= ROWS ? ", and so G6 or G7" : "";
    if (!violation("%s%s: %s of %s by client %u, begun at %.3f, after a sync begun at %.3f",
                   broken.guarantee, cause, read->call, (const char *)key_name(read->key).data,
                   read->client, (double)read->began / NS_PER_MS, (double)read->synced / NS_PER_MS))
        return;
    if (given)
        write_print("returned", given);
    if (!broken.newer)
        return;
    write_print("in spite of", broken.newer);
    unsigned first =
        broken.newer->number > WRITES_SHOWN / 2 ? broken.newer->number - WRITES_SHOWN / 2 : 0;
    for (unsigned number = first; number <= first + WRITES_SHOWN && number < MAX_WRITES; number++) {
        const write_record *other = numbered(read->key, number);
        if (other->effect != NOT_BEGUN && other != given && other != broken.newer)
            write_print("near", other);
    }
}

static bool may_be_absent(const write_record *write)
{
    write_effect effect = write->effect;
    return effect == REMOVES || (effect == STORES && write->ttl_ms != 0 &&
                                 write->began + write->ttl_ms * NS_PER_MS <
                                     history_now() + REDIS_CLOCK_ERROR_MS * NS_PER_MS);
}

static void judge_absence(const read_record *read)
{
    const write_record *latest = NULL;
    for (unsigned number = past->keys[read->key].count; number-- > 0;) {
        const write_record *write = numbered(read->key, number);
        if (!may_be_absent(write))
            continue;
        if (!object_to(read, write).guarantee)
            return;
        latest = latest ? latest : write;
    }
    if (latest)
        report(read, latest, object_to(read, latest));
}

/* A key that is copied to another server gains the time that the copy took. */
static bool has_expired(const read_record *read, const write_record *write)
{
    uint64_t landed = write->landed;
    return write->ttl_ms != 0 && landed != NEVER && !past->keys_moved &&
           landed + (write->ttl_ms + REDIS_CLOCK_ERROR_MS) * NS_PER_MS < read->began;
}

void judge_stale_read(const read_record *read, l1_bytes value)
{
    if (value.data && !write_of(read->key, value))
        report(read, NULL, (objection){.guarantee = "a value that nobody wrote"});
}

void judge_read(const read_record *read, l1_bytes value)
{
    const write_record *write = value.data ? write_of(read->key, value) : NULL;
    bool is_excused = family_of(read->key) == BEHIND_ROWS && past->lost_pending_writes;
    if (is_excused || (value.data && !write)) {
        judge_stale_read(read, value);
        return;
    }
    if (!write) {
        judge_absence(read);
        return;
    }
    objection broken = object_to(read, write);
    if (!broken.guarantee && has_expired(read, write))
        broken.guarantee = "G5 (expiry)";
    if (broken.guarantee)
        report(read, write, broken);
    else if (write->number != read->seen_write && write->confirmed != NEVER)
        advance(&seen_writes[read->key], write);
}

void judge_load_counts(void)
{
    for (unsigned i = 0; i < STAMPEDE_KEYS && !past->stampede_excused; i++) {
        if (past->stampede_loads[i] != 1)
            violation("G6 (one load): key %u was loaded %u times", i, past->stampede_loads[i]);
    }
}

void judge_flushed_row(unsigned client, unsigned key, uint64_t flush_began)
{
    read_record read = {.client = client,
                        .key = key,
                        .call = "the origin's row after l1_source_flush",
                        .synced = flush_began,
                        .began = flush_began};
    const write_record *row = numbered(key, flushed_number(past->keys[key].flushed));
    char buffer[VALUE_SIZE];
    judge_read(&read, row->effect == STORES ? value_of(row, buffer) : (l1_bytes){0});
}

void judge_total(const char *what, unsigned counter, uint64_t total, uint64_t least)
{
    uint64_t most = past->counters[counter].attempted;
    if (!past->lost_pending_writes && (total < least || total > most))
        violation("G7: %s of counter %u is %" PRIu64 ", not from %" PRIu64 " to %" PRIu64, what,
                  counter, total, least, most);
}
