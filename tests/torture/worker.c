#include "worker.h"

enum {
    HOT_KEYS = 2
};

unsigned pick_key(worker *self, key_family family)
{
    unsigned among = draw(&self->random, 2) ? HOT_KEYS : FAMILY_SIZE;
    return family * FAMILY_SIZE + draw(&self->random, among);
}

write_effect pick_effect(worker *self)
{
    return draw(&self->random, 6) == 0 ? REMOVES : STORES;
}

bool tally(worker *self, tally_kind kind, l1_status status)
{
    if (status == L1_ERR_INVALID || status == L1_ERR_AUTH || status == L1_ERR_TOO_LARGE ||
        status == L1_ERR_NO_MEMORY || status == L1_ERR_CANCELLED)
        violation("client %u got %s: %s", self->client, l1_status_name(status), l1_last_error());
    bool answered = status == L1_OK || status == L1_NOT_FOUND;
    self->tallies[answered ? kind : UNANSWERED]++;
    return answered;
}

void publish_tallies(worker *self)
{
    for (size_t kind = 0; kind < TALLY_KINDS; kind++) {
        past->tallies[kind] += self->tallies[kind];
        self->tallies[kind] = 0;
    }
}

bool finish_read(worker *self, const read_record *read, l1_value *value)
{
    bool answered = tally(self, READS, value->status);
    if (answered)
        (value->stale ? judge_stale_read : judge_read)(read, (l1_bytes){value->data, value->len});
    l1_release(value);
    return answered;
}

void begin_batch(worker *self, const char *call, unsigned first_key, read_record reads[BATCH_SIZE],
                 l1_bytes names[BATCH_SIZE])
{
    for (unsigned i = 0; i < BATCH_SIZE; i++) {
        unsigned key =
            family_of(first_key) * FAMILY_SIZE + (first_key + i * GROUP_COUNT) % FAMILY_SIZE;
        reads[i] = read_begin(self->client, call, key);
        names[i] = key_name(key);
    }
}

bool finish_batch(worker *self, const read_record reads[BATCH_SIZE], l1_value values[BATCH_SIZE])
{
    bool answered = true;
    for (size_t i = 0; i < BATCH_SIZE; i++)
        answered &= finish_read(self, &reads[i], &values[i]);
    return answered;
}

const l1_read_options *pick_read_options(worker *self)
{
    static const l1_read_options hasty = {.size = sizeof hasty, .timeout_us = 5000};
    static const l1_read_options bypass = {.size = sizeof bypass, .flags = L1_READ_BYPASS};
    return draw(&self->random, 64) == 0 ? &bypass : &hasty;
}
