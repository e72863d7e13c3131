#include "proxy.h"

#include "buffer.h"
#include "listener.h"
#include "loopback.h"
#include "wait.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    RULE_CHECK_MS = 1,
    MAX_DOORS = 16,
    LONGEST_ADDRESS = sizeof "127.0.0.1:65535"
};

/* The way to one server. */
typedef struct door {
    proxy *owner;
    listener *listener;
    int port;
    int server_port;
    const char *server_socket; /* in place of the port */
    bool is_sentinel;
} door;

/* One direction of one connection. It keeps all that it ever carried, for tests to search. */
typedef struct stream {
    struct stream *next;
    const door *door;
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
    bool reads_are_apart;
    pthread_mutex_t lock; /* guards the rest, and every stream */
    door doors[MAX_DOORS];
    size_t door_count;
    int focused_port; /* or 0 */
    bool turning_away;
    stream *streams;
    unsigned held_lanes;
    unsigned delayed_lanes;
    uint64_t delay_ms;
    size_t piece_size;
};

static bool is_in_focus(const door *way)
{
    return way->owner->focused_port == 0 || way->owner->focused_port == way->server_port;
}

static bool is_among(const stream *flow, unsigned lanes)
{
    return (flow->lane & lanes) && is_in_focus(flow->door);
}

static bool needs_translation(const stream *flow)
{
    return flow->door->owner->door_count > 1 &&
           (flow->lane & (TRACKING_REPLIES | COMMAND_REPLIES | SENTINEL_REPLIES));
}

/* Free ports all have five digits, so no length changes. */
static void translate(const proxy *self, char *bytes, size_t len)
{
    static const char *const forms[][2] = {{"127.0.0.1:", ""}, {"127.0.0.1 ", ""}, {"\n", "\r\n"}};
    for (const door *way = self->doors; way < self->doors + self->door_count; way++) {
        char digits[8];
        size_t width = (size_t)snprintf(digits, sizeof digits, "%d", way->server_port);
        for (char *found = bytes;
             (found = memmem(found, len - (size_t)(found - bytes), digits, width)); found++) {
            for (size_t i = 0; i < COUNT_OF(forms); i++) {
                size_t before = strlen(forms[i][0]);
                if ((size_t)(found - bytes) >= before &&
                    memcmp(found - before, forms[i][0], before) == 0 &&
                    strncmp(found + width, forms[i][1], strlen(forms[i][1])) == 0)
                    memcpy(found, formatted("%d", way->port), width);
            }
        }
    }
}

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
    size_t start = flow->bytes.len > LONGEST_ADDRESS ? flow->bytes.len - LONGEST_ADDRESS : 0;
    buffer_append(&flow->bytes, chunk, (size_t)len);
    if (needs_translation(flow))
        translate(flow->door->owner, flow->bytes.data + start, flow->bytes.len - start);
}

/* Replies that stop short of a line's end may stop within an address. */
static size_t count_complete(const stream *flow)
{
    size_t len = flow->bytes.len;
    if (!needs_translation(flow) || flow->source_ended || len == 0 ||
        flow->bytes.data[len - 1] == '\n')
        return len;
    return len > LONGEST_ADDRESS ? len - LONGEST_ADDRESS : 0;
}

