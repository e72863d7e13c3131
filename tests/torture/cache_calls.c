/* Strings, commands and syncs, through a cache. */
#include "worker.h"

#include "unit.h"

bool finish_command(worker *self, const read_record *reads, size_t count, l1_value *reply)
{
    bool answered = false;
    for (size_t i = 0; i < count; i++) {
        answered = tally(self, READS, reply->status);
        const l1_reply *part = l1_reply_of(reply);
        if (l1_reply_type_of(part) == L1_REPLY_MAP)
            part = l1_reply_find(part, FIELD);
        else if (l1_reply_type_of(part) == L1_REPLY_ARRAY || l1_reply_type_of(part) == L1_REPLY_SET)
            part = l1_reply_at(part, i);
        l1_bytes bytes = l1_reply_bytes(part);
        if (answered)
            judge_read(&reads[i], bytes.len > 0 ? bytes : (l1_bytes){0});
    }
    l1_release(reply);
    return answered;
}

bool read_by_command(worker *self, unsigned key, const l1_bytes *words, size_t count)
{
    l1_value reply;
    read_record read = read_begin(self->client, words[0].data, key);
    l1_command(self->cache, words, count, &reply);
    return finish_command(self, &read, 1, &reply);
}

static bool read_strings(worker *self, unsigned key, bool by_command)
{
    read_record reads[BATCH_SIZE];
    l1_bytes words[1 + BATCH_SIZE] = {l1_str("MGET")};
    l1_value values[BATCH_SIZE];
    begin_batch(self, by_command ? "MGET" : "l1_mget", key, reads, words + 1);
    if (by_command) {
        l1_command(self->cache, words, COUNT_OF(words), values);
        return finish_command(self, reads, BATCH_SIZE, values);
    }
    if (draw(&self->random, 2))
        l1_mget(self->cache, words + 1, BATCH_SIZE, values);
    else
        l1_mget_with(self->cache, words + 1, BATCH_SIZE, pick_read_options(self), values);
    return finish_batch(self, reads, values);
}

static void peek_strings(worker *self)
{
    read_record reads[BATCH_SIZE];
    l1_bytes names[BATCH_SIZE];
    l1_value values[BATCH_SIZE];
    begin_batch(self, "l1_mpeek", pick_key(self, STRINGS), reads, names);
    l1_mpeek(self->cache, names, BATCH_SIZE, values);
    finish_batch(self, reads, values);
}

void peek_string(worker *self)
{
    if (draw(&self->random, 16) == 0) {
        peek_strings(self);
        return;
    }
    l1_value value;
    read_record read = read_begin(self->client, "l1_peek", pick_key(self, STRINGS));
    l1_peek(self->cache, key_name(read.key), &value);
    finish_read(self, &read, &value);
}

bool read_string(worker *self, unsigned key)
{
    l1_bytes name = key_name(key);
    unsigned choice = draw(&self->random, 16);
    if (choice < 3)
        return read_strings(self, key, choice == 0);
    if (choice == 3) {
        l1_bytes words[] = {l1_str("GETRANGE"), name, l1_str("0"), l1_str("-1")};
        return read_by_command(self, key, words, COUNT_OF(words));
    }
    if (choice == 4)
        l1_prefetch(self->cache, &name, 1);
    l1_value value;
    read_record read = read_begin(self->client, "l1_get", key);
    if (choice == 5)
        l1_get_with(self->cache, name, pick_read_options(self), &value);
    else
        l1_get(self->cache, name, &value);
    return finish_read(self, &read, &value);
}

static void finish_write(worker *self, write_record *write, l1_status status)
{
    if (tally(self, WRITES, status))
        note_own_write(write);
}

static l1_status run_command(worker *self, const l1_bytes *words, size_t count)
{
    l1_value reply;
    l1_status status = l1_command(self->cache, words, count, &reply);
    l1_release(&reply);
    return status;
}

static void remove_key(worker *self, unsigned key)
{
    bool by_command = draw(&self->random, 3) == 0;
    write_record *write =
        write_begin(self->client, by_command ? "UNLINK" : "l1_del", key, REMOVES, 0);
    l1_bytes words[] = {l1_str("UNLINK"), key_name(key)};
    if (write)
        finish_write(self, write,
                     by_command ? run_command(self, words, 2) : l1_del(self->cache, words[1]));
}

static void write_strings(worker *self, write_effect effect)
{
    write_record *writes[BATCH_SIZE];
    l1_bytes names[BATCH_SIZE];
    l1_bytes values[BATCH_SIZE];
    char buffers[BATCH_SIZE][VALUE_SIZE];
    l1_status outcomes[BATCH_SIZE];
    size_t count = 0;
    for (size_t i = 0; i < BATCH_SIZE; i++) {
        unsigned key = pick_key(self, STRINGS);
        writes[count] =
            write_begin(self->client, effect == STORES ? "l1_mset" : "l1_mdel", key, effect, 0);
        if (!writes[count])
            continue;
        names[count] = key_name(key);
        values[count] = value_of(writes[count], buffers[count]);
        count++;
    }
    if (effect == STORES)
        l1_mset(self->cache, names, values, count, NULL, outcomes);
    else
        l1_mdel(self->cache, names, count, NULL, outcomes);
    for (size_t i = 0; i < count; i++)
        finish_write(self, writes[i], outcomes[i]);
}

static void set_string(worker *self, unsigned key)
{
    static const uint64_t ttls_ms[] = {0, 0, 5, 30, 60000};
    uint64_t ttl_ms = ttls_ms[draw(&self->random, COUNT_OF(ttls_ms))];
    bool by_command = ttl_ms == 0 && draw(&self->random, 2);
    write_record *write =
        write_begin(self->client, by_command ? "SET" : "l1_set", key, STORES, ttl_ms);
    if (!write)
        return;
    char buffer[VALUE_SIZE];
    l1_bytes words[] = {l1_str("SET"), key_name(key), value_of(write, buffer)};
    l1_write_options how = {.size = sizeof how,
                            .flags = draw(&self->random, 2) ? L1_SET_NX : L1_SET_XX,
                            .ttl_ms = ttl_ms};
    l1_status status = by_command ? run_command(self, words, 3)
                       : draw(&self->random, 4) == 0
                           ? l1_set_with(self->cache, words[1], words[2], &how)
                           : l1_set(self->cache, words[1], words[2], ttl_ms);
    if (status == L1_NOT_STORED)
        write->effect = NOT_BEGUN;
    finish_write(self, write, status);
}

void write_string(worker *self, unsigned key)
{
    write_effect effect = pick_effect(self);
    if (draw(&self->random, 8) == 0)
        write_strings(self, effect);
    else if (effect == REMOVES)
        remove_key(self, key);
    else
        set_string(self, key);
}

void write_collection(worker *self, unsigned key)
{
    if (pick_effect(self) == REMOVES) {
        remove_key(self, key);
        return;
    }
    write_record *write = write_begin(self->client, "HSET or EVAL", key, STORES, 0);
    if (!write)
        return;
    char buffer[VALUE_SIZE];
    l1_bytes words[MAX_WORDS];
    size_t count = replacing_command(self, key, value_of(write, buffer), words);
    finish_write(self, write, run_command(self, words, count));
}

bool sync_cache(worker *self)
{
    uint64_t began = history_now();
    bool done = tally(self, SYNCS, l1_sync(self->cache));
    if (done)
        note_sync(began);
    return done;
}
