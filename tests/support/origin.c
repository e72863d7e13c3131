#include "origin.h"

#include "outcome.h"

#include <stdlib.h>

typedef struct row {
    struct row *older;
    const char *key;
    const char *value;
} row;

void origin_put(origin *self, const char *key, const char *value)
{
    row *added = allocate(1, sizeof *added);
    pthread_mutex_lock(&self->lock);
    *added = (row){self->rows, key, value};
    self->rows = added;
    pthread_mutex_unlock(&self->lock);
}

void origin_free(origin *self)
{
    while (self->rows) {
        row *newest = self->rows;
        self->rows = newest->older;
        free(newest);
    }
}

static const char *look_up(const origin *self, l1_bytes key)
{
    const char *name = formatted("%.*s", (int)key.len, (const char *)key.data);
    for (const row *candidate = self->rows; candidate; candidate = candidate->older) {
        if (strcmp(candidate->key, name) == 0)
            return candidate->value;
    }
    if (strncmp(name, "row:", 4) == 0)
        return name;
    return strncmp(name, "bad:", 4) == 0 ? FAILED : ABSENT;
}

static l1_status read_row(const origin *self, l1_bytes key, l1_load *load)
{
    const char *value = look_up(self, key);
    if (strcmp(value, ABSENT) == 0)
        return L1_NOT_FOUND;
    if (strcmp(value, FAILED) == 0)
        return l1_load_fail(load, FAILURE_REASON);
    if (strcmp(value, CALL_NUMBER) == 0)
        value = formatted("%zu", self->calls + 1);
    return l1_load_set_value(load, l1_str(value));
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
    size_t awaited = self->releases + (self->holding ? 1 : 0);
    while (self->releases < awaited)
        pthread_cond_wait(&self->released, &self->lock);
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

static void set_holding(origin *self, bool holding)
{
    pthread_mutex_lock(&self->lock);
    self->holding = holding;
    pthread_mutex_unlock(&self->lock);
}

void origin_hold(origin *self)
{
    set_holding(self, true);
}

void origin_admit(origin *self)
{
    set_holding(self, false);
}

void origin_release(origin *self)
{
    pthread_mutex_lock(&self->lock);
    self->holding = false;
    self->releases++;
    pthread_cond_broadcast(&self->released);
    pthread_mutex_unlock(&self->lock);
}
