#include "loop/order.h"

#include <stdlib.h>
#include <utlist.h>

#include "base/keyed.h"

struct line {
    UT_hash_handle hh;
    struct claim *claims;
    size_t obstacles; /* the claims that an invalidation must wait for */
    char key[];
};

struct claim {
    struct claim *prev, *next;
    struct line *line;
    struct task *task;
    bool is_waiting;
};

/* NULL if memory ran out. */
static struct line *line_for(l1_loop *loop, l1_bytes key)
{
    uint64_t hash = store_hash(&loop->cache->store, key);
    struct line *line = NULL;
    KEYED_FIND(loop->lines, key, hash, line);
    if (line != NULL)
        return line;
    line = malloc(sizeof *line + key.len);
    if (line == NULL)
        return NULL;
    line->claims = NULL;
    line->obstacles = 0;
    memcpy(line->key, key.data, key.len);
    KEYED_ADD(loop->lines, line->key, key.len, hash, line);
    if (KEYED_WAS_ADDED(line))
        return line;
    free(line);
    return NULL;
}

/*
 * An invalidation goes ahead of writes to the origin, since a store callback may hang, and the
 * cache agrees with the origin in either order (G7).
 */
static bool is_obstacle(const struct claim *claim)
{
    return !claim->task->writes_origin && (!claim->task->type->is_inevitable || claim->is_waiting);
}

static bool goes_first(const struct task *task, const struct line *line)
{
    return task->type->is_inevitable ? line->obstacles == 0 : line->claims == NULL;
}

static bool claim_all(struct task *task, const l1_bytes *keys, size_t count, size_t step)
{
    task->claims = malloc(count * sizeof *task->claims);
    for (size_t i = 0; i < count; i++) {
        struct line *line = task->claims != NULL ? line_for(task->loop, keys[i * step]) : NULL;
        if (line == NULL)
            return false;
        /* A key that it names twice would wait for itself. */
        if (line->claims != NULL &&
            (line->claims->task == task || line->claims->prev->task == task))
            continue;
        struct claim *claim = &task->claims[task->claim_count++];
        *claim = (struct claim){.line = line, .task = task, .is_waiting = !goes_first(task, line)};
        task->claims_behind += claim->is_waiting;
        line->obstacles += is_obstacle(claim);
        if (claim->is_waiting)
            DL_APPEND(line->claims, claim);
        else
            DL_PREPEND(line->claims, claim);
    }
    return true;
}

l1_status order_enter(struct task *task, const l1_bytes *keys, size_t count, size_t step)
{
    if (count != 0 && !claim_all(task, keys, count, step)) {
        task_discard(task);
        return error_no_memory();
    }
    if (task->claims_behind == 0)
        task_schedule(task);
    else
        task->holds += task->type->is_inevitable;
    return L1_PENDING;
}

static void advance(struct task *task)
{
    if (--task->claims_behind != 0)
        return;
    task_schedule(task);
    task->holds -= task->type->is_inevitable;
}

void order_leave(struct task *task)
{
    if (task->claims == NULL)
        return;
    for (struct claim *claim = task->claims; claim < task->claims + task->claim_count; claim++) {
        struct line *line = claim->line;
        DL_DELETE(line->claims, claim);
        line->obstacles -= is_obstacle(claim);
        if (line->claims == NULL) {
            ASSUME(task->loop->lines != NULL);
            HASH_DELETE(hh, task->loop->lines, line);
            free(line);
        } else if (line->claims->is_waiting) {
            line->obstacles -= is_obstacle(line->claims);
            line->claims->is_waiting = false;
            line->obstacles += is_obstacle(line->claims);
            advance(line->claims->task);
        }
    }
    free(task->claims);
}
