#include "origin.h"

#include "outcome.h"

#include <stdlib.h>

typedef struct row {
    struct row *older;
    l1_bytes key, value; /* in `text`, each followed by a NUL */
    uint64_t version;
    char text[];
} row;

static bool are_equal(l1_bytes a, l1_bytes b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}

static bool is_text(l1_bytes bytes, const char *text)
{
    return are_equal(bytes, l1_str(text));
}

static bool starts_with(l1_bytes bytes, const char *text)
{
    return bytes.len >= strlen(text) && memcmp(bytes.data, text, strlen(text)) == 0;
}

static l1_bytes copy_to(char *place, l1_bytes bytes)
{
    if (bytes.len > 0)
        memcpy(place, bytes.data, bytes.len);
    return (l1_bytes){place, bytes.len};
}

/* ---- Rows, under the lock ---- */

static void add_row(origin *self, l1_bytes key, l1_bytes value, uint64_t version)
{
    row *added = allocate(1, sizeof *added + key.len + value.len + 2);
    added->older = self->rows;
    added->key = copy_to(added->text, key);
    added->value = copy_to(added->text + key.len + 1, value);
    added->version = version;
    self->rows = added;
}

static const row *find_row(const origin *self, l1_bytes key)
{
    const row *candidate = self->rows;
    while (candidate && !are_equal(candidate->key, key))
        candidate = candidate->older;
    return candidate;
}

static l1_bytes look_up(const origin *self, l1_bytes key)
{
    const row *found = find_row(self, key);
    if (found)
        return found->value;
    if (starts_with(key, "row:"))
        return key;
    return l1_str(starts_with(key, "bad:") ? FAILED : ABSENT);
}

static uint64_t version_of(const origin *self, l1_bytes key)
{
    const row *found = find_row(self, key);
    return found ? found->version : 0;
}

static void pass_stop(origin *self, origin_stop stop)
{
    if (!self->holding[stop])
        return;
    self->held[stop]++;
    for (size_t seen = self->releases[stop]; self->releases[stop] == seen;)
        pthread_cond_wait(&self->released, &self->lock);
}

/* ---- Loading ---- */

size_t find_tags(l1_bytes text, l1_bytes tags[L1_MAX_TAGS])
{
    const char *letters = text.data;
    size_t count = 0;
    for (size_t i = 0; i < text.len; i++) {
        if (letters[i] == '#' && count < L1_MAX_TAGS)
            tags[count++] = (l1_bytes){letters + i + 1, 0};
        else if (count > 0)
            tags[count - 1].len++;
    }
    return count;
}

static void attach_tags(l1_load *load, l1_bytes text)
{
    l1_bytes tags[L1_MAX_TAGS];
    for (size_t i = 0, count = find_tags(text, tags); i < count; i++)
        l1_load_add_tag(load, tags[i]);
}

static l1_status read_row(const origin *self, l1_bytes key, l1_load *load)
{
    l1_bytes value = look_up(self, key);
    if (self->tagging) {
        attach_tags(load, key);
        attach_tags(load, value);
    }
    if (is_text(value, ABSENT))
        return L1_NOT_FOUND;
    if (is_text(value, FAILED))
        return l1_load_fail(load, FAILURE_REASON);
    if (is_text(value, CALL_NUMBER))
        value = l1_str(formatted("%zu", self->calls + 1));
    return l1_load_set_value(load, value);
}

/* Returns the outcome of the last key. */
static l1_status query(origin *self, const l1_bytes *keys, l1_load *const *loads, size_t count)
{
    l1_status status = L1_OK;
    pthread_mutex_lock(&self->lock);
    if (++self->running > self->most_at_once)
        self->most_at_once = self->running;
    for (size_t i = 0; i < count; i++)
        status = read_row(self, keys[i], loads[i]);
    self->loads += count;
    self->calls++;
    pass_stop(self, AFTER_READ);
    pthread_mutex_unlock(&self->lock);

    if (self->delay_ms > 0)
        wait_out(now_ms(), self->delay_ms);
    pthread_mutex_lock(&self->lock);
    self->running--;
    pthread_mutex_unlock(&self->lock);
    return status;
}

l1_status origin_load(void *context, l1_bytes key, l1_load *load)
{
    return query(context, &key, &load, 1);
}

l1_status origin_load_many(void *context, const l1_bytes *keys, l1_load *const *loads, size_t count)
{
    query(context, keys, loads, count);
    return L1_OK;
}

/* ---- Storing ---- */

