#include "redis/request.h"

#include <stdlib.h>

l1_bytes decimal_of(uint64_t number, struct decimal *storage)
{
    char *end = storage->digits + sizeof storage->digits;
    char *start = end;
    do {
        *--start = (char)('0' + number % 10);
        number /= 10;
    } while (number != 0);
    return (l1_bytes){start, (size_t)(end - start)};
}

l1_bytes signed_decimal_of(int64_t number, struct decimal *storage)
{
    l1_bytes digits = decimal_of(number < 0 ? -(uint64_t)number : (uint64_t)number, storage);
    if (number >= 0)
        return digits;
    char *sign = storage->digits + sizeof storage->digits - digits.len - 1;
    *sign = '-';
    return (l1_bytes){sign, digits.len + 1};
}

/* ---- The wire format: an array of bulk strings, so that any bytes stay data ---- */

static size_t header_len(size_t number)
{
    size_t len = sizeof "$0\r\n" - 1;
    for (; number >= 10; number /= 10)
        len++;
    return len;
}

static char *put_line(char *out, l1_bytes bytes)
{
    if (bytes.len != 0)
        memcpy(out, bytes.data, bytes.len);
    out += bytes.len;
    *out++ = '\r';
    *out++ = '\n';
    return out;
}

static char *put_header(char *out, char kind, size_t number)
{
    struct decimal storage;
    *out = kind;
    return put_line(out + 1, decimal_of(number, &storage));
}

/* Of a command up to its first `arguments`. */
static size_t command_len(const struct command *command, size_t arguments)
{
    size_t len = header_len(command->count);
    for (size_t i = 0; i < arguments; i++)
        len += header_len(command->arguments[i].len) + command->arguments[i].len + 2;
    return len;
}

static size_t commands_len(const struct command *commands, size_t count)
{
    size_t len = 0;
    for (size_t i = 0; i < count; i++)
        len += command_len(&commands[i], commands[i].count);
    return len;
}

static struct request *allocate(const struct request_type *type, size_t wire_len, size_t commands,
                                uint64_t deadline)
{
    struct request *request = malloc(type->size + wire_len);
    if (request == NULL) {
        error_no_memory();
        return NULL;
    }
    memset(request, 0, type->size);
    atomic_init(&request->references, 1);
    request->type = type;
    request->deadline = deadline;
    request->wire = (char *)request + type->size;
    request->wire_len = wire_len;
    request->commands = (uint16_t)commands;
    return request;
}

void *request_new(const struct request_type *type, const struct command *commands, size_t count,
                  uint64_t deadline)
{
    struct request *request = allocate(type, commands_len(commands, count), count, deadline);
    if (request == NULL)
        return NULL;
    char *out = request->wire;
    for (const struct command *command = commands; command < commands + count; command++) {
        out = put_header(out, '*', command->count);
        for (size_t i = 0; i < command->count; i++)
            out = put_line(put_header(out, '$', command->arguments[i].len), command->arguments[i]);
    }
    return request;
}

void *request_from_wire(const struct request_type *type, const l1_bytes *pieces, size_t count,
                        size_t commands, uint64_t deadline)
{
    size_t len = 0;
    for (size_t i = 0; i < count; i++)
        len += pieces[i].len;
    struct request *request = allocate(type, count > 1 ? len : 0, commands, deadline);
    if (request == NULL)
        return NULL;
    request->wire_len = len;
    char *out = request->wire;
    for (size_t i = 0; i < count && count > 1; i++)
        out = mempcpy(out, pieces[i].data, pieces[i].len);
    if (count == 1)
        memcpy(&request->wire, &pieces->data, sizeof request->wire);
    return request;
}

/* Reads the number in a header of our own making, and steps over it. */
static size_t take_header(const char **at)
{
    size_t number = 0;
    const char *digit = *at + 1;
    for (; *digit != '\r'; digit++)
        number = 10 * number + (size_t)(*digit - '0');
    *at = digit + 2;
    return number;
}

l1_bytes request_command(const struct request *request, unsigned command)
{
    const char *start = NULL;
    const char *end = request->wire;
    for (unsigned i = 0; i <= command; i++) {
        start = end;
        for (size_t arguments = take_header(&end); arguments > 0; arguments--) {
            size_t len = take_header(&end);
            end += len + 2;
        }
    }
    return (l1_bytes){start, (size_t)(end - start)};
}

void request_last_words(const struct request *request, size_t first, size_t count, l1_bytes *words)
{
    const char *at = request_command(request, request->commands - 1U).data;
    take_header(&at);
    for (size_t i = 0; i < first + count; i++) {
        size_t len = take_header(&at);
        if (i >= first)
            words[i - first] = (l1_bytes){at, len};
        at += len + 2;
    }
}

l1_bytes request_argument(const struct request *request, const struct command *commands,
                          size_t command, size_t argument)
{
    size_t len = commands[command].arguments[argument].len;
    size_t offset = commands_len(commands, command) + command_len(&commands[command], argument);
    return (l1_bytes){request->wire + offset + header_len(len), len};
}

/* ---- Life ---- */

struct request *request_retain(struct request *request)
{
    /* Relaxed: the caller already has a reference, or the lock that guards one. */
    atomic_fetch_add_explicit(&request->references, 1, memory_order_relaxed);
    return request;
}

void request_release(struct request *request)
{
    /* Release and acquire: every holder's use comes before the last one frees it. */
    if (atomic_fetch_sub_explicit(&request->references, 1, memory_order_acq_rel) != 1)
        return;
    if (request->type->destroy != NULL)
        request->type->destroy(request);
    free(request->error);
    free(request);
}

void request_fail(struct request *request, const struct error *error)
{
    if (request->status < 0)
        return;
    request->status = error->status;
    request->error = malloc(sizeof *error);
    if (request->error != NULL)
        *request->error = *error;
}

void request_rewind(struct request *request)
{
    free(request->error);
    request->error = NULL;
    request->status = L1_OK;
    request->replies = 0;
    request->ends_packet = false;
}

void request_complete(struct request *request)
{
    if (request->type->complete != NULL)
        request->type->complete(request);
}

/* Closes a list of waiters. */
static struct waiter no_more;

void request_announce(struct request *request)
{
    latch_open(&request->done);
    /* Acquire takes the waiters whole. Release shows the open latch to one that comes too late. */
    struct waiter *waiter =
        atomic_exchange_explicit(&request->waiters, &no_more, memory_order_acq_rel);
    for (struct waiter *next; waiter != NULL; waiter = next) {
        next = waiter->next;
        waiter->wake(waiter);
    }
    request_release(request);
}

bool request_add_waiter(struct request *request, struct waiter *waiter)
{
    /* Both orderings pair with request_announce. */
    struct waiter *first = atomic_load_explicit(&request->waiters, memory_order_acquire);
    while (first != &no_more) {
        waiter->next = first;
        if (atomic_compare_exchange_weak_explicit(&request->waiters, &first, waiter,
                                                  memory_order_acq_rel, memory_order_acquire))
            return true;
    }
    return false;
}
