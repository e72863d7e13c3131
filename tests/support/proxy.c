#include "proxy.h"

#include "buffer.h"
#include "listener.h"
#include "loopback.h"
#include "wait.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    RULE_CHECK_MS = 1
};

/* One direction of one connection. It keeps all that it ever carried, for tests to search. */
typedef struct stream {
    struct stream *next;
    unsigned lane;
    int source;
    int destination;
    buffer bytes;
    size_t forwarded;
    size_t passed; /* bytes before this offset go through in spite of a hold */
    uint64_t waiting_since_ms;
    bool open;
    bool silenced;
    bool source_ended;
} stream;

struct proxy {
    listener *listener;
    int server_port;
    atomic_bool turning_away;

    pthread_mutex_t lock; /* guards the rest, and every stream */
    stream *streams;
    unsigned held_lanes;
    unsigned delayed_lanes;
    uint64_t delay_ms;
    size_t piece_size;
};

static void receive(stream *flow)
{
    char chunk[65536];
    ssize_t len = recv(flow->source, chunk, sizeof chunk, MSG_DONTWAIT);
    if (len <= 0) {
        flow->source_ended = len == 0 || (errno != EAGAIN && errno != EINTR);
        return;
    }
    if (flow->forwarded == flow->bytes.len)
        flow->waiting_since_ms = now_ms();
    buffer_append(&flow->bytes, chunk, (size_t)len);
}

static size_t count_sendable(const proxy *self, const stream *flow)
{
    bool delayed =
        (self->delayed_lanes & flow->lane) && now_ms() < flow->waiting_since_ms + self->delay_ms;
    size_t end = (self->held_lanes & flow->lane) ? flow->passed : flow->bytes.len;
    if (!flow->open || flow->silenced || delayed || end <= flow->forwarded)
        return 0;
    return end - flow->forwarded < self->piece_size ? end - flow->forwarded : self->piece_size;
}

/* True if any bytes went out. */
static bool forward(const proxy *self, stream *flow)
{
    size_t len = count_sendable(self, flow);
    if (len == 0)
        return false;
    ssize_t sent = send(flow->destination, flow->bytes.data + flow->forwarded, len,
                        MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent > 0)
        flow->forwarded += (size_t)sent;
    return sent > 0;
}

static stream *add_stream(proxy *self, unsigned lane, int source, int destination)
{
    stream *flow = allocate(1, sizeof *flow);
    *flow = (stream){.next = self->streams,
                     .lane = lane,
                     .source = source,
                     .destination = destination,
                     .open = true};
    self->streams = flow;
    return flow;
}

/* The server's end reaches the client only behind the bytes that came before it. */
static bool is_finished(const stream *requests, const stream *replies)
{
    bool drained = replies->forwarded == replies->bytes.len && !replies->silenced;
    return !requests->open || requests->source_ended || (replies->source_ended && drained);
}

static void relay(proxy *self, bool tracking, int client, int server)
{
    pthread_mutex_lock(&self->lock);
    stream *requests =
        add_stream(self, tracking ? TRACKING_REQUESTS : COMMAND_REQUESTS, client, server);
    stream *replies =
        add_stream(self, tracking ? TRACKING_REPLIES : COMMAND_REPLIES, server, client);
    while (!is_finished(requests, replies)) {
        receive(requests);
        receive(replies);
        bool sent_request = forward(self, requests);
        bool sent_reply = forward(self, replies);
        struct pollfd sources[] = {{.fd = client, .events = POLLIN},
                                   {.fd = replies->source_ended ? -1 : server, .events = POLLIN}};
        pthread_mutex_unlock(&self->lock);
        /* Yielding lets the peer read one fragment before the next is sent. */
        if (sent_request || sent_reply)
            sched_yield();
        else
            poll(sources, COUNT_OF(sources), RULE_CHECK_MS);
        pthread_mutex_lock(&self->lock);
    }
    requests->open = replies->open = false;
    pthread_mutex_unlock(&self->lock);
}

