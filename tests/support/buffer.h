/* Bytes that grow at the end. A zeroed buffer is empty. */
#ifndef SUPPORT_BUFFER_H
#define SUPPORT_BUFFER_H

#include <stddef.h>

typedef struct buffer {
    char *data; /* followed by a NUL, once anything was appended */
    size_t len;
    size_t capacity;
} buffer;

void buffer_append(buffer *bytes, const void *data, size_t len);
void buffer_append_text(buffer *bytes, const char *text);

/* The offset just past the first `text` at or after `start`, or 0 if there is none. */
size_t buffer_find_end(const buffer *bytes, size_t start, const char *text);

/* How often `text` occurs at or after `start`. */
size_t buffer_count(const buffer *bytes, size_t start, const char *text);

void buffer_free(buffer *bytes);

#endif
