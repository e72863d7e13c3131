#include "harness/writer.h"

#include "common/fatal.h"
#include "common/meters.h"
#include "harness/commands.h"
#include "harness/target.h"
#include "harness/timed_run.h"

#include <stdlib.h>
#include <sys/param.h>

/* Writes that fall due within a tick share a pipeline, so the rate is not bound by round trips. */
#define TICK_NS (NS_PER_MILLISECOND / 2)

enum {
    MAX_PIPELINE = 256
};

struct writer {
    struct writer_plan plan;
    redisContext *redis;
    char *value;
    pthread_t thread;
    atomic_bool stopping;
    uint64_t start_ns, writes;
};

static void write_pipeline(struct writer *writer, size_t count)
{
    const struct writer_plan *plan = &writer->plan;
    l1_bytes value = {writer->value, plan->keys->value_len};
    struct stamp written[MAX_PIPELINE];
    for (size_t i = 0; i < count; i++, writer->writes++) {
        uint32_t key = plan->order->requests[writer->writes * plan->stride % plan->order->length];
        written[i] = (struct stamp){key, ledger_next_version(plan->ledger, key)};
        stamp_value(writer->value, value.len, key, written[i].version);
        /* Only if present, so that it cannot bring back keys that a failed run is removing. */
        command_append_set(writer->redis, keyset_key(plan->keys, key), value, target_ttl_ms(),
                           true);
    }
    for (size_t i = 0; i < count; i++) {
        redisReply *reply = command_next_reply(writer->redis);
        if (reply->type == REDIS_REPLY_NIL)
            fatal("a key has vanished from Redis: it was evicted, or another client deleted it");
        freeReplyObject(reply);
        ledger_acknowledge(plan->ledger, written[i], now_ns());
    }
}

static void *keep_writing(void *argument)
{
    struct writer *writer = argument;
    while (!writer->stopping) {
        uint64_t now = now_ns();
        ledger_publish(writer->plan.ledger, now);
        double target = to_seconds(now - writer->start_ns) * (double)writer->plan.per_second;
        uint64_t due = (uint64_t)target - writer->writes;
        write_pipeline(writer, MIN(due, MAX_PIPELINE));
        if (due <= MAX_PIPELINE)
            sleep_until(now + TICK_NS);
    }
    return NULL;
}

struct writer *writer_start(const struct writer_plan *plan)
{
    struct writer *writer = must_allocate(1, sizeof *writer);
    writer->plan = *plan;
    writer->redis = target_connect();
    writer->value = must_allocate(plan->keys->value_len, 1);
    writer->start_ns = now_ns();
    if (plan->per_second > 0)
        writer->thread = start_thread(keep_writing, writer);
    return writer;
}

double writer_stop(struct writer *writer)
{
    writer->stopping = true;
    if (writer->plan.per_second > 0)
        pthread_join(writer->thread, NULL);
    double per_second = (double)writer->writes / to_seconds(now_ns() - writer->start_ns);
    redisFree(writer->redis);
    free(writer->value);
    free(writer);
    return per_second;
}
