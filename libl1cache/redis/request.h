/*
 * One or more commands that are sent together and end in one completion. A request is counted, so
 * that any number of callers can wait for it, and each can give up without telling anyone.
 */
#ifndef L1_REDIS_REQUEST_H
#define L1_REDIS_REQUEST_H

#include <ck_queue.h>

#include "base/error.h"
#include "base/thread.h"
#include "redis/decoder.h"

struct connection;
struct node;
struct request;

/* The functions are optional. They run with no lock held, mostly on the connection's reader. */
struct request_type {
    /* The request is the first member of a struct of this size. */
    size_t size;
    /* It may be sent again on a new connection, where its replies start over. */
    bool repeatable;
    /* It goes on the tracking connection, and not on the one for commands. */
    bool tracked;
    /*
     * It has at most 8 commands, on one key each, which may have to go to different servers while
     * their slot moves. All but the last can be repeated. Otherwise only the first may have keys.
     */
    bool divisible;
    /* Any command may have keys, all in one slot, and after an ASK the last is enough. */
    bool last_suffices;
    /* It runs the program's own code on the server. */
    bool may_be_script;
    /* It will start over on this node, or with NULL, is held up or takes a detour. */
    void (*reroute)(struct request *request, struct node *node);
    void (*reply)(struct request *request, unsigned command, const struct reply_part *part);
    /* Runs exactly once, whatever the outcome, before any waiter wakes. */
    void (*complete)(struct request *request);
    void (*destroy)(struct request *request);
};

/* Waits for a request without a thread. */
struct waiter {
    struct waiter *next;
    /* Runs once the request is done, on whichever thread ended it. It must be brief. */
    void (*wake)(struct waiter *waiter);
};

struct request {
    CK_STAILQ_ENTRY(request) link;
    const struct request_type *type;
    _Atomic uint32_t references;
    struct latch done;
    struct waiter *_Atomic waiters;
    l1_status status;
    struct error *error;            /* the cause of a failure, unless memory ran out */
    uint64_t deadline;              /* of the caller that made it */
    _Atomic uint64_t wanted_until;  /* by those that joined it */
    struct connection *_Atomic via; /* the latest, for messages */
    struct node *expected;          /* with `reroute`: where its maker takes it to be going */
    uint64_t session; /* once it is complete: a number that only the socket that answered has */
    char *wire;
    size_t wire_len;
    uint16_t slot;
    uint16_t commands, replies;
    uint8_t attempts;
    bool ends_packet;
};

CK_STAILQ_HEAD(request_list, request);

struct command {
    size_t count;
    const l1_bytes *arguments;
};

#define WORD(literal) ((l1_bytes){literal, sizeof(literal) - 1})
#define COMMAND(...)                                                                               \
    ((struct command){sizeof((l1_bytes[]){__VA_ARGS__}) / sizeof(l1_bytes),                        \
                      (l1_bytes[]){__VA_ARGS__}})

/* A number as an argument. */
struct decimal {
    char digits[20];
};

l1_bytes decimal_of(uint64_t number, struct decimal *storage);
l1_bytes signed_decimal_of(int64_t number, struct decimal *storage);

/* Copies the commands. Returns a zeroed struct with one reference, or NULL with the error set. */
void *request_new(const struct request_type *type, const struct command *commands, size_t count,
                  uint64_t deadline);

/* Likewise, from commands that are encoded already. A single piece is borrowed, not copied. */
void *request_from_wire(const struct request_type *type, const l1_bytes *pieces, size_t count,
                        size_t commands, uint64_t deadline);

/* The encoding of one of its commands. */
l1_bytes request_command(const struct request *request, unsigned command);

/* The copies of `count` of the last command's words, which last as long as the request. */
void request_last_words(const struct request *request, size_t first, size_t count, l1_bytes *words);

/* The copy of an argument, which lasts as long as the request. */
l1_bytes request_argument(const struct request *request, const struct command *commands,
                          size_t command, size_t argument);

static inline struct request *request_pop(struct request_list *list)
{
    struct request *request = CK_STAILQ_FIRST(list);
    if (request != NULL)
        CK_STAILQ_REMOVE_HEAD(list, link);
    return request;
}

struct request *request_retain(struct request *request);
void request_release(struct request *request);

/* request_retain, for a caller that may have more time than the one that made it. Under a lock. */
static inline void request_join(struct request *request, uint64_t deadline)
{
    request_retain(request);
    /* Relaxed: it only decides how long a request that is held up keeps trying. */
    uint64_t until = atomic_load_explicit(&request->wanted_until, memory_order_relaxed);
    atomic_store_explicit(&request->wanted_until, max_u64(until, deadline), memory_order_relaxed);
}

/* Only the first failure counts. */
void request_fail(struct request *request, const struct error *error);

static inline void request_fail_into(struct request_list *failed, struct request *request,
                                     const struct error *error)
{
    request_fail(request, error);
    CK_STAILQ_INSERT_TAIL(failed, request, link);
}

/* Forgets the replies so far, before it is sent again. */
void request_rewind(struct request *request);

/* A request ends in these two. The second wakes the waiters and releases one reference. */
void request_complete(struct request *request);
void request_announce(struct request *request);

/* The waiter must last until it is woken. False, and it never will be, if the request is done. */
bool request_add_waiter(struct request *request, struct waiter *waiter);

#endif
