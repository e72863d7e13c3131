/* A process that writes with hiredis alone, as another program would. */
#include "worker.h"

#include "unit.h"

#include <err.h>
#include <hiredis.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    SCRIPT_SIZE = 4096
};

static redisContext *links[MAX_NODES];

/* NULL if it is not known whether the command ran. */
static redisReply *send_to(unsigned node, bool asking, const char *command, size_t len)
{
    static const struct timeval patience = {.tv_usec = 100000};
    if (!links[node])
        links[node] = redisConnectUnixWithTimeout(past->sockets[node], patience);
    redisContext *link = links[node];
    void *reply = NULL;
    if (link && !link->err && redisSetTimeout(link, patience) == REDIS_OK) {
        if (asking)
            freeReplyObject(redisCommand(link, "ASKING"));
        redisAppendFormattedCommand(link, command, len);
        redisGetReply(link, &reply);
    }
    if (!reply) {
        redisFree(link);
        links[node] = NULL;
    }
    return reply;
}

static bool is_error(const redisReply *reply, const char *start)
{
    return reply && reply->type == REDIS_REPLY_ERROR &&
           strncmp(reply->str, start, strlen(start)) == 0;
}

/* In a cluster it goes from node to node until one takes the key. */
static bool run(unsigned key, const char *format, ...)
{
    static unsigned homes[GROUP_COUNT];
    bool is_cluster = topologies[past->plan.topology].shape == SHAPE_CLUSTER;
    unsigned *home = &homes[key % GROUP_COUNT];
    char *command = NULL;
    va_list arguments;
    va_start(arguments, format);
    int len = redisvFormatCommand(&command, format, arguments);
    va_end(arguments);
    if (len < 0)
        errx(EXIT_FAILURE, "cannot format %s", format);
    redisReply *reply = send_to(is_cluster ? *home : past->primary, false, command, (size_t)len);
    if (is_error(reply, "ASK")) {
        freeReplyObject(reply);
        reply = send_to(past->importer, true, command, (size_t)len);
    } else if (!reply || is_error(reply, "MOVED")) {
        *home = (*home + 1) % past->node_count;
    }
    bool done = reply && !is_error(reply, "");
    freeReplyObject(reply);
    redisFreeCommand(command);
    return done;
}

static bool carry_out(write_record *write, const char *script)
{
    unsigned key = write->key;
    const char *name = key_name(key).data;
    if (family_of(key) == ROWS) {
        origin_commit(write);
        return run(key, "EVAL %s 1 %s", script, name);
    }
    if (write->effect == REMOVES)
        return run(key, "DEL %s", name);
    char buffer[VALUE_SIZE];
    l1_bytes value = value_of(write, buffer);
    if (family_of(key) == STRINGS)
        return run(key, "SET %s %b", name, value.data, value.len);
    return is_hash(key)
               ? run(key, "HSET %s f %b", name, value.data, value.len)
               : run(key, "EVAL %s 1 %s %b", replacing_script(key), name, value.data, value.len);
}

static void confirm_and_mark(write_record *write)
{
    char mark[NAME_SIZE];
    if (write_confirm(write) && family_of(write->key) != ROWS && mark_begin(write, mark))
        run(write->key, "SET %s 1", mark);
}

void run_plain_client(void)
{
    static char script[SCRIPT_SIZE];
    FILE *file = fopen(INVALIDATION_SCRIPT, "r");
    if (!file || fread(script, 1, sizeof script - 1, file) == 0)
        err(EXIT_FAILURE, "cannot read %s", INVALIDATION_SCRIPT);
    fclose(file);
    worker self = {.client = PLAIN_CLIENT, .random = ~past->plan.seed};
    while (past->phase != AUDIT) {
        unsigned key = pick_key(&self, (key_family)draw(&self.random, BEHIND_ROWS));
        write_record *write =
            write_begin(PLAIN_CLIENT, "a plain command", key, pick_effect(&self), 0);
        if (write && tally(&self, WRITES, carry_out(write, script) ? L1_OK : L1_ERR_UNAVAILABLE))
            confirm_and_mark(write);
        publish_tallies(&self);
        usleep(draw(&self.random, 2000 + 20 * past->plan.reads_per_write));
    }
    for (size_t node = 0; node < MAX_NODES; node++)
        redisFree(links[node]);
}
