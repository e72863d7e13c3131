/* Sources in front of the fixture's origin. Each has its own cache, as a process would. */
#ifndef SUPPORT_SOURCES_H
#define SUPPORT_SOURCES_H

#include "fixture.h"

#define DEFAULT_VALUE "default"

/* Opens a source with t->source_options. The fixture closes it. */
l1_status try_open_source(fixture *t, l1_cache *cache);

/* Likewise on a new cache. */
l1_source *open_source(fixture *t);

/* With that value in one option, a source on t->cache is refused, and the option is named. */
#define assert_refuses(t, field, bad)                                                              \
    do {                                                                                           \
        l1_source_options good = (t)->source_options;                                              \
        (t)->source_options.field = (bad);                                                         \
        assert_fails(try_open_source(t, (t)->cache), L1_ERR_INVALID, #field);                      \
        (t)->source_options = good;                                                                \
    } while (0)

/* Closes a source before the case ends. t->source is then the first of the rest. */
void close_source(fixture *t, l1_source *source);

/* Likewise on another thread. */
call *start_close(fixture *t, l1_source *source);

/* Makes `load` the only loader of the next source, with the fixture as its context. */
void use_loader(fixture *t, l1_load_fn load);

/* Every cache catches up with Redis. */
void sync_fleet(fixture *t);

l1_source_stats source_stats(l1_source *source);

void assert_bytes(l1_bytes actual, l1_bytes expected);

/* ---- Reading, with outcomes as in outcome.h ---- */

/* Has DEFAULT_VALUE as its default. A timeout of 0 is the source's. */
l1_read_options read_options(uint32_t flags, uint64_t timeout_ms);

const char *source_text(l1_source *source, const char *key);
const char *source_text_with(l1_source *source, const char *key, uint32_t flags,
                             uint64_t timeout_ms);
call *start_read(l1_source *source, const char *key);

#define assert_read(source, key, expected) assert_string_equal(source_text(source, key), expected)
#define assert_read_with(source, key, flags, expected)                                             \
    assert_string_equal(source_text_with(source, key, flags, 0), expected)
#define await_read(source, key, expected)                                                          \
    WAIT_UNTIL(strcmp(source_text(source, key), expected) == 0)

/* Reads the keys in one batch. Returns how many held their own name, stale or not. */
size_t count_rows_read(l1_source *source, const key_set *set);

/* Reads through t->source until L1 answers, since it is refilled in the background. */
void await_hit(fixture *t, const char *key, const char *expected);

/* Puts the value, or ABSENT, in the origin, and has t->source read it into L1. */
void load_into_l1(fixture *t, const char *key, const char *value);

/* Holds the origin, and returns once this read is blocked in it. */
call *start_held_load(fixture *t, l1_source *source, const char *key);

/* Returns once this read waits for someone else's load. */
call *start_waiter(l1_source *source, const char *key);

/* ---- Tickets and invalidation ---- */

/* The key must be missing. */
l1_load *take_ticket(l1_source *source, const char *key);
l1_status fill_ticket(l1_load *ticket, const char *value);
l1_status invalidate(l1_source *source, const char *key);

/* ---- What Redis holds ---- */

/* Stands in for the passing of time: the key gets this TTL, and every cache learns of it. */
void leave_ttl(fixture *t, const char *key, int ttl_ms);

/* The name of the key's companion, or no bytes if Redis has none. Lasts as formatted() does. */
l1_bytes find_companion(fixture *t, const char *key);

/* What that companion holds, or NOTHING. */
const char *companion_text(fixture *t, const char *key);

#endif
