/* Another client's writes, and the reads that check G2 and G4 against them. */
#include "traffic/state.h"

#include "common/fatal.h"
#include "common/meters.h"

#include <stdlib.h>

enum {
    /* Versions that are a multiple of this are deletes, so that absences are checked too. */
    DELETE_PERIOD = 4,
    SWEEPS_PER_SECOND = 100,
    READS_PER_BURST = 10
};

static bool write_version(struct traffic *traffic, struct stamp stamp, char *value)
{
    size_t len = traffic->foreign_keys.value_len;
    stamp_value(value, len, stamp.key, stamp.version);
    traffic->sent[stamp.key] = stamp.version;
    struct router *router = traffic->foreign_router;
    redisReply *reply = stamp.version % DELETE_PERIOD == 0
                            ? router_send(router, "DEL", stamp.key, (l1_bytes){NULL, 0})
                            : router_send(router, "SET", stamp.key, (l1_bytes){value, len});
    if (!reply)
        return false;
    freeReplyObject(reply);
    int port = router_port_of(router, stamp.key);
    return port != traffic->plan.victim_port || router_is_replicated(router, port);
}

void *write_foreign_keys(void *argument)
{
    struct traffic *traffic = argument;
    char *value = must_allocate(traffic->foreign_keys.value_len, 1);
    bool follows_heir = false;
    uint64_t due_ns = 0;
    for (size_t turn = 0; traffic_keep_pace(traffic, &due_ns, traffic->plan.settings->write_rate);
         turn++) {
        if (traffic->heir_agreed && !follows_heir) {
            router_replace(traffic->foreign_router, traffic->plan.victim_port,
                           traffic->plan.heir_port);
            follows_heir = true;
        }
        uint32_t key = (uint32_t)(turn % traffic->foreign_keys.count);
        struct stamp stamp = {key, ledger_next_version(traffic->ledger, key)};
        /* Keys are out of step from the start, so that some are being deleted at any time. */
        while (stamp.version <= key % DELETE_PERIOD)
            stamp.version = ledger_next_version(traffic->ledger, key);
        if (write_version(traffic, stamp, value)) {
            traffic->acknowledged[key] = stamp.version;
            ledger_acknowledge(traffic->ledger, stamp, now_ns());
        }
        ledger_publish(traffic->ledger, now_ns());
    }
    free(value);
    return NULL;
}

/* Releases the value. An absence is right if a delete lies between `oldest` and the last write. */
static void check_read(struct traffic *traffic, enum guarantee guarantee, l1_value *value,
                       struct stamp oldest)
{
    if (value->status != L1_OK && value->status != L1_NOT_FOUND)
        return;
    enum verdict verdict =
        judge_read((l1_bytes){value->data, value->len}, traffic->foreign_keys.value_len, oldest);
    uint32_t last_delete = traffic->sent[oldest.key] / DELETE_PERIOD * DELETE_PERIOD;
    traffic_count_check(traffic, guarantee,
                        verdict == READ_ABSENT ? last_delete >= oldest.version
                                               : verdict == READ_CORRECT);
    l1_release(value);
}

void *get_foreign_keys(void *argument)
{
    struct traffic *traffic = argument;
    size_t bursts_per_second = (traffic->plan.settings->read_rate - 1) / READS_PER_BURST + 1;
    unsigned short seed[3] = {0};
    for (uint64_t due_ns = 0; traffic_keep_pace(traffic, &due_ns, bursts_per_second);) {
        for (size_t i = 0; i < READS_PER_BURST; i++) {
            uint32_t key = (uint32_t)((size_t)nrand48(seed) % traffic->foreign_keys.count);
            struct stamp oldest = ledger_expect(traffic->ledger, key);
            l1_value value;
            traffic_count_call(
                traffic, l1_get(traffic->cache, keyset_key(&traffic->foreign_keys, key), &value));
            check_read(traffic, BOUNDED_STALENESS, &value, oldest);
        }
    }
    return NULL;
}

static void check_entry(struct traffic *traffic, enum guarantee guarantee, struct stamp oldest)
{
    l1_value value;
    l1_peek(traffic->cache, keyset_key(&traffic->foreign_keys, oldest.key), &value);
    check_read(traffic, guarantee, &value, oldest);
}

/* A get can block on a server that is gone, and would leave the rest of L1 unchecked meanwhile. */
void *peek_at_foreign_keys(void *argument)
{
    struct traffic *traffic = argument;
    for (uint64_t due_ns = 0; traffic_keep_pace(traffic, &due_ns, SWEEPS_PER_SECOND);) {
        for (uint32_t key = 0; key < traffic->foreign_keys.count; key++)
            check_entry(traffic, BOUNDED_STALENESS, ledger_expect(traffic->ledger, key));
    }
    return NULL;
}

void *sync_and_peek(void *argument)
{
    struct traffic *traffic = argument;
    size_t count = traffic->foreign_keys.count;
    uint32_t *before = must_allocate(count, sizeof *before);
    for (uint64_t due_ns = 0; traffic_keep_pace(traffic, &due_ns, SWEEPS_PER_SECOND);) {
        for (size_t key = 0; key < count; key++)
            before[key] = traffic->acknowledged[key];
        if (!traffic_count_call(traffic, l1_sync(traffic->cache)))
            continue;
        for (uint32_t key = 0; key < count; key++)
            check_entry(traffic, SYNC, (struct stamp){key, before[key]});
    }
    free(before);
    return NULL;
}
