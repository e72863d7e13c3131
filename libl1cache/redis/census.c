#include "redis/census.h"

#include "base/clock.h"
#include "base/random.h"

#define ROUNDS_PER_STALENESS 2
#define MAX_INTERVAL (5 * SECOND)
/* While a primary is down or requests are held up. */
#define URGENT_INTERVAL (200 * MILLISECOND)
/* After a redirection or a Sentinel's announcement. */
#define SUSPICIOUS_INTERVAL (20 * MILLISECOND)

/* After this part of the interval, a round asks everyone and no longer waits for stragglers. */
#define GRACE_PART 4
#define MIN_GRACE (20 * MILLISECOND)
#define MIN_PATIENCE (750 * MILLISECOND)

/* A tick this late means that the process was paused, which is not the witnesses' fault. */
#define OVERSLEPT (250 * MILLISECOND)

/* An older epoch that is all there is for this long comes from servers that were set up anew. */
#define EPOCH_MEMORY (3 * SECOND)

#define CLUSTER_WITNESSES 2

static const struct error no_room = {L1_ERR_NO_MEMORY, "out of memory for a primary's connections"};

void census_init(struct census *census, struct hub *hub, struct roster *roster)
{
    census->hub = hub;
    census->roster = roster;
    census->interval = min_u64(hub->settings->max_staleness / ROUNDS_PER_STALENESS, MAX_INTERVAL);
    /* So that a fleet spreads its questions over the nodes. */
    census->turn = thread_random_up_to(UINT16_MAX);
    mutex_init(&census->lock);
    condition_init(&census->changed);
}

void census_destroy(struct census *census)
{
    scouts_destroy(&census->scouts);
    for (size_t i = 0; i < COUNT_OF(census->witnesses); i++)
        question_release(census->witnesses[i].question);
    view_clear(&census->round.best);
    view_clear(&census->view);
    pthread_cond_destroy(&census->changed);
    pthread_mutex_destroy(&census->lock);
}

static bool is_cluster(const struct census *census)
{
    return census->hub->deployment == DEPLOYMENT_CLUSTER;
}

/* ---- Witnesses ---- */

static size_t witness_count(const struct census *census)
{
    return census->scouts.count + (is_cluster(census) ? census->roster->count : 0);
}

/* NULL for one that is not in use. */
static struct connection *connection_of(struct census *census, size_t witness)
{
    if (witness < census->scouts.count) {
        struct connection *scout = &census->scouts.connections[witness];
        return connection_state(scout) != CONNECTION_CLOSED && !scout->closing ? scout : NULL;
    }
    struct node *node = census->roster->nodes[witness - census->scouts.count];
    return node->slot_count != 0 ? &node->tracking : NULL;
}

/* One that needs a person says more than one that may pass. */
static void note_failure(struct census_round *round, const struct error *failure)
{
    if (round->failure.status == L1_OK ||
        (round->failure.status == L1_ERR_UNAVAILABLE && failure->status != L1_ERR_UNAVAILABLE))
        round->failure = *failure;
}

static bool is_better(const struct census *census, const struct view *view, bool is_behind)
{
    const struct census_round *round = &census->round;
    if (round->best.owners == NULL || is_behind != round->is_behind)
        return round->best.owners == NULL || !is_behind;
    /* At one epoch, a change wins: leaving a node costs entries, and staying may be wrong. */
    return view->epoch > round->best.epoch ||
           (view->epoch == round->best.epoch && is_cluster(census) &&
            roster_matches(census->roster, &round->best));
}

static void consider(struct census *census, struct view *view)
{
    struct census_round *round = &census->round;
    bool is_behind = view_is_behind(view, &census->view);
    if (is_better(census, view, is_behind)) {
        view_clear(&round->best);
        round->best = *view;
        round->is_behind = is_behind;
    } else {
        view_clear(view);
    }
}

static void hear(struct census *census, struct view *view)
{
    struct census_round *round = &census->round;
    /* One node may have been reached at two addresses. */
    if (round->heard == 0 || !is_cluster(census) || view->witness != round->first_witness)
        round->heard++;
    if (round->heard == 1)
        round->first_witness = view->witness;
    consider(census, view);
}

/* It vouches for nothing, but a witness that is always too slow may be the only one who knows. */
static void hear_late(struct census *census, struct view *view)
{
    if (view->epoch > census->view.epoch && census->view.owners != NULL) {
        consider(census, view);
        hub_suspect(census->hub);
    } else {
        view_clear(view);
    }
}

