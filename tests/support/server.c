#include "server.h"

#include "loopback.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_ARGUMENTS = 96,
    PORT_ATTEMPTS = 20,
    READY_POLL_US = 2000,
    READY_ATTEMPTS = 15000,
    EXIT_CANNOT_RUN = 127,
    PATH_SIZE = 128
};

static const char *server_program(void)
{
    const char *chosen = getenv("REDIS_SERVER");
    return chosen && *chosen ? chosen : "redis-server";
}

static bool fail_with(redis_server *server, const char *what, const char *cause)
{
    snprintf(server->error, sizeof server->error, "%s: %s", what, cause);
    return false;
}

static void log_path(const redis_server *server, char path[PATH_SIZE])
{
    snprintf(path, PATH_SIZE, "%s/log", server->directory);
}

/* The end of what the latest process printed. */
static void read_log(const redis_server *server, char *text, size_t size)
{
    char path[PATH_SIZE];
    log_path(server, path);
    text[0] = '\0';
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    off_t start = lseek(fd, 0, SEEK_END) - (off_t)(size - 1);
    ssize_t len = pread(fd, text, size - 1, start > 0 ? start : 0);
    text[len > 0 ? len : 0] = '\0';
    close(fd);
}

static bool spawn(redis_server *server, const char *const *arguments)
{
    char path[PATH_SIZE];
    log_path(server, path);
    pid_t parent = getpid();
    pid_t child = fork();
    if (child < 0)
        return fail_with(server, "cannot fork", strerror(errno));
    if (child > 0) {
        server->pid = child;
        return true;
    }
    /* A group of its own keeps Ctrl-C from ending the server before its parent has tidied up. */
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    int log = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (getppid() == parent && dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0)
        execvp(arguments[0], (char *const *)arguments);
    _exit(EXIT_CANNOT_RUN);
}

static void reap(redis_server *server)
{
    while (waitpid(server->pid, NULL, 0) < 0 && errno == EINTR)
        ;
    server->pid = 0;
}

/* 0 if the program cannot be run. */
static long major_version(redis_server *server)
{
    const char *const arguments[] = {server_program(), "--version", NULL};
    if (!spawn(server, arguments))
        return 0;
    reap(server);
    char banner[256];
    read_log(server, banner, sizeof banner);
    const char *version = strstr(banner, " v=");
    return version ? strtol(version + strlen(" v="), NULL, 10) : 0;
}

/* Asks over the Unix socket, which opens after the ports and cannot be another server's. */
static bool answers_ping(const redis_server *server)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, server->socket_path, sizeof address.sun_path);
    char reply[64] = "";
    bool answered = connect(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
                    socket_send_all(fd, "PING\r\n", strlen("PING\r\n")) &&
                    recv(fd, reply, sizeof reply - 1, 0) > 0;
    close(fd);
    /* A server that asks for a password is ready too. */
    return answered && !strstr(reply, "LOADING");
}

static bool await_ready(redis_server *server)
{
    for (int attempt = 0; attempt < READY_ATTEMPTS && server->pid; attempt++) {
        if (answers_ping(server))
            return true;
        if (waitpid(server->pid, NULL, WNOHANG) == server->pid)
            server->pid = 0;
        usleep(READY_POLL_US);
    }
    redis_server_kill(server);
    char log[400];
    read_log(server, log, sizeof log);
    return fail_with(server, "the Redis server did not start", log);
}

static bool launch(redis_server *server)
{
    long version = major_version(server);
    if (version == 0)
        return fail_with(server, server_program(), "cannot run it; install redis-server");

    char port[8];
    snprintf(port, sizeof port, "%d", server->port);
    const char *arguments[MAX_ARGUMENTS] = {
        server_program(),    "--port", port, "--dir",  server->directory, "--unixsocket",
        server->socket_path, "--save", "",   "--bind", "127.0.0.1"};
    size_t count = 0;
    while (arguments[count])
        count++;
    if (server->has_ipv6)
        arguments[count++] = "::1";
    /* Older servers allow DEBUG anyway, and refuse to start with this option. */
    if (version >= 7) {
        arguments[count++] = "--enable-debug-command";
        arguments[count++] = "yes";
    }
    for (const char *const *extra = server->extra_arguments; extra && *extra; extra++) {
        if (count == MAX_ARGUMENTS - 1)
            return fail_with(server, server_program(), "too many arguments");
        arguments[count++] = *extra;
    }
    return spawn(server, arguments) && await_ready(server);
}

static void release_port(redis_server *server)
{
    for (size_t i = 0; i < 2; i++) {
        if (server->port_reservations[i] >= 0)
            close(server->port_reservations[i]);
        server->port_reservations[i] = -1;
    }
}

/*
 * Sockets that are bound but not listening let Redis take the port, yet keep the kernel from
 * handing it to anyone else, also while the server is down between a kill and a restart.
 */
static bool reserve_port(redis_server *server)
{
    for (int attempt = 0; attempt < PORT_ATTEMPTS; attempt++) {
        server->port = 0;
        server->port_reservations[0] = loopback_bind(AF_INET, &server->port);
        if (server->port_reservations[0] < 0)
            break;
        server->port_reservations[1] = loopback_bind(AF_INET6, &server->port);
        server->has_ipv6 = server->port_reservations[1] >= 0;
        if (server->has_ipv6 || errno != EADDRINUSE) {
            snprintf(server->url, sizeof server->url, "redis://127.0.0.1:%d", server->port);
            return true;
        }
        release_port(server);
    }
    return fail_with(server, "cannot find a free port", strerror(errno));
}

static bool make_directory(redis_server *server)
{
    static const char name[] = "/l1cache-redis-XXXXXX";
    const char *parent = getenv("TMPDIR");
    /* The path of a Unix socket is short, so a deep TMPDIR will not do. */
    if (!parent || parent[0] != '/' || strlen(parent) + sizeof name > sizeof server->directory)
        parent = "/tmp";
    snprintf(server->directory, sizeof server->directory, "%s%s", parent, name);
    if (!mkdtemp(server->directory))
        return fail_with(server, "cannot make a temporary directory", strerror(errno));
    snprintf(server->socket_path, sizeof server->socket_path, "%s/redis.sock", server->directory);
    return true;
}

static int remove_file(const char *path, const struct stat *status, int type, struct FTW *position)
{
    (void)status;
    (void)type;
    (void)position;
    return remove(path);
}

bool redis_server_start(redis_server *server, const char *const *extra_arguments)
{
    *server = (redis_server){.extra_arguments = extra_arguments, .port_reservations = {-1, -1}};
    if (!make_directory(server)) {
        server->directory[0] = '\0';
        return false;
    }
    if (reserve_port(server) && launch(server))
        return true;
    redis_server_stop(server);
    return false;
}

void redis_server_kill(redis_server *server)
{
    if (server->pid == 0)
        return;
    kill(server->pid, SIGKILL);
    reap(server);
}

bool redis_server_restart(redis_server *server)
{
    redis_server_kill(server);
    return launch(server);
}

void redis_server_stop(redis_server *server)
{
    if (server->directory[0] == '\0')
        return;
    redis_server_kill(server);
    release_port(server);
    nftw(server->directory, remove_file, 4, FTW_DEPTH | FTW_PHYS);
    server->directory[0] = '\0';
}