static void serve(void *context, int client)
{
    proxy *self = context;
    if (self->turning_away)
        return;
    char hello[1024];
    ssize_t len = recv(client, hello, sizeof hello, MSG_PEEK);
    int server = len > 0 ? loopback_connect(self->server_port) : -1;
    if (server < 0)
        return;
    buffer greeting = {.data = hello, .len = (size_t)len};
    relay(self, buffer_count(&greeting, 0, "l1cache-tracking") > 0, client, server);
    close(server);
}

proxy *proxy_start(int server_port)
{
    proxy *self = allocate(1, sizeof *self);
    self->server_port = server_port;
    self->piece_size = SIZE_MAX;
    pthread_mutex_init(&self->lock, NULL);
    self->listener = listener_start(serve, self);
    return self;
}

void proxy_stop(proxy *self)
{
    listener_stop(self->listener);
    while (self->streams) {
        stream *flow = self->streams;
        self->streams = flow->next;
        buffer_free(&flow->bytes);
        free(flow);
    }
    pthread_mutex_destroy(&self->lock);
    free(self);
}

const char *proxy_url(const proxy *self)
{
    return listener_url(self->listener);
}

void proxy_hold(proxy *self, unsigned lanes)
{
    pthread_mutex_lock(&self->lock);
    self->held_lanes |= lanes;
    pthread_mutex_unlock(&self->lock);
}

void proxy_release(proxy *self, unsigned lanes)
{
    pthread_mutex_lock(&self->lock);
    self->held_lanes &= ~lanes;
    pthread_mutex_unlock(&self->lock);
}

static bool find_held(proxy *self, unsigned lanes, const char *text, bool pass)
{
    size_t end = 0;
    pthread_mutex_lock(&self->lock);
    for (stream *flow = self->streams; flow && end == 0; flow = flow->next) {
        if (!flow->open || !(flow->lane & lanes))
            continue;
        size_t start = flow->passed > flow->forwarded ? flow->passed : flow->forwarded;
        end = buffer_find_end(&flow->bytes, start, text);
        if (end != 0 && pass)
            flow->passed = end;
    }
    pthread_mutex_unlock(&self->lock);
    return end != 0;
}

void proxy_await_held(proxy *self, unsigned lanes, const char *text)
{
    WAIT_UNTIL(find_held(self, lanes, text, false));
}

void proxy_pass_through(proxy *self, unsigned lanes, const char *text)
{
    WAIT_UNTIL(find_held(self, lanes, text, true));
}

void proxy_delay(proxy *self, unsigned lanes, uint64_t delay_ms)
{
    pthread_mutex_lock(&self->lock);
    self->delayed_lanes = lanes;
    self->delay_ms = delay_ms;
    pthread_mutex_unlock(&self->lock);
}

void proxy_fragment(proxy *self, size_t piece_size)
{
    pthread_mutex_lock(&self->lock);
    self->piece_size = piece_size;
    pthread_mutex_unlock(&self->lock);
}

static void cut(stream *flow)
{
    shutdown(flow->source, SHUT_RDWR);
    flow->open = false;
}

static void silence(stream *flow)
{
    flow->silenced = true;
}

static void for_each_open(proxy *self, unsigned lanes, void (*action)(stream *))
{
    pthread_mutex_lock(&self->lock);
    for (stream *flow = self->streams; flow; flow = flow->next) {
        if (flow->open && (flow->lane & lanes))
            action(flow);
    }
    pthread_mutex_unlock(&self->lock);
}

void proxy_cut(proxy *self, unsigned lanes)
{
    for_each_open(self, lanes, cut);
}

void proxy_silence(proxy *self, unsigned lanes)
{
    for_each_open(self, lanes, silence);
}

void proxy_turn_away(proxy *self, bool turn_away)
{
    self->turning_away = turn_away;
}

size_t proxy_count_connections(const proxy *self)
{
    return listener_count_accepted(self->listener);
}

size_t proxy_count_seen(proxy *self, unsigned lanes, const char *text)
{
    size_t count = 0;
    pthread_mutex_lock(&self->lock);
    for (stream *flow = self->streams; flow; flow = flow->next) {
        if (flow->lane & lanes)
            count += buffer_count(&flow->bytes, 0, text);
    }
    pthread_mutex_unlock(&self->lock);
    return count;
}
