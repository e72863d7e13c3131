#include "loop/flight.h"

#include <utlist.h>

#include "base/bytes.h"
#include "base/value.h"
#include "source/resolve.h"

struct flight {
    struct station *station;
    UT_hash_handle hh;
    bool is_listed;
    struct reading *readers, *leader;
    struct place permit;
    struct job job;
    uint64_t began;

    /* Whoever has the flight's job out or its load has these. */
    l1_read_options how;
    uint64_t deadline;
    struct call call;
    struct want want;
    l1_value value;
    bool takes_ticket;
    l1_load *ticket;
    l1_status load_outcome;

    /* While a loader has the ticket. */
    struct flight *prev, *next;
    struct timer timer;
    struct letter letter;

    char key[];
};

static struct flight *flight_of(struct job *job)
{
    return CONTAINER_OF(job, struct flight, job);
}

void reading_end(struct reading *reading)
{
    l1_status status = reading->task.value.status;
    task_end(&reading->task, status < 0 ? error_raise(&reading->call.failure) : status);
}

/* ---- Landing ---- */

/* Lets another flight for the key, and another load, take its place. */
static void unlist(struct flight *flight)
{
    if (flight->is_listed)
        HASH_DELETE(hh, flight->station->flights, flight);
    flight->is_listed = false;
    timer_stop(&flight->station->loop->timers, &flight->timer);
    lane_leave(&flight->permit);
}

static void step_off(struct reading *reading)
{
    struct flight *flight = reading->flight;
    DL_DELETE(flight->readers, reading);
    reading->flight = NULL;
    if (flight->leader == reading)
        flight->leader = NULL;
}

void flight_leave(struct reading *reading)
{
    struct flight *flight = reading->flight;
    if (flight == NULL)
        return;
    step_off(reading);
    if (flight->readers == NULL && flight->is_listed &&
        ((flight->permit.lane != NULL && !flight->permit.is_admitted) ||
         (flight->began == 0 && job_recall(&flight->job)))) {
        unlist(flight);
        free(flight);
    }
}

/* One value for many readers. */
struct share {
    atomic_size_t holders;
    l1_value value;
};

static void drop_share(void *object)
{
    struct share *share = object;
    /* Release and acquire: every holder's reads come before the last one frees the bytes. */
    if (atomic_fetch_sub_explicit(&share->holders, 1, memory_order_acq_rel) == 1) {
        value_release(&share->value);
        free(share);
    }
}

static void hand_over(struct flight *flight, struct reading *reading, struct share *share)
{
    static struct value_keeper keeper = {drop_share};
    struct want *want = &reading->want;
    if (flight->value.status < 0) {
        error_raise(&flight->call.failure);
        want_give_up(&reading->call, want);
        return;
    }
    bool lacks_memory = flight->value.status == L1_OK && share == NULL;
    want_end(&reading->call, want, lacks_memory ? error_no_memory() : L1_NOT_FOUND);
    if (share != NULL) {
        /* Relaxed: the flight is still a holder. */
        atomic_fetch_add_explicit(&share->holders, 1, memory_order_relaxed);
        value_lend_object(want->value, (l1_bytes){share->value.data, share->value.len}, &keeper,
                          share);
    }
    want->value->stale = flight->value.stale;
}

static bool answers(const struct flight *flight, const struct reading *reading, uint64_t now)
{
    l1_status status = flight->value.status;
    if (status == L1_NOT_CACHED || reading == flight->leader)
        return status != L1_NOT_CACHED;
    /* A later reader has to see the writes that came in between (G1, G3, G4). */
    bool is_earlier = reading->task.began < flight->began;
    if (status >= 0)
        return is_earlier && !flight->want.is_personal;
    /* Running out of time or patience says nothing about a reader that has more. */
    if (now + MILLISECOND >= flight->deadline || (status == L1_ERR_LIMITED && flight->how.flags))
        return false;
    return is_earlier || status == L1_ERR_ORIGIN;
}

static void send_back(struct reading *reading)
{
    step_off(reading);
    task_schedule(&reading->task);
}

static void land(struct job *job)
{
    struct flight *flight = flight_of(job);
    unlist(flight);
    struct share *share = flight->value.status == L1_OK ? malloc(sizeof *share) : NULL;
    if (share != NULL)
        *share = (struct share){1, flight->value};
    for (uint64_t now = clock_now(); flight->readers != NULL;) {
        struct reading *reading = flight->readers;
        if (answers(flight, reading, now)) {
            step_off(reading);
            hand_over(flight, reading, share);
            reading_end(reading);
        } else {
            send_back(reading);
        }
    }
    if (share != NULL)
        drop_share(share);
    else
        value_release(&flight->value);
    free(flight);
}

