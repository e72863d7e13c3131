#include "common/trace.h"

#include "common/fatal.h"

#include <ctype.h>
#include <errno.h>
#include <lzma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>

enum {
    READ_SIZE = 1 << 16
};

struct buffer {
    char *bytes;
    size_t len, capacity;
};

struct known_key {
    uint32_t number;
    UT_hash_handle hh;
};

/* Room for READ_SIZE more bytes and a NUL. */
static char *buffer_tail(struct buffer *buffer)
{
    if (buffer->capacity - buffer->len <= READ_SIZE) {
        buffer->capacity = 2 * (buffer->len + READ_SIZE);
        buffer->bytes = must_reallocate(buffer->bytes, buffer->capacity, 1);
    }
    return buffer->bytes + buffer->len;
}

static const char *read_file(const char *path, struct buffer *contents)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return strerror(errno);
    while (!feof(file) && !ferror(file))
        contents->len += fread(buffer_tail(contents), 1, READ_SIZE, file);
    const char *problem = ferror(file) ? strerror(errno) : NULL;
    fclose(file);
    return problem;
}

static const char *decompress_if_xz(struct buffer *contents)
{
    static const char magic[] = "\3757zXZ";
    if (contents->len < sizeof magic || memcmp(contents->bytes, magic, sizeof magic) != 0)
        return NULL;
    struct buffer plain = {0};
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret result = lzma_stream_decoder(&stream, UINT64_MAX, LZMA_CONCATENATED);
    stream.next_in = (const uint8_t *)contents->bytes;
    stream.avail_in = contents->len;
    while (result == LZMA_OK) {
        stream.next_out = (uint8_t *)buffer_tail(&plain);
        stream.avail_out = READ_SIZE;
        result = lzma_code(&stream, LZMA_FINISH);
        plain.len += READ_SIZE - stream.avail_out;
    }
    lzma_end(&stream);
    free(contents->bytes);
    *contents = plain;
    return result == LZMA_STREAM_END ? NULL : "its xz data is damaged or cut short";
}

/* The table's keys point into the text. */
static uint32_t key_number(struct known_key **known, const char *key, size_t len)
{
    struct known_key *entry;
    HASH_FIND(hh, *known, key, (unsigned)len, entry);
    if (!entry) {
        entry = must_allocate(1, sizeof *entry);
        entry->number = HASH_COUNT(*known);
        HASH_ADD_KEYPTR(hh, *known, key, (unsigned)len, entry);
    }
    return entry->number;
}

static void forget_keys(struct known_key *known)
{
    struct known_key *entry = known;
    HASH_CLEAR(hh, known);
    while (entry) {
        struct known_key *next = entry->hh.next;
        free(entry);
        entry = next;
    }
}

/* Files that were joined end to end have a byte order mark on later lines too. */
static const char *skip_to_key(const char *text)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    for (;;) {
        if (isspace((unsigned char)*text))
            text++;
        else if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
            text += strlen(byte_order_mark);
        else
            return text;
    }
}

static const char *parse(struct buffer *contents, struct trace *trace)
{
    *buffer_tail(contents) = '\0';
    if (strlen(contents->bytes) != contents->len)
        return "it holds NUL bytes; a trace is UTF-8 text, plain or compressed with xz";
    struct known_key *known = NULL;
    size_t capacity = 0;
    for (const char *key = skip_to_key(contents->bytes); *key;) {
        size_t len = strcspn(key, "\r\n");
        while (isspace((unsigned char)key[len - 1]))
            len--;
        if (trace->length == capacity) {
            capacity = 2 * capacity + READ_SIZE;
            trace->requests = must_reallocate(trace->requests, capacity, sizeof *trace->requests);
        }
        trace->requests[trace->length++] = key_number(&known, key, len);
        key = skip_to_key(key + len);
    }
    trace->distinct_keys = HASH_COUNT(known);
    forget_keys(known);
    return trace->length ? NULL : "it holds no keys; a trace names one on each line";
}

const char *trace_read(const char *path, struct trace *trace)
{
    *trace = (struct trace){0};
    struct buffer contents = {0};
    const char *problem = read_file(path, &contents);
    if (!problem)
        problem = decompress_if_xz(&contents);
    if (!problem)
        problem = parse(&contents, trace);
    free(contents.bytes);
    return problem;
}

void trace_free(struct trace *trace)
{
    free(trace->requests);
    *trace = (struct trace){0};
}
