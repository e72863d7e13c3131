/*
 * A seeded mix of calls, cancels, tight deadlines and loads that finish late, ending in a close
 * with much still pending. The fixture checks that each call had one callback.
 */
#include "chance.h"
#include "loops.h"
#include "writing.h"

#include <stdlib.h>

enum {
    KEYS = 4,
    STEPS = 600,
    MAX_LOADS = 3
};

/* Values are numbers that grow, so a read must give at least the last one that was confirmed. */
struct world {
    fixture *t;
    l1_loop *loop;
    unsigned seed;
    long written, confirmed[2][KEYS];
    size_t checked;
    l1_load *loads[STEPS];
    size_t load_count;
    struct note {
        struct world *world;
        long *confirmed, number;
        bool is_hasty; /* its time may run out while it waits for a permit */
    } notes[STEPS];
};

/* Reads the origin at once and reports it later, as a slow query would. */
static void begin_load(void *context, l1_bytes key, l1_load *load)
{
    struct world *world = context;
    assert_true(world->load_count < STEPS);
    l1_load_set_value(load, origin_bytes(&world->t->origin, key));
    world->loads[world->load_count++] = load;
}

static void finish_a_load(struct world *world)
{
    if (world->load_count == 0)
        return;
    l1_load **load = &world->loads[draw(&world->seed, world->load_count)];
    assert_ok(l1_load_finish(*load, L1_OK));
    *load = world->loads[--world->load_count];
}

static void confirm(answer *write)
{
    struct note *note = write->context;
    if (write->status == L1_OK && note->number > *note->confirmed)
        *note->confirmed = note->number;
}

static void check(answer *read)
{
    struct note *note = read->context;
    if (read->status == L1_ERR_CANCELLED || read->status == L1_ERR_TIMEOUT ||
        (read->status == L1_ERR_LIMITED && note->is_hasty))
        return;
    if (read->status < 0)
        fail_msg("a read failed: %s", read->error);
    assert_in_range(strtol(read->outcome, NULL, 10), note->number, note->world->written);
    note->world->checked++;
}

static answer *make_call(struct world *world, struct note *note)
{
    unsigned index = draw(&world->seed, KEYS);
    bool is_sourced = draw(&world->seed, 3) != 0;
    l1_source *source = is_sourced ? world->t->source : NULL;
    const char *key = formatted("%s%u", is_sourced ? "row" : "key", index);
    *note = (struct note){world, &world->confirmed[is_sourced][index],
                          world->confirmed[is_sourced][index], false};
    unsigned kind = draw(&world->seed, 10);
    note->is_hasty = kind == 4;
    if (kind == 0)
        return is_sourced ? loop_invalidate(world->loop, source, key) : loop_sync(world->loop);
    answer *made = NULL;
    if (kind <= 2) {
        const char *value = formatted("%ld", note->number = ++world->written);
        made = is_sourced ? loop_put(world->loop, source, key, value)
                          : loop_set(world->loop, key, value);
    } else if (kind == 3) {
        made = loop_mget(world->loop, source, formatted("%s %s", key, key));
    } else {
        made = is_sourced ? loop_read_with(world->loop, source, key, 0, kind == 4)
                          : loop_get_with(world->loop, key, 0, kind == 4);
    }
    made->context = note;
    made->then = kind <= 2 ? confirm : check;
    if (!made->was_pending)
        made->then(made);
    return made;
}

static void play(fixture *t, unsigned seed, bool finishes_later)
{
    static struct world world;
    use_write_through(t);
    t->source_options.flags |= L1_DELETE_ON_PUT;
    t->source_options.max_concurrent_loads = MAX_LOADS;
    open_source(t);
    world = (struct world){.t = t, .loop = open_loop(t->cache), .seed = seed + 100 * test_seed()};
    for (unsigned i = 0; i < KEYS; i++)
        origin_put(&t->origin, formatted("row%u", i), "0");
    if (finishes_later)
        assert_ok(l1_loop_set_loader(world.loop, t->source, begin_load, &world));

    answer *calls[STEPS];
    for (unsigned step = 0; step < STEPS; step++) {
        calls[step] = make_call(&world, &world.notes[step]);
        if (draw(&world.seed, 8) == 0)
            l1_loop_cancel(world.loop, calls[step - draw(&world.seed, step < 9 ? 1 : 9)]->call.id);
        if (draw(&world.seed, 3) == 0)
            l1_loop_run(world.loop);
        if (draw(&world.seed, 40) == 0)
            finish_a_load(&world);
        while (l1_loop_pending(world.loop) > 24) {
            /* Loads stay out while anything else can go on, so that writes overtake them. */
            if (!is_readable(world.loop, 2))
                finish_a_load(&world);
            assert_true(world.load_count > 0 || is_readable(world.loop, PATIENCE_MS));
            l1_loop_run(world.loop);
        }
    }
    close_loop(world.loop);
    while (world.load_count > 0)
        finish_a_load(&world);
    assert_true(world.checked > STEPS / 4);
    for (unsigned i = 0; i < KEYS; i++)
        assert_tiers_agree(t, formatted("row%u", i));
}

CASE_ON(ON_UNSHARDED, no_read_is_older_than_a_confirmed_write_with_loaders_that_block)
{
    play(t, 1 + is_bcast(t), false);
}

CASE_ON(ON_UNSHARDED, no_read_is_older_than_a_confirmed_write_with_loaders_that_finish_later)
{
    play(t, 3 + is_bcast(t), true);
}
