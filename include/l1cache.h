/*
 * libl1cache: a bounded in-process cache (L1) in front of Redis, kept coherent by CLIENT TRACKING.
 *
 * Rules that hold for every call:
 *
 * Ownership  Inputs are borrowed for the call alone. A value that a read returns is the
 *            library's, and stays intact until l1_release.
 * Threads    Any thread may make any call at any time, except that nothing may overlap or follow
 *            l1_close. No call may be made from a signal handler or be ended by pthread_cancel.
 * Fork       Caches, sources and held values work in both processes. The child starts with an empty
 *            L1, and its first call that needs Redis opens connections and threads of its own.
 * Blocking   A call that needs Redis returns by its timeout. A hit never waits.
 * Errors     A failure is a negative l1_status, and l1_last_error gives its cause. The library
 *            never prints, exits, raises SIGPIPE or installs a signal handler.
 * Structs    A struct that begins with `size` starts from its _INIT macro. Zero selects a field's
 *            default. Later versions add fields only at its end, so programs need no rebuild.
 *
 * docs/guarantees.md defines the guarantees that are cited here as G1 to G9.
 */
#ifndef L1CACHE_H
#define L1CACHE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* noplt saves a jump on each call, which shows in the cost of a hit. */
#if defined(__GNUC__) && !defined(__clang__)
#define L1_API __attribute__((visibility("default"), noplt))
#else
#define L1_API __attribute__((visibility("default")))
#endif

/*
 * What the _INIT macros expand to: a constant with its size set and the rest zero. C++ has no
 * designators before C++20, and warns of the fields that an initialiser leaves out.
 */
/* clang-format off */
#ifdef __cplusplus
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
extern "C++" template <typename T> constexpr T l1_sized_() { return T{sizeof(T)}; }
#pragma GCC diagnostic pop
#define L1_SIZED_(type) {l1_sized_<type>()}
#else
#define L1_SIZED_(type) {.size = sizeof(type)}
#endif
/* clang-format on */

/* ---- Bytes, statuses and limits ---- */

/* A key or a value: any bytes. `data` may be NULL when `len` is 0. */
typedef struct l1_bytes {
    const void *data; /* the first byte */
    size_t len;       /* how many there are */
} l1_bytes;

/* A C string as bytes, without its NUL. Copies nothing. */
static inline l1_bytes l1_str(const char *text)
{
    l1_bytes bytes = {text, strlen(text)};
    return bytes;
}

/* Zero is success, an answer without a value is positive, a failure is negative. */
typedef enum l1_status {
    L1_OK = 0,               /* success */
    L1_NOT_FOUND = 1,        /* the key does not exist; an empty value is L1_OK */
    L1_NOT_CACHED = 2,       /* l1_peek cannot answer, or a ticket was handed out */
    L1_NOT_STORED = 3,       /* a condition did not hold, or something newer came first */
    L1_PENDING = 4,          /* a call on an event loop will end in its callback */
    L1_ERR_INVALID = -1,     /* a bad argument, option or URL */
    L1_ERR_NO_MEMORY = -2,   /* the process is out of memory, threads or descriptors */
    L1_ERR_TIMEOUT = -3,     /* no answer in time; a write may still take effect */
    L1_ERR_UNAVAILABLE = -4, /* Redis cannot be reached */
    L1_ERR_AUTH = -5,        /* wrong or missing credentials, or a missing ACL permission */
    L1_ERR_SERVER = -6,      /* an error reply such as WRONGTYPE, or an unsuitable server */
    L1_ERR_TOO_LARGE = -7,   /* a key, value, batch, command or reply is past its limit */
    L1_ERR_ORIGIN = -8,      /* a source's loader failed */
    L1_ERR_LIMITED = -9,     /* refused by a rate, concurrency or queue limit */
    L1_ERR_CANCELLED = -10   /* the program cancelled a call on an event loop */
} l1_status;

/* The status as it is spelled above, such as "L1_NOT_FOUND". The string is static. */
L1_API const char *l1_status_name(l1_status status);

