#include "server.h"

#include "loopback.h"
#include "scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_ARGUMENTS = 96,
    PORT_ATTEMPTS = 200,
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
    server->paused = false;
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
    int fd = local_connect(server->socket_path);
    if (fd < 0)
        return false;
    char reply[64] = "";
    bool answered = socket_send_all(fd, "PING\r\n", strlen("PING\r\n")) &&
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

typedef struct command_line {
    const char *words[MAX_ARGUMENTS];
    size_t count; /* goes on counting once there is no room */
} command_line;

static void add_words(command_line *line, const char *const *words)
{
    for (; words && *words; words++, line->count++) {
        if (line->count < MAX_ARGUMENTS)
            line->words[line->count] = *words;
    }
}

#define ADD(line, ...) add_words(line, (const char *const[]){__VA_ARGS__, NULL})

static void add_tls(command_line *line, const certificates *tls, const char *port)
{
    ADD(line, "--port", "0", "--tls-port", port, "--tls-auth-clients", "optional");
    ADD(line, "--tls-cert-file", tls->server.cert_file, "--tls-key-file", tls->server.key_file);
    ADD(line, "--tls-ca-cert-file", tls->ca_file, "--tls-replication", "yes");
    ADD(line, "--tls-cluster", "yes");
}

static bool launch(redis_server *server)
{
    static _Thread_local long version;
    if (version == 0)
        version = major_version(server);
    if (version == 0)
        return fail_with(server, server_program(), "cannot run it; install redis-server");

    /* Replication leaves a snapshot behind, which the server would load. */
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "%s/dump.rdb", server->directory);
    unlink(path);

    command_line line = {.words = {server_program()}, .count = 1};
    snprintf(path, sizeof path, "%s/sentinel.conf", server->directory);
    if (server->mode == MODE_SENTINEL)
        ADD(&line, path, "--sentinel");
    else
        ADD(&line, "--save", "", "--repl-diskless-sync-delay", "0");
    if (server->mode == MODE_CLUSTER_NODE)
        ADD(&line, "--cluster-enabled", "yes");
    ADD(&line, "--dir", server->directory, "--unixsocket", server->socket_path);
    ADD(&line, "--bind", "127.0.0.1", server->has_ipv6 ? "::1" : NULL);
    char port[8];
    snprintf(port, sizeof port, "%d", server->port);
    if (server->tls)
        add_tls(&line, server->tls, port);
    else
        ADD(&line, "--port", port);
    /* Older servers allow DEBUG anyway, and refuse to start with this option. */
    if (version >= 7)
        ADD(&line, "--enable-debug-command", "yes");
    add_words(&line, server->extra_arguments);
    if (line.count >= MAX_ARGUMENTS)
        return fail_with(server, server_program(), "too many arguments");
    return spawn(server, line.words) && await_ready(server);
}

static void release_ports(redis_server *server)
{
    for (size_t i = 0; i < sizeof server->port_reservations / sizeof(int); i++) {
        if (server->port_reservations[i] >= 0)
            close(server->port_reservations[i]);
        server->port_reservations[i] = -1;
    }
}

/*
 * Sockets that are bound but not listening let Redis take the port, yet keep the kernel from
 * handing it to anyone else, also while the server is down between a kill and a restart.
 */
static bool reserve(int *port, int sockets[2])
{
    sockets[0] = loopback_bind(AF_INET, port);
    if (sockets[0] < 0)
        return false;
    sockets[1] = loopback_bind(AF_INET6, port);
    return sockets[1] >= 0 || errno != EADDRINUSE;
}

static bool reserve_cluster_bus(redis_server *server)
{
    int port = server->port + CLUSTER_BUS_OFFSET;
    return port <= UINT16_MAX && reserve(&port, server->port_reservations + 2);
}

static bool reserve_ports(redis_server *server)
{
    for (int attempt = 0; attempt < PORT_ATTEMPTS; attempt++) {
        server->port = 0;
        if (reserve(&server->port, server->port_reservations) &&
            (server->mode != MODE_CLUSTER_NODE || reserve_cluster_bus(server))) {
            server->has_ipv6 = server->port_reservations[1] >= 0;
            snprintf(server->url, sizeof server->url, "redis://127.0.0.1:%d", server->port);
            return true;
        }
        release_ports(server);
    }
    return fail_with(server, "cannot find a free port", strerror(errno));
}

bool redis_server_prepare(redis_server *server, server_mode mode)
{
    *server = (redis_server){.mode = mode, .port_reservations = {-1, -1, -1, -1}};
    if (!scratch_make(server->directory))
        return fail_with(server, "cannot make a temporary directory", strerror(errno));
    snprintf(server->socket_path, sizeof server->socket_path, "%s/redis.sock", server->directory);
    if (reserve_ports(server))
        return true;
    redis_server_stop(server);
    return false;
}

bool redis_server_start(redis_server *server, const char *const *extra_arguments)
{
    if (!redis_server_prepare(server, MODE_STANDALONE))
        return false;
    server->extra_arguments = extra_arguments;
    if (launch(server))
        return true;
    redis_server_stop(server);
    return false;
}

void redis_server_pause(redis_server *server)
{
    if (!redis_server_is_up(server))
        return;
    kill(server->pid, SIGSTOP);
    waitpid(server->pid, NULL, WUNTRACED);
    server->paused = true;
}

void redis_server_resume(redis_server *server)
{
    if (server->paused)
        kill(server->pid, SIGCONT);
    server->paused = false;
}

bool redis_server_is_up(const redis_server *server)
{
    return server->pid != 0 && !server->paused;
}

void redis_server_kill(redis_server *server)
{
    if (server->pid == 0)
        return;
    /* The whole group, since the server forks to feed a replica. It may not have one yet. */
    kill(-server->pid, SIGKILL);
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
    release_ports(server);
    scratch_remove(server->directory);
}
