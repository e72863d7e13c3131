/* Faults of connections, servers and clients, and the choice among them. */
#include "stage.h"

#include "admin.h"
#include "unit.h"

#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

void linger(stage *self)
{
    unsigned staleness_ms = (unsigned)past->plan.staleness_ms;
    unsigned least_ms = draw(&self->random, 3) == 0 ? staleness_ms : 10;
    usleep(1000 * (least_ms + draw(&self->random, 60 + least_ms)));
}

bool tell_primaries(stage *self, const char *command)
{
    deployment *servers = self->servers;
    for (redis_server *node = servers->nodes; node < servers->nodes + servers->node_count; node++) {
        if (admin_says(node, "master", "ROLE") && !admin_run(node, command)) {
            snprintf(servers->error, sizeof servers->error, "%s", node->error);
            return false;
        }
    }
    return true;
}

static unsigned pick_lanes(stage *self)
{
    enum {
        COMMAND_CHOICES = 3
    };
    static const unsigned lanes[] = {
        COMMAND_REQUESTS, COMMAND_REPLIES, COMMAND_LINK,  PUSH_REQUESTS,
        PUSH_REPLIES,     PUSH_REPLIES,    PUSH_REPLIES,  PUSH_LINK,
        READ_REQUESTS,    READ_REPLIES,    TRACKING_LINK, SENTINEL_LINK | PUSH_REPLIES,
        ALL_LANES};
    /* TLS hides the names by which the proxy tells the others apart. */
    return lanes[draw(&self->random, self->servers->plan.tls ? COMMAND_CHOICES : COUNT_OF(lanes))];
}

static bool cut_links(stage *self)
{
    proxy_cut(self->proxy, pick_lanes(self));
    return true;
}

/* What was held is then delivered late, or lost with its connection. */
static bool hold_links(stage *self)
{
    unsigned lanes = pick_lanes(self);
    proxy_hold(self->proxy, lanes);
    linger(self);
    if (draw(&self->random, 2))
        proxy_cut(self->proxy, lanes);
    proxy_release(self->proxy, lanes);
    return true;
}

static bool delay_links(stage *self)
{
    proxy_delay(self->proxy, pick_lanes(self), 1 + draw(&self->random, 30));
    linger(self);
    proxy_delay(self->proxy, 0, 0);
    return true;
}

static bool fragment_links(stage *self)
{
    proxy_fragment(self->proxy, 1 + draw(&self->random, 40));
    linger(self);
    proxy_fragment(self->proxy, SIZE_MAX);
    return true;
}

/* Only now and then is the cache left to give them up by itself, which takes seconds. */
static bool silence_links(stage *self)
{
    unsigned lanes = pick_lanes(self);
    proxy_silence(self->proxy, lanes);
    linger(self);
    if (draw(&self->random, 4) != 0)
        proxy_cut(self->proxy, lanes);
    return true;
}

static bool turn_away(stage *self)
{
    proxy_turn_away(self->proxy, true);
    cut_links(self);
    linger(self);
    proxy_turn_away(self->proxy, false);
    return true;
}

static bool kill_connections(stage *self)
{
    return tell_primaries(self, "CLIENT KILL TYPE normal");
}

static bool pause_server(stage *self)
{
    deployment *servers = self->servers;
    unsigned index = draw(&self->random, (unsigned)(servers->node_count + servers->sentinel_count));
    redis_server *server = index < servers->node_count
                               ? &servers->nodes[index]
                               : &servers->sentinels[index - servers->node_count];
    redis_server_pause(server);
    linger(self);
    redis_server_resume(server);
    return true;
}

static bool pause_writes(stage *self)
{
    bool done = tell_primaries(self, "CLIENT PAUSE 60 WRITE");
    usleep(60000);
    return done;
}

static bool forget_scripts(stage *self)
{
    return tell_primaries(self, "SCRIPT FLUSH");
}

static bool shrink_tracking_table(stage *self)
{
    past->announces_unchanged_keys = !(past->plan.cache_flags & L1_TRACK_BCAST);
    bool done = tell_primaries(self, "CONFIG SET tracking-table-max-keys 3");
    linger(self);
    return done && tell_primaries(self, "CONFIG SET tracking-table-max-keys 1000000");
}

typedef enum loss {
    SOME_WITH_A_TTL,
    SOME_OF_ANY_KIND,
    EVERYTHING
} loss;

/* Records a removal of each key that has no origin, and that `action` may remove. */
static bool remove_keys(stage *self, const char *call, loss extent, bool (*action)(stage *))
{
    write_record *removals[ROWS * FAMILY_SIZE];
    past->lost_tags = true;
    if (extent != SOME_WITH_A_TTL)
        past->lost_pending_writes = true;
    unsigned count = extent == SOME_WITH_A_TTL ? FAMILY_SIZE : COUNT_OF(removals);
    for (unsigned key = 0; key < count; key++)
        removals[key] = write_begin(DIRECTOR, call, key, REMOVES, 0);
    if (!action(self))
        return false;
    for (unsigned key = 0; key < count; key++) {
        if (extent == EVERYTHING)
            write_confirm(removals[key]);
        else
            write_landed(removals[key]);
    }
    return true;
}

static bool lose_slot(stage *self)
{
    return remove_keys(self, "a seized slot", SOME_OF_ANY_KIND, seize_slot);
}

