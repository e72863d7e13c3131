/* A request whose replies are kept whole, as one flat list of strings and numbers. */
#ifndef L1_SOURCE_QUERY_H
#define L1_SOURCE_QUERY_H

#include "cache/change.h"

struct query_item {
    long long integer;
    size_t offset, len; /* of its text */
};

/* An error reply fails it, and a null in place of a whole reply gives L1_NOT_STORED. */
struct query {
    struct request request;
    l1_cache *cache;
    const char *purpose; /* a literal, for messages */
    bool changes_key;    /* which leaves L1 before any waiter wakes, as with a change */
    l1_bytes key;
    bool script_is_unknown;
    size_t count;
    struct query_item *items;
    char *texts;
    size_t item_room, text_len, text_room;
};

/* Adds it to the batch, and returns a reference, or NULL with the error set. */
struct query *query_start(l1_cache *cache, unsigned slot, const struct command *commands,
                          size_t count, const char *purpose, uint64_t deadline,
                          struct batch *batch);

/* Sends the batch, and waits. NULL, for which memory ran out, is L1_ERR_NO_MEMORY. */
l1_status query_await(struct query *query, struct batch *batch);

/* From now on, the calling thread's waits for queries end soon after this latch opens. */
void query_give_up_at(struct latch *latch);

/*
 * These send and wait. With L1_OK *query is the caller's, and otherwise NULL. `query` itself may be
 * NULL, where the reply does not matter.
 */
l1_status query_run(l1_cache *cache, unsigned slot, const struct command *commands, size_t count,
                    const char *purpose, uint64_t deadline, struct query **query);

struct lua {
    l1_bytes text, digest;
    const char *purpose;
};

#define LUA(name, purpose) ((struct lua){WORD(name##_LUA), WORD(name##_SHA), purpose})

struct script_call {
    struct lua lua;
    struct command keys, arguments;
    bool changes_key; /* the one that is the first argument */
};

/* By its digest, and by its text if the server does not have it. */
l1_status query_script(l1_cache *cache, const struct script_call *call, uint64_t deadline,
                       struct query **query);

/* As query_start, and by its text. */
struct query *query_start_script(l1_cache *cache, const struct script_call *call, uint64_t deadline,
                                 struct batch *batch);

/* NULL is ignored. */
void query_release(struct query *query);

/* ---- Of a complete one. Past the end they are 0 and empty. ---- */

uint64_t query_number(const struct query *query, size_t index);

/* A NUL follows it. */
l1_bytes query_text(const struct query *query, size_t index);

#endif
