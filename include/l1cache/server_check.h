/* Finds what in a server's set-up will hurt. <l1cache.h> includes this file. */
#include <l1cache.h>

#ifndef L1CACHE_SERVER_CHECK_H
#define L1CACHE_SERVER_CHECK_H

#ifdef __cplusplus
extern "C" {
#endif

/* What l1_check_server can find. */
typedef enum l1_finding_kind {
    L1_FINDING_NO_MAXMEMORY = 1,    /* Redis grows until the system kills it */
    L1_FINDING_NO_EVICTION,         /* noeviction: a full server refuses writes */
    L1_FINDING_KEYS_WITHOUT_TTL,    /* a volatile- policy cannot evict them */
    L1_FINDING_TRACKING_TABLE_FULL, /* in OPTIN, 90% or more: unchanged keys get invalidated */
    L1_FINDING_EVICTS_WRITES,       /* with L1_WRITE_BEHIND: an allkeys- policy */
    L1_FINDING_NO_PERSISTENCE,      /* with L1_WRITE_BEHIND: no append-only file, or it fails */
    L1_FINDING_EVICTS_TAGS          /* with L1_USE_TAGS: maxmemory, and a policy that evicts */
} l1_finding_kind;

/* The strings are printable, and are borrowed for the callback. */
typedef struct l1_finding {
    l1_finding_kind kind; /* for a program to act on */
    const char *server;   /* its address */
    const char *problem;  /* in words */
    const char *remedy;   /* what to change */
} l1_finding;

/* Runs on the caller's thread. */
typedef void (*l1_finding_fn)(void *context, const l1_finding *finding);

/*
 * Examines every primary, and reports each finding. `source_flags` are the flags of the sources
 * that will use it, or 0. It changes nothing and needs only INFO; where CONFIG is forbidden, it
 * takes the tracking table to have its default size. It says nothing about settings that INFO
 * hides. Blocks for up to timeout_ms.
 *
 * Returns L1_OK if every primary was examined, whatever was found. Errors: L1_ERR_AUTH,
 * L1_ERR_SERVER, L1_ERR_TIMEOUT, L1_ERR_UNAVAILABLE, L1_ERR_LIMITED, L1_ERR_NO_MEMORY,
 * L1_ERR_INVALID.
 */
L1_API l1_status l1_check_server(l1_cache *cache, uint32_t source_flags, l1_finding_fn report,
                                 void *context);

#ifdef __cplusplus
}
#endif

#endif
