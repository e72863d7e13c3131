/*
 * The threads on which a loop runs blocking calls. A job waits in a lane, which lets only so many
 * through at once, so that slow work of one kind cannot hold up another. All of it is for the
 * loop's thread, except a job's `work`.
 */
#ifndef L1_LOOP_CREW_H
#define L1_LOOP_CREW_H

#include "base/thread.h"
#include "loop/mailbox.h"

struct lane {
    size_t room;
    struct place *queue;
};

/* In a lane. It starts as zero. */
struct place {
    struct place *prev, *next;
    struct lane *lane;
    void (*admit)(struct place *place);
    bool is_admitted;
};

/* `admit` runs now, or when there is room. */
void lane_enter(struct lane *lane, struct place *place, void (*admit)(struct place *place));

/* Whether admitted or not, and harmless if it is in no lane. */
void lane_leave(struct place *place);

struct job {
    void (*work)(struct job *job);   /* on one of the crew's threads */
    void (*finish)(struct job *job); /* then on the loop's */
    uint64_t started_at;             /* no later than `work` */
    struct crew *crew;
    struct place place;
    struct letter letter;
    struct job *prev, *next;
};

struct crew {
    const struct thread_hook *hook;
    struct mailbox *mailbox;
    pthread_t *threads;
    size_t thread_count;
    size_t jobs_out; /* admitted, and not finished */

    pthread_mutex_t lock;
    pthread_cond_t has_work;
    struct job *queue;
    bool stopping;
};

/* *crew is zeroed. */
void crew_init(struct crew *crew, const struct thread_hook *hook, struct mailbox *mailbox);

/* With no job out. */
void crew_destroy(struct crew *crew);

/* Starts the first thread. From then on a job cannot fail to run, though it may have to wait. */
l1_status crew_prepare(struct crew *crew);

/* With `work` and `finish` set. */
void job_submit(struct job *job, struct crew *crew, struct lane *lane);

/* True if it was still waiting in its lane. Then neither of its functions runs. */
bool job_recall(struct job *job);

#endif
