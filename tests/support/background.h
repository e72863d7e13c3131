/* Calls on other threads. cmocka's assertions work only on the test's own, so these make none. */
#ifndef SUPPORT_BACKGROUND_H
#define SUPPORT_BACKGROUND_H

#include <l1cache.h>

typedef struct call call;

/* Each returns once its call has ended or is blocked. The strings must outlive the call. */
call *start_get(l1_cache *cache, const char *key);
call *start_set(l1_cache *cache, const char *key, const char *value);
call *start_sync(l1_cache *cache);

/* Likewise for any function that returns an outcome. */
call *start_call(const char *(*function)(void *context), void *context);
call *start_keyed_call(const char *(*function)(void *context, const char *key), void *context,
                       const char *key);

bool call_has_ended(const call *self);
void call_send_signal(const call *self, int signal_number);

/* Waits for the call to end, and gives its outcome (see outcome.h). */
const char *call_outcome(call *self);
#define assert_outcome(call, expected) assert_string_equal(call_outcome(call), expected)

/* Waits for every call that was started, and frees it. */
void finish_calls(void);

/* For a child, which does not have the threads of its parent's calls. */
void forget_calls(void);

/* Runs `body` on `count` threads that start together, and waits for them all. */
void run_threads(size_t count, void (*body)(void *context, size_t index), void *context);

#endif
