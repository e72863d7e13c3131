/* Writes through the sources of sources.h. */
#ifndef SUPPORT_WRITING_H
#define SUPPORT_WRITING_H

#include "sources.h"

/* ---- For the next source. Nothing is flushed unasked, and closing waits for nothing. ---- */

void use_write_through(fixture *t);
void use_write_behind(fixture *t);

/* The tags are those that find_tags sees in a key or a value. */
void use_tags(fixture *t);

/* ---- Writing ---- */

/* Attaches the tags that are in the value. ABSENT deletes the key from the origin. */
l1_status put(l1_source *source, const char *key, const char *value);

/* Each key gets its own name as its value. */
void put_all(l1_source *source, const key_set *set);

/* The total, or else the name of the status. */
const char *increment_text(l1_source *source, const char *key, int64_t delta);
#define assert_increment(source, key, delta, expected)                                             \
    assert_string_equal(increment_text(source, key, delta), expected)

#define assert_flushes(source) assert_ok(l1_source_flush(source, 0))

/* The strings must outlive the call. */
call *start_put(l1_source *source, const char *key, const char *value);
call *start_increment(l1_source *source, const char *key); /* by one */
call *start_flush(l1_source *source);

/* These return once the store callback is blocked at the stop. Later calls go through. */
call *start_held_put(fixture *t, l1_source *source, origin_stop stop, const char *key,
                     const char *value);
call *start_held_flush(fixture *t, l1_source *source, origin_stop stop);

/* ---- Where writes have got to ---- */

l1_backlog backlog_of(l1_source *source);

#define assert_row(t, key, expected) assert_string_equal(origin_text(&(t)->origin, key), expected)
#define await_row(t, key, expected)                                                                \
    WAIT_UNTIL(strcmp(origin_text(&(t)->origin, key), expected) == 0)

/* How many of the keys the origin has with their own name as their value. */
size_t count_rows_written(fixture *t, const key_set *set);

/* G7: Redis holds the origin's value or nothing, and every source reads the origin's value. */
void assert_tiers_agree(fixture *t, const char *key);

/* ---- For a fixture with a proxy ---- */

/*
 * Changes a row that t->source has in L1 and Redis no longer has. With the push held back,
 * `invalidate_and_read` must not give the old value.
 */
void assert_late_pushes_do_no_harm(fixture *t,
                                   const char *(*invalidate_and_read)(void *source,
                                                                      const char *key),
                                   const char *key, const char *old_value);

/*
 * Lets a call go on by one round trip at a time, and stops at the first request or reply by which
 * it has `arrived`. The command link must be held from before the call, and stays held.
 */
void step_until(fixture *t, const call *stepped, bool (*arrived)(fixture *t));

/* For step_until: whether t->source, which must not use the proxy, sees a pending write. */
bool is_write_pending(fixture *t);

/* Undoes cut_off, and waits until every cache can read and write again. */
void reconnect_fleet(fixture *t);

#endif
