/* What comes after the loader: tagging and storing results, or giving their leases up. */
#ifndef L1_SOURCE_DELIVERY_H
#define L1_SOURCE_DELIVERY_H

#include "source/load.h"

/* Ends loads that were admitted, whatever their outcomes. */
void deliver(l1_source *source, l1_load **loads, size_t count);

#endif
