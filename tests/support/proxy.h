/*
 * A TCP proxy inside the test that holds, delays, fragments, cuts and silences connections. It
 * tells the library's connections apart by the names that they give in HELLO.
 *
 * It can stand before several servers, with a port for each. It then rewrites their addresses in
 * replies, so that a client that follows Sentinels or a cluster's map stays behind it.
 */
#ifndef SUPPORT_PROXY_H
#define SUPPORT_PROXY_H

#include "server.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct proxy proxy;

/*
 * A lane is one direction of one kind of connection. Calls take any union of them. PUSH and READ
 * are the same connection, except with L1_TRACK_REDIRECT.
 */
enum {
    PUSH_REQUESTS = 1 << 0,
    PUSH_REPLIES = 1 << 1,
    READ_REQUESTS = 1 << 2,
    READ_REPLIES = 1 << 3,
    COMMAND_REQUESTS = 1 << 4,
    COMMAND_REPLIES = 1 << 5,
    SENTINEL_REQUESTS = 1 << 6,
    SENTINEL_REPLIES = 1 << 7,
    TRACKING_REQUESTS = PUSH_REQUESTS | READ_REQUESTS,
    TRACKING_REPLIES = PUSH_REPLIES | READ_REPLIES,
    PUSH_LINK = PUSH_REQUESTS | PUSH_REPLIES,
    READ_LINK = READ_REQUESTS | READ_REPLIES,
    TRACKING_LINK = PUSH_LINK | READ_LINK,
    COMMAND_LINK = COMMAND_REQUESTS | COMMAND_REPLIES,
    SENTINEL_LINK = SENTINEL_REQUESTS | SENTINEL_REPLIES,
    ALL_LANES = TRACKING_LINK | COMMAND_LINK | SENTINEL_LINK
};

proxy *proxy_start(bool reads_are_apart);
void proxy_stop(proxy *self);

/* Each returns a new port that leads there. Bytes reach a TLS server through its Unix socket. */
int proxy_add_port(proxy *self, int server_port);
int proxy_add_server(proxy *self, const redis_server *server);

/* Replaces the servers' addresses in a text with the proxy's. */
void proxy_translate(proxy *self, char *text);

/* From now on all the calls below, and their standing rules, concern this server alone, or all. */
void proxy_focus(proxy *self, const redis_server *server_or_null);

/* Keeps bytes back until proxy_release, on present and future connections. */
void proxy_hold(proxy *self, unsigned lanes);
void proxy_release(proxy *self, unsigned lanes);

/* Waits until `text` is among the held bytes. */
void proxy_await_held(proxy *self, unsigned lanes, const char *text);

/* Waits likewise, then lets the held bytes through as far as the end of `text`. */
void proxy_pass_through(proxy *self, unsigned lanes, const char *text);

/* Waits until those bytes have been sent on, so that a cut comes after them. */
void proxy_await_passed(proxy *self, unsigned lanes);

/* Makes bytes wait for up to `delay_ms`. */
void proxy_delay(proxy *self, unsigned lanes, uint64_t delay_ms);

/* Forwards at most `piece_size` bytes in each packet. */
void proxy_fragment(proxy *self, size_t piece_size);

/* Closes the present connections, and drops what they held. */
void proxy_cut(proxy *self, unsigned lanes);

/* The present connections stay open, but never carry another byte. New ones work. */
void proxy_silence(proxy *self, unsigned lanes);

/* While set, each new connection is closed as soon as it is accepted. */
void proxy_turn_away(proxy *self, bool turn_away);

size_t proxy_count_connections(const proxy *self);

/* How often `text` has reached the proxy, whether or not it was forwarded. */
size_t proxy_count_seen(proxy *self, unsigned lanes, const char *text);

#endif
