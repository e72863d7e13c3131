#include "source/replicas.h"

#include "source/source.h"

#define LONGEST_WAIT_MS "50"

/*
 * With the source's lock held, which it lets go of meanwhile. WAIT covers the writes of its own
 * connection. A tick of the backlog's clock comes first, so that it follows the backlog's slot.
 */
static l1_status run_round(l1_source *source, uint64_t deadline)
{
    struct replicas *replicas = &source->replicas;
    uint64_t round = ++replicas->rounds;
    replicas->in_round = true;
    pthread_mutex_unlock(&source->lock);

    struct decimal wanted;
    const struct command commands[] = {
        COMMAND(WORD("HINCRBY"), source->backlog.keys[BACKLOG_RECORDS], WORD("clock"), WORD("1")),
        COMMAND(WORD("WAIT"), decimal_of(source->options.min_replicas, &wanted),
                WORD(LONGEST_WAIT_MS))};
    struct query *reply = NULL;
    l1_status status = query_run(source->cache, backlog_slot(source), commands, COUNT_OF(commands),
                                 "WAIT", deadline, &reply);

    pthread_mutex_lock(&source->lock);
    if (status == L1_OK && query_number(reply, 1) >= source->options.min_replicas) {
        replicas->confirmed_round = round;
        replicas->session = reply->request.session;
    }
    query_release(reply);
    replicas->in_round = false;
    pthread_cond_broadcast(&replicas->round_ended);
    return status;
}

l1_status replicas_confirm(l1_source *source, uint64_t session, uint64_t deadline)
{
    struct replicas *replicas = &source->replicas;
    l1_status status = L1_OK;
    pthread_mutex_lock(&source->lock);
    uint64_t needed = replicas->rounds + 1;
    while (status == L1_OK && replicas->confirmed_round < needed && clock_now() < deadline) {
        if (replicas->in_round)
            condition_wait(&replicas->round_ended, &source->lock, deadline);
        else
            status = run_round(source, deadline);
    }
    bool confirmed = replicas->confirmed_round >= needed;
    bool is_same_server = replicas->session == session;
    pthread_mutex_unlock(&source->lock);

    if (confirmed && is_same_server)
        return L1_OK;
    if (confirmed)
        return error_set(L1_ERR_UNAVAILABLE, "the connection changed just after Redis took the "
                                             "write, which may or may not have survived");
    if (status == L1_OK || status == L1_ERR_TIMEOUT)
        return error_set(L1_ERR_TIMEOUT,
                         "the primary has the write, and it will be flushed, but fewer than %u "
                         "replicas confirmed it in time; check them, or lower min_replicas",
                         source->options.min_replicas);
    /* Any other status would tell the caller that the write did not take place. */
    return error_set(L1_ERR_UNAVAILABLE,
                     "the primary has the write, but no replica confirmed it: %s", error_last());
}
