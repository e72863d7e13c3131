#include "loops.h"

#include "commands.h"
#include "sources.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_ANSWERS = 4096
};

static l1_loop *loops[MAX_CACHES];
static answer *answers[MAX_ANSWERS];
static pid_t askers[MAX_ANSWERS];
static size_t loop_count, answer_count, callback_count;

l1_loop *open_loop_with(l1_cache *cache, const l1_loop_options *options)
{
    assert_true(loop_count < COUNT_OF(loops));
    assert_ok(l1_loop_open(cache, options, &loops[loop_count]));
    return loops[loop_count++];
}

l1_loop *open_loop(l1_cache *cache)
{
    return open_loop_with(cache, NULL);
}

void close_loop(l1_loop *loop)
{
    for (size_t i = 0; i < loop_count; i++) {
        if (loops[i] == loop)
            loops[i] = NULL;
    }
    l1_loop_close(loop);
}

void close_loops(void)
{
    for (size_t i = 0; i < loop_count; i++)
        close_loop(loops[i]);
    loop_count = 0;
    size_t miscounted = 0;
    while (answer_count > 0) {
        answer *self = answers[--answer_count];
        miscounted += askers[answer_count] == getpid() && self->callbacks != self->was_pending;
        free(self);
    }
    assert_int_equal(miscounted, 0);
}

bool is_readable(l1_loop *loop, int wait_ms)
{
    return poll(&(struct pollfd){.fd = l1_loop_fd(loop), .events = POLLIN}, 1, wait_ms) == 1;
}

void run_loop(l1_loop *loop)
{
    while (is_readable(loop, 0))
        l1_loop_run(loop);
}

/* ---- Answers ---- */

static const char *scalar_text(const l1_reply *reply)
{
    if (l1_reply_type_of(reply) == L1_REPLY_INTEGER)
        return formatted("%lld", (long long)l1_reply_integer(reply));
    return l1_reply_bytes(reply).data;
}

static void record(answer *self, l1_status status, l1_value *values, size_t count)
{
    self->status = status;
    snprintf(self->error, sizeof self->error, "%s", status < 0 ? l1_last_error() : "");
    snprintf(self->outcome, sizeof self->outcome, "%s", count == 0 ? l1_status_name(status) : "");
    for (size_t i = 0; i < count; i++) {
        size_t used = strlen(self->outcome);
        snprintf(self->outcome + used, sizeof self->outcome - used, "%s%s", i > 0 ? "," : "",
                 self->is_command && status == L1_OK ? scalar_text(l1_reply_of(values))
                                                     : value_text(&values[i]));
    }
    release_all(values, count);
}

static void on_done(void *context, const l1_result *result)
{
    answer *self = context;
    record(self, result->status, result->values, result->count);
    self->total = result->total;
    self->callbacks++;
    self->rank = callback_count++;
    if (self->then)
        self->then(self);
}

answer *expect(l1_loop *loop, uint64_t timeout_ms)
{
    assert_true(answer_count < MAX_ANSWERS);
    askers[answer_count] = getpid();
    answer *self = answers[answer_count++] = allocate(1, sizeof *self);
    self->loop = loop;
    self->call = (l1_call)L1_CALL_INIT(on_done, self);
    self->call.timeout_us = timeout_ms * 1000;
    return self;
}

answer *returned(answer *self, l1_status status, l1_value *values, size_t count)
{
    assert_int_equal(self->callbacks, 0);
    self->was_pending = status == L1_PENDING;
    record(self, status, values, count);
    return self;
}

const char *await_answer(answer *self)
{
    while (self->was_pending && self->callbacks == 0) {
        assert_true(is_readable(self->loop, PATIENCE_MS / 2));
        l1_loop_run(self->loop);
    }
    return self->outcome;
}

const char *inline_outcome(const answer *self)
{
    return self->was_pending ? "L1_PENDING" : self->outcome;
}

bool answer_fails(answer *self, l1_status expected, const char *cause)
{
    await_answer(self);
    return is_status(self->status, expected) && mentions(self->error, cause);
}

/* ---- Calls ---- */

static char lent[8 * KIB];
static size_t lent_len;

static l1_bytes lend(const char *text, size_t len)
{
    assert_true(len <= sizeof lent - lent_len);
    l1_bytes bytes = {memcpy(lent + lent_len, text, len), len};
    lent_len += len;
    return bytes;
}

