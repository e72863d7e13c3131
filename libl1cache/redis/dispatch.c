#include "redis/dispatch.h"

#include "base/clock.h"

/* Redirections in a row that are followed at once. More mean that the nodes disagree. */
#define PROMPT_DETOURS 8
#define FIRST_PAUSE (2 * MILLISECOND)
#define MAX_PAUSE (64 * MILLISECOND)
#define MIN_REVIEW_INTERVAL (2 * MILLISECOND)

/* A request gives up just before its caller would, so that the caller learns the cause. */
#define NOTICE (20 * MILLISECOND)
#define PATIENCE_WITHOUT_DEADLINE (60 * SECOND)

void dispatch_init(struct dispatch *dispatch, struct census *census)
{
    dispatch->hub = census->hub;
    dispatch->roster = census->roster;
    dispatch->census = census;
    mutex_init(&dispatch->lock);
    CK_STAILQ_INIT(&dispatch->halted);
    CK_STAILQ_INIT(&dispatch->waiting);
}

bool dispatch_is_open(struct dispatch *dispatch, uint64_t began)
{
    const struct hub *hub = dispatch->hub;
    uint64_t vouched = hub->vouched;
    if (vouched == 0)
        return hub->deployment == DEPLOYMENT_UNKNOWN;
    return began <= time_after(vouched, hub->settings->max_staleness) ||
           (hub->settings->trusts_last_primary && dispatch->census->troubled);
}

size_t dispatch_backlog(struct dispatch *dispatch)
{
    pthread_mutex_lock(&dispatch->lock);
    size_t held = dispatch->held;
    pthread_mutex_unlock(&dispatch->lock);
    return held;
}

/* ---- Sending ---- */

static struct connection *via(const struct request *request)
{
    /* Relaxed: this thread stored it. */
    return atomic_load_explicit(&request->via, memory_order_relaxed);
}

/* One packet for each connection. The others are on their way before the caller reads. */
static void send_all(struct request_list *requests, uint64_t read_until)
{
    while (!CK_STAILQ_EMPTY(requests)) {
        struct connection *connection = via(CK_STAILQ_FIRST(requests));
        struct request_list these = CK_STAILQ_HEAD_INITIALIZER(these);
        struct request_list others = CK_STAILQ_HEAD_INITIALIZER(others);
        for (struct request *request; (request = request_pop(requests)) != NULL;)
            CK_STAILQ_INSERT_TAIL(via(request) == connection ? &these : &others, request, link);
        CK_STAILQ_CONCAT(requests, &others);
        connection_submit(connection, &these, CK_STAILQ_EMPTY(requests) ? read_until : DO_NOT_READ);
    }
}

static void reroute(struct request *request, struct node *node)
{
    if (request->type->reroute != NULL)
        request->type->reroute(request, node);
}

static void halt(struct journey *journey)
{
    struct dispatch *dispatch = journey->owner;
    pthread_mutex_lock(&dispatch->lock);
    bool wakes = CK_STAILQ_EMPTY(&dispatch->halted);
    dispatch->held++;
    dispatch->held_bytes += journey->request->wire_len;
    CK_STAILQ_INSERT_TAIL(&dispatch->halted, journey, link);
    pthread_mutex_unlock(&dispatch->lock);
    if (wakes)
        poller_wake(&dispatch->hub->poller);
}

static void hold_back(struct dispatch *dispatch, struct journey *journey)
{
    pthread_mutex_lock(&dispatch->lock);
    bool full = dispatch->held >= MAX_QUEUED || dispatch->held_bytes >= MAX_QUEUED_BYTES;
    pthread_mutex_unlock(&dispatch->lock);
    if (full)
        journey_fail(journey,
                     &(struct error){L1_ERR_LIMITED,
                                     "too many requests are already waiting for a primary; "
                                     "try again when Redis has one"});
    else
        halt(journey);
}

static void add_leg(struct request_list *legs, struct journey *journey, struct node *node)
{
    struct request *leg = journey_leg(journey, node);
    if (leg != NULL)
        CK_STAILQ_INSERT_TAIL(legs, leg, link);
}