/*
 * The cause of this thread's latest failure and, where there is one, the remedy. It never holds a
 * password. The string is the library's, and the thread's next failure overwrites it.
 */
L1_API const char *l1_last_error(void);

/* The longest key or value that a call accepts, which is also Redis's default limit. */
#define L1_MAX_LEN ((size_t)512 * 1024 * 1024)

/* The most keys in one call. With more, the whole call fails with L1_ERR_TOO_LARGE. */
#define L1_MAX_BATCH ((size_t)16 * 1024 * 1024)

/* For a duration: without end. */
#define L1_FOREVER UINT64_MAX

/* For a duration: turns off the limit or the feature that it sets. */
#define L1_OFF (UINT64_MAX - 1)

/* ---- Opening and closing ---- */

/* An L1 and its connections to Redis. One serves all the threads of a process. */
typedef struct l1_cache l1_cache;

/* Flags for l1_options. No two kinds of flag share a bit, so a misplaced one is refused. */
enum {
    /* Redis remembers the keys that this cache read, and announces changes to those. Default. */
    L1_TRACK_OPTIN = 1 << 0,
    /* Redis announces every change under `prefixes`, and remembers no keys. */
    L1_TRACK_BCAST = 1 << 1,
    /* The server's default mode: it remembers every key read, and a miss is one command shorter. */
    L1_TRACK_ALL = 1 << 2,
    /* Likewise, but Redis is told to forget the reads that do not enter L1. */
    L1_TRACK_OPTOUT = 1 << 3,
    /* With any of those: reads get a third connection, so that no large value delays an
     * invalidation. */
    L1_TRACK_REDIRECT = 1 << 24,
    /* Sets, deletes and puts read their key back before they return, so the next read hits. */
    L1_KEEP_OWN_WRITES = 1 << 25,
    /* A key that l1_get has hit is read again as soon as it is invalidated; see
     * max_refills_per_second. */
    L1_REFILL_HOT_KEYS = 1 << 26,
    /* l1_open succeeds while Redis cannot be reached, and connects in the background. */
    L1_OPEN_OFFLINE = 1 << 4,
    /* After a failed attempt to connect, calls fail at once instead of awaiting the next one. */
    L1_FAIL_FAST = 1 << 5,
    /* l1_open takes max_memory from the system at once. Otherwise it is taken as L1 fills. */
    L1_PREFAULT = 1 << 6,
    /* Keeps L1 off transparent huge pages, which speed up hits but are taken 2 MiB at a time. */
    L1_NO_HUGE_PAGES = 1 << 7,
    /*
     * While neither the Sentinels nor the cluster can confirm who is primary, calls go to the last
     * one named, which may have been superseded. Otherwise they fail. L1 is suspended either way.
     */
    L1_TRUST_LAST_PRIMARY = 1 << 15
};

/* How much a log line matters. */
typedef enum l1_log_level {
    L1_LOG_ERROR = 1,   /* needs a person: Redis refuses the credentials or the set-up */
    L1_LOG_WARNING = 2, /* a connection was lost or failed, or reads cannot be cached */
    L1_LOG_INFO = 3     /* a connection is ready */
} l1_log_level;

/*
 * Receives one line of printable text, borrowed for the call. Lines arrive in order, on a thread
 * that does nothing else, so the callback may block and may make any call except l1_close.
 */
typedef void (*l1_log_fn)(void *context, l1_log_level level, const char *message);

/* Takes the credentials in an l1_login_fn. It lasts until that returns. */
typedef struct l1_login l1_login;

/*
 * Supplies credentials that change, such as rotating tokens: calls l1_login_set and returns L1_OK,
 * or fails, which fails that attempt to connect with L1_ERR_AUTH. It is called for each new
 * connection to Redis, so keep a token for as long as it is good. It runs on a thread that does
 * nothing else and may block, though l1_close waits for it. It must not use this cache.
 */
typedef l1_status (*l1_login_fn)(void *context, l1_login *login);

