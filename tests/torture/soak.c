/* The soaked process. Its cache, two sources and a loop stay, while all else comes and goes. */
#include "soak.h"

#include "unit.h"
#include "wait.h"

#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    SHIFT_THREADS = 3,
    SHIFT_MS = 400,
    SHARE_OF_A_CORE = 8, /* an eighth; the proxy and the servers take as much again */
    REST_US = 10000,
    MAX_SAMPLES = 1 << 20
};

static uint64_t shift_start_ms;
static clock_t shift_start_cpu;

static bool has_had_its_share(void)
{
    uint64_t cpu_ms = (uint64_t)(clock() - shift_start_cpu) * 1000 / CLOCKS_PER_SEC;
    return cpu_ms * SHARE_OF_A_CORE > now_ms() - shift_start_ms;
}

static l1_loop *open_loop(l1_cache *cache)
{
    /* A loop's threads start as needed and stay, so the limit is one that warm-up reaches. */
    l1_loop_options options = {.size = sizeof options, .max_threads = 1};
    l1_loop *loop;
    if (l1_loop_open(cache, &options, &loop) != L1_OK)
        errx(EXIT_FAILURE, "cannot open a loop: %s", l1_last_error());
    return loop;
}

static void *work_a_shift(void *argument)
{
    worker *self = argument;
    while (now_ms() - shift_start_ms < SHIFT_MS) {
        if (has_had_its_share())
            usleep(REST_US);
        else
            make_soak_call(self);
    }
    publish_tallies(self);
    return NULL;
}

/* The first thread has the lasting loop. Others close theirs with calls pending. */
static void run_shift(worker *lasting)
{
    worker workers[SHIFT_THREADS];
    pthread_t threads[SHIFT_THREADS];
    l1_source *passing = open_soaked_source(lasting->cache, "passing", L1_EXCLUSIVE_KEYS);
    shift_start_ms = now_ms();
    shift_start_cpu = clock();
    for (size_t i = 0; i < SHIFT_THREADS; i++) {
        workers[i] = *lasting;
        workers[i].random = draw(&lasting->random, UINT32_MAX);
        if (i > 0)
            workers[i].loop = open_loop(lasting->cache);
        if (i == SHIFT_THREADS - 1) {
            workers[i].through = passing;
            workers[i].has_tags = false;
        }
        if (pthread_create(&threads[i], NULL, work_a_shift, &workers[i]) != 0)
            errx(EXIT_FAILURE, "cannot start a thread");
    }
    for (size_t i = 0; i < SHIFT_THREADS; i++) {
        pthread_join(threads[i], NULL);
        if (i > 0)
            l1_loop_close(workers[i].loop);
    }
    l1_source_close(passing);
}

static void ignore_line(void *context, l1_log_level level, const char *message)
{
    (void)context;
    (void)level;
    (void)message;
}

static void ignore_change(void *context, const l1_bytes *key)
{
    (void)context;
    (void)key;
}

void run_soak_client(void)
{
    l1_options options = {
        .flags = L1_PREFAULT, .log = ignore_line, .listen = ignore_change, .stale_if_down_ms = 100};
    worker self = {.random = past->plan.seed, .has_tags = true};
    open_cache(&self, options);
    self.through = open_soaked_source(self.cache, "through", L1_USE_TAGS);
    self.behind = open_soaked_source(self.cache, "behind", L1_WRITE_BEHIND);
    self.loop = open_loop(self.cache);
    past->stampede_excused = true;
    past->stampeded = ALL_CACHES;

    footprint *samples = allocate(MAX_SAMPLES, sizeof *samples);
    size_t count = 0;
    for (; is_in_turmoil() && count < MAX_SAMPLES; count++) {
        run_shift(&self);
        samples[count] = measure_footprint();
        /* Nor should the samples themselves count. */
        samples[count].of[RESIDENT_KIB] -= count * sizeof *samples >> 10;
        samples[count].of[HEAP_KIB] -= MAX_SAMPLES * sizeof *samples >> 10;
    }
    judge_growth(samples, count);
    free(samples);
    for (uint64_t start_ms = now_ms(); !sync_cache(&self) && !past->violated;) {
        if (!keep_waiting(start_ms))
            violation("the cache did not recover: %s", l1_last_error());
    }
    l1_loop_close(self.loop);
    close_client(&self);
}
