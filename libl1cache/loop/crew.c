#include "loop/crew.h"

#include <stdlib.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fork.h"

/* ---- Lanes ---- */

static void admit_next(struct lane *lane)
{
    struct place *place = lane->queue;
    if (place == NULL || lane->room == 0)
        return;
    DL_DELETE(lane->queue, place);
    lane->room--;
    place->is_admitted = true;
    place->admit(place);
}

void lane_enter(struct lane *lane, struct place *place, void (*admit)(struct place *place))
{
    *place = (struct place){.lane = lane, .admit = admit};
    DL_APPEND(lane->queue, place);
    admit_next(lane);
}

void lane_leave(struct place *place)
{
    struct lane *lane = place->lane;
    if (lane == NULL)
        return;
    if (place->is_admitted)
        lane->room++;
    else
        DL_DELETE(lane->queue, place);
    *place = (struct place){0};
    admit_next(lane);
}

/* ---- Threads ---- */

/* NULL when the crew stops. */
static struct job *await_job(struct crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    while (crew->queue == NULL && !crew->stopping)
        pthread_cond_wait(&crew->has_work, &crew->lock);
    struct job *job = crew->queue;
    if (job != NULL)
        DL_DELETE(crew->queue, job);
    pthread_mutex_unlock(&crew->lock);
    return job;
}

static void *serve(void *crew)
{
    unsigned depth = fork_depth();
    for (struct job *job; (job = await_job(crew)) != NULL;) {
        job->work(job);
        /* A loader forked, and this is the child. */
        if (depth != fork_depth())
            break;
        letter_post(&job->letter);
    }
    return NULL;
}

static l1_status hire(struct crew *crew)
{
    pthread_t *grown = reallocarray(crew->threads, crew->thread_count + 1, sizeof *grown);
    if (grown == NULL)
        return error_no_memory();
    crew->threads = grown;
    l1_status status =
        thread_start(crew->hook, &grown[crew->thread_count], "l1cache-loop", serve, crew);
    crew->thread_count += status == L1_OK;
    return status;
}

void crew_init(struct crew *crew, const struct thread_hook *hook, struct mailbox *mailbox)
{
    crew->hook = hook;
    crew->mailbox = mailbox;
    mutex_init(&crew->lock);
    condition_init(&crew->has_work);
}

l1_status crew_prepare(struct crew *crew)
{
    return crew->thread_count != 0 ? L1_OK : hire(crew);
}

void crew_destroy(struct crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    crew->stopping = true;
    pthread_mutex_unlock(&crew->lock);
    pthread_cond_broadcast(&crew->has_work);
    for (size_t i = 0; i < crew->thread_count; i++)
        pthread_join(crew->threads[i], NULL);
    free(crew->threads);
    pthread_cond_destroy(&crew->has_work);
    pthread_mutex_destroy(&crew->lock);
}

/* ---- Jobs ---- */

static void hand_over(struct place *place)
{
    struct job *job = CONTAINER_OF(place, struct job, place);
    struct crew *crew = job->crew;
    job->started_at = clock_now();
    mailbox_expect(crew->mailbox, &job->letter);
    pthread_mutex_lock(&crew->lock);
    DL_APPEND(crew->queue, job);
    pthread_mutex_unlock(&crew->lock);
    pthread_cond_signal(&crew->has_work);
    /* Without another thread, it waits for one of those that there are. */
    if (++crew->jobs_out > crew->thread_count)
        hire(crew);
}

static void take_back(struct letter *letter)
{
    struct job *job = CONTAINER_OF(letter, struct job, letter);
    job->crew->jobs_out--;
    lane_leave(&job->place);
    job->finish(job);
}

void job_submit(struct job *job, struct crew *crew, struct lane *lane)
{
    job->crew = crew;
    job->letter.open = take_back;
    lane_enter(lane, &job->place, hand_over);
}

bool job_recall(struct job *job)
{
    bool is_waiting = job->place.lane != NULL && !job->place.is_admitted;
    if (is_waiting)
        lane_leave(&job->place);
    return is_waiting;
}