/*
 * Copies the credentials; a NULL user is "default". If they expire after `valid_ms`, the callback
 * is asked again before then, and open connections log in anew and keep L1. 0 means never.
 *
 * Errors: L1_ERR_NO_MEMORY, L1_ERR_INVALID.
 */
L1_API l1_status l1_login_set(l1_login *login, const char *user, l1_bytes password,
                              uint64_t valid_ms);

/*
 * Hears of changes, for data that the program derives from what it read. `key` is borrowed for the
 * call, and has left L1 already. NULL means that any key may have changed: Redis was flushed, a
 * connection or a slot was lost, or the callback fell behind. Only reads that could enter L1 are
 * sure to be followed. Other keys may come too, and one that expires comes only when Redis removes
 * it. It runs on a thread that does nothing else, so it may block and may make any call except
 * l1_close.
 */
typedef void (*l1_listen_fn)(void *context, const l1_bytes *key);

/*
 * Runs first on each thread that the library starts for a cache, its sources and its loops, to set
 * its CPU affinity or priority. `name` is the thread's, such as "l1cache-io". Whoever starts the
 * thread waits for it, so it must be brief, and must not call the library.
 */
typedef void (*l1_thread_fn)(void *context, const char *name);

/* For l1_open. The strings and lists are borrowed for that call alone. */
typedef struct l1_options {
    size_t size;
    /*
     * One of these, where LOGIN is [USER]:PASSWORD and rediss in place of redis means TLS:
     *
     *     redis://[LOGIN@]HOST[:PORT][/DB]         a server, or any node of a cluster
     *     redis://[LOGIN@]HOST[:PORT],HOST[:PORT]  several nodes of a cluster
     *     redis+sentinel://[LOGIN@]HOST[:PORT],HOST[:PORT]/SERVICE[/DB]
     *     unix://[LOGIN@]/PATH
     *
     * Parameters follow as ?NAME=VALUE&NAME=VALUE: db; for TLS ca_file, cert_file, key_file,
     * server_name and verify=none; for the Sentinels themselves sentinel_user, sentinel_password
     * and sentinel_tls=yes or no. docs/operations.md lists the forms of other clients that work
     * too. Default: redis://127.0.0.1:6379.
     */
    const char *url;
    uint32_t flags; /* one tracking mode at most, and any of the other flags for l1_options */
    /* Only keys that start with one of these enter L1; others are read from Redis each time. */
    const char *const *prefixes;
    size_t prefix_count; /* 0: every key */
    /*
     * Bytes for all of L1 (G8), from 64 KiB to 32 GiB; default 64 MiB. A value larger than an
     * eighth of it, or with a key longer than 65,535 bytes, is returned but not kept.
     */
    size_t max_memory;
    size_t max_entries;        /* a second limit on L1; default none */
    uint64_t timeout_ms;       /* for a whole call, retries included (G9); default 1000 */
    uint64_t max_staleness_ms; /* how far a read may lag behind Redis (G2); default 1000 */
    uint64_t max_age_ms;       /* longest stay in L1, less up to 15% (G5); default 10 minutes */
    l1_log_fn log;             /* default: nothing is logged */
    void *log_context;         /* for `log` */

    /*
     * For TLS: whom to trust; default: the system's authorities. This and the next three replace
     * the URL's parameters. The files are PEM, and are read by l1_open.
     */
    const char *ca_file;
    const char *cert_file;   /* the client's certificate and its chain; default none */
    const char *key_file;    /* its key, not encrypted; default: it is in cert_file */
    const char *server_name; /* for SNI, and for certificates to show; default: the host */

    l1_login_fn login;   /* for a URL without a LOGIN */
    void *login_context; /* for `login` */

    const char *name; /* labels its metrics; default "default" */
    /* Keys that start with one of these stay out of L1, whatever `prefixes` says. */
    const char *const *excluded_prefixes;
    size_t excluded_prefix_count; /* default none */
    /*
     * While Redis is down or silent, reads get what L1 last had at once, marked stale, for this
     * long after it stopped being fresh, but never past its TTL or an invalidation. Default: off.
     */
    uint64_t stale_if_down_ms;
    uint32_t max_refills_per_second; /* for L1_REFILL_HOT_KEYS; default 1000 */
    l1_listen_fn listen;             /* default none */
    void *listen_context;            /* for `listen` */
    l1_thread_fn thread_start;       /* default none */
    void *thread_context;            /* for `thread_start` */
} l1_options;