static size_t count_sendable(const proxy *self, const stream *flow)
{
    bool delayed =
        is_among(flow, self->delayed_lanes) && now_ms() < flow->waiting_since_ms + self->delay_ms;
    size_t end = is_among(flow, self->held_lanes) ? flow->passed : count_complete(flow);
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

static stream *add_stream(const door *way, unsigned lane, int source, int destination)
{
    proxy *self = way->owner;
    stream *flow = allocate(1, sizeof *flow);
    *flow = (stream){.next = self->streams,
                     .door = way,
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

static void relay(const door *way, unsigned link, int client, int server)
{
    proxy *self = way->owner;
    unsigned requests_lane = link & (TRACKING_REQUESTS | COMMAND_REQUESTS | SENTINEL_REQUESTS);
    pthread_mutex_lock(&self->lock);
    stream *requests = add_stream(way, requests_lane, client, server);
    stream *replies = add_stream(way, link & ~requests_lane, server, client);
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

static unsigned link_of(const door *way, const buffer *greeting)
{
    if (way->is_sentinel)
        return SENTINEL_LINK;
    if (buffer_count(greeting, 0, "l1cache-tracking"))
        return way->owner->reads_are_apart ? PUSH_LINK : TRACKING_LINK;
    return buffer_count(greeting, 0, "l1cache-reads") ? READ_LINK : COMMAND_LINK;
}

static void serve(void *context, int client)
{
    const door *way = context;
    pthread_mutex_lock(&way->owner->lock);
    bool turned_away = way->owner->turning_away && is_in_focus(way);
    pthread_mutex_unlock(&way->owner->lock);
    char hello[1024];
    ssize_t len = turned_away ? 0 : recv(client, hello, sizeof hello, MSG_PEEK);
    if (len <= 0)
        return;
    int server =
        way->server_socket ? local_connect(way->server_socket) : loopback_connect(way->server_port);
    if (server < 0)
        return;
    relay(way, link_of(way, &(buffer){.data = hello, .len = (size_t)len}), client, server);
    close(server);
}

proxy *proxy_start(bool reads_are_apart)
{
    proxy *self = allocate(1, sizeof *self);
    self->reads_are_apart = reads_are_apart;
    self->piece_size = SIZE_MAX;
    pthread_mutex_init(&self->lock, NULL);
    return self;
}

static int add_door(door settings)
{
    proxy *self = settings.owner;
    assert_true(self->door_count < MAX_DOORS);
    door *way = &self->doors[self->door_count];
    *way = settings;
    way->listener = listener_start(serve, way);
    pthread_mutex_lock(&self->lock);
    way->port = listener_port(way->listener);
    self->door_count++;
    pthread_mutex_unlock(&self->lock);
    return way->port;
}

int proxy_add_port(proxy *self, int server_port)
{
    return add_door((door){.owner = self, .server_port = server_port});
}

int proxy_add_server(proxy *self, const redis_server *server)
{
    return add_door((door){.owner = self,
                           .server_port = server->port,
                           .server_socket = server->tls ? server->socket_path : NULL,
                           .is_sentinel = server->mode == MODE_SENTINEL});
}

void proxy_translate(proxy *self, char *text)
{
    translate(self, text, strlen(text));
}

void proxy_focus(proxy *self, const redis_server *server_or_null)
{
    pthread_mutex_lock(&self->lock);
    self->focused_port = server_or_null ? server_or_null->port : 0;
    pthread_mutex_unlock(&self->lock);
}

void proxy_stop(proxy *self)
{
    for (size_t i = 0; i < self->door_count; i++)
        listener_stop(self->doors[i].listener);
    while (self->streams) {
        stream *flow = self->streams;
        self->streams = flow->next;
        buffer_free(&flow->bytes);
        free(flow);
    }
    pthread_mutex_destroy(&self->lock);
    free(self);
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
        if (!flow->open || !is_among(flow, lanes))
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

static bool has_passed(proxy *self, unsigned lanes)
{
    bool passed = true;
    pthread_mutex_lock(&self->lock);
    for (stream *flow = self->streams; flow; flow = flow->next)
        passed &= !flow->open || !is_among(flow, lanes) || flow->forwarded >= flow->passed;
    pthread_mutex_unlock(&self->lock);
    return passed;
}

void proxy_await_passed(proxy *self, unsigned lanes)
{
    WAIT_UNTIL(has_passed(self, lanes));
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
        if (flow->open && is_among(flow, lanes))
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
    pthread_mutex_lock(&self->lock);
    self->turning_away = turn_away;
    pthread_mutex_unlock(&self->lock);
}

size_t proxy_count_connections(const proxy *self)
{
    size_t count = 0;
    for (const door *way = self->doors; way < self->doors + self->door_count; way++)
        count += is_in_focus(way) ? listener_count_accepted(way->listener) : 0;
    return count;
}

size_t proxy_count_seen(proxy *self, unsigned lanes, const char *text)
{
    size_t count = 0;
    pthread_mutex_lock(&self->lock);
    for (stream *flow = self->streams; flow; flow = flow->next) {
        if (is_among(flow, lanes))
            count += buffer_count(&flow->bytes, 0, text);
    }
    pthread_mutex_unlock(&self->lock);
    return count;
}
