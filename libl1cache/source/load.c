#include "source/load.h"

#include "base/value.h"
#include "cache/arguments.h"

l1_load *load_find(l1_source *source, l1_bytes key)
{
    l1_load *load = NULL;
    uint64_t hash = store_hash(&source->cache->store, key);
    KEYED_FIND(source->loads, key, hash, load);
    return load;
}

static void destroy(l1_load *load)
{
    if (load->snapshot != NULL)
        request_release(&load->snapshot->request);
    companion_name_destroy(&load->lease.companion);
    for (size_t i = 0; i < load->tag_count; i++)
        free((void *)load->tags[i].data);
    free(load->tags);
    free(load->value);
    free(load);
}

static l1_load *create(l1_source *source, l1_bytes key)
{
    l1_load *load = calloc(1, sizeof *load + key.len + 1);
    if (load == NULL || !companion_name_init(&load->lease.companion, key)) {
        free(load);
        error_no_memory();
        return NULL;
    }
    bytes_put(load->key_bytes, key);
    load->key = (l1_bytes){load->key_bytes, key.len};
    load->source = source;
    load->depth = fork_depth();
    load->references = 1;
    load->outcome = L1_NOT_CACHED;
    return load;
}

l1_load *load_new(l1_source *source, l1_bytes key)
{
    l1_load *load = create(source, key);
    if (load == NULL)
        return NULL;
    uint64_t hash = store_hash(&source->cache->store, key);
    KEYED_ADD(source->loads, load->key.data, key.len, hash, load);
    load->listed = KEYED_WAS_ADDED(load);
    if (load->listed)
        return load;
    destroy(load);
    error_no_memory();
    return NULL;
}

void load_unlist(l1_load *load)
{
    if (load->source->next_renewal == load)
        load->source->next_renewal = load->hh.next;
    if (load->listed)
        HASH_DELETE(hh, load->source->loads, load);
    if (load->has_permit)
        guard_return_permit(&load->source->guard);
    load->listed = false;
    load->has_permit = false;
    load->renewed_at = 0;
    latch_open(&load->ended);
}

void load_end(l1_load *load)
{
    pthread_mutex_lock(&load->source->lock);
    /* Once the latch is open, waiters read this without the lock. */
    if (load->listed)
        load->finished = true;
    load_unlist(load);
    pthread_mutex_unlock(&load->source->lock);
}

void load_release(l1_load *load)
{
    if (load_is_inherited(load)) {
        fork_abandon(load);
        return;
    }
    pthread_mutex_lock(&load->source->lock);
    bool last = --load->references == 0;
    pthread_mutex_unlock(&load->source->lock);
    if (last)
        destroy(load);
}

void load_take_error(l1_load *load)
{
    if (load->outcome >= 0) {
        load->failure = *error_of_thread();
        load->outcome = load->failure.status;
    }
}

/* ---- What loaders call ---- */

l1_status l1_load_set_value(l1_load *load, l1_bytes value)
{
    if (load == NULL)
        return refuse_null("load");
    l1_status status = check_bytes(value, "value");
    free(load->value);
    load->value = status == L1_OK ? value_copy(value) : NULL;
    load->value_len = value.len;
    if (status == L1_OK && load->value == NULL)
        status = error_no_memory();
    if (status != L1_OK)
        load_take_error(load);
    return status;
}

static l1_status add_tag(l1_load *load, l1_bytes tag)
{
    l1_status status = tags_check(load->source, tag, load->tag_count + 1);
    if (status != L1_OK)
        return status;
    if (load->tags == NULL)
        load->tags = malloc(L1_MAX_TAGS * sizeof *load->tags);
    char *copy = load->tags != NULL ? value_copy(tag) : NULL;
    if (copy == NULL)
        return error_no_memory();
    load->tags[load->tag_count++] = (l1_bytes){copy, tag.len};
    return L1_OK;
}

l1_status l1_load_add_tag(l1_load *load, l1_bytes tag)
{
    if (load == NULL)
        return refuse_null("load");
    l1_status status = add_tag(load, tag);
    if (status != L1_OK)
        load_take_error(load);
    return status;
}

void l1_load_set_ttl(l1_load *load, uint64_t ttl_ms)
{
    if (load != NULL)
        load->ttl_ms = ttl_ms;
}

void l1_load_do_not_store(l1_load *load)
{
    if (load != NULL)
        load->do_not_store = true;
}

l1_status l1_load_fail(l1_load *load, const char *reason)
{
    if (load == NULL)
        return refuse_null("load");
    error_set(L1_ERR_ORIGIN, "source \"%.40s\" could not load \"%.64s\": %s", load->source->name,
              printable(load->key).text, reason_phrase(reason).text);
    load_take_error(load);
    return L1_ERR_ORIGIN;
}

uint64_t l1_load_time_left_ms(const l1_load *load)
{
    if (load == NULL)
        return 0;
    return load->deadline == NEVER ? L1_FOREVER
                                   : excess_u64(load->deadline, clock_now()) / MILLISECOND;
}
