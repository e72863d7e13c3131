/* What a process sets up only once. This one never opens a cache, so each child does it anew. */
#include "sweep.h"

#include "child.h"

EVERY_CASE_FORKS;

static void open_and_read(fixture *t)
{
    if (succeeds(try_open(t)))
        assert_gives_or_fails(l1_get(t->cache, l1_str("key"), &value), ABSENT);
}

static void find_l1_empty(fixture *t)
{
    assert_peek(t->cache, "key", NOT_CACHED);
    assert_get(t->cache, "key", "value");
}

/* Fork handlers that are missing leave the grandchild an L1, and doubled ones hang. */
static void open_and_fork(fixture *t)
{
    if (!t->cache)
        open_cache(t);
    await_recovery(t);
    put_in_l1(t, "key", "value");
    run_in_child(t, find_l1_empty);
    close_caches(t);
    assert_int_equal(injector_count_held(), 0);
}

/* A sample would miss the few requests that matter. OpenSSL is too slow to set up so often. */
CASE_ON(ON_PLAIN | ON_TLS | IN_ONE_MODE, the_first_open_in_a_process)
{
    sweep(t, (trial){.act = open_and_read,
                     .verify = open_and_fork,
                     .forks = true,
                     .is_unsampled = !t->deployment});
}
