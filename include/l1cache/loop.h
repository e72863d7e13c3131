/* Calls that never block, for event loops. <l1cache.h> includes this file. */
#ifndef L1CACHE_LOOP_H
#define L1CACHE_LOOP_H

#include <l1cache.h>

#endif