static void set_out(struct dispatch *dispatch, struct request *request, uint64_t now,
                    struct request_list *legs)
{
    struct node *node =
        dispatch_is_open(dispatch, now) ? roster_owner(dispatch->roster, request->slot) : NULL;
    if (node != request->expected)
        reroute(request, node);
    struct journey *journey = journey_new(request, halt, dispatch, now);
    if (journey != NULL && node != NULL)
        add_leg(legs, journey, node);
    else if (journey != NULL)
        hold_back(dispatch, journey);
}

void dispatch_submit(struct dispatch *dispatch, struct request_list *requests, uint64_t read_until)
{
    struct request_list ready = CK_STAILQ_HEAD_INITIALIZER(ready);
    bool is_direct = dispatch->hub->deployment == DEPLOYMENT_STANDALONE;
    uint64_t now = is_direct ? 0 : clock_now();
    for (struct request *request; (request = request_pop(requests)) != NULL;) {
        if (is_direct) {
            struct node *node = dispatch->roster->nodes[0];
            /* Release pairs with request_await. */
            atomic_store_explicit(&request->via, node_connection(node, request->type->tracked),
                                  memory_order_release);
            CK_STAILQ_INSERT_TAIL(&ready, request, link);
        } else {
            set_out(dispatch, request, now, &ready);
        }
    }
    send_all(&ready, read_until);
}

/* ---- Requests that are held up ---- */

static struct journey *pop(struct journey_list *list)
{
    struct journey *journey = CK_STAILQ_FIRST(list);
    if (journey != NULL)
        CK_STAILQ_REMOVE_HEAD(list, link);
    return journey;
}

static void let_go(struct dispatch *dispatch, const struct journey *journey)
{
    pthread_mutex_lock(&dispatch->lock);
    dispatch->held--;
    dispatch->held_bytes -= journey->request->wire_len;
    pthread_mutex_unlock(&dispatch->lock);
}

static uint64_t deadline_of(const struct request *request)
{
    /* Relaxed: see request_join. */
    return max_u64(request->deadline,
                   atomic_load_explicit(&request->wanted_until, memory_order_relaxed));
}

static uint64_t give_up_at(const struct journey *journey)
{
    uint64_t deadline = deadline_of(journey->request);
    if (deadline == NEVER)
        return journey->began + PATIENCE_WITHOUT_DEADLINE;
    return deadline - min_u64(excess_u64(deadline, journey->began) / 8, NOTICE);
}

static void take_in(struct dispatch *dispatch, struct journey *journey, uint64_t now)
{
    reroute(journey->request, NULL);
    if (journey->detour == DETOUR_MOVED || journey->detour == DETOUR_ASK)
        journey->target = *view_translate(&dispatch->census->view, &journey->target);
    if (journey->detour == DETOUR_MOVED) {
        unsigned slot = journey->slot;
        roster_assign(dispatch->roster, slot, slot,
                      roster_engage(dispatch->roster, &journey->target));
        hub_suspect(dispatch->hub);
    }
    if (journey->detour == DETOUR_LATER)
        journey->detours = (unsigned)max_u64(journey->detours, PROMPT_DETOURS);
    journey->resume_at = 0;
    if (journey->detour != DETOUR_NONE && journey->detour != DETOUR_NEXT_STEP &&
        journey->detours++ >= PROMPT_DETOURS && journey->detour != DETOUR_ASK) {
        uint64_t doublings = min_u64(journey->detours - PROMPT_DETOURS - 1, 16);
        journey->resume_at = now + min_u64(FIRST_PAUSE << doublings, MAX_PAUSE);
    }
}

