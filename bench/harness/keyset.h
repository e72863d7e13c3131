/* Numbered keys of one length: a prefix, then the number padded with zeros. */
#ifndef BENCH_KEYSET_H
#define BENCH_KEYSET_H

#include <l1cache.h>

enum {
    KEY_DIGITS = 11 /* after "user:", the 16 bytes that HyperClockCache requires */
};

struct keyset {
    char *names; /* end to end */
    size_t count;
    size_t key_len;
    size_t value_len;
};

struct keyset keyset_make(const char *prefix, size_t digits, size_t count, size_t value_len);
void keyset_free(struct keyset *keys);

static inline l1_bytes keyset_key(const struct keyset *keys, size_t number)
{
    l1_bytes key = {keys->names + number * keys->key_len, keys->key_len};
    return key;
}

#endif
