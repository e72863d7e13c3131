/* The writes of a source, for the rest of this layer. */
#ifndef L1_SOURCE_PUT_H
#define L1_SOURCE_PUT_H

#include "source/intent.h"

/* l1_source_increment on a source that is known to allow it. *counting starts out zeroed. */
l1_status put_increment(l1_source *source, l1_bytes key, int64_t delta, struct counting *counting);

#endif