/* NULL while there is none, and then *cause says why. */
static struct node *destination(struct dispatch *dispatch, struct journey *journey, uint64_t now,
                                struct error *cause)
{
    struct node *node = journey->detour == DETOUR_ASK
                            ? roster_engage(dispatch->roster, &journey->target)
                            : roster_owner(dispatch->roster, journey->slot);
    if (!dispatch_is_open(dispatch, journey->began)) {
        if (census_trouble(dispatch->census, cause) == L1_OK)
            error_format(cause, L1_ERR_TIMEOUT,
                         "timed out waiting for word of which Redis is primary");
        return NULL;
    }
    if (node == NULL)
        error_format(cause, L1_ERR_UNAVAILABLE, "no node of the cluster serves slot %u",
                     journey->slot);
    else if (journey->cause.status != L1_OK)
        *cause = journey->cause;
    else
        *cause = (struct error){L1_ERR_TIMEOUT, "timed out on the way to Redis"};
    return now >= journey->resume_at ? node : NULL;
}

static bool is_hopeless(const struct dispatch *dispatch, const struct journey *journey,
                        const struct error *cause)
{
    if (cause->status != L1_ERR_UNAVAILABLE)
        return cause->status != L1_ERR_TIMEOUT;
    struct node *owner = roster_owner(dispatch->roster, journey->slot);
    return dispatch->hub->settings->fail_fast &&
           (owner == NULL || dispatch->census->troubled ||
            connection_attempt(node_connection(owner, journey->request->type->tracked), NULL) < 0);
}

/* Sends the journey on, fails it, or puts it on the waiting list. */
static void review(struct dispatch *dispatch, struct journey *journey, uint64_t now,
                   struct request_list *legs)
{
    struct error cause;
    struct node *node = destination(dispatch, journey, now, &cause);
    uint64_t limit = give_up_at(journey);
    bool fails = node != NULL ? now >= deadline_of(journey->request) ||
                                    (now >= limit && journey->resume_at != 0)
                              : now >= limit || is_hopeless(dispatch, journey, &cause);
    if (node == NULL && !fails) {
        CK_STAILQ_INSERT_TAIL(&dispatch->waiting, journey, link);
        uint64_t due = journey->resume_at > now ? min_u64(journey->resume_at, limit) : limit;
        dispatch->review_at = min_u64(dispatch->review_at, max_u64(due, now + MIN_REVIEW_INTERVAL));
        return;
    }
    let_go(dispatch, journey);
    if (fails) {
        journey_fail(journey, &cause);
        return;
    }
    if (!journey->stepwise && journey->detour != DETOUR_ASK)
        reroute(journey->request, node);
    add_leg(legs, journey, node);
}

uint64_t dispatch_tick(struct dispatch *dispatch, uint64_t now)
{
    struct journey_list due = CK_STAILQ_HEAD_INITIALIZER(due);
    struct journey_list halted = CK_STAILQ_HEAD_INITIALIZER(halted);
    struct request_list legs = CK_STAILQ_HEAD_INITIALIZER(legs);
    uint64_t rounds_over = dispatch->census->round.number - dispatch->census->round.open;
    if (now >= dispatch->review_at || rounds_over != dispatch->reviewed_for) {
        CK_STAILQ_CONCAT(&due, &dispatch->waiting);
        dispatch->review_at = NEVER;
        dispatch->reviewed_for = rounds_over;
    }
    pthread_mutex_lock(&dispatch->lock);
    CK_STAILQ_CONCAT(&halted, &dispatch->halted);
    pthread_mutex_unlock(&dispatch->lock);
    for (struct journey *journey; (journey = pop(&halted)) != NULL;) {
        take_in(dispatch, journey, now);
        CK_STAILQ_INSERT_TAIL(&due, journey, link);
    }
    for (struct journey *journey; (journey = pop(&due)) != NULL;)
        review(dispatch, journey, now, &legs);
    send_all(&legs, DO_NOT_READ);
    return dispatch->review_at;
}

void dispatch_destroy(struct dispatch *dispatch)
{
    CK_STAILQ_CONCAT(&dispatch->waiting, &dispatch->halted);
    for (struct journey *journey; (journey = pop(&dispatch->waiting)) != NULL;)
        journey_fail(journey, &(struct error){L1_ERR_UNAVAILABLE, "the cache is closed"});
    pthread_mutex_destroy(&dispatch->lock);
}
