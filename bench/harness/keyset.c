#include "harness/keyset.h"

#include "common/fatal.h"

#include <stdio.h>
#include <stdlib.h>

struct keyset keyset_make(const char *prefix, size_t digits, size_t count, size_t value_len)
{
    struct keyset keys = {
        .count = count, .key_len = strlen(prefix) + digits, .value_len = value_len};
    if ((size_t)snprintf(NULL, 0, "%zu", count - 1) > digits)
        fatal_usage("%zu keys of %zu bytes cannot all differ; lower --keys", count, keys.key_len);
    /* One to spare, for the NUL after the last. */
    keys.names = must_allocate(count + 1, keys.key_len);
    for (size_t number = 0; number < count; number++)
        snprintf(keys.names + number * keys.key_len, keys.key_len + 1, "%s%0*zu", prefix,
                 (int)digits, number);
    return keys;
}

void keyset_free(struct keyset *keys)
{
    free(keys->names);
}