static bool ends_in_nul(l1_bytes bytes)
{
    return ((const char *)bytes.data)[bytes.len] == '\0';
}

static bool is_well_formed(const l1_batch *batch)
{
    size_t count = l1_batch_count(batch);
    for (size_t i = 0; i < count; i++) {
        const l1_write *write = l1_batch_get(batch, i);
        if (write->version >> 53 || (write->deleted && write->value.len > 0))
            return false;
        if (write->version == 0 ? count > 1
                                : !ends_in_nul(write->key) || !ends_in_nul(write->value))
            return false;
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (are_equal(l1_batch_get(batch, earlier)->key, write->key))
                return false;
        }
    }
    return count > 0 && !l1_batch_get(batch, count);
}

static void apply(origin *self, const l1_write *write)
{
    uint64_t present = version_of(self, write->key);
    self->outdated += write->version < present;
    if (self->checks_versions && write->version <= present)
        return;
    add_row(self, write->key, write->deleted ? l1_str(ABSENT) : write->value, write->version);
    self->commits++;
}

static bool commit(origin *self, l1_batch *batch)
{
    if (self->failures_left > 0) {
        self->failures_left--;
        return false;
    }
    size_t count = l1_batch_count(batch);
    for (size_t i = 0; i < count; i++) {
        if (!self->lenient && is_text(l1_batch_get(batch, i)->value, POISON))
            return false;
    }
    for (size_t i = 0; i < count; i++) {
        const l1_write *write = l1_batch_get(batch, i);
        if (!self->lenient && is_text(write->value, ILLEGAL))
            l1_batch_reject(batch, i, REJECTION_REASON);
        else
            apply(self, write);
    }
    return !self->fails_after_commit;
}

l1_status origin_store(void *context, l1_batch *batch)
{
    origin *self = context;
    pthread_mutex_lock(&self->lock);
    self->malformed += !is_well_formed(batch);
    if (l1_batch_count(batch) > self->largest_batch)
        self->largest_batch = l1_batch_count(batch);
    self->batches++;
    pass_stop(self, BEFORE_COMMIT);
    bool succeeded = commit(self, batch);
    pass_stop(self, AFTER_COMMIT);
    pthread_mutex_unlock(&self->lock);
    return succeeded ? L1_OK : l1_batch_fail(batch, FAILURE_REASON);
}

/* ---- What a case calls ---- */

void origin_put(origin *self, const char *key, const char *value)
{
    pthread_mutex_lock(&self->lock);
    add_row(self, l1_str(key), l1_str(value), version_of(self, l1_str(key)));
    pthread_mutex_unlock(&self->lock);
}

l1_bytes origin_bytes(origin *self, l1_bytes key)
{
    pthread_mutex_lock(&self->lock);
    l1_bytes value = look_up(self, key);
    pthread_mutex_unlock(&self->lock);
    return value;
}

const char *origin_text(origin *self, const char *key)
{
    return origin_bytes(self, l1_str(key)).data;
}

uint64_t origin_version(origin *self, const char *key)
{
    pthread_mutex_lock(&self->lock);
    uint64_t version = version_of(self, l1_str(key));
    pthread_mutex_unlock(&self->lock);
    return version;
}

void origin_free(origin *self)
{
    while (self->rows) {
        row *newest = self->rows;
        self->rows = newest->older;
        free(newest);
    }
    assert_int_equal(self->malformed, 0);
}

void origin_after_fork(origin *self)
{
    pthread_cond_init(&self->released, NULL);
    origin_admit(self);
}

void origin_hold_at(origin *self, origin_stop stop)
{
    pthread_mutex_lock(&self->lock);
    self->holding[stop] = true;
    pthread_mutex_unlock(&self->lock);
}

void origin_hold(origin *self)
{
    origin_hold_at(self, AFTER_READ);
}

void origin_admit(origin *self)
{
    pthread_mutex_lock(&self->lock);
    memset(self->holding, 0, sizeof self->holding);
    pthread_mutex_unlock(&self->lock);
}

void origin_release_at(origin *self, origin_stop stop)
{
    pthread_mutex_lock(&self->lock);
    self->holding[stop] = false;
    self->releases[stop]++;
    pthread_cond_broadcast(&self->released);
    pthread_mutex_unlock(&self->lock);
}

void origin_release(origin *self)
{
    origin_admit(self);
    for (origin_stop stop = 0; stop < STOP_COUNT; stop++)
        origin_release_at(self, stop);
}
