/* Gets one write into the backlog and the cache. */
#ifndef L1_SOURCE_WRITE_BEHIND_H
#define L1_SOURCE_WRITE_BEHIND_H

#include "source/intent.h"

l1_status write_behind(const struct put *put);

#endif
