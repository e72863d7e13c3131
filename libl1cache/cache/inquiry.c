#include "cache/inquiry.h"

#include "cache/keeping.h"
#include "field_ttl.h"
#include "redis/refusal.h"

#define MAX_KEYS 1024

/* Redis gives a hash's size in constant time, and checking it should not take much longer. */
#define FIELDS_FOR_A_SIZE "1024"
#define FIELDS_FOR_ALL "4294967296"

/* ---- Replies ---- */

static struct inquiry *inquiry_of(struct request *request)
{
    return CONTAINER_OF(request, struct inquiry, request);
}

static void take_reply(struct inquiry *inquiry, const struct reply_part *part)
{
    struct request *request = &inquiry->request;
    struct error error;
    l1_status status = L1_OK;
    if (part->depth == 0 && part->type == REPLY_NIL)
        request->status = L1_NOT_FOUND;
    else if (part->depth == 0 &&
             (inquiry->is_bare ? part->type != REPLY_STRING : part->type == REPLY_ERROR))
        request_refuse(request, part, inquiry->name, inquiry->keys);
    else if (inquiry->is_bare)
        status = reply_set_bare(&inquiry->reply, part->bytes, &error);
    else
        status = reply_add(&inquiry->reply, part, &error);
    if (status != L1_OK)
        request_fail(request, &error);
}

static void take_condition(struct inquiry *inquiry, unsigned command, const struct reply_part *part)
{
    bool is_of_fields = inquiry->asks_field_ttls && command + 2 == inquiry->request.commands;
    bool is_caching = !is_of_fields && inquiry->opts_in && command % 2 == 0;
    if (is_of_fields && part->type == REPLY_ERROR &&
        memmem(part->bytes.data, part->bytes.len, "nknown ", strlen("nknown ")) != NULL) {
        /* Its version left it open, and the command is unknown. */
        node_note_no_field_ttls(node_of(inquiry->request.via));
    } else if (part->type == REPLY_ERROR) {
        /* The command itself is about to say that. */
        if (!refusal_is(part, "WRONGTYPE"))
            keeping_warn(inquiry->cache, part,
                         is_of_fields ? "to give the TTLs of a hash's fields"
                         : is_caching ? "CLIENT CACHING"
                                      : "PTTL");
        inquiry->expiry = 0;
    } else if (part->type == REPLY_INTEGER && part->integer == PTTL_NO_KEY) {
        inquiry->lacks_key |= !is_of_fields;
    } else if (part->type == REPLY_INTEGER) {
        inquiry->expiry = min_u64(inquiry->expiry, keeping_expiry(inquiry->sent_at, part->integer));
    }
}

static void on_reply(struct request *request, unsigned command, const struct reply_part *part)
{
    struct inquiry *inquiry = inquiry_of(request);
    if (request->status < 0)
        return;
    if (command == 0 && part->depth == 0) { /* also on a new connection */
        inquiry->expiry = NEVER;
        inquiry->lacks_key = false;
    }
    struct reply_part null = {.type = REPLY_NIL, .depth = part->depth, .position = part->position};
    if (command + 1 == request->commands)
        take_reply(inquiry,
                   part->type == REPLY_STRING && companion_is_marker(part->bytes) ? &null : part);
    else if (inquiry->result_key != NULL)
        take_condition(inquiry, command, part);
}

static void unlist(struct inquiry *inquiry)
{
    if (inquiry->listed)
        HASH_DELETE(hh, inquiry->cache->inquiries, inquiry);
    inquiry->listed = false;
}

static bool is_current(struct inquiry *inquiry)
{
    uint64_t stamp = 0;
    for (size_t i = 0; i < inquiry->key_count; i++) {
        uint64_t number = store_anchor_number(&inquiry->cache->store, inquiry->keys[i]);
        if (number == 0)
            return false;
        stamp += number;
    }
    return stamp == inquiry->result_key->stamp;
}

static void keep(struct inquiry *inquiry)
{
    l1_cache *cache = inquiry->cache;
    bool absent = inquiry->request.status == L1_NOT_FOUND;
    struct store_item item = {
        .key = {inquiry->result_key, inquiry->result_key_len},
        .hash = inquiry->result_key->hash,
        .value = {inquiry->reply.bytes, absent ? 0 : inquiry->reply.len},
        .absent = absent,
        .expiry = keeping_limit(cache, inquiry->sent_at, inquiry->expiry, inquiry->lacks_key),
        .role = ENTRY_RESULT,
    };
    item.generation = keeping_generation(cache, &inquiry->request, inquiry->lacks_key, item.expiry);
    if (item.generation != 0)
        store_put(&cache->store, &item);
}

