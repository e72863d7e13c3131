/* Finds what in a server's set-up will hurt. <l1cache.h> includes this file. */
#ifndef L1CACHE_SERVER_CHECK_H
#define L1CACHE_SERVER_CHECK_H

#include <l1cache.h>

#endif
