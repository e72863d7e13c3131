#include "cache/purge.h"

#include <stdlib.h>

#include "cache/coherence.h"
#include "cache/companion.h"

#define MAX_KEY_BYTES MIB

struct purge {
    struct request request;
    l1_cache *cache;
    l1_bytes *keys; /* in the request */
    size_t count;
};

static struct purge *purge_of(struct request *request)
{
    return CONTAINER_OF(request, struct purge, request);
}

static void on_reply(struct request *request, unsigned command, const struct reply_part *part)
{
    (void)command;
    if (request->status == L1_OK && part->type != REPLY_INTEGER)
        request->status = PURGE_REFUSED;
}

static void on_complete(struct request *request)
{
    const struct purge *purge = purge_of(request);
    for (size_t i = 0; i < purge->count; i++)
        coherence_forget(purge->cache, purge->keys[i]);
}

static void on_destroy(struct request *request)
{
    free(purge_of(request)->keys);
}

static struct purge *encode(const l1_bytes *keys, size_t count, size_t key_bytes, uint64_t deadline)
{
    static const struct request_type type = {.size = sizeof(struct purge),
                                             .reply = on_reply,
                                             .complete = on_complete,
                                             .destroy = on_destroy};
    struct command command = {.count = 1 + 2 * count};
    l1_bytes *words =
        malloc(command.count * sizeof *words + key_bytes + count * COMPANION_SUFFIX_LEN);
    if (words == NULL)
        return NULL;
    char *names = (char *)(words + command.count);
    words[0] = WORD("DEL");
    for (size_t i = 0; i < count; i++) {
        words[1 + i] = keys[i];
        words[1 + count + i] = companion_spell(names, keys[i]);
        names += words[1 + count + i].len;
    }
    command.arguments = words;
    struct purge *purge = request_new(&type, &command, 1, deadline);
    if (purge == NULL) {
        free(words);
        return NULL;
    }
    purge->keys = words;
    purge->count = count;
    request_last_words(&purge->request, 1, count, purge->keys);
    return purge;
}

struct request *purge_start(l1_cache *cache, const l1_bytes *keys, size_t count, uint64_t deadline,
                            struct batch *batch)
{
    if (count < 2 || count > PURGE_MAX_KEYS || topology_has_slots(cache->topology))
        return NULL;
    size_t key_bytes = 0;
    for (size_t i = 0; i < count; i++)
        key_bytes += keys[i].len;
    struct purge *purge =
        key_bytes <= MAX_KEY_BYTES ? encode(keys, count, key_bytes, deadline) : NULL;
    if (purge == NULL)
        return NULL;
    purge->cache = cache;
    batch_add(batch, cache->topology, 0, &purge->request);
    return &purge->request;
}
