#include "loop/task.h"

#include <stdlib.h>
#include <utlist.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/value.h"
#include "loop/order.h"

/* An id is a serial number above the number of a slot. Its top bit keeps it from being 0. */
#define SLOT_BITS 22
#define MAX_SLOTS (UINT32_C(1) << SLOT_BITS)
#define ID_MARK (UINT64_C(1) << 63)
#define FIRST_SLOTS 64

/* ---- Ids ---- */

static bool grow_slots(l1_loop *loop)
{
    uint32_t count = loop->slot_count != 0 ? 2 * loop->slot_count : FIRST_SLOTS;
    struct task_slot *grown =
        count <= MAX_SLOTS ? reallocarray(loop->slots, count, sizeof *grown) : NULL;
    if (grown == NULL)
        return false;
    for (uint32_t i = loop->slot_count; i < count; i++)
        grown[i] = (struct task_slot){.next_free = i + 1};
    loop->slots = grown;
    loop->slot_count = count;
    return true;
}

static void take_slot(l1_loop *loop, struct task *task)
{
    uint32_t number = loop->first_free;
    loop->first_free = loop->slots[number].next_free;
    loop->slots[number].task = task;
    task->id = ID_MARK | ++loop->serial << SLOT_BITS | number;
}

static void free_slot(l1_loop *loop, const struct task *task)
{
    uint32_t number = (uint32_t)(task->id % MAX_SLOTS);
    loop->slots[number] = (struct task_slot){.next_free = loop->first_free};
    loop->first_free = number;
}

bool l1_loop_cancel(l1_loop *loop, uint64_t id)
{
    if (l1_loop_pending(loop) == 0 || id % MAX_SLOTS >= loop->slot_count)
        return false;
    struct task *task = loop->slots[id % MAX_SLOTS].task;
    if (task == NULL || task->id != id || task->has_ended)
        return false;
    task_end(task, error_set(L1_ERR_CANCELLED, "the call was cancelled"));
    return true;
}

/* ---- Beginning ---- */

static void on_timer(struct timer *timer)
{
    struct task *task = CONTAINER_OF(timer, struct task, timer);
    if (task->is_awaiting)
        request_await(task->request, 0);
    else
        error_set(L1_ERR_TIMEOUT, "timed out %s",
                  task->claims_behind != 0 ? "behind an earlier write of the key; nothing was sent"
                                           : "before the call had ended; raise the timeout");
    if (task->is_awaiting && latch_is_open(&task->request->done))
        task_set_timer(task, clock_now() + MILLISECOND); /* its letter is on the way */
    else if (task->type->expire != NULL)
        task->type->expire(task);
    else
        task_end(task, L1_ERR_TIMEOUT);
}

static l1_status admit(const l1_loop *loop, const l1_call *given, l1_call *call, size_t memory)
{
    l1_status status = loop_use(loop);
    if (status == L1_OK)
        status =
            given != NULL ? copy_sized(call, sizeof *call, given, "l1_call") : refuse_null("call");
    if (status != L1_OK)
        return status;
    if (call->done == NULL)
        return error_set(L1_ERR_INVALID, "l1_call has no callback; start from L1_CALL_INIT");
    if (loop->pending >= loop->options.max_pending)
        return error_set(L1_ERR_LIMITED,
                         "%zu calls are pending on the loop; wait for some, or raise max_pending",
                         loop->pending);
    if (loop->memory != 0 && memory > excess_u64(loop->options.max_memory, loop->memory))
        return error_set(L1_ERR_LIMITED,
                         "the loop's calls take %zu bytes, and this one needs %zu; wait for some, "
                         "or raise its max_memory",
                         loop->memory, memory);
    return L1_OK;
}

static l1_bytes input_of(const struct task_plan *plan, size_t i)
{
    return i < plan->input_count ? plan->inputs[i] : plan->more_inputs[i - plan->input_count];
}

static void copy_inputs(struct task *task, const struct task_plan *plan)
{
    char *room = (char *)(task->inputs + task->input_count);
    for (size_t i = 0; i < task->input_count; i++) {
        l1_bytes input = input_of(plan, i);
        task->inputs[i] = (l1_bytes){room, input.len};
        room = bytes_put(room, input);
    }
}

void *task_new(l1_loop *loop, l1_call *call, const struct task_plan *plan)
{
    size_t size = plan->type->size + plan->extra_size;
    size_t input_count = plan->input_count + plan->more_count;
    size_t memory = size;
    for (size_t i = 0; i < input_count; i++)
        memory += sizeof(l1_bytes) + input_of(plan, i).len;
    l1_call checked;
    if (admit(loop, call, &checked, memory + plan->other_memory) != L1_OK)
        return NULL;
    bool has_slot = loop->first_free < loop->slot_count || grow_slots(loop);
    struct task *task = has_slot ? malloc(memory) : NULL;
    if (task == NULL) {
        error_no_memory();
        return NULL;
    }
    memset(task, 0, size);
    task->loop = loop;
    task->type = plan->type;
    task->memory = memory + plan->other_memory;
    task->holds = 1;
    task->done = checked.done;
    task->context = checked.context;
    task->inputs = (l1_bytes *)(void *)((char *)task + size);
    task->input_count = input_count;
    copy_inputs(task, plan);
    if (plan->type->has_value)
        task->result = (l1_result){.values = &task->value, .count = 1};
    task->began = clock_now();
    task->deadline =
        time_after(task->began, duration_option(checked.timeout_us, MICROSECOND, plan->timeout));
    task->timer.fire = on_timer;
    task_set_timer(task, task->deadline);
    take_slot(loop, task);
    if (checked.size >= offsetof(l1_call, id) + sizeof checked.id)
        call->id = task->id;
    loop->memory += task->memory;
    /* Otherwise a turn is due already, or under way. */
    if (loop->starting == NULL && loop->runs == 0)
        mailbox_ring(loop->mailbox);
    loop->pending++;
    return task;
}