/* Redis evicts every key that has a TTL, and refuses writes. */
static bool run_out_of_memory(stage *self)
{
    bool done = tell_primaries(self, "CONFIG SET maxmemory 1");
    linger(self);
    return done && tell_primaries(self, "CONFIG SET maxmemory 0");
}

static bool evict(stage *self)
{
    return remove_keys(self, "eviction", SOME_WITH_A_TTL, run_out_of_memory);
}

static bool flush_all(stage *self)
{
    return tell_primaries(self, "FLUSHALL");
}

static bool flush(stage *self)
{
    return remove_keys(self, "FLUSHALL", EVERYTHING, flush_all);
}

static bool crash_and_start(stage *self)
{
    redis_server_kill(self->servers->nodes);
    linger(self);
    return deployment_restart(self->servers);
}

static bool restart(stage *self)
{
    return remove_keys(self, "a restart", EVERYTHING, crash_and_start);
}

static bool pause_client(stage *self)
{
    pid_t client = self->clients[draw(&self->random, past->plan.soaks ? 1 : CACHE_CLIENTS)];
    kill(client, SIGSTOP);
    linger(self);
    kill(client, SIGCONT);
    return true;
}

static bool replace_client(stage *self)
{
    unsigned client = draw(&self->random, CACHE_CLIENTS);
    kill_client(self, client);
    start_client(self, client);
    return true;
}

enum {
    NEEDS_PROXY = 1 << 0,
    NEEDS_WIPES = 1 << 1,
    NEEDS_ONE_SERVER = 1 << 2,
    NEEDS_CLUSTER = 1 << 3,
    NEEDS_FAILOVERS = 1 << 4,
    NEEDS_MORTAL_CLIENTS = 1 << 5,
    MAX_LOGGED = 64
};

typedef struct fault {
    const char *name;
    bool (*inflict)(stage *self);
    unsigned weight;
    unsigned needs;
} fault;

static const fault faults[] = {
    {"connections cut", cut_links, 2, NEEDS_PROXY},
    {"connections held", hold_links, 4, NEEDS_PROXY},
    {"connections delayed", delay_links, 2, NEEDS_PROXY},
    {"connections fragmented", fragment_links, 2, NEEDS_PROXY},
    {"connections silenced", silence_links, 2, NEEDS_PROXY},
    {"connections refused", turn_away, 2, NEEDS_PROXY},
    {"connections killed", kill_connections, 2, 0},
    {"server paused", pause_server, 2, 0},
    {"writes paused", pause_writes, 1, 0},
    {"scripts flushed", forget_scripts, 1, 0},
    {"tiny tracking table", shrink_tracking_table, 2, 0},
    {"maxmemory", evict, 1, 0},
    {"server flushed", flush, 4, NEEDS_WIPES},
    {"server restarted", restart, 4, NEEDS_WIPES | NEEDS_ONE_SERVER},
    {"client paused", pause_client, 3, 0},
    {"client killed", replace_client, 1, NEEDS_MORTAL_CLIENTS},
    {"slot moved", move_slot, 8, NEEDS_CLUSTER},
    {"slot seized", lose_slot, 4, NEEDS_CLUSTER | NEEDS_WIPES},
    {"planned failover", hand_over, 1, NEEDS_FAILOVERS},
    {"crash and failover", crash_primary, 1, NEEDS_FAILOVERS},
};

static uint64_t totals[COUNT_OF(faults)];

static struct {
    const char *name;
    uint64_t began, ended;
} round_log[MAX_LOGGED];
static size_t logged;

static size_t pick_fault(stage *self)
{
    deployment_shape shape = self->servers->plan.shape;
    unsigned at_hand = (self->proxy ? NEEDS_PROXY : 0U) | (past->plan.wipes ? NEEDS_WIPES : 0U) |
                       (past->plan.soaks ? 0U : NEEDS_MORTAL_CLIENTS) |
                       (shape == SHAPE_SINGLE ? NEEDS_ONE_SERVER : 0U) |
                       (shape == SHAPE_CLUSTER ? NEEDS_CLUSTER : 0U) |
                       (shape != SHAPE_SINGLE && !self->keeps_roles ? NEEDS_FAILOVERS : 0U);
    size_t chosen = 0;
    unsigned weights = 0;
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        if (faults[i].needs & ~at_hand)
            continue;
        weights += faults[i].weight;
        if (draw(&self->random, weights) < faults[i].weight)
            chosen = i;
    }
    return chosen;
}

bool strike(stage *self)
{
    size_t chosen = pick_fault(self);
    size_t entry = logged++ % MAX_LOGGED;
    round_log[entry].name = faults[chosen].name;
    round_log[entry].began = history_now();
    bool done = faults[chosen].inflict(self);
    round_log[entry].ended = history_now();
    totals[chosen] += done;
    return done;
}

void forget_round_faults(void)
{
    logged = 0;
}

void print_round_faults(void)
{
    for (size_t i = logged > MAX_LOGGED ? logged - MAX_LOGGED : 0; i < logged; i++) {
        printf("  %s from %.3f to %.3f\n", round_log[i % MAX_LOGGED].name,
               (double)round_log[i % MAX_LOGGED].began / NS_PER_MS,
               (double)round_log[i % MAX_LOGGED].ended / NS_PER_MS);
    }
}

uint64_t print_fault_totals(void)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        printf("%12" PRIu64 " %s\n", totals[i], faults[i].name);
        sum += totals[i];
    }
    return sum;
}
