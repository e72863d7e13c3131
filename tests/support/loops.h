/* Event loops, which run only when their descriptors are readable, and calls that are made on them.
 */
#ifndef SUPPORT_LOOPS_H
#define SUPPORT_LOOPS_H

#include "fixture.h"

/* The fixture closes these, before the sources. `options` may be NULL. */
l1_loop *open_loop(l1_cache *cache);
l1_loop *open_loop_with(l1_cache *cache, const l1_loop_options *options);
void close_loop(l1_loop *loop);

/* Also fails the case unless each pending call had exactly one callback, and each other none. */
void close_loops(void);

bool is_readable(l1_loop *loop, int wait_ms);

/* Runs the loop until it has nothing to do for now, so that its calls have been sent. */
void run_loop(l1_loop *loop);

#define RUN_UNTIL(loop, condition) WAIT_UNTIL((run_loop(loop), condition))

/* One call. It lasts until the loops are closed. */
typedef struct answer {
    l1_loop *loop;
    l1_call call;
    bool was_pending, is_command;
    size_t callbacks;
    size_t rank; /* among all callbacks */
    l1_status status;
    int64_t total;
    char outcome[256]; /* as in outcome.h; of several values, with commas between */
    char error[384];
    void (*then)(struct answer *self); /* runs last in the callback */
    void *context;
} answer;

/* For a call that is about to be made with its `call`. A timeout of 0 is the default. */
answer *expect(l1_loop *loop, uint64_t timeout_ms);

/* Records what the call returned, and the values that it filled in, which it releases. */
answer *returned(answer *self, l1_status status, l1_value *values, size_t count);

/* Runs the loop until the call has ended. Fails the case if the descriptor stays silent. */
const char *await_answer(answer *self);

#define assert_answer(self, expected) assert_string_equal(await_answer(self), expected)
#define assert_inline(self, expected) assert_string_equal(inline_outcome(self), expected)
#define assert_answer_fails(self, expected, cause) assert_true(answer_fails(self, expected, cause))

const char *inline_outcome(const answer *self);
bool answer_fails(answer *self, l1_status expected, const char *cause);

/* These overwrite their inputs once the call has returned, to show that it only borrowed them. */
answer *loop_get(l1_loop *loop, const char *key);
answer *loop_get_with(l1_loop *loop, const char *key, uint32_t flags, uint64_t timeout_ms);
answer *loop_set(l1_loop *loop, const char *key, const char *value); /* ABSENT deletes */
answer *loop_hget(l1_loop *loop, const char *key, const char *field);
answer *loop_sync(l1_loop *loop);
answer *loop_read(l1_loop *loop, l1_source *source, const char *key);
answer *loop_read_with(l1_loop *loop, l1_source *source, const char *key, uint32_t flags,
                       uint64_t timeout_ms);
answer *loop_put(l1_loop *loop, l1_source *source, const char *key, const char *value); /* too */

/* The keys have spaces between them. Without a source it is a plain read. */
answer *loop_mget(l1_loop *loop, l1_source *source, const char *keys);
answer *loop_invalidate(l1_loop *loop, l1_source *source, const char *keys);

/* Likewise the words. The outcome is the reply, which must be a string or an integer. */
answer *loop_command(l1_loop *loop, const char *words);

#endif
