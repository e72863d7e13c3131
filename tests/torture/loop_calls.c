/* The same keys through an event loop, with several calls in flight and some of them cancelled. */
#include "worker.h"

#include "wait.h"

#include <poll.h>

enum {
    CALLS_IN_FLIGHT = 6
};

typedef struct errand {
    worker *owner;
    l1_call call;
    read_record read; /* for a sync, only its beginning counts */
    write_record *write;
    bool is_cancelled;
} errand;

static l1_status excuse(const errand *self, l1_status status)
{
    return self->is_cancelled && status == L1_ERR_CANCELLED ? L1_ERR_TIMEOUT : status;
}

static void end_read(void *context, const l1_result *result)
{
    errand *self = context;
    result->values[0].status = excuse(self, result->values[0].status);
    finish_read(self->owner, &self->read, result->values);
}

static void end_sync(void *context, const l1_result *result)
{
    errand *self = context;
    if (tally(self->owner, SYNCS, excuse(self, result->status)))
        note_sync(self->read.began);
}

static void end_write(void *context, const l1_result *result)
{
    errand *self = context;
    for (size_t i = 0; i < result->count; i++)
        l1_release(&result->values[i]);
    if (tally(self->owner, WRITES, excuse(self, result->status)))
        note_own_write(self->write);
}

static l1_status start_read(errand *self, unsigned key, l1_value *value)
{
    worker *owner = self->owner;
    l1_bytes name = key_name(key);
    self->call.done = end_read;
    self->read = read_begin(owner->client, "a loop's read", key);
    if (family_of(key) == STRINGS)
        return l1_loop_get(owner->loop, name, NULL, value, &self->call);
    if (family_of(key) == HASHES)
        return l1_loop_hget(owner->loop, name, FIELD, NULL, value, &self->call);
    l1_source *source = family_of(key) == ROWS ? owner->through : owner->behind;
    return l1_loop_source_get(owner->loop, source, name, NULL, value, &self->call);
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
    l1_bytes words[] = {l1_str("HSET"), name, FIELD, value};
    return family == HASHES
               ? l1_loop_command(loop, words, COUNT_OF(words), NULL, reply, &self->call)
               : l1_loop_set(loop, name, value, NULL, &self->call);
}

static l1_status start(errand *self, unsigned key, l1_value *value)
{
    worker *owner = self->owner;
    unsigned choice = draw(&owner->random, 8);
    if (choice == 0) {
        self->call.done = end_sync;
        self->read.began = history_now();
        return l1_loop_sync(owner->loop, &self->call);
    }
    if (choice < 4)
        self->write = write_begin(owner->client, "a loop's write", key, pick_effect(owner), 0);
    return self->write ? start_write(self, value) : start_read(self, key, value);
}

void use_loop(worker *self, unsigned key)
{
    errand errands[CALLS_IN_FLIGHT];
    for (errand *next = errands; next < errands + CALLS_IN_FLIGHT; next++) {
        *next = (errand){.owner = self, .call = L1_CALL_INIT(NULL, next)};
        l1_value value = {0};
        l1_status status =
            start(next, draw(&self->random, 2) ? key : pick_key(self, family_of(key)), &value);
        if (status != L1_PENDING)
            next->call.done(next, &(l1_result){.status = status, .values = &value, .count = 1});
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
