/* Something whose hits are measured: the library, or a peer. This header is also read as C++. */
#ifndef BENCH_SUBJECT_H
#define BENCH_SUBJECT_H

#ifdef __cplusplus
extern "C" {
#endif

#include "common/fatal.h"
#include "harness/cache.h"
#include "harness/keyset.h"
#include "harness/placement.h"

enum {
    HITS_PER_STEP = 1024,
    MGET_KEYS = 32
};

struct subject {
    const char *name;
    /* Subjects of one name are a peer's configurations, and only its best one is reported. */
    const char *configuration;
    size_t keys_per_step; /* divides HITS_PER_STEP */
    enum placement placement;
    /* Returns a state that holds every key of the loaded keyset. */
    void *(*open)(const struct keyset *keys, size_t threads);
    /* Reads `count` keys that lie end to end, and returns the sum of their values' first bytes. */
    uint64_t (*read)(void *state, size_t thread, const char *keys, size_t key_len, size_t count);
    /* How many reads so far were answered but not hits. NULL where a miss is fatal. */
    uint64_t (*misses)(void *state);
    void (*close)(void *state);
};

extern const struct subject l1_get_subject, l1_mget_subject, l1_source_get_subject;
extern const struct subject l1_tls_subject, l1_cluster_subject, l1_sentinel_subject;
extern const struct subject l1_loop_get_subject;
extern const struct subject uthash_subject, ck_hs_subject;
extern const struct subject hyperclock_fixed_subject, hyperclock_auto_subject;
extern const struct subject hiredis_same_core_subject, hiredis_other_core_subject;

/* The in-process peers that this build has, up to a NULL. */
extern const struct subject *const table_peers[];

#ifdef HAVE_ROCKSDB
#define TABLE_PEER_NAMES "hyperclock uthash ck_hs"
#else
#define TABLE_PEER_NAMES "uthash ck_hs"
#endif

/* Gets a key, reads the first byte of its value and releases it. */
typedef unsigned char hit_fn(void *reader, l1_bytes key);

/* The timed loop. Each subject gets its own copy, with its `hit` inlined. */
static inline __attribute__((always_inline)) uint64_t
hit_loop(hit_fn *hit, void *reader, const char *keys, size_t key_len, size_t count)
{
    uint64_t sum = 0;
    for (const char *end = keys + count * key_len; keys != end; keys += key_len) {
        l1_bytes key = {keys, key_len};
        sum += hit(reader, key);
    }
    return sum;
}

#define HIT_FUNCTION static inline __attribute__((always_inline)) unsigned char

HIT_FUNCTION first_byte_and_release(l1_status status, l1_value *value)
{
    if (__builtin_expect((long)(status != L1_OK), 0) != 0)
        cache_require(status, "a timed read");
    unsigned char first = *(const unsigned char *)value->data;
    l1_release(value);
    return first;
}

/* For the function that holds a peer's loop: inlines the rest too, such as its hash function. */
#define READ_FUNCTION static __attribute__((flatten)) uint64_t

/* Writes the value that the target stored for a key. */
void subject_value(const struct keyset *keys, size_t number, char *value);

#ifdef __cplusplus
}
#endif

#endif
