/* memcpy and memcmp for an l1_bytes, whose data may be NULL when it is empty. */
#ifndef L1_BASE_BYTES_H
#define L1_BASE_BYTES_H

#include <l1cache.h>

/* Returns the end of the copy. */
static inline char *bytes_put(char *out, l1_bytes bytes)
{
    if (bytes.len != 0)
        memcpy(out, bytes.data, bytes.len);
    return out + bytes.len;
}

static inline bool bytes_start_with(l1_bytes bytes, l1_bytes start)
{
    return bytes.len >= start.len &&
           (start.len == 0 || memcmp(bytes.data, start.data, start.len) == 0);
}

static inline bool bytes_are(l1_bytes bytes, l1_bytes expected)
{
    return bytes.len == expected.len && bytes_start_with(bytes, expected);
}

#endif
