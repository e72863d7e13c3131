/*
 * Commands through a cache, written as one line such as "HGET h f", with outcomes as in outcome.h.
 * A reply reads as: text, :1 (integer), ,1.5 (double), #1 (boolean), _ (null), -ERR why,
 * [an array], <a set> or {a map}.
 */
#ifndef SUPPORT_COMMANDS_H
#define SUPPORT_COMMANDS_H

#include "fixture.h"

enum {
    MAX_COMMAND_WORDS = 24
};

typedef struct word_list {
    l1_bytes words[MAX_COMMAND_WORDS];
    size_t count;
} word_list;

/* At single spaces. The words point into the line, and an empty line has none. */
word_list split_words(const char *line);

/* `how` may be NULL. */
l1_status send_line(l1_cache *cache, const char *line, const l1_command_options *how,
                    l1_value *reply);

/* For a command whose reply is of no interest. */
l1_status run_command(l1_cache *cache, const char *line);

/* These strings last as long as those of formatted(). */
const char *reply_text(const l1_reply *reply);
const char *consume_reply(l1_status returned, l1_value *reply); /* also releases it */
const char *command_text(l1_cache *cache, const char *line);
const char *command_text_with(l1_cache *cache, const char *line, const l1_command_options *how);
const char *hget_text(l1_cache *cache, const char *key, const char *field);

/* As in background.h. */
call *start_command(l1_cache *cache, const char *line);

/* Runs the command, and says whether L1 answered it with `expected`. For one thread at a time. */
bool is_hit(l1_cache *cache, const char *line, const char *expected);

/* t->cache catches up with Redis, and reads the command's reply into L1. */
void cache_reply(fixture *t, const char *line, const char *expected);

#define assert_command(cache, line, expected)                                                      \
    assert_string_equal(command_text(cache, line), expected)
#define assert_hget(cache, key, field, expected)                                                   \
    assert_string_equal(hget_text(cache, key, field), expected)
#define assert_hit(cache, line, expected) assert_true(is_hit(cache, line, expected))
#define await_command(cache, line, expected)                                                       \
    WAIT_UNTIL(strcmp(command_text(cache, line), expected) == 0)

#endif