void task_schedule(struct task *task)
{
    task->holds++;
    DL_APPEND2(task->loop->starting, task, prev_starting, next_starting);
    task->loop->starting_count++;
}

void tasks_start(l1_loop *loop)
{
    while (loop->starting != NULL) {
        struct batch batch = BATCH_INIT(batch);
        uint64_t now = clock_now();
        for (size_t i = 0; i < TASKS_PER_PACKET && loop->starting != NULL; i++) {
            struct task *task = loop->starting;
            DL_DELETE2(loop->starting, task, prev_starting, next_starting);
            loop->starting_count--;
            if (!task->has_ended || task->type->is_inevitable)
                task->type->start(task, now, &batch);
            task_release(task);
        }
        batch_send(&batch, DO_NOT_READ);
    }
}

/* ---- Waiting for Redis ---- */

static void on_wake(struct waiter *waiter)
{
    letter_post(&CONTAINER_OF(waiter, struct task, waiter)->letter);
}

static void on_answer(struct letter *letter)
{
    struct task *task = CONTAINER_OF(letter, struct task, letter);
    task->is_awaiting = false;
    if (!task->has_ended)
        task->type->resume(task);
    task_release(task);
}

void task_await(struct task *task, struct request *request)
{
    if (request == NULL) {
        task_end(task, error_status());
        return;
    }
    if (task->request != NULL)
        request_release(task->request);
    task->request = request;
    task->is_awaiting = true;
    task->holds++;
    task->waiter.wake = on_wake;
    task->letter.open = on_answer;
    mailbox_expect(task->loop->mailbox, &task->letter);
    if (!request_add_waiter(request, &task->waiter))
        letter_post(&task->letter);
}

/* ---- Ending ---- */

void task_end(struct task *task, l1_status status)
{
    l1_loop *loop = task->loop;
    if (task->has_ended)
        return;
    task->has_ended = true;
    task->result.status = status;
    task->error = status < 0 ? malloc(sizeof *task->error) : NULL;
    if (task->error != NULL)
        *task->error = *error_of_thread();
    if (status != L1_OK && task->value.status != status) {
        value_release(&task->value);
        value_set_status(&task->value, status);
    }
    timer_stop(&loop->timers, &task->timer);
    if (loop->ended == NULL && loop->runs == 0)
        mailbox_ring(loop->mailbox);
    DL_APPEND2(loop->ended, task, prev_ended, next_ended);
    loop->ended_count++;
    if (task->type->withdraw != NULL)
        task->type->withdraw(task);
}

/* All but its memory. */
static void dismantle(struct task *task)
{
    if (task->type->destroy != NULL)
        task->type->destroy(task);
    order_leave(task);
    if (task->request != NULL)
        request_release(task->request);
    free_slot(task->loop, task);
    task->loop->memory -= task->memory;
}

static void bury(struct letter *letter)
{
    free(CONTAINER_OF(letter, struct task, letter));
}

void task_release(struct task *task)
{
    task->holds--;
    /* A request cannot be told to forget a waiter, so then its letter frees the task. */
    bool is_orphan = task->holds == 1 && task->is_awaiting && task->loop->closing;
    if (task->holds != 0 && !is_orphan)
        return;
    dismantle(task);
    if (is_orphan)
        task->letter.open = bury;
    else
        free(task);
}

void task_discard(struct task *task)
{
    timer_stop(&task->loop->timers, &task->timer);
    task->loop->pending--;
    task_release(task);
}

/* The loop is done with the task before the callback runs, since that may close it. */
void tasks_report_one(l1_loop *loop)
{
    struct task *task = loop->ended;
    DL_DELETE2(loop->ended, task, prev_ended, next_ended);
    loop->ended_count--;
    loop->pending--;
    l1_done_fn done = task->done;
    void *context = task->context;
    l1_result result = task->result;
    l1_value value = task->value;
    struct error *error = task->error;
    void *array = task->type->has_value ? NULL : result.values;
    if (task->type->has_value)
        result.values = &value;
    task_release(task);

    if (error != NULL)
        error_raise(error);
    else if (result.status < 0)
        error_set(result.status, "the call failed, and memory ran out");
    free(error);
    done(context, &result);
    free(array);
}

void tasks_abandon_all(l1_loop *loop)
{
    struct error cause = *error_of_thread();
    for (uint32_t i = 0; i < loop->slot_count; i++) {
        struct task *task = loop->slots[i].task;
        if (task != NULL) {
            task->holds++;
            task_end(task, error_raise(&cause));
            task_release(task);
        }
    }
}
