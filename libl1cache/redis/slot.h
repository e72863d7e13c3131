/* The hash slots of Redis Cluster. */
#ifndef L1_REDIS_SLOT_H
#define L1_REDIS_SLOT_H

#include <l1cache.h>

#define SLOTS 16384U

/* CRC-16/XMODEM, continued from `crc`. */
unsigned crc16(unsigned crc, l1_bytes bytes);

/* From the key's hash tag if it has one, and otherwise from all of it. */
unsigned slot_of(l1_bytes key);

#endif
