/*
 * A scripted server, for what no real Redis would send. Left alone, it plays a healthy one in which
 * every key holds "mock" with no TTL. Commands that arrive together are answered in one packet.
 */
#ifndef SUPPORT_MOCK_H
#define SUPPORT_MOCK_H

typedef struct mock mock;

/* An invalidation of a key with a one-letter name, and the one that follows a flush. */
#define PUSH_FOR(letter) ">2\r\n$10\r\ninvalidate\r\n*1\r\n$1\r\n" letter "\r\n"
#define FLUSH_PUSH ">2\r\n$10\r\ninvalidate\r\n_\r\n"

mock *mock_start(void);
void mock_stop(mock *self);
const char *mock_url(const mock *self);
int mock_port(const mock *self);

/*
 * Answers commands that start with `command`, such as "GET k", with the raw bytes of `reply`.
 * A later rule overrides an earlier one.
 */
void mock_reply(mock *self, const char *command, const char *reply);

/* Likewise with a bulk string of up to 480 bytes. */
void mock_reply_text(mock *self, const char *command, const char *text);

/* Like mock_reply, for one command. Such rules come first, and are used in the order given. */
void mock_reply_once(mock *self, const char *command, const char *reply);

#endif
