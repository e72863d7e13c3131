/* Explains a reply that is not the one hoped for. */
#ifndef L1_REDIS_REFUSAL_H
#define L1_REDIS_REFUSAL_H

#include "redis/request.h"

/* Whether an error reply starts with this word. The rest of its text varies between servers. */
bool refusal_is(const struct reply_part *reply, const char *word);

/* `key` may be NULL. `advice` is for an error whose first word tells us nothing, and may be too. */
void refusal_explain(struct error *error, const struct reply_part *reply, const char *command,
                     const l1_bytes *key, const char *advice);

/* Fails the request with that explanation. */
void request_refuse(struct request *request, const struct reply_part *reply, const char *command,
                    const l1_bytes *key);

#endif
