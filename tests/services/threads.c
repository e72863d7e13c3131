/* The library's threads: the hook at their start, their names and their signal masks. */
#include "writing.h"

#include <dirent.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_THREADS = 64,
    NAME_SIZE = 16
};

typedef struct sighting {
    pid_t id;
    char given_name[NAME_SIZE];
    char own_name[NAME_SIZE];
    sigset_t blocked;
} sighting;

static struct {
    pthread_mutex_t lock;
    sighting threads[MAX_THREADS];
    size_t count;
} hooked = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void note_thread(void *context, const char *name)
{
    sighting seen = {.id = context == &hooked ? gettid() : 0};
    snprintf(seen.given_name, NAME_SIZE, "%s", name);
    pthread_getname_np(pthread_self(), seen.own_name, NAME_SIZE);
    pthread_sigmask(SIG_BLOCK, NULL, &seen.blocked);
    pthread_mutex_lock(&hooked.lock);
    hooked.threads[hooked.count++ % MAX_THREADS] = seen;
    pthread_mutex_unlock(&hooked.lock);
}

static size_t count_sightings(pid_t id)
{
    size_t count = 0;
    pthread_mutex_lock(&hooked.lock);
    for (size_t i = 0; i < hooked.count; i++)
        count += hooked.threads[i].id == id;
    pthread_mutex_unlock(&hooked.lock);
    return count;
}

static size_t list_threads(pid_t ids[MAX_THREADS])
{
    size_t count = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; tasks && count < MAX_THREADS && (task = readdir(tasks));) {
        if (task->d_name[0] != '.')
            ids[count++] = (pid_t)strtol(task->d_name, NULL, 10);
    }
    assert_true(tasks && closedir(tasks) == 0);
    return count;
}

static void ignore_change(void *context, const l1_bytes *key)
{
    (void)context;
    (void)key;
}

static l1_status log_in(void *context, l1_login *login)
{
    (void)context;
    return l1_login_set(login, "app", l1_str("secret"), 0);
}

/* Uses each feature of a cache or source that has a thread of its own. */
static void start_every_kind_of_thread(fixture *t)
{
    client_run(t->other, "ACL SETUSER app on >secret ~* &* +@all");
    t->options.url = formatted("redis://localhost:%d", t->server.port);
    t->options.listen = ignore_change;
    t->options.login = log_in;
    t->source_options.refresh_threads = 2;
    t->source_options.stale_ms = HOUR_MS;
    open_source(t);
    load_into_l1(t, "k", "v1");
    origin_put(&t->origin, "k", "v2");
    leave_ttl(t, "k", MINUTE_MS);
    await_read(t->source, "k", "v2");
    use_write_behind(t);
    t->source_options.name = "behind";
    assert_ok(try_open_source(t, t->cache));
}

static void open_with_hook(fixture *t)
{
    hooked.count = 0;
    t->options.thread_start = note_thread;
    t->options.thread_context = &hooked;
    start_every_kind_of_thread(t);
}

CASE_ON(ON_PLAIN, the_hook_runs_once_on_each_thread)
{
    /* A sanitizer starts a thread of its own along with the first other one. */
    open_cache(t);
    close_caches(t);
    pid_t before[MAX_THREADS];
    size_t before_count = list_threads(before);
    open_with_hook(t);

    pid_t after[MAX_THREADS];
    size_t started = 0;
    for (size_t i = list_threads(after); i-- > 0;) {
        bool is_new = true;
        for (size_t j = 0; j < before_count; j++)
            is_new = is_new && after[i] != before[j];
        WAIT_UNTIL(count_sightings(after[i]) == is_new);
        started += is_new;
    }
    assert_in_range(started, 5, MAX_THREADS);
}

CASE_ON(ON_PLAIN, each_thread_is_named_and_blocks_signals_from_its_start)
{
    static const int signals[] = {SIGINT,  SIGTERM, SIGHUP,  SIGPIPE,
                                  SIGALRM, SIGCHLD, SIGUSR1, SIGQUIT};
    open_with_hook(t);
    close_caches(t);
    pthread_mutex_lock(&hooked.lock);
    size_t count = hooked.count;
    pthread_mutex_unlock(&hooked.lock);

    assert_in_range(count, 6, MAX_THREADS);
    for (const sighting *seen = hooked.threads; seen < hooked.threads + count; seen++) {
        assert_true(mentions(seen->own_name, "l1cache-"));
        assert_string_equal(seen->given_name, seen->own_name);
        for (size_t i = 0; i < COUNT_OF(signals); i++)
            assert_true(sigismember(&seen->blocked, signals[i]));
    }
}

static void pin_the_io_thread(void *id, const char *name)
{
    if (strcmp(name, "l1cache-io") != 0)
        return;
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET((size_t)sched_getcpu(), &here);
    sched_setaffinity(0, sizeof here, &here);
    *(pid_t *)id = gettid();
}

CASE_ON(ON_PLAIN, the_hook_has_set_the_affinity_by_the_time_the_cache_is_open)
{
    pid_t io_thread = 0;
    t->options.thread_start = pin_the_io_thread;
    t->options.thread_context = &io_thread;
    open_cache(t);
    assert_int_not_equal(io_thread, 0);
    put_in_l1(t, "k", "v");
    cpu_set_t allowed;
    assert_int_equal(sched_getaffinity(io_thread, sizeof allowed, &allowed), 0);
    assert_int_equal(CPU_COUNT(&allowed), 1);
}
