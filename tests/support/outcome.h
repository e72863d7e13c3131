/*
 * What a call gave, as text: the value that it read, or else the name of its status. A failed
 * comparison then shows what happened instead.
 */
#ifndef SUPPORT_OUTCOME_H
#define SUPPORT_OUTCOME_H

#include "wait.h"

#include <l1cache.h>

#define SUCCEEDED "L1_OK"
#define ABSENT "L1_NOT_FOUND"
#define NOT_CACHED "L1_NOT_CACHED"
#define TIMED_OUT "L1_ERR_TIMEOUT"
#define UNAVAILABLE "L1_ERR_UNAVAILABLE"
#define LIMITED "L1_ERR_LIMITED"
#define CANCELLED "L1_ERR_CANCELLED"
#define STALE(value) value " (stale)"

/* A string literal, which may hold NULs. */
#define BYTES(literal)                                                                             \
    {                                                                                              \
        (literal), sizeof(literal) - 1                                                             \
    }

/* These strings last as long as those of formatted(). */
const char *value_text(const l1_value *value);
const char *consume_value(l1_status returned, l1_value *value); /* also releases it */
const char *get_text(l1_cache *cache, const char *key);
const char *peek_text(l1_cache *cache, const char *key);

/* Whether a get and then a peek both give `value`. */
bool is_read_into_l1(l1_cache *cache, const char *key, const char *value);

l1_status set_text(l1_cache *cache, const char *key, const char *value);
void release_all(l1_value *values, size_t count);
l1_stats stats_of(l1_cache *cache);

/* For the macros below. Each prints what was wrong before it returns false. */
bool is_status(l1_status actual, l1_status expected);
bool mentions(const char *text, const char *words);
bool is_one_of(const char *outcome, const char *const *allowed); /* up to a NULL */

#define assert_get(cache, key, expected) assert_string_equal(get_text(cache, key), expected)
#define assert_peek(cache, key, expected) assert_string_equal(peek_text(cache, key), expected)
#define await_peek(cache, key, expected) WAIT_UNTIL(strcmp(peek_text(cache, key), expected) == 0)
#define await_get(cache, key, expected) WAIT_UNTIL(strcmp(get_text(cache, key), expected) == 0)

#define assert_one_of(outcome, ...)                                                                \
    assert_true(is_one_of(outcome, (const char *const[]){__VA_ARGS__, NULL}))
#define assert_status(call, expected) assert_true(is_status(call, expected))
#define assert_ok(call) assert_status(call, L1_OK)
#define assert_invalid(call) assert_status(call, L1_ERR_INVALID)

/* The call fails, and l1_last_error has `cause` in it, in any letter case. */
#define assert_fails(call, expected, cause)                                                        \
    assert_true(is_status(call, expected) && mentions(l1_last_error(), cause))

#endif
