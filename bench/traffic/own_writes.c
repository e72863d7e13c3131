/* The cache's own writes: checks G3, and notes when the victim's keys are served again. */
#include "traffic/state.h"

#include "common/fatal.h"
#include "common/meters.h"
#include "harness/commands.h"

#include <math.h>
#include <stdlib.h>

static bool is_current(const struct traffic *traffic, l1_bytes value, struct stamp written)
{
    return judge_read(value, traffic->own_keys.value_len, written) == READ_CORRECT;
}

enum heir_state {
    HEIR_IS_A_REPLICA,
    HEIR_HAS_THE_WRITE,
    HEIR_LACKS_THE_WRITE
};

/* Nobody else writes the key, so a primary's answer is final. */
static enum heir_state ask_heir(const struct traffic *traffic, struct stamp written)
{
    redisContext *heir = command_connect(traffic->plan.heir_port);
    enum heir_state state = HEIR_IS_A_REPLICA;
    if (command_is_primary(heir)) {
        l1_bytes key = keyset_key(&traffic->own_keys, written.key);
        redisReply *reply = redisCommand(heir, "GET %b", key.data, key.len);
        /* CLUSTERDOWN, for a moment after the promotion, is no answer. */
        if (reply && reply->type != REDIS_REPLY_ERROR)
            state = is_current(traffic, (l1_bytes){reply->str, reply->len}, written)
                        ? HEIR_HAS_THE_WRITE
                        : HEIR_LACKS_THE_WRITE;
        freeReplyObject(reply);
    }
    redisFree(heir);
    return state;
}

static void write_and_read_back(struct traffic *traffic, struct stamp stamp, char *bytes)
{
    l1_bytes key = keyset_key(&traffic->own_keys, stamp.key);
    l1_bytes written = {bytes, traffic->own_keys.value_len};
    stamp_value(bytes, written.len, stamp.key, stamp.version);
    bool at_risk = traffic->own_key_is_victims[stamp.key];
    bool after_naming = traffic->heir_named;
    l1_value value;
    uint64_t start_ns = now_ns();
    bool answered = traffic_count_call(traffic, l1_set(traffic->cache, key, written, 0)) &&
                    traffic_count_call(traffic, l1_get(traffic->cache, key, &value));
    uint64_t end_ns = now_ns();
    traffic->longest_write_ns = fmax(traffic->longest_write_ns, (double)(end_ns - start_ns));
    if (!answered)
        return;
    bool held = is_current(traffic, (l1_bytes){value.data, value.len}, stamp);
    l1_release(&value);
    if (!held && at_risk && ask_heir(traffic, stamp) == HEIR_LACKS_THE_WRITE)
        traffic->lost_by_redis++;
    else
        traffic_count_check(traffic, OWN_WRITES, held);
    if (held && at_risk && after_naming && !traffic->served_ns &&
        ask_heir(traffic, stamp) == HEIR_HAS_THE_WRITE)
        traffic->served_ns = end_ns;
}

void *write_own_keys(void *argument)
{
    struct traffic *traffic = argument;
    size_t count = traffic->own_keys.count;
    char *bytes = must_allocate(traffic->own_keys.value_len, 1);
    uint64_t due_ns = 0;
    for (size_t turn = 0; traffic_keep_pace(traffic, &due_ns, traffic->plan.settings->write_rate);
         turn++)
        write_and_read_back(
            traffic, (struct stamp){(uint32_t)(turn % count), (uint32_t)(turn / count + 1)}, bytes);
    free(bytes);
    return NULL;
}