/* ---- Loaders that finish later ---- */

static void store_result(struct job *job)
{
    struct flight *flight = flight_of(job);
    l1_ticket_finish(flight->ticket, flight->load_outcome);
    want_take_result(&flight->call, &flight->want, flight->ticket);
    load_release(flight->ticket);
}

static void abandon_ticket(struct job *job)
{
    l1_ticket_abandon(flight_of(job)->ticket);
    load_release(flight_of(job)->ticket);
}

static void end_ticket(struct flight *flight, void (*work)(struct job *job))
{
    l1_loop *loop = flight->station->loop;
    flight->job = (struct job){.work = work, .finish = land};
    job_submit(&flight->job, &loop->crew, &loop->endings);
}

static void on_loaded(struct letter *letter)
{
    struct flight *flight = CONTAINER_OF(letter, struct flight, letter);
    DL_DELETE(flight->station->loop->loading, flight);
    if (flight->station->loop->beginning == flight) /* its loader runs the loop */
        flight->station->loop->beginning = NULL;
    timer_stop(&flight->station->loop->timers, &flight->timer);
    end_ticket(flight, store_result);
}

static void on_loaded_after_close(struct letter *letter)
{
    struct flight *flight = CONTAINER_OF(letter, struct flight, letter);
    l1_ticket_finish(flight->ticket, flight->load_outcome);
    load_release(flight->ticket);
    free(flight);
}

/* The source stops waiting for the ticket now, too. */
static void on_overdue(struct timer *timer)
{
    struct flight *flight = CONTAINER_OF(timer, struct flight, timer);
    unlist(flight);
    while (flight->readers != NULL)
        send_back(flight->readers);
}

void flights_call_loader(l1_loop *loop)
{
    struct flight *flight = loop->to_load;
    DL_DELETE(loop->to_load, flight);
    if (loop->closing) {
        end_ticket(flight, abandon_ticket);
        return;
    }
    DL_APPEND(loop->loading, flight);
    flight->timer.fire = on_overdue;
    timer_set(&loop->timers, &flight->timer, flight->deadline);
    flight->letter.open = on_loaded;
    mailbox_expect(loop->mailbox, &flight->letter);
    flight->ticket->bearer = flight;
    loop->beginning = flight;
    flight->station->begin_load(flight->station->context, flight->ticket->key, flight->ticket);
    loop->beginning = NULL;
}

void flight_lend_permit(struct station *station)
{
    struct flight *flight = station->loop->beginning;
    if (flight == NULL || flight->station != station)
        return;
    pthread_mutex_lock(&station->source->lock);
    if (flight->ticket->has_permit)
        guard_return_permit(&station->source->guard);
    flight->ticket->has_permit = false;
    pthread_mutex_unlock(&station->source->lock);
    lane_leave(&flight->permit);
}

l1_status l1_load_finish(l1_load *load, l1_status outcome)
{
    if (load == NULL)
        return refuse_null("load");
    struct flight *flight = load->bearer;
    if (flight == NULL)
        return error_set(L1_ERR_INVALID, "l1_load_finish is only for a load that a loop's loader "
                                         "began; end a ticket with l1_ticket_finish");
    if (load_is_inherited(load))
        return L1_OK;
    flight->load_outcome = outcome;
    letter_post(&flight->letter);
    return L1_OK;
}

void flights_abandon_all(l1_loop *loop)
{
    for (; loop->loading != NULL; loop->loading = loop->loading->next) {
        unlist(loop->loading);
        loop->loading->letter.open = on_loaded_after_close;
    }
}

/* ---- Taking off ---- */

/* A loader that blocks may outlast its reader's timeout, and so may this one. */
static void keep_ticket(struct flight *flight)
{
    l1_source *source = flight->call.source;
    flight->deadline = max_u64(flight->deadline, source_deadline(source, 0));
    pthread_mutex_lock(&source->lock);
    flight->ticket->references++;
    flight->ticket->deadline = flight->deadline;
    pthread_mutex_unlock(&source->lock);
    want_end(&flight->call, &flight->want, L1_NOT_CACHED);
}

