/* Waits for Redis, and remembers when it failed, so that callers need not each find out. */
#ifndef L1_SOURCE_OUTAGE_H
#define L1_SOURCE_OUTAGE_H

#include "cache/change.h"

/* Whether the server that owns the key is known to be down or silent. */
bool outage_stops_reads(l1_source *source, l1_bytes key);
bool outage_stops_writes(l1_source *source, l1_bytes key);

/* The end of the cache's timeout from now, or `deadline` if that comes first. */
uint64_t outage_deadline(const l1_source *source, uint64_t deadline);

/* request_await until either deadline. Once one request has timed out, the next do not wait. */
l1_status outage_await(l1_source *source, struct request *request, uint64_t deadline);

/* Likewise, and releases the change. NULL, for which memory ran out, is L1_ERR_NO_MEMORY. */
l1_status outage_await_and_release(l1_source *source, struct change *change, uint64_t deadline);

/* Has this source disregard the silences so far, for a last try before it closes. */
void outage_try_anyway(l1_source *source);

#define OUTAGE_REVIEW_INTERVAL (250 * MILLISECOND)

/* Notices silence even if every caller gives up before the cache's timeout. */
void outage_review(l1_source *source, bool last_time);

/* Records that the slot's server took longer than the cache's timeout. */
void outage_note_silence(l1_source *source, unsigned slot, bool of_reads);

/* Requests in flight for one call, few enough for Redis to answer well within a timeout. */
#define REQUESTS_AT_ONCE 512

#endif
