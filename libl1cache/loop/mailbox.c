#include "loop/mailbox.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/thread.h"

enum attention {
    ASLEEP,
    RUNG, /* the alarm is ringing */
    AWAKE /* it is not, and need not be */
};

struct mailbox {
    struct alarm alarm;
    size_t expected; /* the loop's; once it is closed, under the lock */

    _Alignas(CACHE_LINE) pthread_mutex_t lock; /* held last */
    struct letter *first, **end;
    enum attention attention;
    bool closed;
};

struct mailbox *mailbox_open(void)
{
    struct mailbox *mailbox = aligned_alloc(_Alignof(struct mailbox), sizeof *mailbox);
    if (mailbox == NULL) {
        error_no_memory();
        return NULL;
    }
    *mailbox = (struct mailbox){.end = &mailbox->first};
    if (alarm_open(&mailbox->alarm) != L1_OK) {
        free(mailbox);
        return NULL;
    }
    mutex_init(&mailbox->lock);
    return mailbox;
}

struct alarm *mailbox_alarm(struct mailbox *mailbox)
{
    return &mailbox->alarm;
}

void mailbox_expect(struct mailbox *mailbox, struct letter *letter)
{
    letter->mailbox = mailbox;
    mailbox->expected++;
}

/* Under the lock, or the descriptor could be closed and its number reused meanwhile. */
static void ring(struct mailbox *mailbox)
{
    if (mailbox->attention == ASLEEP) {
        mailbox->attention = RUNG;
        alarm_ring(&mailbox->alarm);
    }
}

static void unlock_or_free(struct mailbox *mailbox)
{
    bool is_spent = mailbox->closed && mailbox->expected == 0;
    pthread_mutex_unlock(&mailbox->lock);
    if (is_spent) {
        pthread_mutex_destroy(&mailbox->lock);
        free(mailbox);
    }
}

void letter_post(struct letter *letter)
{
    struct mailbox *mailbox = letter->mailbox;
    pthread_mutex_lock(&mailbox->lock);
    bool is_late = mailbox->closed;
    if (is_late) {
        mailbox->expected--;
    } else {
        letter->next = NULL;
        *mailbox->end = letter;
        mailbox->end = &letter->next;
        ring(mailbox);
    }
    unlock_or_free(mailbox);
    if (is_late)
        letter->open(letter);
}

void mailbox_ring(struct mailbox *mailbox)
{
    pthread_mutex_lock(&mailbox->lock);
    ring(mailbox);
    pthread_mutex_unlock(&mailbox->lock);
}

static struct letter *take_all(struct mailbox *mailbox)
{
    struct letter *letters = mailbox->first;
    mailbox->first = NULL;
    mailbox->end = &mailbox->first;
    for (const struct letter *letter = letters; letter != NULL; letter = letter->next)
        mailbox->expected--;
    return letters;
}

static void open_all(struct letter *letter)
{
    for (struct letter *next; letter != NULL; letter = next) {
        next = letter->next;
        letter->open(letter);
    }
}

void mailbox_collect(struct mailbox *mailbox)
{
    pthread_mutex_lock(&mailbox->lock);
    bool was_rung = mailbox->attention == RUNG;
    mailbox->attention = AWAKE;
    struct letter *letters = take_all(mailbox);
    pthread_mutex_unlock(&mailbox->lock);
    if (was_rung)
        alarm_hush(&mailbox->alarm);
    open_all(letters);
}

void mailbox_rest(struct mailbox *mailbox, bool has_work)
{
    pthread_mutex_lock(&mailbox->lock);
    if (mailbox->attention == AWAKE)
        mailbox->attention = ASLEEP;
    if (has_work || mailbox->first != NULL)
        ring(mailbox);
    pthread_mutex_unlock(&mailbox->lock);
}

void mailbox_close(struct mailbox *mailbox)
{
    struct alarm alarm = mailbox->alarm;
    pthread_mutex_lock(&mailbox->lock);
    mailbox->closed = true;
    struct letter *letters = take_all(mailbox);
    unlock_or_free(mailbox);
    alarm_close(&alarm);
    open_all(letters);
}
