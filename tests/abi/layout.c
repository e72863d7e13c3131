/*
 * Where each field of each public struct lies, as programs were built against it. No entry may
 * change. A struct that begins with `size` may gain fields at its end, and no other struct any. Old
 * programs leave garbage in padding, so new fields must neither use any nor leave any.
 */
#include "layout.h"

#include "unit.h"

#include <l1cache.h>

/* NOLINTBEGIN(bugprone-sizeof-expression): some fields are pointers to structs */
#define AT(field, offset, size)                                                                    \
    {                                                                                              \
#field, offsetof(TYPE, field), sizeof(((TYPE *)NULL)->field), offset, size                 \
    }

#define FIELDS(...)                                                                                \
    (const struct field[])                                                                         \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }
#define LAYOUT(...)                                                                                \
    {                                                                                              \
        sizeof(TYPE), FIELDS(__VA_ARGS__), COUNT_OF((FIELDS(__VA_ARGS__)))                         \
    }

/* clang-format off */
#define TYPE l1_bytes
static const struct layout bytes_layout = LAYOUT(
    AT(data, 0, 8), AT(len, 8, 8));
#undef TYPE

#define TYPE l1_options
const struct layout options_layout = LAYOUT(
    AT(size, 0, 8), AT(url, 8, 8), AT(flags, 16, 4), AT(prefixes, 24, 8), AT(prefix_count, 32, 8),
    AT(max_memory, 40, 8), AT(max_entries, 48, 8), AT(timeout_ms, 56, 8),
    AT(max_staleness_ms, 64, 8), AT(max_age_ms, 72, 8), AT(log, 80, 8), AT(log_context, 88, 8),
    AT(ca_file, 96, 8), AT(cert_file, 104, 8), AT(key_file, 112, 8), AT(server_name, 120, 8),
    AT(login, 128, 8), AT(login_context, 136, 8), AT(name, 144, 8), AT(excluded_prefixes, 152, 8),
    AT(excluded_prefix_count, 160, 8), AT(stale_if_down_ms, 168, 8),
    AT(max_refills_per_second, 176, 4), AT(listen, 184, 8), AT(listen_context, 192, 8),
    AT(thread_start, 200, 8), AT(thread_context, 208, 8));
#undef TYPE

#define TYPE l1_value
static const struct layout value_layout = LAYOUT(
    AT(data, 0, 8), AT(len, 8, 8), AT(status, 16, 4), AT(stale, 20, 1), AT(private_, 24, 24));
#undef TYPE

#define TYPE l1_read_options
const struct layout read_options_layout = LAYOUT(
    AT(size, 0, 8), AT(flags, 8, 4), AT(timeout_us, 16, 8), AT(default_value, 24, 16));
#undef TYPE

#define TYPE l1_write_options
const struct layout write_options_layout = LAYOUT(
    AT(size, 0, 8), AT(flags, 8, 4), AT(timeout_us, 16, 8), AT(ttl_ms, 24, 8));
#undef TYPE

#define TYPE l1_histogram
static const struct layout histogram_layout = LAYOUT(
    AT(count, 0, 8), AT(sum_us, 8, 8), AT(buckets, 16, 176));
#undef TYPE

#define TYPE l1_stats
const struct layout stats_layout = LAYOUT(
    AT(size, 0, 8), AT(hits, 8, 8), AT(misses, 16, 8), AT(invalidations, 24, 8),
    AT(evictions, 32, 8), AT(reconnects, 40, 8), AT(entries, 48, 8), AT(memory_used, 56, 8),
    AT(fetches, 64, 8), AT(flushes, 72, 8), AT(evictions_for_memory, 80, 8),
    AT(evictions_for_count, 88, 8), AT(evictions_of_expired, 96, 8), AT(redis_hits, 104, 8),
    AT(fetch_failures, 112, 8), AT(wasted_fills, 120, 8), AT(stale_serves, 128, 8),
    AT(refills, 136, 8), AT(skipped_refills, 144, 8), AT(listener_overflows, 152, 8),
    AT(queued_requests, 160, 8), AT(primaries, 168, 8), AT(connected_primaries, 176, 8),
    AT(heartbeat_age_ms, 184, 8), AT(miss_latency, 192, 192));
#undef TYPE

#define TYPE l1_command_options
const struct layout command_options_layout = LAYOUT(
    AT(size, 0, 8), AT(flags, 8, 4), AT(timeout_us, 16, 8), AT(route, 24, 16));
#undef TYPE

#define TYPE l1_finding
static const struct layout finding_layout = LAYOUT(
    AT(kind, 0, 4), AT(server, 8, 8), AT(problem, 16, 8), AT(remedy, 24, 8));
#undef TYPE