#define L1_OPTIONS_INIT L1_SIZED_(l1_options)

/*
 * Connects to Redis and starts the cache's I/O thread. Blocks for up to timeout_ms, plus the time
 * that L1_PREFAULT takes. NULL `options` selects every default. On failure *cache is NULL.
 *
 * Errors: L1_ERR_INVALID, L1_ERR_NO_MEMORY, L1_ERR_AUTH (also a certificate that either side
 * refuses), L1_ERR_SERVER (no RESP3, no tracking, no such database or service, a replica) and,
 * without L1_OPEN_OFFLINE, L1_ERR_UNAVAILABLE and L1_ERR_TIMEOUT. In a cluster it is enough that
 * one primary can be reached.
 */
L1_API l1_status l1_open(const l1_options *options, l1_cache **cache);

/*
 * Disconnects and frees everything. Release all values first. Waits for the log callback to take
 * its last lines, but never for Redis. NULL is ignored.
 */
L1_API void l1_close(l1_cache *cache);

/* ---- Reading ---- */

/*
 * The outcome of a read. With L1_OK, `data` is immutable, 8-byte aligned and followed by a NUL that
 * `len` does not count; it stays intact until l1_release, whatever happens to the key. With any
 * other status it is NULL. The struct may be moved, also to another thread. A held value keeps its
 * own bytes in memory and delays nothing.
 */
typedef struct l1_value {
    const void *data; /* the bytes, or NULL */
    size_t len;       /* without the NUL */
    l1_status status; /* the outcome for this key */
    bool stale;       /* served past its freshness, which only an option allows */
    void *private_[3];
} l1_value;

/*
 * Reads a string key: from L1 if it is there and fresh, otherwise from Redis, blocking for up to
 * timeout_ms. Concurrent misses on one key share one fetch, and L1 also remembers that a key is
 * absent. Always fills in *value, without releasing what it held before.
 *
 * Returns L1_OK, L1_NOT_FOUND, or L1_ERR_SERVER (WRONGTYPE: the key is not a string),
 * L1_ERR_TIMEOUT, L1_ERR_UNAVAILABLE, L1_ERR_AUTH, L1_ERR_LIMITED, L1_ERR_TOO_LARGE,
 * L1_ERR_NO_MEMORY or L1_ERR_INVALID.
 */
L1_API l1_status l1_get(l1_cache *cache, l1_bytes key, l1_value *value);

/*
 * Like l1_get, but never waits and never asks Redis.
 *
 * Returns L1_OK, L1_NOT_FOUND (a remembered absence), L1_NOT_CACHED, L1_ERR_TOO_LARGE or
 * L1_ERR_INVALID.
 */
L1_API l1_status l1_peek(l1_cache *cache, l1_bytes key, l1_value *value);

/*
 * Reads `count` keys into as many values, with the misses pipelined under one timeout. The keys
 * are read one by one, not as a snapshot. values[i].status is each key's outcome, as from l1_get.
 *
 * Returns L1_OK if every key was answered, found or not, and otherwise the first failure. Release
 * the values in both cases.
 */
L1_API l1_status l1_mget(l1_cache *cache, const l1_bytes *keys, size_t count, l1_value *values);

/* l1_peek for each key, with its outcome in values[i].status. L1_OK unless an argument is bad. */
L1_API l1_status l1_mpeek(l1_cache *cache, const l1_bytes *keys, size_t count, l1_value *values);

