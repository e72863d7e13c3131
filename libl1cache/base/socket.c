#include "base/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/descriptor.h"

#define LONGEST_BLOCK (20 * MILLISECOND)

int socket_connect(const struct sockaddr *address, socklen_t length)
{
    int fd =
        DESCRIPTOR_FROM(socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (fd < 0)
        return fd;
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
    descriptor_close(fd);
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
    /* From here on each call says whether it may block. */
    struct timeval longest = {.tv_usec = LONGEST_BLOCK / MICROSECOND};
    if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &size) != 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &longest, sizeof longest) != 0 ||
        fcntl(fd, F_SETFL, 0) != 0)
        return -errno;
    return -failure;
}

ssize_t socket_send(int fd, const void *bytes, size_t length)
{
    ssize_t sent = send(fd, bytes, length, MSG_NOSIGNAL | MSG_DONTWAIT);
    return sent >= 0 ? sent : -errno;
}

ssize_t socket_receive(int fd, void *buffer, size_t size, uint64_t patience)
{
    /* Waiting inside recv saves a system call, but its timeout is fixed and only roughly kept. */
    bool may_block = patience > 2 * LONGEST_BLOCK;
    if (patience != 0 && !may_block) {
        struct timespec limit = timespec_of(patience);
        ppoll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, &limit, NULL);
    }
    ssize_t received = recv(fd, buffer, size, may_block ? 0 : MSG_DONTWAIT);
    if (received >= 0)
        return received;
    return errno == EINTR ? -EAGAIN : -errno;
}

void socket_interrupt(int fd)
{
    shutdown(fd, SHUT_RDWR);
}