static void on_complete(struct request *request)
{
    struct inquiry *inquiry = inquiry_of(request);
    pthread_mutex_lock(&inquiry->cache->lock);
    keeping_count(inquiry->cache, request, inquiry->sent_at);
    /* One that closing fails has outlived its node. */
    bool may_keep = inquiry->listed && request->status >= 0;
    /* It was made before the server said what it is. */
    if (may_keep && inquiry->needs_field_ttls && !inquiry->asks_field_ttls &&
        node_has_field_ttls(request->expected))
        inquiry->expiry = 0;
    if (may_keep && inquiry->expiry > inquiry->sent_at && is_current(inquiry))
        keep(inquiry);
    unlist(inquiry);
    pthread_mutex_unlock(&inquiry->cache->lock);
}

/* Its anchors belong to the node that it was meant for. Those who have joined it ask again. */
static void on_reroute(struct request *request, struct node *node)
{
    (void)node;
    struct inquiry *inquiry = inquiry_of(request);
    pthread_mutex_lock(&inquiry->cache->lock);
    unlist(inquiry);
    inquiry->expiry = 0;
    pthread_mutex_unlock(&inquiry->cache->lock);
}

static void on_destroy(struct request *request)
{
    free(inquiry_of(request)->reply.bytes);
    free(inquiry_of(request)->keys);
}

/* ---- Starting ---- */

/* `words` has room for those of the topic and four more. */
static struct command ask_field_ttls(const struct topic *topic, l1_bytes *words,
                                     struct decimal *number)
{
    size_t count = 0;
    if (topic->facts.kind == COMMAND_CACHED_FIELDS) {
        words[count++] = WORD("HPTTL");
        words[count++] = topic->words[1];
        words[count++] = WORD("FIELDS");
        words[count++] = decimal_of(topic->count - 2, number);
        for (size_t i = 2; i < topic->count; i++)
            words[count++] = topic->words[i];
        return (struct command){count, words};
    }
    words[count++] = WORD("EVAL_RO");
    words[count++] = WORD(FIELD_TTL_LUA);
    words[count++] = decimal_of(topic->facts.key_count, number);
    for (size_t i = 0; i < topic->facts.key_count; i++)
        words[count++] = topic->words[topic->facts.first_key + i];
    words[count++] =
        topic->facts.kind == COMMAND_CACHED_HASH ? WORD(FIELDS_FOR_ALL) : WORD(FIELDS_FOR_A_SIZE);
    return (struct command){count, words};
}

/*
 * PTTL makes Redis track a key, whatever the command is, and gives its TTL. The TTLs come before
 * the command, since a field that expires in between may not be announced.
 */
static struct inquiry *encode(l1_cache *cache, const struct topic *topic, bool cached,
                              bool asks_field_ttls, uint64_t deadline)
{
    static const struct request_type type = {.size = sizeof(struct inquiry),
                                             .repeatable = true,
                                             .tracked = true,
                                             .last_suffices = true,
                                             .reply = on_reply,
                                             .complete = on_complete,
                                             .reroute = on_reroute,
                                             .destroy = on_destroy};
    size_t key_count = cached ? topic->facts.key_count : 0;
    size_t most = 2 * key_count + 2;
    struct command *commands =
        malloc(most * sizeof *commands + (most + topic->count + 2) * sizeof(l1_bytes));
    if (commands == NULL) {
        error_no_memory();
        return NULL;
    }
    l1_bytes *words = (l1_bytes *)(commands + most);
    enum tracking_mode mode = cache->settings.mode;
    struct command caching =
        COMMAND(WORD("CLIENT"), WORD("CACHING"), cached ? WORD("YES") : WORD("NO"));
    size_t count = 0;
    for (size_t i = 0; i < key_count; i++, words += 2) {
        if (mode == TRACKING_OPTIN)
            commands[count++] = caching;
        words[0] = WORD("PTTL");
        words[1] = topic->words[topic->facts.first_key + i];
        commands[count++] = (struct command){2, words};
    }
    struct decimal number;
    if (asks_field_ttls)
        commands[count++] = ask_field_ttls(topic, words, &number);
    if (!cached && mode == TRACKING_OPTOUT)
        commands[count++] = caching;
    commands[count++] = (struct command){topic->count, topic->words};
    struct inquiry *inquiry = request_new(&type, commands, count, deadline);
    free(commands);
    return inquiry;
}

/* One block has the keys, which point into the request, the result's key and the command's name. */
static bool take_names(struct inquiry *inquiry, const struct topic *topic, bool cached)
{
    struct result_name name = topic_name(topic);
    inquiry->key_count = cached ? topic->facts.key_count : 1;
    inquiry->result_key_len = cached ? result_key_len(&name) : 0;
    l1_bytes command = topic->words[0];
    inquiry->keys =
        malloc(inquiry->key_count * sizeof(l1_bytes) + inquiry->result_key_len + command.len + 1);
    if (inquiry->keys == NULL)
        return false;
    request_last_words(&inquiry->request, topic->facts.first_key, inquiry->key_count,
                       inquiry->keys);
    char *rest = (char *)(inquiry->keys + inquiry->key_count);
    if (cached) {
        inquiry->result_key = (struct result_header *)rest;
        result_write_key(&name, result_hash(&inquiry->cache->store, &name), inquiry->result_key);
    }
    inquiry->name = rest + inquiry->result_key_len;
    *(char *)mempcpy(rest + inquiry->result_key_len, command.data, command.len) = '\0';
    return true;
}

