#include "buffer.h"

#include <stdlib.h>
#include <string.h>

void buffer_append(buffer *bytes, const void *data, size_t len)
{
    if (bytes->len + len >= bytes->capacity) {
        bytes->capacity = 2 * (bytes->len + len) + 1;
        char *larger = realloc(bytes->data, bytes->capacity);
        if (!larger)
            abort();
        bytes->data = larger;
    }
    memcpy(bytes->data + bytes->len, data, len);
    bytes->len += len;
    bytes->data[bytes->len] = '\0';
}

void buffer_append_text(buffer *bytes, const char *text)
{
    buffer_append(bytes, text, strlen(text));
}

size_t buffer_find_end(const buffer *bytes, size_t start, const char *text)
{
    if (start >= bytes->len)
        return 0;
    const char *found = memmem(bytes->data + start, bytes->len - start, text, strlen(text));
    return found ? (size_t)(found - bytes->data) + strlen(text) : 0;
}

size_t buffer_count(const buffer *bytes, size_t start, const char *text)
{
    size_t count = 0;
    while ((start = buffer_find_end(bytes, start, text)) != 0)
        count++;
    return count;
}

void buffer_free(buffer *bytes)
{
    free(bytes->data);
    *bytes = (buffer){0};
}
