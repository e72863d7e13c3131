/* Redirections while resources run out. */
#include "sweep.h"

#include "nodes.h"

static redis_server *target;

/* One key has gone ahead, and one has stayed. */
static void begin_move(fixture *t)
{
    t->source_options.lease_ms = SHORT_LEASE_MS;
    t->source_options.breaker_ms = L1_OFF;
    open_source(t);
    put_in_l1(t, "key", "old");
    put_in_l1(t, "{key}left", "old");
    await_recovery(t);
    target = stranger_to(t, "key");
    assert_done(t, cluster_begin_move(t->deployment, slot_for(t, "key"), target));
    assert_done(t, cluster_move_key(t->deployment, "{key}left", target));
}

static void write_and_read(fixture *t, const char *key, const char *text)
{
    if (succeeds(set_text(t->cache, key, text)))
        assert_gives_or_fails(l1_get(t->cache, l1_str(key), &value), text);
}

static void follow_the_slot(fixture *t)
{
    write_and_read(t, "key", "stayed");
    write_and_read(t, "{key}left", "asked");
    assert_gives_or_fails(l1_hget(t->cache, l1_str("{key}hash"), l1_str("f"), &value), ABSENT);
    succeeds(invalidate(t->source, "row:{key}"));

    /* A load has to wait for the end of the move. */
    long long refusals = count_errors(target, "TRYAGAIN");
    call *read = start_read(t->source, "row:{key}");
    WAIT_UNTIL(call_has_ended(read) || count_errors(target, "TRYAGAIN") > refusals);
    assert_done(t, cluster_finish_move(t->deployment, slot_for(t, "key"), target));
    const char *outcome = call_outcome(read);
    if (!injector_has_struck() ||
        !mentions("L1_ERR_NO_MEMORY L1_ERR_ORIGIN L1_ERR_UNAVAILABLE", outcome))
        assert_string_equal(outcome, "row:{key}");
    write_and_read(t, "key", "moved");
}

static void verify_keys(fixture *t)
{
    await_recovery(t);
    assert_coherent(t, "key");
    assert_coherent(t, "{key}left");
    assert_read(t->source, "row:{key}", "row:{key}");
}

CASE_ON(ON_CLUSTER | IN_ONE_MODE, migrating_a_slot)
{
    sweep(t, (trial){.prepare = begin_move, .act = follow_the_slot, .verify = verify_keys});
}
