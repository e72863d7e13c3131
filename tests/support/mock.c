#include "mock.h"

#include "buffer.h"
#include "listener.h"
#include "loopback.h"
#include "unit.h"

#include <hiredis.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum {
    MAX_RULES = 64
};

typedef struct rule {
    const char *command;
    buffer reply;
    bool once;
    bool spent;
} rule;

struct mock {
    listener *listener;
    pthread_mutex_t lock; /* guards the rules */
    rule rules[MAX_RULES];
    size_t rule_count;
};

static rule *choose_rule(mock *self, const char *command)
{
    rule *standing = &self->rules[0];
    for (rule *candidate = self->rules; candidate < self->rules + self->rule_count; candidate++) {
        if (candidate->spent ||
            strncmp(command, candidate->command, strlen(candidate->command)) != 0)
            continue;
        if (candidate->once)
            return candidate;
        standing = candidate;
    }
    return standing;
}

static void answer(mock *self, const redisReply *request, buffer *output)
{
    buffer command = {0};
    buffer_append_text(&command, "");
    for (size_t i = 0; i < request->elements; i++) {
        buffer_append(&command, request->element[i]->str, request->element[i]->len);
        buffer_append_text(&command, " ");
    }
    pthread_mutex_lock(&self->lock);
    rule *chosen = choose_rule(self, command.data);
    chosen->spent = chosen->once;
    buffer_append(output, chosen->reply.data, chosen->reply.len);
    pthread_mutex_unlock(&self->lock);
    buffer_free(&command);
}

static void serve(void *context, int fd)
{
    redisReader *reader = redisReaderCreate();
    char input[16384];
    ssize_t len;
    while ((len = recv(fd, input, sizeof input, 0)) > 0) {
        redisReaderFeed(reader, input, (size_t)len);
        buffer output = {0};
        void *request;
        while (redisReaderGetReply(reader, &request) == REDIS_OK && request) {
            answer(context, request, &output);
            freeReplyObject(request);
        }
        socket_send_all(fd, output.data, output.len);
        buffer_free(&output);
    }
    redisReaderFree(reader);
}

static void add_rule(mock *self, const char *command, const char *reply, bool once)
{
    assert_true(self->rule_count < MAX_RULES);
    pthread_mutex_lock(&self->lock);
    rule *added = &self->rules[self->rule_count++];
    *added = (rule){.command = command, .once = once};
    buffer_append_text(&added->reply, reply);
    pthread_mutex_unlock(&self->lock);
}

void mock_reply(mock *self, const char *command, const char *reply)
{
    add_rule(self, command, reply, false);
}

void mock_reply_text(mock *self, const char *command, const char *text)
{
    mock_reply(self, command, formatted("$%zu\r\n%s\r\n", strlen(text), text));
}

void mock_reply_once(mock *self, const char *command, const char *reply)
{
    add_rule(self, command, reply, true);
}

mock *mock_start(void)
{
    mock *self = allocate(1, sizeof *self);
    pthread_mutex_init(&self->lock, NULL);
    mock_reply(self, "", "+OK\r\n");
    mock_reply(self, "HELLO",
               "%5\r\n$6\r\nserver\r\n$5\r\nredis\r\n$7\r\nversion\r\n$5\r\n7.2.0\r\n"
               "$5\r\nproto\r\n:3\r\n$4\r\nmode\r\n$10\r\nstandalone\r\n$7\r\nmodules\r\n*0\r\n");
    mock_reply(self, "PING", "+PONG\r\n");
    mock_reply(self, "GET", "$4\r\nmock\r\n");
    mock_reply(self, "PTTL", ":-1\r\n");
    mock_reply(self, "DEL", ":1\r\n");
    self->listener = listener_start(serve, self);
    return self;
}

void mock_stop(mock *self)
{
    listener_stop(self->listener);
    for (size_t i = 0; i < self->rule_count; i++)
        buffer_free(&self->rules[i].reply);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

const char *mock_url(const mock *self)
{
    return listener_url(self->listener);
}

int mock_port(const mock *self)
{
    return listener_port(self->listener);
}