/*
 * Starts to read into L1 those keys that it lacks, and never waits. A read that comes meanwhile
 * shares the fetch. Failures of the fetches are not reported.
 *
 * Errors: L1_ERR_LIMITED (65,536 prefetches are in flight; the keys before that were started),
 * L1_ERR_TOO_LARGE, L1_ERR_NO_MEMORY, L1_ERR_INVALID.
 */
L1_API l1_status l1_prefetch(l1_cache *cache, const l1_bytes *keys, size_t count);

/* Flags for l1_read_options. */
enum {
    L1_READ_BYPASS = 1 << 8 /* read from Redis, and leave L1 as it is */
};

/* Choices for one read. */
typedef struct l1_read_options {
    size_t size;
    uint32_t flags;         /* L1_READ_BYPASS, or on a source L1_BUSY_STALE and its like */
    uint64_t timeout_us;    /* default: the cache's timeout_ms */
    l1_bytes default_value; /* for L1_BUSY_DEFAULT on a source */
} l1_read_options;

#define L1_READ_OPTIONS_INIT L1_SIZED_(l1_read_options)

/* l1_get with choices for this call. `how` may be NULL. */
L1_API l1_status l1_get_with(l1_cache *cache, l1_bytes key, const l1_read_options *how,
                             l1_value *value);

/* l1_mget with choices for this call. `how` may be NULL. */
L1_API l1_status l1_mget_with(l1_cache *cache, const l1_bytes *keys, size_t count,
                              const l1_read_options *how, l1_value *values);

/*
 * Gives a value back and clears it, all but its status. Never blocks or fails, on any thread. Only
 * L1_OK needs it; releasing another outcome, a zeroed struct or NULL, or releasing the same struct
 * twice, does nothing. Of two copies of one struct, release only one.
 */
L1_API void l1_release(l1_value *value);

/* ---- Writing ---- */

/*
 * Stores a value in Redis, to expire after ttl_ms (0: never). Blocks for up to timeout_ms. After
 * L1_OK, every thread using this cache reads this write or a later one (G3).
 *
 * Errors are those of l1_get, with L1_ERR_SERVER for a refusal such as OOM or READONLY. A write is
 * never sent twice, so after L1_ERR_TIMEOUT or L1_ERR_UNAVAILABLE it may or may not take effect.
 */
L1_API l1_status l1_set(l1_cache *cache, l1_bytes key, l1_bytes value, uint64_t ttl_ms);

/* Deletes a key of any type, and is otherwise like l1_set. L1_OK whether or not it existed. */
L1_API l1_status l1_del(l1_cache *cache, l1_bytes key);

/* Flags for l1_write_options. */
enum {
    L1_SET_NX = 1 << 12,     /* only if the key does not exist */
    L1_SET_XX = 1 << 13,     /* only if the key exists */
    L1_SET_KEEPTTL = 1 << 14 /* keep the key's present TTL; ttl_ms must be 0 */
};

/* Choices for one write. */
typedef struct l1_write_options {
    size_t size;
    uint32_t flags;      /* L1_SET_NX, L1_SET_XX, L1_SET_KEEPTTL */
    uint64_t timeout_us; /* default: the cache's timeout_ms */
    uint64_t ttl_ms;     /* default: no TTL */
} l1_write_options;

#define L1_WRITE_OPTIONS_INIT L1_SIZED_(l1_write_options)

/* l1_set with choices for this call. `how` may be NULL. L1_NOT_STORED if NX or XX did not hold. */
L1_API l1_status l1_set_with(l1_cache *cache, l1_bytes key, l1_bytes value,
                             const l1_write_options *how);

/*
 * l1_set_with for `count` keys, pipelined under one timeout. Each key is written on its own, not in
 * a transaction, and of a key that appears twice the last value stays. `how` may be NULL. So may
 * `outcomes`, which otherwise gets each key's status.
 *
 * Returns L1_OK if no key failed, and otherwise the first failure.
 */