static void resolve_key(struct job *job)
{
    struct flight *flight = flight_of(job);
    /* Only now, since it answers for all the readers that began before the job. */
    resolve_begin(&flight->call, flight->station->source, &flight->how,
                  flight->takes_ticket ? &flight->ticket : NULL);
    flight->call.deadline = flight->deadline;
    resolve_in_full(&flight->call, &flight->want);
    if (flight->ticket != NULL)
        keep_ticket(flight);
}

static void on_resolved(struct job *job)
{
    struct flight *flight = flight_of(job);
    flight->began = job->started_at;
    if (flight->ticket != NULL)
        DL_APPEND(flight->station->loop->to_load, flight);
    else
        land(job);
}

static void on_permit(struct place *permit)
{
    struct flight *flight = CONTAINER_OF(permit, struct flight, permit);
    flight->job = (struct job){.work = resolve_key, .finish = on_resolved};
    job_submit(&flight->job, &flight->station->loop->crew, &flight->station->loads);
}

static struct flight *find(struct station *station, l1_bytes key)
{
    struct flight *flight = NULL;
    uint64_t hash = store_hash(&station->loop->cache->store, key);
    KEYED_FIND(station->flights, key, hash, flight);
    return flight;
}

/* NULL if memory ran out. */
static struct flight *take_off(struct station *station, const struct want *want, uint32_t flags,
                               uint64_t deadline)
{
    l1_bytes key = want->key;
    struct flight *flight = calloc(1, sizeof *flight + key.len);
    if (flight == NULL)
        return NULL;
    bytes_put(flight->key, key);
    uint64_t hash = store_hash(&station->loop->cache->store, key);
    KEYED_ADD(station->flights, flight->key, key.len, hash, flight);
    if (!KEYED_WAS_ADDED(flight)) {
        free(flight);
        return NULL;
    }
    flight->is_listed = true;
    flight->station = station;
    flight->how.flags = flags;
    flight->deadline = deadline;
    flight->takes_ticket = station->begin_load != NULL;
    value_set_status(&flight->value, L1_NOT_CACHED);
    flight->want = (struct want){
        .key = {flight->key, key.len}, .value = &flight->value, .due_before = want->due_before};
    /* Waiting for another process's load is no load. */
    if (want->leased_until > clock_now())
        on_permit(&flight->permit);
    else
        lane_enter(&station->permits, &flight->permit, on_permit);
    return flight;
}

static bool is_full(const struct station *station)
{
    return station->permits.room == 0 || station->loads.room == 0;
}

void flight_refresh(struct station *station, const struct want *want)
{
    if (!is_full(station) && find(station, want->key) == NULL)
        take_off(station, want, L1_BUSY_FAIL, source_deadline(station->source, 0));
}

bool flight_would_wait(const struct reading *reading)
{
    struct station *station = reading->station;
    l1_bytes key = reading->want.key;
    pthread_mutex_lock(&station->source->lock);
    bool is_loading = load_find(station->source, key) != NULL;
    pthread_mutex_unlock(&station->source->lock);
    return is_loading || find(station, key) != NULL || reading->want.leased_until > clock_now() ||
           (is_full(station) && want_patience(&reading->call, &reading->want, clock_now()) == 0);
}

static bool has_started(const struct flight *flight)
{
    return flight->began != 0 || flight->job.place.is_admitted;
}

void flight_board(struct reading *reading)
{
    struct station *station = reading->station;
    struct want *want = &reading->want;
    uint64_t now = clock_now();
    uint64_t patience = want_patience(&reading->call, want, now);
    uint64_t deadline = reading->task.deadline;
    struct flight *flight = find(station, want->key);
    if (patience == 0 && (flight != NULL || want->leased_until > now || is_full(station))) {
        error_set(L1_ERR_LIMITED, "source \"%s\" is busy loading \"%.64s\" or other keys",
                  station->source->name, printable(want->key).text);
        flight = NULL;
    } else if (flight != NULL) {
        source_count(station->source, COUNT_WAITS, !want->waited);
        want->waited = true;
        if (!has_started(flight))
            flight->deadline = max_u64(flight->deadline, deadline);
    } else if ((flight = take_off(station, want, patience == 0 ? L1_BUSY_FAIL : 0, deadline))) {
        flight->leader = reading;
    } else {
        error_no_memory();
    }
    if (flight == NULL) {
        want_give_up(&reading->call, want);
        reading_end(reading);
        return;
    }
    reading->flight = flight;
    DL_APPEND(flight->readers, reading);
    task_set_timer(&reading->task, patience != 0 ? patience : deadline);
}