static void collect_answers(struct census *census)
{
    struct census_round *round = &census->round;
    for (size_t i = 0; i < witness_count(census); i++) {
        struct witness *witness = &census->witnesses[i];
        struct view view = {0};
        struct error failure;
        l1_status status = witness->question != NULL
                               ? question_answer(witness->question, &view, &failure)
                               : L1_NOT_CACHED;
        if (status == L1_NOT_CACHED)
            continue;
        question_release(witness->question);
        witness->question = NULL;
        if (!round->open || witness->round != round->number)
            hear_late(census, &view);
        else if (status == L1_OK)
            hear(census, &view);
        else
            note_failure(round, &failure);
    }
}

struct progress {
    size_t awaited; /* asked in this round, and yet to answer */
    size_t hopeful; /* cannot be asked yet, but have not failed */
};

/* Asks until `most` have been in this round. */
static struct progress ask(struct census *census, size_t most)
{
    struct census_round *round = &census->round;
    struct progress progress = {0};
    size_t count = witness_count(census);
    size_t first = census->turn;
    for (size_t i = 0; i < count; i++) {
        struct witness *witness = &census->witnesses[(first + i) % count];
        struct connection *connection = connection_of(census, (first + i) % count);
        struct error failure;
        if (connection == NULL)
            continue;
        if (witness->round != round->number && witness->question == NULL && round->asked < most &&
            connection_is_ready(connection)) {
            *witness = (struct witness){question_ask(connection), round->number};
            if (witness->question == NULL)
                note_failure(round, error_of_thread());
            round->asked++;
            census->turn = first + i + 1;
        }
        if (witness->round == round->number)
            progress.awaited += witness->question != NULL;
        else if (connection_attempt(connection, &failure) == L1_OK)
            progress.hopeful++;
        else
            note_failure(round, &failure);
    }
    return progress;
}

struct headcount {
    size_t primaries, ready;
    size_t unfailed; /* ready, or at their first attempt */
};

static struct headcount count_primaries(const struct roster *roster)
{
    struct headcount count = {0};
    for (size_t i = 0; i < roster->count; i++) {
        struct node *node = roster->nodes[i];
        if (node->slot_count == 0)
            continue;
        count.primaries++;
        count.ready += connection_is_ready(&node->tracking);
        count.unfailed += connection_attempt(&node->tracking, NULL) == L1_OK;
    }
    return count;
}

/* ---- The end of a round ---- */

static void close_round(struct census *census, const struct error *trouble)
{
    struct census_round *round = &census->round;
    round->open = false;
    view_clear(&round->best);
    struct log *log = census->hub->settings->log;
    pthread_mutex_lock(&census->lock);
    if (trouble->status != census->trouble.status && trouble->status == L1_OK)
        log_line(log, L1_LOG_INFO, "it is known again which Redis is primary");
    else if (trouble->status != census->trouble.status)
        log_line(log, trouble->status == L1_ERR_UNAVAILABLE ? L1_LOG_WARNING : L1_LOG_ERROR, "%s",
                 trouble->message);
    census->trouble = *trouble;
    census->troubled = trouble->status != L1_OK;
    census->settled = census->hub->vouched;
    pthread_cond_broadcast(&census->changed);
    pthread_mutex_unlock(&census->lock);
}

static void fail_round(struct census *census)
{
    const struct error *cause = &census->round.failure;
    struct error trouble;
    error_format(&trouble, cause->status != L1_OK ? cause->status : L1_ERR_UNAVAILABLE,
                 "cannot confirm with %s which Redis is primary: %s",
                 is_cluster(census) ? "the cluster" : "the Sentinels",
                 cause->status != L1_OK ? cause->message : "no reply");
    close_round(census, &trouble);
}

/* Going back to an older epoch's primary would undo a failover. */
static bool is_outdated(struct census *census, uint64_t now)
{
    if (!census->round.is_behind)
        return false;
    if (census->outdated_since == 0)
        census->outdated_since = now;
    note_failure(&census->round,
                 &(struct error){L1_ERR_UNAVAILABLE, "those that answer have missed a failover"});
    return now < census->outdated_since + EPOCH_MEMORY;
}

static void conclude(struct census *census)
{
    struct census_round *round = &census->round;
    struct roster *roster = census->roster;
    bool is_whole = roster_adopt(roster, &round->best, &census->view);
    view_clear(&census->view);
    census->view = round->best;
    round->best = (struct view){0};
    census->outdated_since = 0;
    if (!is_whole) {
        close_round(census, &no_room);
        return;
    }
    census->hub->vouched = round->started;
    for (size_t i = 0; i < roster->count; i++) {
        if (roster->nodes[i]->slot_count != 0)
            node_confirm(roster->nodes[i]);
    }
    close_round(census, &(struct error){.status = L1_OK});
}

/* ---- Rounds ---- */

