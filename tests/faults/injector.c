#include "injector.h"

#include "wait.h"

#include <errno.h>
#include <hiredis.h>
#include <netdb.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#ifdef HAVE_OPENSSL
#include <openssl/ssl.h>
#endif

static atomic_bool armed, arms_child;
static _Atomic uint64_t *requests; /* shared with children */
static _Atomic uint64_t victim, famine_length_ms, famine_ends_ms;
static atomic_long held;

static void plan(uint64_t successes, uint64_t famine_ms)
{
    victim = successes;
    famine_length_ms = famine_ms;
    famine_ends_ms = 0;
    *requests = 0;
}

void injector_arm(uint64_t successes, uint64_t famine_ms)
{
    plan(successes, famine_ms);
    armed = true;
}

void injector_arm_child(uint64_t successes, uint64_t famine_ms)
{
    plan(successes, famine_ms);
    arms_child = true;
}

void injector_disarm(void)
{
    armed = arms_child = false;
}

bool injector_has_struck(void)
{
    return *requests > victim;
}

uint64_t injector_count_requests(void)
{
    return *requests;
}

long injector_count_held(void)
{
    return held;
}

static bool fails(int cause)
{
    if (!armed)
        return false;
    uint64_t number = (*requests)++;
    if (number < victim || (number > victim && now_ms() >= famine_ends_ms))
        return false;
    if (number == victim)
        famine_ends_ms = now_ms() + famine_length_ms;
    errno = cause;
    return true;
}

/* Declares the stand-in with the type of the real one, and begins its definition. */
#define STAND_IN(type, name, ...)                                                                  \
    __typeof__(name) faulty_##name;                                                                \
    type faulty_##name(__VA_ARGS__)

/* ---- Memory ---- */

static void *counted(void *block)
{
    held += block != NULL;
    return block;
}

STAND_IN(void *, malloc, size_t size)
{
    return fails(ENOMEM) ? NULL : counted(malloc(size));
}

STAND_IN(void *, calloc, size_t count, size_t size)
{
    return fails(ENOMEM) ? NULL : counted(calloc(count, size));
}

STAND_IN(void *, aligned_alloc, size_t alignment, size_t size)
{
    return fails(ENOMEM) ? NULL : counted(aligned_alloc(alignment, size));
}

STAND_IN(void *, reallocarray, void *block, size_t count, size_t size)
{
    if (fails(ENOMEM))
        return NULL;
    held += block == NULL;
    return reallocarray(block, count, size);
}

STAND_IN(void *, realloc, void *block, size_t size)
{
    return faulty_reallocarray(block, 1, size);
}

STAND_IN(char *, strdup, const char *text)
{
    return fails(ENOMEM) ? NULL : counted(strdup(text));
}

__attribute__((format(printf, 2, 3))) STAND_IN(int, asprintf, char **text, const char *format, ...)
{
    if (fails(ENOMEM))
        return -1;
    va_list arguments;
    va_start(arguments, format);
    int len = vasprintf(text, format, arguments);
    va_end(arguments);
    held += len >= 0;
    return len;
}

STAND_IN(FILE *, open_memstream, char **text, size_t *len)
{
    return fails(ENOMEM) ? NULL : counted(open_memstream(text, len));
}

STAND_IN(void, free, void *block)
{
    held -= block != NULL;
    free(block);
}

STAND_IN(void *, mmap64, void *at, size_t size, int protection, int flags, int fd, off64_t offset)
{
    return fails(ENOMEM) ? MAP_FAILED : counted(mmap64(at, size, protection, flags, fd, offset));
}

STAND_IN(int, mprotect, void *at, size_t size, int protection)
{
    return fails(ENOMEM) ? -1 : mprotect(at, size, protection);
}

STAND_IN(int, munmap, void *at, size_t size)
{
    held--;
    return munmap(at, size);
}

/* ---- Threads and descriptors ---- */

STAND_IN(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes,
         void *(*run)(void *), void *argument)
{
    return fails(EAGAIN) ? EAGAIN : pthread_create(thread, attributes, run, argument);
}

STAND_IN(int, pthread_atfork, void (*before)(void), void (*parent)(void), void (*child)(void))
{
    return fails(ENOMEM) ? ENOMEM : pthread_atfork(before, parent, child);
}

