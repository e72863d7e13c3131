#include "running.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

const char *l1bench;
struct bench_run t;

void start(const char *arguments)
{
    const char *command = formatted("exec \"$0\" %s", arguments);
    t.output = memfd_create("output", 0);
    t.errors = memfd_create("errors", 0);
    t.child = fork();
    assert_int_not_equal(t.child, -1);
    if (t.child > 0)
        return;
    dup2(t.output, STDOUT_FILENO);
    dup2(t.errors, STDERR_FILENO);
    execl("/bin/sh", "sh", "-c", command, l1bench, NULL);
    _exit(127);
}

static void collect(int file, char text[OUTPUT_SIZE])
{
    ssize_t len = pread(file, text, OUTPUT_SIZE - 1, 0);
    text[len > 0 ? len : 0] = '\0';
    close(file);
}

void expect_end(int expected_status, const char *complaint)
{
    int status;
    /* A run is many steps, so only the suite's own timeout bounds it. */
    assert_int_equal(waitpid(t.child, &status, 0), t.child);
    t.child = 0;
    collect(t.output, t.printed);
    collect(t.errors, t.complaints);
    status = WIFEXITED(status) ? WEXITSTATUS(status) : DIED_OF_SIGNAL + WTERMSIG(status);
    if (status != expected_status || !strstr(t.complaints, complaint))
        fail_msg("l1bench ended with status %d and said: %s", status, t.complaints);
    cJSON_Delete(t.json);
    t.json = cJSON_ParseWithOpts(t.printed, NULL, true);
}

void run(const char *arguments)
{
    start(arguments);
    expect_end(0, "");
}

double figure_in_row(const char *table, int row, const char *name)
{
    cJSON *rows = cJSON_GetObjectItem(cJSON_GetObjectItem(t.json, "tables"), table);
    cJSON *field = cJSON_GetObjectItem(cJSON_GetArrayItem(rows, row), name);
    if (!cJSON_IsNumber(field))
        fail_msg("no %s in the table %s of: %s", name, table, t.printed);
    return cJSON_GetNumberValue(field);
}

double figure(const char *table, const char *name)
{
    return figure_in_row(table, 0, name);
}

int clean_up(void **state)
{
    (void)state;
    if (t.child > 0) {
        kill(t.child, SIGKILL);
        waitpid(t.child, NULL, 0);
    }
    redisFree(t.other);
    redis_server_stop(&t.server);
    cJSON_Delete(t.json);
    memset(&t, 0, sizeof t);
    return 0;
}

const char *start_users_redis(void)
{
    assert_true(redis_server_start(&t.server, NULL));
    t.other = client_connect(&t.server);
    client_run(t.other, "SET l1bench:foreign kept");
    return t.server.url;
}