static uint64_t continue_round(struct census *census, uint64_t now)
{
    struct census_round *round = &census->round;
    uint64_t grace_ends = round->started + max_u64(census->interval / GRACE_PART, MIN_GRACE);
    uint64_t timeout = census->hub->settings->timeout;
    uint64_t patience_ends =
        round->started + max_u64(min_u64(timeout / 4 * 3, MAX_INTERVAL), MIN_PATIENCE);
    bool may_vouch = round->heard != 0 && !is_outdated(census, now);
    /* With the first view come the primaries, of which one can be the second witness. */
    if (may_vouch && census->hub->vouched == 0 && is_cluster(census) &&
        !roster_adopt(census->roster, &round->best, &census->view))
        note_failure(round, &no_room);
    if (is_cluster(census))
        may_vouch =
            may_vouch && round->heard >= min_u64(round->best.primary_count, CLUSTER_WITNESSES);

    bool asks_few = census->view.primary_count > 1 && (may_vouch || now < grace_ends);
    struct progress progress = ask(census, asks_few ? CLUSTER_WITNESSES : SIZE_MAX);
    if (asks_few && !may_vouch && progress.awaited == 0)
        progress = ask(census, SIZE_MAX);
    bool hears_all = census->view.primary_count == 1 || !is_cluster(census);
    size_t stragglers = progress.awaited + (hears_all ? progress.hopeful : 0);
    if (may_vouch && (stragglers == 0 || now >= grace_ends))
        conclude(census);
    else if (progress.awaited + progress.hopeful == 0 || now >= patience_ends)
        fail_round(census);
    else
        return now < grace_ends ? min_u64(grace_ends, patience_ends) : patience_ends;
    return now;
}

static uint64_t next_round_at(struct census *census, bool urgent)
{
    uint64_t latest = census->round.started;
    pthread_mutex_lock(&census->lock);
    bool wanted = census->wanted > latest;
    pthread_mutex_unlock(&census->lock);
    if (latest == 0 || (wanted && !census->troubled))
        return 0;
    uint64_t interval = census->interval;
    if (urgent || census->troubled)
        interval = min_u64(interval, URGENT_INTERVAL);
    if (wanted || census->hub->suspicious)
        interval = min_u64(interval, SUSPICIOUS_INTERVAL);
    return latest + interval;
}

static void open_round(struct census *census)
{
    struct census_round *round = &census->round;
    census->hub->suspicious = false;
    *round = (struct census_round){.number = round->number + 1,
                                   .started = clock_now(),
                                   .open = true,
                                   .best = round->best,
                                   .is_behind = round->is_behind};
}

uint64_t census_tick(struct census *census, uint64_t now, bool urgent)
{
    struct headcount count = count_primaries(census->roster);
    if (is_cluster(census) && (count.unfailed < CLUSTER_WITNESSES || census->troubled))
        scouts_send_out(&census->scouts, census->roster, &census->view);
    else if (is_cluster(census) && !census->round.open)
        scouts_recall(&census->scouts);

    if (census->round.open && now > time_after(census->due, OVERSLEPT)) {
        view_clear(&census->round.best);
        open_round(census);
    }
    collect_answers(census);
    if (!census->round.open)
        census->due = next_round_at(census, urgent || count.ready < count.primaries);
    if (!census->round.open && now >= census->due)
        open_round(census);
    if (census->round.open)
        census->due = continue_round(census, now);
    return min_u64(census->due, scouts_tick(&census->scouts, now));
}

/* ---- For callers ---- */

void census_request(struct census *census, uint64_t instant)
{
    pthread_mutex_lock(&census->lock);
    census->wanted = max_u64(census->wanted, instant);
    pthread_mutex_unlock(&census->lock);
    poller_wake(&census->hub->poller);
}

l1_status census_await(struct census *census, uint64_t instant, uint64_t deadline, bool patient)
{
    pthread_mutex_lock(&census->lock);
    for (bool in_time = true; census->settled < instant && in_time;) {
        if (census->troubled && !(patient && census->trouble.status == L1_ERR_UNAVAILABLE))
            break;
        in_time = condition_wait(&census->changed, &census->lock, deadline);
    }
    l1_status status = L1_OK;
    if (census->settled < instant && census->troubled)
        status = error_raise(&census->trouble);
    else if (census->settled < instant)
        status = error_set(L1_ERR_TIMEOUT, "timed out waiting for word of which Redis is primary; "
                                           "check the servers in the URL, or raise the timeout");
    pthread_mutex_unlock(&census->lock);
    return status;
}

l1_status census_trouble(struct census *census, struct error *cause)
{
    pthread_mutex_lock(&census->lock);
    l1_status status = census->trouble.status;
    if (status != L1_OK)
        *cause = census->trouble;
    pthread_mutex_unlock(&census->lock);
    return status;
}
