#include "redis/slot.h"

unsigned crc16(unsigned crc, l1_bytes bytes)
{
    for (size_t i = 0; i < bytes.len; i++) {
        unsigned top = crc >> 8 ^ ((const uint8_t *)bytes.data)[i];
        top ^= top >> 4;
        crc = (crc << 8 ^ top << 12 ^ top << 5 ^ top) & UINT16_MAX;
    }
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
