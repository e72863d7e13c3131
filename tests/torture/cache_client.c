/* A process that uses the library from several threads. */
#include "worker.h"

#include "wait.h"

#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    THREAD_COUNT = 4,
    PEEKS_IN_A_ROW = 100,
    PEEKERS_REST_US = 1000,
    REST_AFTER_FAILURE_US = 2000
};

static bool read_key(worker *self, unsigned key)
{
    if (family_of(key) == STRINGS)
        return read_string(self, key);
    return family_of(key) == COLLECTIONS ? read_collection(self, key) : read_row(self, key);
}

static unsigned pick_any_key(worker *self)
{
    return pick_key(self, (key_family)draw(&self->random, FAMILY_COUNT));
}

/* The read that follows is the likeliest to show a fault. */
static void change_and_read(worker *self)
{
    static void (*const writers[FAMILY_COUNT])(worker *, unsigned) = {
        write_string, write_collection, write_row, write_behind_row};
    unsigned key = pick_any_key(self);
    unsigned choice = draw(&self->random, 64);
    if (choice < 3)
        audit_origin(self);
    else if (choice < 8)
        increment_counter(self);
    else if (choice < 18)
        sync_cache(self);
    else if (choice < 26)
        use_loop(self, key);
    else
        writers[family_of(key)](self, key);
    read_key(self, key);
}

bool is_in_turmoil(void)
{
    return past->phase != AUDIT && !past->violated;
}

static void load_in_the_loop(void *context, l1_bytes name, l1_load *load)
{
    l1_load_finish(load, origin_load(context, name, load));
}

static void *work(void *argument)
{
    worker *self = argument;
    if (l1_loop_open(self->cache, NULL, &self->loop) != L1_OK)
        errx(EXIT_FAILURE, "cannot open a loop: %s", l1_last_error());
    if (self->client == 0 &&
        l1_loop_set_loader(self->loop, self->through, load_in_the_loop, NULL) != L1_OK)
        errx(EXIT_FAILURE, "cannot set a loader: %s", l1_last_error());
    while (is_in_turmoil()) {
        change_and_read(self);
        for (unsigned left = draw(&self->random, 2 * past->plan.reads_per_write); left > 0;
             left--) {
            if (!read_key(self, pick_any_key(self))) {
                usleep(REST_AFTER_FAILURE_US);
                break;
            }
        }
        publish_tallies(self);
    }
    l1_loop_close(self->loop);
    return NULL;
}

/* While a fault blocks the other threads, this one still sees what L1 would serve. */
static void *keep_peeking(void *argument)
{
    worker *self = argument;
    while (is_in_turmoil()) {
        for (unsigned i = 0; i < PEEKS_IN_A_ROW + past->plan.reads_per_write / 3; i++)
            peek_string(self);
        track_next_marks(self->cache);
        publish_tallies(self);
        usleep(PEEKERS_REST_US);
    }
    return NULL;
}

static bool audit(worker *self, uint64_t start_ms)
{
    if (!sync_cache(self) || !audit_origin(self))
        return false;
    for (unsigned key = 0; key < KEY_COUNT; key++) {
        while (!read_key(self, key)) {
            if (!keep_waiting(start_ms))
                return false;
        }
    }
    return true;
}

/* Waits for the other caches to come as far. */
static void meet(_Atomic unsigned *arrived, unsigned client)
{
    *arrived |= 1U << client;
    for (uint64_t start_ms = now_ms();
         *arrived != ALL_CACHES && !past->violated && keep_waiting(start_ms);)
        ;
}

void open_cache(worker *self, l1_options options)
{
    options.size = sizeof options;
    options.url = past->urls[self->client];
    options.flags |= past->plan.cache_flags | L1_OPEN_OFFLINE;
    options.max_memory = past->plan.max_memory;
    options.max_staleness_ms = past->plan.staleness_ms;
    options.timeout_ms = past->plan.timeout_ms;
    if (l1_open(&options, &self->cache) != L1_OK)
        errx(EXIT_FAILURE, "cannot open a cache: %s", l1_last_error());
}

void close_client(worker *self)
{
    publish_tallies(self);
    l1_source_close(self->through);
    l1_source_close(self->behind);
    l1_close(self->cache);
}

static void run_workers(const worker *model)
{
    worker workers[THREAD_COUNT];
    pthread_t threads[THREAD_COUNT];
    for (size_t i = 0; i < THREAD_COUNT; i++) {
        workers[i] = *model;
        workers[i].random += (i + 1) << 48;
        if (pthread_create(&threads[i], NULL, i == 0 ? keep_peeking : work, &workers[i]) != 0)
            errx(EXIT_FAILURE, "cannot start a thread");
    }
    for (size_t i = 0; i < THREAD_COUNT; i++)
        pthread_join(threads[i], NULL);
}

void run_cache_client(unsigned client)
{
    worker self = {.client = client, .random = past->plan.seed + ((uint64_t)client << 40)};
    open_cache(&self, (l1_options){.listen = hear_mark});
    open_sources(&self);
    if (past->phase == STAMPEDE) {
        for (uint64_t start_ms = now_ms(); !sync_cache(&self) && keep_waiting(start_ms);)
            ;
        meet(&past->connected, client);
        stampede(&self);
        meet(&past->stampeded, client);
        publish_tallies(&self);
    }
    run_workers(&self);
    meet(&past->resting, client);
    for (uint64_t start_ms = now_ms(); !past->violated && !audit(&self, start_ms);) {
        if (!keep_waiting(start_ms))
            violation("client %u did not recover, or was starved of CPU: %s", client,
                      l1_last_error());
    }
    close_client(&self);
}