#define TYPE l1_source_options
const struct layout source_options_layout = LAYOUT(
    AT(size, 0, 8), AT(name, 8, 8), AT(flags, 16, 4), AT(load, 24, 8), AT(load_many, 32, 8),
    AT(store, 40, 8), AT(context, 48, 8), AT(ttl_ms, 56, 8), AT(stale_ms, 64, 8),
    AT(stale_if_error_ms, 72, 8), AT(slow_ms, 80, 8), AT(negative_ttl_ms, 88, 8),
    AT(early_refresh_beta, 96, 8), AT(timeout_ms, 104, 8), AT(lease_ms, 112, 8),
    AT(max_loads_per_second, 120, 4), AT(offline_loads_per_second, 124, 4),
    AT(max_concurrent_loads, 128, 4), AT(breaker_failures, 132, 4), AT(breaker_ms, 136, 8),
    AT(refresh_threads, 144, 4), AT(max_queued_refreshes, 148, 4), AT(thread_start, 152, 8),
    AT(thread_stop, 160, 8), AT(filter_keys, 168, 8), AT(filter_error_rate, 176, 8),
    AT(key_prefix, 184, 8), AT(double_delete_ms, 192, 8), AT(close_timeout_ms, 200, 8),
    AT(flush_batch_size, 208, 4), AT(flush_interval_ms, 216, 8), AT(max_pending_writes, 224, 8),
    AT(max_store_attempts, 232, 4), AT(min_replicas, 236, 4),
    AT(gather_ms, 240, 8), AT(gather_threads, 248, 8));
#undef TYPE

#define TYPE l1_source_stats
const struct layout source_stats_layout = LAYOUT(
    AT(size, 0, 8), AT(loads, 8, 8), AT(load_failures, 16, 8), AT(refreshes, 24, 8),
    AT(offline_loads, 32, 8), AT(fenced, 40, 8), AT(waits, 48, 8), AT(stale_serves, 56, 8),
    AT(refusals, 64, 8), AT(filtered, 72, 8), AT(queued_refreshes, 80, 8),
    AT(pending_invalidations, 88, 8), AT(writes, 96, 8), AT(cache_write_failures, 104, 8),
    AT(stores, 112, 8), AT(store_failures, 120, 8), AT(store_batches, 128, 8),
    AT(set_aside, 136, 8), AT(pending_second_deletes, 144, 8), AT(backlog, 152, 8),
    AT(backlog_set_aside, 160, 8), AT(backlog_age_ms, 168, 8), AT(l1_hits, 176, 8),
    AT(redis_hits, 184, 8), AT(breaker_open, 192, 8), AT(load_latency, 200, 192),
    AT(gathered_sums, 392, 8), AT(lost_sums, 400, 8), AT(filter_gaps, 408, 8));
#undef TYPE

#define TYPE l1_write
static const struct layout write_layout = LAYOUT(
    AT(key, 0, 16), AT(value, 16, 16), AT(deleted, 32, 1), AT(version, 40, 8));
#undef TYPE

#define TYPE l1_put_options
const struct layout put_options_layout = LAYOUT(
    AT(size, 0, 8), AT(ttl_ms, 8, 8), AT(tags, 16, 8), AT(tag_count, 24, 8));
#undef TYPE

#define TYPE l1_backlog
const struct layout backlog_layout = LAYOUT(
    AT(size, 0, 8), AT(pending, 8, 8), AT(set_aside, 16, 8), AT(oldest_ms, 24, 8));
#undef TYPE

#define TYPE l1_loop_options
const struct layout loop_options_layout = LAYOUT(
    AT(size, 0, 8), AT(max_pending, 8, 4), AT(max_memory, 16, 8), AT(max_threads, 24, 4),
    AT(padding_, 28, 4));
#undef TYPE

#define TYPE l1_result
static const struct layout result_layout = LAYOUT(
    AT(status, 0, 4), AT(values, 8, 8), AT(count, 16, 8), AT(total, 24, 8));
#undef TYPE

#define TYPE l1_call
const struct layout call_layout = LAYOUT(
    AT(size, 0, 8), AT(done, 8, 8), AT(context, 16, 8), AT(timeout_us, 24, 8), AT(id, 32, 8));
#undef TYPE
/* clang-format on */
/* NOLINTEND(bugprone-sizeof-expression) */

const struct layout *const layouts[] = {&bytes_layout,         &options_layout,
                                        &value_layout,         &read_options_layout,
                                        &write_options_layout, &histogram_layout,
                                        &stats_layout,         &command_options_layout,
                                        &finding_layout,       &source_options_layout,
                                        &source_stats_layout,  &write_layout,
                                        &put_options_layout,   &backlog_layout,
                                        &loop_options_layout,  &result_layout,
                                        &call_layout,          NULL};
