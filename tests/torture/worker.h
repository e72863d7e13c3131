/* A thread of a client process, and the calls that it makes. */
#ifndef TORTURE_WORKER_H
#define TORTURE_WORKER_H

#include "verdict.h"

#define FIELD l1_str("f") /* a hash's only one */

typedef struct worker {
    unsigned client;
    uint64_t random;
    l1_cache *cache;
    l1_loop *loop;
    l1_source *through, *behind;
    bool has_tags; /* in the soak, where `through` otherwise has a filter */
    uint64_t tallies[TALLY_KINDS];
} worker;

/* The whole life of a client process. */
void run_cache_client(unsigned client);
void run_plain_client(void);

/* With the plan's settings added to `options`. Exits on failure. */
void open_cache(worker *self, l1_options options);
void close_client(worker *self);
bool is_in_turmoil(void);

/* Half of all calls go to a family's first few keys. */
unsigned pick_key(worker *self, key_family family);

/* Mostly a value, and sometimes an absence. */
write_effect pick_effect(worker *self);

/* Counts the call, and says whether it was answered. Some failures are violations. */
bool tally(worker *self, tally_kind kind, l1_status status);
void publish_tallies(worker *self);

/* Tallies a read, judges it and releases its value. */
bool finish_read(worker *self, const read_record *read, l1_value *value);

enum {
    BATCH_SIZE = 3,
    MAX_WORDS = 5
};

/* Picks distinct keys that share a slot. */
void begin_batch(worker *self, const char *call, unsigned first_key, read_record reads[BATCH_SIZE],
                 l1_bytes names[BATCH_SIZE]);

bool finish_batch(worker *self, const read_record reads[BATCH_SIZE], l1_value values[BATCH_SIZE]);

/* The reply is a string, a map that has the field, or has an element for each read. */
bool finish_command(worker *self, const read_record *reads, size_t count, l1_value *reply);
bool read_by_command(worker *self, unsigned key, const l1_bytes *words, size_t count);

const l1_read_options *pick_read_options(worker *self);

/* For a collection. The script and the command both make a value its only element. */
bool is_hash(unsigned key);
const char *replacing_script(unsigned key);
size_t replacing_command(worker *self, unsigned key, l1_bytes value, l1_bytes words[MAX_WORDS]);

/* ---- Marks, which tell when a write's invalidation has arrived ---- */

/* Names the key to set after this write. False if there are no more. */
bool mark_begin(const write_record *write, char name[NAME_SIZE]);
void track_next_marks(l1_cache *cache);
void hear_mark(void *context, const l1_bytes *key);

/* ---- Each picks one of the calls that do its job. A read says whether it was answered. ---- */

void peek_string(worker *self);
bool read_string(worker *self, unsigned key);
void write_string(worker *self, unsigned key);
bool read_collection(worker *self, unsigned key);
void write_collection(worker *self, unsigned key);
bool sync_cache(worker *self);

bool read_row(worker *self, unsigned key);
void write_row(worker *self, unsigned key);
void write_behind_row(worker *self, unsigned key);
void increment_counter(worker *self);

/* Its two halves, for a loop. */
typedef struct increment_record {
    unsigned counter, era;
    uint64_t highest;
    char name[NAME_SIZE];
} increment_record;

l1_bytes increment_begin(worker *self, increment_record *increment);
void increment_finish(worker *self, const increment_record *increment, l1_status status,
                      int64_t total);

/* Makes several calls, most of them on this key, and runs the loop until they have ended. */
void use_loop(worker *self, unsigned key);

/* ---- Sources and their origin ---- */

void open_sources(worker *self);
void stampede(worker *self);

/* Flushes, and then judges what the origin has. False if the flush failed. */
bool audit_origin(worker *self);

l1_bytes counter_name(unsigned counter, char buffer[NAME_SIZE]);
bool is_counter(l1_bytes name);
void origin_commit(write_record *write);
l1_status origin_load(void *context, l1_bytes name, l1_load *load);
l1_status origin_load_many(void *context, const l1_bytes *names, l1_load *const *loads,
                           size_t count);
l1_status origin_store(l1_batch *batch);

#endif
