#include "source/second_delete.h"

#include <utlist.h>

#include "base/bytes.h"
#include "source/invalidate.h"
#include "source/outage.h"

#define MAX_WAITING 1000000
#define MAX_WAITING_BYTES (256 * MIB)

struct second_delete {
    struct second_delete *prev, *next;
    uint64_t due;
    enum target target;
    size_t len;
    char bytes[];
};

/* With the source's lock held. */
static l1_status add(l1_source *source, enum target target, l1_bytes name, uint64_t due)
{
    struct second_deletes *deletes = &source->second_deletes;
    if (deletes->count >= MAX_WAITING || deletes->bytes >= MAX_WAITING_BYTES)
        return error_set(L1_ERR_LIMITED,
                         "too many second deletes of source \"%s\" are waiting, so some of these "
                         "get none; lower double_delete_ms",
                         source->name);
    struct second_delete *added = malloc(sizeof *added + name.len);
    if (added == NULL)
        return error_no_memory();
    *added = (struct second_delete){.due = due, .target = target, .len = name.len};
    bytes_put(added->bytes, name);
    if (deletes->queue == NULL)
        pthread_cond_signal(&deletes->changed);
    DL_APPEND(deletes->queue, added);
    deletes->count++;
    deletes->bytes += name.len;
    return L1_OK;
}

l1_status second_deletes_add(l1_source *source, enum target target, const l1_bytes *names,
                             size_t count)
{
    if (source->origin_lag == 0)
        return L1_OK;
    l1_status status = L1_OK;
    pthread_mutex_lock(&source->lock);
    uint64_t due = clock_now() + source->origin_lag;
    for (size_t i = 0; i < count && status == L1_OK; i++)
        status = add(source, target, names[i], due);
    pthread_mutex_unlock(&source->lock);
    return status;
}

static void drop_first(struct second_deletes *deletes)
{
    struct second_delete *first = deletes->queue;
    DL_DELETE(deletes->queue, first);
    deletes->count--;
    deletes->bytes -= first->len;
    free(first);
}

void second_deletes_drop(struct second_deletes *deletes)
{
    while (deletes->count != 0)
        drop_first(deletes);
}

/* A close does not wait for those that would fall due after its deadline. */
static uint64_t due_time(const l1_source *source, const struct second_delete *queued)
{
    return source->second_deletes.stopping && queued->due > source->close_by ? 0 : queued->due;
}

/* Keys are retried like any invalidation. A group that fails waits for another turn. */
static void carry_out(l1_source *source, enum target target, const l1_bytes *names, size_t count,
                      bool stopping)
{
    uint64_t deadline = source_last_moment(source);
    if (target == TARGET_KEY) {
        invalidate_until_landed(source, names, count, INVALIDATE_KEYS,
                                outage_deadline(source, deadline));
        return;
    }
    l1_status status = group_invalidate(source, target, names[0], deadline);
    if (status != L1_OK)
        source_warn(source, "the second delete of a prefix or tag failed");
    if (!status_is_outage(status) || stopping)
        return;
    pthread_mutex_lock(&source->lock);
    add(source, target, names[0],
        clock_now() + max_u64(source->origin_lag, OUTAGE_REVIEW_INTERVAL));
    pthread_mutex_unlock(&source->lock);
}

/* Only this thread removes any, so their bytes stay valid without the lock. */
void *second_deletes_run(void *source)
{
    l1_source *owner = source;
    struct second_deletes *deletes = &owner->second_deletes;
    pthread_mutex_lock(&owner->lock);
    while (deletes->queue != NULL || !deletes->stopping) {
        uint64_t now = clock_now();
        const struct second_delete *next = deletes->queue;
        uint64_t due = next != NULL ? due_time(owner, next) : NEVER;
        if (next == NULL || now < due) {
            condition_wait(&deletes->changed, &owner->lock, due);
            continue;
        }
        enum target target = next->target;
        l1_bytes names[REQUESTS_AT_ONCE];
        size_t count = 0;
        do {
            names[count++] = (l1_bytes){next->bytes, next->len};
            next = next->next;
        } while (next != NULL && target == TARGET_KEY && next->target == TARGET_KEY &&
                 due_time(owner, next) <= now && count < REQUESTS_AT_ONCE);
        bool stopping = deletes->stopping;
        pthread_mutex_unlock(&owner->lock);
        carry_out(owner, target, names, count, stopping);
        pthread_mutex_lock(&owner->lock);
        while (count-- > 0)
            drop_first(deletes);
    }
    pthread_mutex_unlock(&owner->lock);
    return NULL;
}

void second_deletes_stop(l1_source *source)
{
    pthread_mutex_lock(&source->lock);
    source->second_deletes.stopping = true;
    pthread_cond_signal(&source->second_deletes.changed);
    pthread_mutex_unlock(&source->lock);
}
