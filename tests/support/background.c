#include "background.h"

#include "outcome.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct call {
    call *next;
    const char *(*function)(void *context);
    const char *(*keyed_function)(void *context, const char *key); /* or this one */
    void *context;
    l1_cache *cache;
    const char *key;
    const char *value;

    pthread_t thread;
    atomic_int thread_id;
    atomic_bool ended;
    char outcome[512];
};

static call *started_calls;

static void *run_call(void *argument)
{
    call *self = argument;
    self->thread_id = gettid();
    const char *outcome = self->function ? self->function(self->context)
                                         : self->keyed_function(self->context, self->key);
    snprintf(self->outcome, sizeof self->outcome, "%s", outcome);
    self->ended = true;
    return NULL;
}

static bool is_asleep(int thread_id)
{
    /* Not from formatted(): a long wait would overwrite the strings that the caller has from it. */
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread_id);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char status[256];
    bool asleep = fgets(status, sizeof status, file) && strstr(status, ") S ");
    fclose(file);
    return asleep;
}

/* A thread also sleeps briefly on a busy lock, so one sighting is not enough. */
static bool stays_asleep(const call *self, int *sightings)
{
    *sightings = is_asleep(self->thread_id) ? *sightings + 1 : 0;
    return *sightings >= 3;
}

/* With no context of its own, the function is given the call. */
static call *launch(call settings)
{
    call *self = allocate(1, sizeof *self);
    *self = settings;
    self->context = settings.cache ? self : settings.context;
    self->next = started_calls;
    started_calls = self;
    if (pthread_create(&self->thread, NULL, run_call, self) != 0)
        abort();
    int sightings = 0;
    WAIT_UNTIL(self->ended || stays_asleep(self, &sightings));
    return self;
}

static const char *do_get(void *context)
{
    const call *self = context;
    return get_text(self->cache, self->key);
}

static const char *do_set(void *context)
{
    const call *self = context;
    return l1_status_name(set_text(self->cache, self->key, self->value));
}

static const char *do_sync(void *context)
{
    const call *self = context;
    return l1_status_name(l1_sync(self->cache));
}

call *start_get(l1_cache *cache, const char *key)
{
    return launch((call){.function = do_get, .cache = cache, .key = key});
}

call *start_set(l1_cache *cache, const char *key, const char *value)
{
    return launch((call){.function = do_set, .cache = cache, .key = key, .value = value});
}

call *start_sync(l1_cache *cache)
{
    return launch((call){.function = do_sync, .cache = cache});
}

call *start_call(const char *(*function)(void *context), void *context)
{
    return launch((call){.function = function, .context = context});
}

call *start_keyed_call(const char *(*function)(void *context, const char *key), void *context,
                       const char *key)
{
    return launch((call){.keyed_function = function, .context = context, .key = key});
}

bool call_has_ended(const call *self)
{
    return self->ended;
}

void call_send_signal(const call *self, int signal_number)
{
    pthread_kill(self->thread, signal_number);
}

const char *call_outcome(call *self)
{
    WAIT_UNTIL(self->ended);
    return self->outcome;
}

void finish_calls(void)
{
    while (started_calls) {
        call *self = started_calls;
        started_calls = self->next;
        pthread_join(self->thread, NULL);
        free(self);
    }
}

void forget_calls(void)
{
    started_calls = NULL;
}

typedef struct worker {
    pthread_t thread;
    pthread_barrier_t *start;
    void (*body)(void *context, size_t index);
    void *context;
    size_t index;
} worker;

static void *run_worker(void *argument)
{
    worker *self = argument;
    pthread_barrier_wait(self->start);
    self->body(self->context, self->index);
    return NULL;
}

void run_threads(size_t count, void (*body)(void *context, size_t index), void *context)
{
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, (unsigned)count);
    worker *workers = allocate(count, sizeof *workers);
    for (size_t i = 0; i < count; i++) {
        workers[i] = (worker){.start = &start, .body = body, .context = context, .index = i};
        if (pthread_create(&workers[i].thread, NULL, run_worker, &workers[i]) != 0)
            abort();
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(workers[i].thread, NULL);
    free(workers);
    pthread_barrier_destroy(&start);
}
