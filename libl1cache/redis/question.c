#include "redis/question.h"

#include "base/clock.h"
#include "redis/refusal.h"
#include "redis/sentinel_view.h"

struct question {
    struct request request;
    struct hub *hub;
    struct asking asking;
    atomic_bool answered;
    struct view view;
    struct sentinel_reading sentinel;
};

static struct question *question_of(struct request *request)
{
    return CONTAINER_OF(request, struct question, request);
}

static void on_nodes(struct request *request, unsigned command, const struct reply_part *part)
{
    (void)command;
    struct question *question = question_of(request);
    if (part->depth != 0)
        return;
    struct error error;
    if (part->type != REPLY_STRING)
        request_refuse(request, part, "CLUSTER NODES", NULL);
    else if (view_of_cluster(&question->view, part->bytes, &question->asking, &error) != L1_OK)
        request_fail(request, &error);
}

static void on_master(struct request *request, unsigned command, const struct reply_part *part)
{
    struct question *question = question_of(request);
    struct error error;
    if (request->status == L1_OK &&
        sentinel_view_read(&question->sentinel, command, part, &question->view, &error) != L1_OK)
        request_fail(request, &error);
}

static void on_complete(struct request *request)
{
    /* Release pairs with question_answer. The latch would open only after the wake-up. */
    atomic_store_explicit(&question_of(request)->answered, true, memory_order_release);
    poller_wake(&question_of(request)->hub->poller);
}

static void on_destroy(struct request *request)
{
    view_clear(&question_of(request)->view);
}

/* Neither is repeatable: the next connection may be to another server, and the round long over. */
static struct question *question_new(const struct connection *connection)
{
    static const struct request_type of_cluster = {.size = sizeof(struct question),
                                                   .reply = on_nodes,
                                                   .complete = on_complete,
                                                   .destroy = on_destroy};
    static const struct request_type of_sentinel = {.size = sizeof(struct question),
                                                    .reply = on_master,
                                                    .complete = on_complete,
                                                    .destroy = on_destroy};
    if (connection->purpose != FOR_SENTINEL)
        return request_new(&of_cluster, &COMMAND(WORD("CLUSTER"), WORD("NODES")), 1, clock_now());
    /* During a failover the first still has the old address. The second has no epoch. */
    l1_bytes service = l1_str(connection->hub->settings->url.service);
    const struct command commands[] = {
        COMMAND(WORD("SENTINEL"), WORD("MASTER"), service),
        COMMAND(WORD("SENTINEL"), WORD("GET-MASTER-ADDR-BY-NAME"), service),
    };
    struct question *question =
        request_new(&of_sentinel, commands, COUNT_OF(commands), clock_now());
    if (question != NULL)
        question->sentinel.service = service;
    return question;
}

struct question *question_ask(struct connection *connection)
{
    struct question *question = question_new(connection);
    if (question == NULL)
        return NULL;
    question->hub = connection->hub;
    /* Whoever reached the cluster by a name can look up the names that its nodes announce. */
    const struct address *seed = connection->hub->settings->url.hosts;
    question->asking = (struct asking){
        .witness = connection->address,
        .knows_witness = connection->purpose == FOR_TRACKING,
        .prefers_names = seed->port != 0 && !host_is_numeric(seed->host),
    };
    connection_submit_one(connection, &question->request, DO_NOT_READ);
    return question;
}

l1_status question_answer(struct question *question, struct view *view, struct error *error)
{
    /* Acquire pairs with on_complete. */
    if (!atomic_load_explicit(&question->answered, memory_order_acquire))
        return L1_NOT_CACHED;
    struct request *request = &question->request;
    struct phrase witness = address_phrase(&question->asking.witness);
    const char *cause = request->error != NULL ? request->error->message : "out of memory";
    const char *doubt = strstr(cause, WRITE_IS_IN_DOUBT);
    if (doubt != NULL)
        return error_format(error, request->status, "%.*s", (int)(doubt - cause), cause);
    /* It times out only by being left over from a connection that was lost. */
    if (request->status == L1_ERR_TIMEOUT ||
        (request->status == L1_ERR_UNAVAILABLE && request->replies < request->commands))
        return error_format(error, L1_ERR_UNAVAILABLE, "lost the connection to %s: %s",
                            witness.text, cause);
    if (request->status < 0)
        return error_format(error, request->status, "%s", cause);
    if (question->view.primary_count == 0)
        return error_format(error, L1_ERR_SERVER, "%s names no primary", witness.text);
    *view = question->view;
    question->view = (struct view){0};
    return L1_OK;
}

void question_release(struct question *question)
{
    if (question != NULL)
        request_release(&question->request);
}