static l1_bytes lend_text(const char *text)
{
    return lend(text, strlen(text));
}

static size_t lend_words(const char *text, l1_bytes words[MAX_COMMAND_WORDS])
{
    word_list list = split_words(text);
    for (size_t i = 0; i < list.count; i++)
        words[i] = lend(list.words[i].data, list.words[i].len);
    return list.count;
}

static answer *take_back(answer *self, l1_status status, l1_value *values, size_t count)
{
    memset(lent, '?', lent_len);
    lent_len = 0;
    return returned(self, status, values, count);
}

answer *loop_get_with(l1_loop *loop, const char *key, uint32_t flags, uint64_t timeout_ms)
{
    answer *self = expect(loop, 0);
    l1_read_options how = read_options(flags, timeout_ms);
    l1_value value;
    l1_status status =
        l1_loop_get(loop, lend_text(key), flags || timeout_ms ? &how : NULL, &value, &self->call);
    return take_back(self, status, &value, 1);
}

answer *loop_get(l1_loop *loop, const char *key)
{
    return loop_get_with(loop, key, 0, 0);
}

answer *loop_set(l1_loop *loop, const char *key, const char *value)
{
    answer *self = expect(loop, 0);
    l1_status status = strcmp(value, ABSENT) == 0
                           ? l1_loop_del(loop, lend_text(key), &self->call)
                           : l1_loop_set(loop, lend_text(key), lend_text(value), NULL, &self->call);
    return take_back(self, status, NULL, 0);
}

answer *loop_sync(l1_loop *loop)
{
    answer *self = expect(loop, 0);
    return returned(self, l1_loop_sync(loop, &self->call), NULL, 0);
}

answer *loop_read_with(l1_loop *loop, l1_source *source, const char *key, uint32_t flags,
                       uint64_t timeout_ms)
{
    answer *self = expect(loop, timeout_ms);
    l1_read_options how = read_options(flags, 0);
    how.default_value = lend_text(DEFAULT_VALUE);
    l1_value value;
    l1_status status =
        l1_loop_source_get(loop, source, lend_text(key), flags ? &how : NULL, &value, &self->call);
    return take_back(self, status, &value, 1);
}

answer *loop_read(l1_loop *loop, l1_source *source, const char *key)
{
    return loop_read_with(loop, source, key, 0, 0);
}

answer *loop_put(l1_loop *loop, l1_source *source, const char *key, const char *value)
{
    answer *self = expect(loop, 0);
    l1_bytes name = lend_text(key);
    l1_status status =
        strcmp(value, ABSENT) == 0
            ? l1_loop_source_delete_from_origin(loop, source, name, &self->call)
            : l1_loop_source_put(loop, source, name, lend_text(value), NULL, &self->call);
    return take_back(self, status, NULL, 0);
}

answer *loop_invalidate(l1_loop *loop, l1_source *source, const char *keys)
{
    answer *self = expect(loop, 0);
    l1_bytes names[MAX_COMMAND_WORDS];
    size_t count = lend_words(keys, names);
    return take_back(self, l1_loop_source_invalidate(loop, source, names, count, &self->call), NULL,
                     0);
}

answer *loop_mget(l1_loop *loop, l1_source *source, const char *keys)
{
    answer *self = expect(loop, 0);
    l1_bytes names[MAX_COMMAND_WORDS];
    l1_value values[MAX_COMMAND_WORDS];
    size_t count = lend_words(keys, names);
    l1_status status =
        source ? l1_loop_source_mget(loop, source, names, count, NULL, values, &self->call)
               : l1_loop_mget(loop, names, count, NULL, values, &self->call);
    return take_back(self, status, values, count);
}

answer *loop_hget(l1_loop *loop, const char *key, const char *field)
{
    answer *self = expect(loop, 0);
    l1_value value;
    l1_status status =
        l1_loop_hget(loop, lend_text(key), lend_text(field), NULL, &value, &self->call);
    return take_back(self, status, &value, 1);
}

answer *loop_command(l1_loop *loop, const char *words)
{
    answer *self = expect(loop, 0);
    self->is_command = true;
    l1_bytes command[MAX_COMMAND_WORDS];
    l1_value reply;
    size_t count = lend_words(words, command);
    return take_back(self, l1_loop_command(loop, command, count, NULL, &reply, &self->call), &reply,
                     1);
}
