#include "base/socket.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"

int socket_connect(const struct sockaddr *address, socklen_t length)
{
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    if (address->sa_family != AF_UNIX) {
        int on = 1;
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
        /* Tells a dead host from a paused server, for a caller that would wait for ever. */
        int probe_after_s = 5;
        int give_up_after_ms = 30000;
        setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
        setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &probe_after_s, sizeof probe_after_s);
        setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &probe_after_s, sizeof probe_after_s);
        setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &give_up_after_ms, sizeof give_up_after_ms);
    }
    if (connect(fd, address, length) == 0 || errno == EINPROGRESS)
        return fd;
    int failure = errno;
    close(fd);
    return -failure;
}

int socket_connect_path(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    _Static_assert(SOCKET_MAX_PATH_LEN < sizeof address.sun_path, "the path ends in a NUL");
    memcpy(address.sun_path, path, strnlen(path, SOCKET_MAX_PATH_LEN));
    return socket_connect((const struct sockaddr *)&address, sizeof address);
}

int socket_connect_result(int fd)
{
    struct pollfd watched = {.fd = fd, .events = POLLOUT};
    if (poll(&watched, 1, 0) != 1)
        return -EINPROGRESS;
    int failure = 0;
    socklen_t size = sizeof failure;
    return getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &size) == 0 ? -failure : -errno;
}

ssize_t socket_send(int fd, const void *bytes, size_t length)
{
    ssize_t sent = send(fd, bytes, length, MSG_NOSIGNAL);
    return sent >= 0 ? sent : -errno;
}

ssize_t socket_receive(int fd, void *buffer, size_t size)
{
    ssize_t received = recv(fd, buffer, size, 0);
    return received >= 0 ? received : -errno;
}

void socket_await_input(int fd, uint64_t deadline)
{
    struct pollfd watched = {.fd = fd, .events = POLLIN};
    struct timespec limit = timespec_of(excess_u64(deadline, clock_now()));
    ppoll(&watched, 1, deadline == NEVER ? NULL : &limit, NULL);
}

void socket_interrupt(int fd)
{
    shutdown(fd, SHUT_RDWR);
}

void socket_close(int fd)
{
    close(fd);
}
