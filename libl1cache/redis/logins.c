#include "redis/logins.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/servant.h"
#include "base/value.h"

#define MIN_RENEWAL_WAIT (20 * MILLISECOND)
#define RETRY_WAIT (250 * MILLISECOND)

struct l1_login {
    struct credentials credentials;
    uint64_t valid_for;
};

struct logins {
    struct hub *hub;
    struct credentials in_use; /* the I/O thread's */

    struct servant servant; /* its lock guards what follows */
    uint64_t tickets, answered, renewals;
    struct error outcome; /* of the latest call */
    struct credentials fresh;
};

static void wipe(struct credentials *credentials)
{
    if (credentials->password != NULL)
        explicit_bzero(credentials->password, credentials->password_len);
    free(credentials->password);
    free(credentials->user);
    *credentials = (struct credentials){0};
}

static void move(struct credentials *to, struct credentials *from)
{
    if (from->password == NULL)
        return;
    wipe(to);
    *to = *from;
    *from = (struct credentials){0};
}

l1_status l1_login_set(l1_login *login, const char *user, l1_bytes password, uint64_t valid_ms)
{
    if (login == NULL || (password.data == NULL && password.len != 0) || password.len > MIB)
        return error_set(L1_ERR_INVALID,
                         "login or password is NULL, or the password is over 1 MiB");
    struct credentials *credentials = &login->credentials;
    wipe(credentials);
    credentials->user = strdup(user != NULL ? user : "default");
    credentials->password = credentials->user != NULL ? value_copy(password) : NULL;
    if (credentials->password == NULL)
        return error_no_memory();
    credentials->password_len = password.len;
    login->valid_for = valid_ms != 0 ? duration_of(valid_ms, MILLISECOND) : NEVER;
    return L1_OK;
}

static struct error call_back(const struct redis_settings *settings, l1_login *login)
{
    struct error outcome = {.status = L1_OK};
    l1_status status = settings->login(settings->login_context, login);
    if (status == L1_ERR_NO_MEMORY)
        error_format(&outcome, L1_ERR_AUTH, "the login callback ran out of memory");
    else if (status != L1_OK)
        error_format(&outcome, L1_ERR_AUTH, "the login callback failed with status %d", status);
    else if (login->credentials.password == NULL)
        error_format(&outcome, L1_ERR_AUTH, "the login callback did not call l1_login_set");
    if (outcome.status != L1_OK)
        wipe(&login->credentials);
    return outcome;
}

/* Older connections still have older credentials, so only a renewal puts the next one off. */
static uint64_t next_renewal(uint64_t renew_at, bool was_renewal, const l1_login *login)
{
    uint64_t now = clock_now();
    if (login->credentials.password == NULL)
        return was_renewal ? now + RETRY_WAIT : renew_at;
    uint64_t due = login->valid_for == NEVER
                       ? NEVER
                       : time_after(now, max_u64(login->valid_for / 3 * 2, MIN_RENEWAL_WAIT));
    return was_renewal ? due : min_u64(due, renew_at);
}

static void *serve(void *argument)
{
    struct logins *logins = argument;
    const struct redis_settings *settings = logins->hub->settings;
    uint64_t renew_at = NEVER;
    pthread_mutex_lock(&logins->servant.lock);
    while (!logins->servant.stopping) {
        bool is_renewal = clock_now() >= renew_at;
        uint64_t ticket = logins->tickets;
        if (ticket == logins->answered && !is_renewal) {
            condition_wait(&logins->servant.changed, &logins->servant.lock, renew_at);
            continue;
        }
        pthread_mutex_unlock(&logins->servant.lock);
        l1_login login = {0};
        struct error outcome = call_back(settings, &login);
        renew_at = next_renewal(renew_at, is_renewal, &login);
        pthread_mutex_lock(&logins->servant.lock);
        if (is_renewal && outcome.status != L1_OK && logins->outcome.status == L1_OK)
            log_line(settings->log, L1_LOG_ERROR, "cannot renew the login: %s", outcome.message);
        move(&logins->fresh, &login.credentials);
        logins->outcome = outcome;
        logins->answered = ticket;
        logins->renewals += is_renewal && outcome.status == L1_OK;
        poller_wake(&logins->hub->poller);
    }
    pthread_mutex_unlock(&logins->servant.lock);
    return NULL;
}

l1_status logins_open(struct hub *hub)
{
    if (hub->settings->login == NULL)
        return L1_OK;
    struct logins *logins = calloc(1, sizeof *logins);
    if (logins == NULL)
        return error_no_memory();
    logins->hub = hub;
    l1_status status = servant_start(&logins->servant, &hub->settings->thread_hook, "l1cache-login",
                                     serve, logins);
    if (status == L1_OK)
        hub->logins = logins;
    else
        free(logins);
    return status;
}

void logins_close(struct logins *logins)
{
    if (logins == NULL)
        return;
    servant_stop(&logins->servant);
    servant_destroy(&logins->servant);
    wipe(&logins->fresh);
    wipe(&logins->in_use);
    free(logins);
}

uint64_t logins_ask(struct logins *logins)
{
    pthread_mutex_lock(&logins->servant.lock);
    uint64_t ticket = ++logins->tickets;
    pthread_cond_signal(&logins->servant.changed);
    pthread_mutex_unlock(&logins->servant.lock);
    return ticket;
}

l1_status logins_answer(struct logins *logins, uint64_t ticket, struct error *error)
{
    pthread_mutex_lock(&logins->servant.lock);
    l1_status status = logins->answered >= ticket ? logins->outcome.status : L1_NOT_CACHED;
    if (status < 0)
        *error = logins->outcome;
    pthread_mutex_unlock(&logins->servant.lock);
    return status;
}

const struct credentials *logins_latest(struct logins *logins, uint64_t *renewals)
{
    pthread_mutex_lock(&logins->servant.lock);
    move(&logins->in_use, &logins->fresh);
    *renewals = logins->renewals;
    pthread_mutex_unlock(&logins->servant.lock);
    return &logins->in_use;
}
