#include "redis/slot.h"

#include <pthread.h>

#define STRIDE 8

/* tables[n][byte] is the CRC of that byte followed by n zeros. */
static uint16_t tables[STRIDE][256];

static unsigned add_byte(unsigned crc, unsigned byte)
{
    unsigned top = crc >> 8 ^ byte;
    top ^= top >> 4;
    return (crc << 8 ^ top << 12 ^ top << 5 ^ top) & UINT16_MAX;
}

static void fill_tables(void)
{
    for (unsigned byte = 0; byte < 256; byte++) {
        for (unsigned zeros = 0, crc = 0; zeros < STRIDE; zeros++) {
            crc = add_byte(crc, zeros == 0 ? byte : 0);
            tables[zeros][byte] = (uint16_t)crc;
        }
    }
}

/* Every write needs its whole key's, and byte by byte each step would wait for the one before. */
unsigned crc16(unsigned crc, l1_bytes bytes)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_tables);
    const uint8_t *at = bytes.data;
    size_t left = bytes.len;
    for (; left >= STRIDE; left -= STRIDE, at += STRIDE) {
        unsigned rest = 0;
#pragma GCC unroll 8
        for (size_t i = 2; i < STRIDE; i++)
            rest ^= tables[STRIDE - 1 - i][at[i]];
        crc =
            rest ^ tables[STRIDE - 1][at[0] ^ crc >> 8] ^ tables[STRIDE - 2][at[1] ^ (crc & 0xff)];
    }
    for (size_t i = 0; i < left; i++)
        crc = add_byte(crc, at[i]);
    return crc;
}

unsigned slot_of(l1_bytes key)
{
    const char *open = key.len != 0 ? memchr(key.data, '{', key.len) : NULL;
    if (open != NULL) {
        const char *tag = open + 1;
        const char *close = memchr(tag, '}', key.len - (size_t)(tag - (const char *)key.data));
        if (close != NULL && close != tag)
            key = (l1_bytes){tag, (size_t)(close - tag)};
    }
    return crc16(0, key) % SLOTS;
}
