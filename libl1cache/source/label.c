#include "source/label.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Of the UTF-8 character that starts here, or 0 if none does. */
static size_t character_len(const unsigned char *text)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (*text < 0x80)
        return 1;
    size_t len = (size_t)__builtin_clz(~((uint32_t)*text << 24));
    if (len < 2 || len > 4)
        return 0;
    uint32_t code = *text & (0x7fU >> len);
    for (size_t i = 1; i < len; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    return code >= least[len] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? len : 0;
}

char *label_of(const char *name)
{
    static const size_t longest_escape = sizeof "\\\\xNN" - 1;
    char *label = malloc(strlen(name) * longest_escape + 1);
    if (label == NULL)
        return NULL;
    char *end = label;
    for (const unsigned char *at = (const unsigned char *)name; *at != '\0';) {
        size_t len = character_len(at);
        if (len == 0) {
            end += snprintf(end, longest_escape + 1, "\\\\x%02x", *at);
        } else if (*at == '\n') {
            end = stpcpy(end, "\\n");
        } else {
            if (*at == '\\' || *at == '"')
                *end++ = '\\';
            end = mempcpy(end, at, len);
        }
        at += len != 0 ? len : 1;
    }
    *end = '\0';
    return label;
}
