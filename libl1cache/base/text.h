/* Reads text that need not end in a NUL. */
#ifndef L1_BASE_TEXT_H
#define L1_BASE_TEXT_H

#include "base/bytes.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static inline bool text_is(l1_bytes text, const char *expected)
{
    return bytes_are(text, l1_str(expected));
}

/* Likewise, in either case. `word` is in capitals. */
static inline bool text_is_word(l1_bytes text, const char *word)
{
    size_t same = 0;
    for (const char *letters = text.data; same < text.len && word[same] != '\0'; same++) {
        bool is_small = letters[same] >= 'a' && letters[same] <= 'z';
        if (letters[same] - (is_small ? 'a' - 'A' : 0) != word[same])
            return false;
    }
    return same == text.len && word[same] == '\0';
}

/* Returns what comes before the first separator, or all of it, and leaves what follows in *rest. */
static inline l1_bytes text_take(l1_bytes *rest, char separator)
{
    const char *start = rest->data;
    const char *found = rest->len != 0 ? memchr(start, separator, rest->len) : NULL;
    l1_bytes taken = {start, found != NULL ? (size_t)(found - start) : rest->len};
    *rest = found != NULL ? (l1_bytes){found + 1, rest->len - taken.len - 1} : (l1_bytes){"", 0};
    return taken;
}

/* False unless it is all decimal digits, and at most `most`. */
static inline bool text_to_number(l1_bytes text, uint64_t most, uint64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < text.len; i++) {
        unsigned digit = (unsigned)((const uint8_t *)text.data)[i] - '0';
        if (digit > 9 || digit > most || *number > (most - digit) / 10)
            return false;
        *number = *number * 10 + digit;
    }
    return text.len != 0;
}

#endif
