#include "history.h"

#include <err.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
    DIRECTORS_ROOM = 1024, /* so that a flush can always be recorded */
    REPLACEMENT_REACH = 64
};

history *past;

static char names[KEY_COUNT][NAME_SIZE];
static size_t name_lengths[KEY_COUNT];

static void map(int fd)
{
    past = mmap(NULL, sizeof *past, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (past == MAP_FAILED)
        err(EXIT_FAILURE, "cannot map the history");
}

/* The seed keeps an earlier round's late writes away. No name starts with another. */
static void name_keys(void)
{
    static const char *const families[] = {"string", "collection", "row", "behind"};
    for (unsigned key = 0; key < KEY_COUNT; key++) {
        name_lengths[key] =
            (size_t)snprintf(names[key], NAME_SIZE, "%s:{%" PRIu64 ".%u}:%02u",
                             families[family_of(key)], past->plan.seed, key % GROUP_COUNT, key);
    }
}

int history_create(const round_plan *plan)
{
    int fd = memfd_create("history", 0);
    if (fd < 0 || ftruncate(fd, sizeof *past) != 0)
        err(EXIT_FAILURE, "cannot create the history");
    map(fd);
    past->plan = *plan;
    past->start_ns = history_now();
    past->start_version = (uint64_t)(time(NULL) - 3600) * 1000000;
    name_keys();
    for (unsigned key = 0; key < KEY_COUNT; key++)
        write_confirm(write_begin(DIRECTOR, "the start", key, REMOVES, 0));
    return fd;
}

void history_attach(int fd)
{
    map(fd);
    name_keys();
}

void history_detach(int fd)
{
    munmap(past, sizeof *past);
    close(fd);
}

uint64_t history_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 * NS_PER_MS + (uint64_t)now.tv_nsec - past->start_ns;
}

void raise_to(_Atomic uint64_t *highest, uint64_t value)
{
    uint64_t seen = *highest;
    while (seen < value && !atomic_compare_exchange_weak(highest, &seen, value))
        ;
}

unsigned flushed_number(uint64_t flushed)
{
    return flushed & ((1U << NUMBER_BITS) - 1);
}

key_family family_of(unsigned key)
{
    return (key_family)(key / FAMILY_SIZE);
}

l1_bytes key_name(unsigned key)
{
    return (l1_bytes){names[key], name_lengths[key]};
}

unsigned key_named(l1_bytes name)
{
    const char *digits = (const char *)name.data + name.len - 2;
    return (unsigned)((digits[0] - '0') * 10 + (digits[1] - '0'));
}

static unsigned era_for(unsigned client)
{
    return client < CACHE_CLIENTS ? past->cache_era : past->plain_era;
}

bool era_is_safe(unsigned era)
{
    return era % 2 == 0 && era == past->cache_era;
}

write_record *write_begin(unsigned client, const char *call, unsigned key, write_effect effect,
                          uint64_t ttl_ms)
{
    key_history *log = &past->keys[key];
    if (log->count >= MAX_WRITES - (client == DIRECTOR ? 0 : DIRECTORS_ROOM))
        return NULL;
    unsigned number = log->count++;
    write_record *write = &log->writes[number];
    write->key = key;
    write->number = number;
    write->client = client;
    snprintf(write->call, sizeof write->call, "%s", call);
    write->ttl_ms = ttl_ms;
    write->era = era_for(client);
    write->landed = write->confirmed = NEVER;
    write->began = history_now();
    write->effect = effect;
    return write;
}

void write_landed(write_record *write)
{
    if (write->landed == NEVER)
        write->landed = history_now();
}

bool write_confirm(write_record *write)
{
    write_landed(write);
    if (write->era % 2 != 0 || write->era != era_for(write->client))
        return false;
    write->confirmed = history_now();
    /* Many in a row may have failed, so only those that are replaced already count as reach. */
    key_history *log = &past->keys[write->key];
    for (unsigned number = log->count, reach = REPLACEMENT_REACH; number-- > 0 && reach > 0;) {
        write_record *older = &log->writes[number];
        unsigned nobody = 0;
        if (older->effect != NOT_BEGUN && older->landed < write->began &&
            !atomic_compare_exchange_strong(&older->replaced_by, &nobody, write->number))
            reach--;
    }
    return true;
}

/* A value is its key and number, and then one byte over and over. A few are long. */
typedef struct value_head {
    uint32_t key, number;
} value_head;

static size_t length_of(unsigned number)
{
    return sizeof(value_head) + 1 + (number % 16 == 0 ? number * 331 % 5900 : number % 61);
}

l1_bytes value_of(const write_record *write, char buffer[VALUE_SIZE])
{
    value_head head = {write->key, write->number};
    size_t len = length_of(write->number);
    memset(buffer, (int)(write->number & 0xff), len);
    memcpy(buffer, &head, sizeof head);
    return (l1_bytes){buffer, len};
}

const write_record *write_of(unsigned key, l1_bytes value)
{
    value_head head;
    if (value.len <= sizeof head)
        return NULL;
    memcpy(&head, value.data, sizeof head);
    const unsigned char *rest = (const unsigned char *)value.data + sizeof head;
    if (head.key != key || head.number >= MAX_WRITES || value.len != length_of(head.number) ||
        rest[0] != (head.number & 0xff) || memcmp(rest, rest + 1, value.len - sizeof head - 1) != 0)
        return NULL;
    const write_record *write = &past->keys[key].writes[head.number];
    return write->effect == STORES ? write : NULL;
}

static void print_time(const char *label, uint64_t time)
{
    if (time != NEVER)
        printf(", %s %.3f", label, (double)time / NS_PER_MS);
}

void write_print(const char *role, const write_record *write)
{
    printf("  %-12s write %u (%s), %s by client %u", role, write->number,
           write->effect == STORES ? "a value" : "an absence", write->call, write->client);
    print_time("began", write->began);
    print_time("landed by", write->landed);
    print_time("confirmed", write->confirmed);
    if (write->ttl_ms != 0)
        printf(", TTL %" PRIu64, write->ttl_ms);
    printf("\n");
}

bool violation(const char *format, ...)
{
    if (atomic_exchange(&past->violated, true))
        return false;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(past->violation, sizeof past->violation, format, arguments);
    va_end(arguments);
    printf("VIOLATION at %.3f ms: %s\n", (double)history_now() / NS_PER_MS, past->violation);
    return true;
}
