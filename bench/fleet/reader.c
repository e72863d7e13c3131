#include "fleet/reader.h"

#include "common/fatal.h"
#include "common/meters.h"
#include "fleet/origin.h"
#include "harness/cache.h"
#include "harness/staleness.h"

#include <sys/param.h>

/* NULL on a refresh thread. */
static _Thread_local struct reader *reading;

static l1_bytes query(l1_bytes key)
{
    l1_bytes row = origin_query(key);
    if (reading) {
        reading->tally->own_loads++;
        if (reading->after_query)
            reading->after_query(reading);
    }
    return row;
}

static l1_status load_row(void *context, l1_bytes key, l1_load *load)
{
    (void)context;
    l1_bytes row = query(key);
    return row.data ? l1_load_set_value(load, row) : L1_NOT_FOUND;
}

static void start_source_thread(void *context)
{
    (void)context;
    origin_connect();
}

static void stop_source_thread(void *context)
{
    (void)context;
    origin_disconnect();
}

l1_source_options reader_source_options(uint64_t ttl_ms)
{
    l1_source_options options = L1_SOURCE_OPTIONS_INIT;
    options.name = "bench";
    options.load = load_row;
    options.thread_start = start_source_thread;
    options.thread_stop = stop_source_thread;
    options.ttl_ms = ttl_ms;
    return options;
}

int64_t reader_version_of(const struct reader *reader, size_t key, l1_bytes value)
{
    struct stamp stamp = {(uint32_t)key, 0};
    if (!value.data)
        return NO_VERSION;
    if (judge_read(value, reader->keys->value_len, stamp) != READ_CORRECT)
        fatal("a read of key %zu returned a value that the origin never held for it", key);
    memcpy(&stamp, value.data, sizeof stamp);
    return stamp.version;
}

static int64_t read_untimed(struct reader *reader, size_t number)
{
    l1_bytes key = keyset_key(reader->keys, number);
    l1_value value;
    reading = reader;
    l1_status status = reader->source ? l1_source_get(reader->source, key, &value)
                                      : l1_get(reader->cache, key, &value);
    l1_bytes found = {value.data, value.len};
    if (status == L1_ERR_LIMITED || status == L1_ERR_TIMEOUT) {
        reader->tally->failures++;
    } else if (status != L1_NOT_FOUND) {
        cache_require(status, "a read");
    } else if (!reader->source) {
        found = query(key);
        if (found.data)
            cache_require(l1_set(reader->cache, key, found, reader->ttl_ms), "l1_set");
    }
    int64_t version = reader_version_of(reader, number, found);
    l1_release(&value);
    return version;
}

int64_t reader_read(struct reader *reader, size_t key)
{
    uint64_t start_ns = now_ns();
    int64_t version = read_untimed(reader, key);
    histogram_add(&reader->tally->latency, now_ns() - start_ns);
    return version;
}

void reader_keep_pace(struct reader *reader, const struct trace *order, size_t per_second,
                      double seconds)
{
    uint64_t end_ns = reader->start_ns + to_ns(seconds);
    /* When the last read would have ended if sleeps were exact: oversleeping is not the cache's. */
    uint64_t free_ns = 0;
    for (size_t request = reader->number;; request += reader->count) {
        uint64_t due_ns = reader->start_ns + to_ns((double)request / (double)per_second);
        if (MAX(due_ns, free_ns) >= end_ns)
            return;
        if (now_ns() < due_ns)
            sleep_until(due_ns);
        uint64_t start_ns = now_ns();
        read_untimed(reader, order->requests[request % order->length]);
        free_ns = MAX(due_ns, free_ns) + (now_ns() - start_ns);
        histogram_add(&reader->tally->latency, free_ns - due_ns);
    }
}
