#include "loopback.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

typedef union address {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
} address;

static address loopback_address(int family, int port)
{
    address result = {.ipv6 = {.sin6_family = (sa_family_t)family}};
    if (family == AF_INET6) {
        result.ipv6.sin6_port = htons((uint16_t)port);
        result.ipv6.sin6_addr = in6addr_loopback;
    } else {
        result.ipv4.sin_port = htons((uint16_t)port);
        result.ipv4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    }
    return result;
}

static int close_and_fail(int fd)
{
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

int loopback_bind(int family, int *port)
{
    int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    int on = 1;
    address local = loopback_address(family, *port);
    socklen_t len = sizeof local;
    /* In this order a server may bind the port as well, but another call of this function not. */
    if (bind(fd, &local.any, len) != 0 || getsockname(fd, &local.any, &len) != 0 ||
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0)
        return close_and_fail(fd);
    *port = ntohs(family == AF_INET6 ? local.ipv6.sin6_port : local.ipv4.sin_port);
    return fd;
}

int loopback_connect(int port)
{
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    address remote = loopback_address(AF_INET, port);
    if (connect(fd, &remote.any, sizeof remote.ipv4) != 0)
        return close_and_fail(fd);
    socket_disable_nagle(fd);
    return fd;
}

int local_connect(const char *path)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    struct sockaddr_un remote = {.sun_family = AF_UNIX};
    snprintf(remote.sun_path, sizeof remote.sun_path, "%s", path);
    return connect(fd, (struct sockaddr *)&remote, sizeof remote) == 0 ? fd : close_and_fail(fd);
}

void socket_disable_nagle(int fd)
{
    int on = 1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

bool socket_send_all(int fd, const void *data, size_t len)
{
    const char *next = data;
    while (len > 0) {
        ssize_t sent = send(fd, next, len, MSG_NOSIGNAL);
        if (sent < 0 && errno == EINTR)
            continue;
        if (sent < 0)
            return false;
        next += sent;
        len -= (size_t)sent;
    }
    return true;
}