static bool fits_l1(l1_cache *cache, const struct topic *topic)
{
    struct result_name name = topic_name(topic);
    unsigned slot = topology_slot(cache->topology, name.words[name.first_key]);
    for (size_t i = 0; i < name.key_count; i++) {
        l1_bytes key = name.words[name.first_key + i];
        /* Keys of several slots must meet the refusal of the command, and not redirections. */
        if (!prefixes_cover(&cache->settings.prefixes, key) ||
            topology_slot(cache->topology, key) != slot)
            return false;
    }
    return name.key_count <= MAX_KEYS && result_key_len(&name) <= ENTRY_MAX_KEY_LEN;
}

static struct inquiry *inquiry_new(l1_cache *cache, const struct topic *topic, bool cached,
                                   uint64_t deadline)
{
    unsigned slot = topology_slot(cache->topology, topic->words[topic->facts.first_key]);
    struct node *node = topology_owner(cache->topology, slot);
    bool needs_field_ttls = cached && topic->facts.kind != COMMAND_CACHED &&
                            topic->count > (topic->facts.kind == COMMAND_CACHED_FIELDS ? 2U : 1U);
    bool asks_field_ttls = needs_field_ttls && node != NULL && node_has_field_ttls(node);
    struct inquiry *inquiry = encode(cache, topic, cached, asks_field_ttls, deadline);
    if (inquiry == NULL)
        return NULL;
    inquiry->request.slot = (uint16_t)slot;
    inquiry->request.expected = node;
    inquiry->cache = cache;
    inquiry->is_bare = topic->is_bare;
    inquiry->opts_in = cache->settings.mode == TRACKING_OPTIN;
    inquiry->needs_field_ttls = needs_field_ttls;
    inquiry->asks_field_ttls = asks_field_ttls;
    if (take_names(inquiry, topic, cached))
        return inquiry;
    request_release(&inquiry->request);
    error_no_memory();
    return NULL;
}

/* False if L1 has no room for an anchor, or the node no place for entries. */
static bool stamp(struct inquiry *inquiry)
{
    unsigned generation = keeping_generation(inquiry->cache, &inquiry->request, false, NEVER);
    for (size_t i = 0; i < inquiry->key_count && generation != 0; i++) {
        uint64_t number = store_anchor(&inquiry->cache->store, inquiry->keys[i], generation);
        if (number == 0)
            return false;
        inquiry->result_key->stamp += number;
    }
    return generation != 0;
}

/* Lists the inquiry, or returns one to join. */
static struct inquiry *list(struct inquiry *inquiry, bool may_join)
{
    l1_cache *cache = inquiry->cache;
    l1_bytes key = {inquiry->result_key, inquiry->result_key_len};
    uint64_t hash = inquiry->result_key->hash;
    struct inquiry *earlier = NULL;
    KEYED_FIND(cache->inquiries, key, hash, earlier);
    if (earlier != NULL && may_join && keeping_may_join(cache, earlier->sent_at, inquiry->sent_at))
        return earlier;
    if (earlier != NULL)
        unlist(earlier);
    KEYED_ADD(cache->inquiries, key.data, key.len, hash, inquiry);
    inquiry->listed = KEYED_WAS_ADDED(inquiry);
    return NULL;
}

struct inquiry *inquiry_start(l1_cache *cache, const struct topic *topic, enum fill_kind kind,
                              uint64_t now, uint64_t deadline, struct batch *batch)
{
    bool cached = kind != FILL_UNCACHED && fits_l1(cache, topic);
    struct inquiry *inquiry = inquiry_new(cache, topic, cached, deadline);
    if (inquiry == NULL)
        return NULL;
    inquiry->sent_at = now;
    pthread_mutex_lock(&cache->lock);
    struct inquiry *earlier = cached && stamp(inquiry) ? list(inquiry, kind == FILL_SHARED) : NULL;
    if (earlier != NULL)
        request_join(&earlier->request, deadline);
    else
        cache->stats.fetches++;
    pthread_mutex_unlock(&cache->lock);
    if (earlier != NULL) {
        request_release(&inquiry->request);
        return earlier;
    }
    batch_add(batch, cache->topology, inquiry->request.slot, &inquiry->request);
    return inquiry;
}

/* ---- Ending ---- */

l1_status inquiry_lend(struct inquiry *inquiry, l1_value *value)
{
    return keeping_lend(&inquiry->request, (l1_bytes){inquiry->reply.bytes, inquiry->reply.len},
                        value);
}
