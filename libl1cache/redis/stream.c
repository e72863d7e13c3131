#include "redis/stream.h"

#include <errno.h>

#include "base/descriptor.h"
#include "base/socket.h"

ssize_t stream_explain(ssize_t result, struct error *error)
{
    error_format(error, L1_ERR_UNAVAILABLE, "%s",
                 result == 0 ? "the server closed the connection"
                             : errno_phrase((int)-result).text);
    return -1;
}

static ssize_t outcome_of(ssize_t result, struct error *error)
{
    if (result > 0)
        return result;
    return result == -EAGAIN ? 0 : stream_explain(result, error);
}

ssize_t stream_send(struct stream *stream, const char *bytes, size_t length, struct error *error)
{
    if (stream->tls != NULL)
        return tls_send(stream->tls, bytes, length, error);
    return outcome_of(socket_send(stream->fd, bytes, length), error);
}

ssize_t stream_receive(struct stream *stream, char *buffer, size_t size, uint64_t patience,
                       struct error *error)
{
    if (stream->tls != NULL)
        return tls_receive(stream->tls, buffer, size, patience, error);
    return outcome_of(socket_receive(stream->fd, buffer, size, patience), error);
}

void stream_close(struct stream *stream)
{
    if (stream->tls != NULL)
        tls_close(stream->tls);
    descriptor_close(stream->fd);
    *stream = (struct stream){.fd = -1};
}
