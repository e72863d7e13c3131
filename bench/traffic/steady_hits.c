/* Keys that nobody changes, on shards that do not fail: their hits should never stop. */
#include "traffic/state.h"

#include "common/fatal.h"
#include "common/meters.h"

#include <math.h>
#include <stdlib.h>

enum {
    SWEEPS_PER_SECOND = 1000
};

struct watch {
    uint64_t last_hit_ns;
    bool missed; /* since then; without a miss, a pause is only this thread's own */
};

static void look(struct traffic *traffic, l1_bytes key, struct watch *watch)
{
    l1_value value;
    bool hit = l1_peek(traffic->cache, key, &value) == L1_OK;
    l1_release(&value);
    uint64_t now = now_ns();
    double gap_ns = watch->missed || !hit ? (double)(now - watch->last_hit_ns) : 0;
    traffic->longest_gap_ns = fmax(traffic->longest_gap_ns, gap_ns);
    watch->missed = !hit;
    if (hit) {
        watch->last_hit_ns = now;
        return;
    }
    traffic_count_call(traffic, l1_get(traffic->cache, key, &value));
    l1_release(&value);
}

void *watch_steady_keys(void *argument)
{
    struct traffic *traffic = argument;
    const struct keyset *keys = &traffic->steady_keys;
    struct watch *watches = must_allocate(keys->count, sizeof *watches);
    for (size_t key = 0; key < keys->count; key++)
        watches[key].last_hit_ns = now_ns();
    for (uint64_t due_ns = 0; traffic_keep_pace(traffic, &due_ns, SWEEPS_PER_SECOND);) {
        for (size_t key = 0; key < keys->count; key++) {
            if (!traffic->steady_key_is_victims[key])
                look(traffic, keyset_key(keys, key), &watches[key]);
        }
    }
    free(watches);
    return NULL;
}
