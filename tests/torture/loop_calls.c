/* The same keys through an event loop, with several calls in flight and some of them cancelled. */
#include "worker.h"

#include "unit.h"
#include "wait.h"

#include <poll.h>

enum {
    CALLS_IN_FLIGHT = 6
};

typedef struct errand {
    worker *owner;
    l1_call call;
    read_record reads[BATCH_SIZE]; /* for a sync, only the first one's beginning counts */
    increment_record increment;
    write_record *write;
    size_t value_count;
    bool is_cancelled;
} errand;

static l1_status excuse(const errand *self, l1_status status)
{
    return self->is_cancelled && status == L1_ERR_CANCELLED ? L1_ERR_TIMEOUT : status;
}

static void end_read(void *context, const l1_result *result)
{
    errand *self = context;
    for (size_t i = 0; i < result->count; i++) {
        result->values[i].status = excuse(self, result->values[i].status);
        finish_read(self->owner, &self->reads[i], &result->values[i]);
    }
}

static void end_command(void *context, const l1_result *result)
{
    errand *self = context;
    result->values[0].status = excuse(self, result->values[0].status);
    finish_command(self->owner, self->reads, 1, result->values);
}

static void end_increment(void *context, const l1_result *result)
{
    errand *self = context;
    increment_finish(self->owner, &self->increment, excuse(self, result->status), result->total);
}

static void end_sync(void *context, const l1_result *result)
{
    errand *self = context;
    if (tally(self->owner, SYNCS, excuse(self, result->status)))
        note_sync(self->reads[0].began);
}

static void end_write(void *context, const l1_result *result)
{
    errand *self = context;
    for (size_t i = 0; i < result->count; i++)
        l1_release(&result->values[i]);
    if (tally(self->owner, WRITES, excuse(self, result->status)))
        note_own_write(self->write);
}

static l1_status start_read(errand *self, unsigned key, l1_value *values)
{
    worker *owner = self->owner;
    l1_bytes names[BATCH_SIZE];
    begin_batch(owner, "a loop's read", key, self->reads, names);
    self->call.done = end_read;
    if (family_of(key) == COLLECTIONS) {
        key = is_hash(key) ? key : COLLECTIONS * FAMILY_SIZE;
        self->reads[0] = read_begin(owner->client, "a loop's read", key);
        if (draw(&owner->random, 2))
            return l1_loop_hget(owner->loop, key_name(key), FIELD, NULL, values, &self->call);
        l1_bytes words[] = {l1_str("HGETALL"), key_name(key)};
        self->call.done = end_command;
        return l1_loop_command(owner->loop, words, COUNT_OF(words), NULL, values, &self->call);
    }
    l1_source *source = family_of(key) == ROWS ? owner->through : owner->behind;
    if (draw(&owner->random, 4) != 0)
        return family_of(key) == STRINGS
                   ? l1_loop_get(owner->loop, names[0], NULL, values, &self->call)
                   : l1_loop_source_get(owner->loop, source, names[0], NULL, values, &self->call);
    self->value_count = BATCH_SIZE;
    return family_of(key) == STRINGS
               ? l1_loop_mget(owner->loop, names, BATCH_SIZE, NULL, values, &self->call)
               : l1_loop_source_mget(owner->loop, source, names, BATCH_SIZE, NULL, values,
                                     &self->call);
}

static l1_status start_write(errand *self, l1_value *reply)
{
    l1_loop *loop = self->owner->loop;
    key_family family = family_of(self->write->key);
    l1_bytes name = key_name(self->write->key);
    char buffer[VALUE_SIZE];
    l1_bytes value = value_of(self->write, buffer);
    bool removes = self->write->effect == REMOVES;
    self->call.done = end_write;
    if (family == ROWS) {
        origin_commit(self->write);
        return l1_loop_source_invalidate(loop, self->owner->through, &name, 1, &self->call);
    }
    if (family == BEHIND_ROWS) {
        l1_source *source = self->owner->behind;
        return removes ? l1_loop_source_delete_from_origin(loop, source, name, &self->call)
                       : l1_loop_source_put(loop, source, name, value, NULL, &self->call);
    }
    if (removes)
        return l1_loop_del(loop, name, &self->call);
    if (family == STRINGS)
        return l1_loop_set(loop, name, value, NULL, &self->call);
    l1_bytes words[MAX_WORDS];
    size_t count = replacing_command(self->owner, self->write->key, value, words);
    return l1_loop_command(loop, words, count, NULL, reply, &self->call);
}

static l1_status start(errand *self, unsigned key, l1_value *value)
{
    worker *owner = self->owner;
    unsigned choice = draw(&owner->random, 8);
    if (choice == 0) {
        self->call.done = end_sync;
        self->reads[0].began = history_now();
        return l1_loop_sync(owner->loop, &self->call);
    }
    if (choice == 1 && family_of(key) == BEHIND_ROWS) {
        self->call.done = end_increment;
        return l1_loop_source_increment(owner->loop, owner->behind,
                                        increment_begin(owner, &self->increment), 1, &self->call);
    }
    if (choice < 4)
        self->write = write_begin(owner->client, "a loop's write", key, pick_effect(owner), 0);
    return self->write ? start_write(self, value) : start_read(self, key, value);
}

void use_loop(worker *self, unsigned key)
{
    errand errands[CALLS_IN_FLIGHT];
    for (errand *next = errands; next < errands + CALLS_IN_FLIGHT; next++) {
        *next = (errand){.owner = self, .call = L1_CALL_INIT(NULL, next), .value_count = 1};
        l1_value values[BATCH_SIZE] = {0};
        l1_status status =
            start(next, draw(&self->random, 2) ? key : pick_key(self, family_of(key)), values);
        if (status != L1_PENDING)
            next->call.done(
                next, &(l1_result){.status = status, .values = values, .count = next->value_count});
        if (draw(&self->random, 2))
            l1_loop_run(self->loop);
        if (status == L1_PENDING && draw(&self->random, 64) == 0)
            next->is_cancelled = l1_loop_cancel(self->loop, next->call.id);
    }
    while (l1_loop_pending(self->loop) > 0) {
        struct pollfd work = {.fd = l1_loop_fd(self->loop), .events = POLLIN};
        if (poll(&work, 1, PATIENCE_MS) == 0)
            violation("client %u's loop was not woken for its pending calls", self->client);
        l1_loop_run(self->loop);
    }
}
