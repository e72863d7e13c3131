#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

l1_status error_format(struct error *error, l1_status status, const char *format, ...)
{
    /* Formatted aside, so that a message may quote the one that it replaces. */
    struct error formatted = {.status = status};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(formatted.message, sizeof formatted.message, format, arguments);
    va_end(arguments);
    *error = formatted;
    return status;
}

struct error *error_of_thread(void)
{
    static _Thread_local struct error latest;
    return &latest;
}

l1_status error_no_memory(void)
{
    return error_set(L1_ERR_NO_MEMORY, "out of memory");
}

struct phrase printable(l1_bytes bytes)
{
    struct phrase phrase = {{0}};
    const unsigned char *data = bytes.data;
    size_t used = 0;
    for (size_t i = 0; i < bytes.len; i++) {
        if (used > sizeof phrase.text - sizeof "\\xff...") {
            memcpy(phrase.text + used, "...", sizeof "...");
            break;
        }
        if (data[i] >= ' ' && data[i] <= '~' && data[i] != '\\' && data[i] != '"')
            phrase.text[used++] = (char)data[i];
        else
            used += (size_t)snprintf(phrase.text + used, sizeof "\\xff", "\\x%02x", data[i]);
    }
    return phrase;
}

struct phrase errno_phrase(int number)
{
    char buffer[sizeof(struct phrase)];
    struct phrase phrase = printable(l1_str(strerror_r(number, buffer, sizeof buffer)));
    if (phrase.text[0] >= 'A' && phrase.text[0] <= 'Z')
        phrase.text[0] += 'a' - 'A';
    return phrase;
}
