#include "stage.h"
#include "verdict.h"

#include "admin.h"
#include "wait.h"

#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LONGEST_CALM_US = 150000,
    LONGEST_SOAK_CALM_US = 1500000,
    CLIENTS_PATIENCE_MS = 3 * PATIENCE_MS
};

/* A new program rather than a mere fork, since this process has the proxy's threads. */
void start_client(stage *self, unsigned client)
{
    const char *role = formatted("--client=%u", client);
    const char *memory = formatted("--history=%d", self->history_fd);
    pid_t child = fork();
    if (child < 0)
        err(EXIT_FAILURE, "cannot fork");
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execl("/proc/self/exe", "torture", role, memory, (char *)NULL);
        _exit(EXIT_FAILURE);
    }
    self->clients[client] = child;
}

static void judge_exit(unsigned client, int status)
{
    if (WIFSIGNALED(status) ? WTERMSIG(status) != SIGKILL : WEXITSTATUS(status) != 0)
        violation("client %u ended with wait status %#x", client, (unsigned)status);
}

void kill_client(stage *self, unsigned client)
{
    int status = 0;
    kill(self->clients[client], SIGKILL);
    waitpid(self->clients[client], &status, 0);
    judge_exit(client, status);
}

static void await_client(stage *self, unsigned client)
{
    int status = 0;
    for (uint64_t start_ms = now_ms(); waitpid(self->clients[client], &status, WNOHANG) == 0;
         usleep(2000)) {
        if (now_ms() - start_ms > CLIENTS_PATIENCE_MS) {
            violation("client %u hangs", client);
            kill_client(self, client);
            return;
        }
    }
    judge_exit(client, status);
}

static void give_directions(stage *self)
{
    deployment *servers = self->servers;
    past->node_count = (unsigned)servers->node_count;
    for (size_t i = 0; i < servers->node_count; i++)
        memcpy(past->sockets[i], servers->nodes[i].socket_path, sizeof past->sockets[i]);
    const redis_server *primary = deployment_primary(servers, 0);
    past->primary = primary ? (unsigned)(primary - servers->nodes) : 0;
    for (size_t i = 0; i < CACHE_CLIENTS; i++)
        memcpy(past->urls[i], servers->url, URL_SIZE);
    if (servers->plan.tls && servers->plan.shape != SHAPE_SINGLE)
        return;
    self->proxy = proxy_start(past->plan.cache_flags & L1_TRACK_REDIRECT);
    for (size_t i = 0; i < servers->node_count; i++)
        proxy_add_port(self->proxy, servers->nodes[i].port);
    for (size_t i = 0; i < servers->sentinel_count; i++)
        proxy_add_server(self->proxy, &servers->sentinels[i]);
    proxy_translate(self->proxy, past->urls[0]);
}

static void judge_stampede(void)
{
    for (uint64_t start_ms = now_ms(); past->stampeded != ALL_CACHES && !past->violated;) {
        if (!keep_waiting(start_ms))
            violation("the clients did not get through their first reads");
    }
    judge_load_counts();
}

/* Without one, no cache can be expected to recover. */
static bool has_primary(deployment *servers)
{
    redis_server *named = deployment_primary(servers, 0);
    snprintf(servers->error, sizeof servers->error, "the node that is named as primary is not one");
    return named && admin_says(named, "master", "ROLE");
}

round_outcome run_round(deployment *servers, const round_plan *plan, uint64_t duration_ms,
                        bool keeps_roles)
{
    stage self = {.servers = servers,
                  .history_fd = history_create(plan),
                  .random = plan->seed << 20,
                  .keeps_roles = keeps_roles};
    unsigned client_count = plan->soaks ? 1 : CLIENT_COUNT;
    /* glibc's caches and arenas for each thread fill slowly, which looks like a leak. */
    if (plan->soaks)
        setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1", 1);
    give_directions(&self);
    for (unsigned client = 0; client < client_count; client++)
        start_client(&self, client);
    judge_stampede();
    past->phase = TURMOIL;
    bool in_order = true;
    forget_round_faults();
    for (uint64_t start_ms = now_ms();
         in_order && !past->violated && now_ms() - start_ms < duration_ms;) {
        usleep(draw(&self.random, plan->soaks ? LONGEST_SOAK_CALM_US : LONGEST_CALM_US));
        in_order = strike(&self) && has_primary(servers);
    }
    past->phase = AUDIT;
    for (unsigned client = 0; client < client_count; client++)
        (in_order ? await_client : kill_client)(&self, client);
    if (self.proxy)
        proxy_stop(self.proxy);

    round_outcome outcome = {.violated = past->violated,
                             .servers_failed = !in_order || !has_primary(servers) ||
                                               !tell_primaries(&self, "FLUSHALL")};
    for (size_t kind = 0; kind < TALLY_KINDS; kind++)
        outcome.tallies[kind] = past->tallies[kind];
    history_detach(self.history_fd);
    return outcome;
}