STAND_IN(int, pthread_key_create, pthread_key_t *key, void (*destroy)(void *))
{
    return fails(EAGAIN) ? EAGAIN : pthread_key_create(key, destroy);
}

STAND_IN(int, pthread_setspecific, pthread_key_t key, const void *value)
{
    return fails(ENOMEM) ? ENOMEM : pthread_setspecific(key, value);
}

STAND_IN(int, socket, int family, int type, int protocol)
{
    return fails(EMFILE) ? -1 : socket(family, type, protocol);
}

STAND_IN(int, epoll_create1, int flags)
{
    return fails(EMFILE) ? -1 : epoll_create1(flags);
}

STAND_IN(int, epoll_ctl, int epoll_fd, int operation, int fd, struct epoll_event *event)
{
    return operation == EPOLL_CTL_ADD && fails(ENOMEM) ? -1
                                                       : epoll_ctl(epoll_fd, operation, fd, event);
}

STAND_IN(int, eventfd, unsigned count, int flags)
{
    return fails(EMFILE) ? -1 : eventfd(count, flags);
}

STAND_IN(int, timerfd_create, clockid_t clock, int flags)
{
    return fails(EMFILE) ? -1 : timerfd_create(clock, flags);
}

STAND_IN(int, getaddrinfo, const char *host, const char *port, const struct addrinfo *hints,
         struct addrinfo **addresses)
{
    return fails(ENOMEM) ? EAI_MEMORY : getaddrinfo(host, port, hints, addresses);
}

/* ---- Other libraries ---- */

/* hiredis allocates for the test's clients too, so only these calls on the library's behalf fail.
 */
static _Thread_local bool in_reader;

static void *reader_malloc(size_t size)
{
    return in_reader && fails(ENOMEM) ? NULL : malloc(size);
}

static void *reader_calloc(size_t count, size_t size)
{
    return in_reader && fails(ENOMEM) ? NULL : calloc(count, size);
}

static void *reader_realloc(void *block, size_t size)
{
    return in_reader && fails(ENOMEM) ? NULL : realloc(block, size);
}

STAND_IN(redisReader *, redisReaderCreateWithFunctions, redisReplyObjectFunctions *builders)
{
    in_reader = true;
    redisReader *reader = redisReaderCreateWithFunctions(builders);
    in_reader = false;
    return reader;
}

STAND_IN(int, redisReaderFeed, redisReader *reader, const char *bytes, size_t len)
{
    in_reader = true;
    int result = redisReaderFeed(reader, bytes, len);
    in_reader = false;
    return result;
}

#ifdef HAVE_OPENSSL
STAND_IN(int, OPENSSL_init_ssl, uint64_t options, const OPENSSL_INIT_SETTINGS *settings)
{
    return fails(ENOMEM) ? 0 : OPENSSL_init_ssl(options, settings);
}

STAND_IN(BIO_METHOD *, BIO_meth_new, int type, const char *name)
{
    return fails(ENOMEM) ? NULL : BIO_meth_new(type, name);
}

STAND_IN(SSL_CTX *, SSL_CTX_new, const SSL_METHOD *method)
{
    return fails(ENOMEM) ? NULL : SSL_CTX_new(method);
}

STAND_IN(SSL *, SSL_new, SSL_CTX *context)
{
    return fails(ENOMEM) ? NULL : SSL_new(context);
}

STAND_IN(BIO *, BIO_new, const BIO_METHOD *method)
{
    return fails(ENOMEM) ? NULL : BIO_new(method);
}

STAND_IN(int, BIO_write, BIO *bio, const void *bytes, int len)
{
    return fails(ENOMEM) ? -1 : BIO_write(bio, bytes, len);
}
#endif

static void in_child(void)
{
    armed = arms_child;
}

/* Before the library's fork handler is installed, so that in_child runs before it. */
__attribute__((constructor)) static void install(void)
{
    requests =
        mmap(NULL, sizeof *requests, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (requests == MAP_FAILED || pthread_atfork(NULL, NULL, in_child) != 0)
        abort();
    hiredisSetAllocators(
        &(hiredisAllocFuncs){reader_malloc, reader_calloc, reader_realloc, strdup, free});
}
