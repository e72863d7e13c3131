/*
 * G7 against a model: a seeded sequence of writes, reads and disturbances through two processes,
 * with an origin that sometimes fails. The environment variable TEST_SEED picks another sequence.
 */
#include "chance.h"
#include "writing.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    KEYS = 6,
    STEPS = 600
};

typedef struct model {
    fixture *t;
    unsigned random;
    bool is_behind;
    key_set set;
    char values[KEYS][32]; /* the latest accepted: a number, or ABSENT */
} model;

static void write_key(model *self, l1_source *source, size_t index, const char *value)
{
    fixture *t = self->t;
    bool fails = !self->is_behind && draw(&self->random, 5) == 0;
    t->origin.fails_after_commit = fails;
    assert_status(put(source, self->set.keys[index].data, value), fails ? L1_ERR_ORIGIN : L1_OK);
    snprintf(self->values[index], sizeof self->values[index], "%s", value);
}

static void increment_key(model *self, l1_source *source, size_t index)
{
    long delta = (long)draw(&self->random, 21) - 10;
    char *value = self->values[index];
    snprintf(value, sizeof self->values[index], "%ld", strtol(value, NULL, 10) + delta);
    assert_increment(source, self->set.keys[index].data, delta, value);
}

static void check_origin(model *self, l1_source *source)
{
    assert_flushes(source);
    for (size_t i = 0; i < KEYS; i++)
        assert_row(self->t, self->set.keys[i].data, self->values[i]);
}

static void disturb(model *self, l1_source *source, const char *key)
{
    size_t choice = draw(&self->random, 16);
    if (choice < 6)
        assert_ok(invalidate(source, key));
    else if (choice < 11)
        client_run(self->t->other, "DEL %s", key);
    else if (choice < 13)
        assert_ok(l1_source_invalidate_prefix(source, l1_str("k"), 0));
    else if (choice < 15)
        check_origin(self, source);
    else
        client_run(self->t->other, "SCRIPT FLUSH");
}

static void take_step(model *self)
{
    size_t member = draw(&self->random, 2);
    l1_source *source = self->t->sources[member];
    size_t index = draw(&self->random, KEYS);
    const char *key = self->set.keys[index].data;
    size_t choice = draw(&self->random, 10);
    if (choice < 2 && self->is_behind) {
        increment_key(self, source, index);
    } else if (choice < 5) {
        write_key(self, source, index,
                  choice == 4 ? ABSENT : formatted("%u", draw(&self->random, 1000)));
    } else if (choice < 7) {
        disturb(self, source, key);
        return;
    } else {
        assert_ok(l1_sync(self->t->caches[member]));
    }
    /* After an own write this needs no sync. */
    if (choice >= 7 || draw(&self->random, 2) == 0)
        assert_read(source, key, self->values[index]);
}

static void run_against_the_model(fixture *t)
{
    model self = {.t = t,
                  .random = test_seed() * 2 + is_bcast(t),
                  .is_behind = t->source_options.flags & L1_WRITE_BEHIND,
                  .set = keys_name("k", KEYS)};
    for (size_t i = 0; i < KEYS; i++) {
        snprintf(self.values[i], sizeof self.values[i], "%s", i % 2 ? "7" : ABSENT);
        origin_put(&t->origin, self.set.keys[i].data, self.values[i]);
    }
    open_source(t);
    open_source(t);
    for (size_t step = 0; step < STEPS; step++) {
        if (self.is_behind && step % (STEPS / 2) == STEPS / 4)
            t->origin.failures_left = 1;
        take_step(&self);
    }
    check_origin(&self, t->source);
    for (size_t i = 0; i < KEYS; i++)
        assert_tiers_agree(t, self.set.keys[i].data);
    assert_int_equal(t->origin.outdated, 0);
}

CASE(write_through_follows_the_model)
{
    use_write_through(t);
    t->source_options.stale_ms = HOUR_MS;
    run_against_the_model(t);
}

CASE(write_behind_follows_the_model)
{
    use_write_behind(t);
    t->source_options.flush_batch_size = 4;
    run_against_the_model(t);
}