L1_API l1_status l1_mset(l1_cache *cache, const l1_bytes *keys, const l1_bytes *values,
                         size_t count, const l1_write_options *how, l1_status *outcomes);

/* l1_del for `count` keys, and otherwise like l1_mset. */
L1_API l1_status l1_mdel(l1_cache *cache, const l1_bytes *keys, size_t count,
                         const l1_write_options *how, l1_status *outcomes);

/*
 * Catches up with Redis: after L1_OK, reads see every write that Redis acknowledged to any client
 * before the call (G4). Takes one round trip, or two with L1_TRACK_BCAST, and concurrent callers
 * share them. Blocks for up to timeout_ms.
 *
 * Errors: L1_ERR_TIMEOUT, L1_ERR_UNAVAILABLE, L1_ERR_AUTH, L1_ERR_SERVER, L1_ERR_LIMITED,
 * L1_ERR_NO_MEMORY, L1_ERR_INVALID.
 */
L1_API l1_status l1_sync(l1_cache *cache);

/* ---- Statistics ---- */

/* In an l1_histogram. */
#define L1_HISTOGRAM_BUCKETS 22

/* Bucket i counts the times of at most 2^(i + 4) microseconds that no earlier one does. */
typedef struct l1_histogram {
    uint64_t count;  /* of all times, also those over the last bucket's 34 s */
    uint64_t sum_us; /* likewise */
    uint64_t buckets[L1_HISTOGRAM_BUCKETS]; /* not cumulative */
} l1_histogram;

/* A cache's counters and gauges. A hit counts in its thread's own memory, with no shared write. */
typedef struct l1_stats {
    size_t size;
    uint64_t hits;          /* keys answered from L1, remembered absences included */
    uint64_t misses;        /* keys that L1 could not answer, l1_peek's included */
    uint64_t invalidations; /* keys that Redis announced as changed, cached or not */
    uint64_t evictions;     /* entries removed to make room */
    uint64_t reconnects;    /* times the tracking connection was ready again after a loss */
    uint64_t entries;       /* in L1 now; those that expired, and outdated replies, until evicted */
    uint64_t memory_used;   /* bytes of max_memory in use now */
    uint64_t fetches;       /* reads sent to Redis; fewer than misses when callers share one */
    uint64_t flushes;       /* times a server's entries went, by a flush or a lost connection */

    uint64_t evictions_for_memory; /* of the evictions, those for max_memory */
    uint64_t evictions_for_count;  /* those for max_entries */
    uint64_t evictions_of_expired; /* those of entries that had expired anyway */
    uint64_t redis_hits;           /* fetches that found their key */
    uint64_t fetch_failures;       /* fetches that ended in an error */
    /* Fetches whose key changed before any hit. Many mean data that is too volatile to cache. */
    uint64_t wasted_fills;
    uint64_t stale_serves;        /* under stale_if_down_ms */
    uint64_t refills;             /* by L1_REFILL_HOT_KEYS */
    uint64_t skipped_refills;     /* over max_refills_per_second */
    uint64_t listener_overflows;  /* times the listener got a flush for falling behind */
    uint64_t queued_requests;     /* waiting for Redis now */
    uint64_t primaries;           /* known now */
    uint64_t connected_primaries; /* of those */
    /* How far L1 may lag: the age of the last heartbeat that counts, on the worst primary. */
    uint64_t heartbeat_age_ms;
    l1_histogram miss_latency; /* of fetches */
} l1_stats;

#define L1_STATS_INIT L1_SIZED_(l1_stats)

/* Fills in the fields that stats->size has room for. Never waits for Redis, and cannot fail. */
L1_API void l1_get_stats(l1_cache *cache, l1_stats *stats);

#ifdef __cplusplus
}
#endif

/* Each includes this file before its own guard, so any may come first and this order holds. */
#include <l1cache/commands.h>
#include <l1cache/metrics.h>
#include <l1cache/server_check.h>
#include <l1cache/source.h>
/* Last, since it builds on the others. */
#include <l1cache/loop.h>

#endif
