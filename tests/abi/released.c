/* The numbers that released programs have compiled into them stay as they are. */
#include "guarded.h"
#include "layout.h"
#include "unit.h"

#include "cache/options.h"

#include <l1cache.h>

static void every_field_is_where_it_was(void **state)
{
    (void)state;
    for (size_t i = 0; layouts[i] != NULL; i++) {
        for (size_t j = 0; j < layouts[i]->count; j++) {
            const struct field *field = &layouts[i]->fields[j];
            if (field->offset != field->released_offset || field->size != field->released_size)
                fail_msg("%s has %zu bytes at %zu, and had %zu at %zu", field->name, field->size,
                         field->offset, field->released_size, field->released_offset);
        }
    }
}

/* A field that later took the place of tail padding would not change the struct's size. */
static void every_struct_ends_with_its_last_listed_field(void **state)
{
    (void)state;
    for (size_t i = 0; layouts[i] != NULL; i++) {
        const struct field *last = &layouts[i]->fields[layouts[i]->count - 1];
        if (last->offset + last->size != layouts[i]->size)
            fail_msg("after %s comes padding, or a field that layout.c lacks", last->name);
    }
}

#define IS(name, released)                                                                         \
    {                                                                                              \
#name, (uint64_t)(name), (uint64_t)(released)                                              \
    }

static void every_constant_keeps_its_value(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        uint64_t value, released;
    } constants[] = {
        /* clang-format off */
        IS(L1_OK, 0), IS(L1_NOT_FOUND, 1), IS(L1_NOT_CACHED, 2), IS(L1_NOT_STORED, 3),
        IS(L1_PENDING, 4), IS(L1_ERR_INVALID, -1), IS(L1_ERR_NO_MEMORY, -2),
        IS(L1_ERR_TIMEOUT, -3), IS(L1_ERR_UNAVAILABLE, -4), IS(L1_ERR_AUTH, -5),
        IS(L1_ERR_SERVER, -6), IS(L1_ERR_TOO_LARGE, -7), IS(L1_ERR_ORIGIN, -8),
        IS(L1_ERR_LIMITED, -9), IS(L1_ERR_CANCELLED, -10),
        IS(L1_TRACK_OPTIN, 1 << 0), IS(L1_TRACK_BCAST, 1 << 1), IS(L1_TRACK_ALL, 1 << 2),
        IS(L1_TRACK_OPTOUT, 1 << 3), IS(L1_TRACK_REDIRECT, 1 << 24),
        IS(L1_KEEP_OWN_WRITES, 1 << 25), IS(L1_REFILL_HOT_KEYS, 1 << 26),
        IS(L1_OPEN_OFFLINE, 1 << 4), IS(L1_FAIL_FAST, 1 << 5), IS(L1_PREFAULT, 1 << 6),
        IS(L1_NO_HUGE_PAGES, 1 << 7), IS(L1_TRUST_LAST_PRIMARY, 1 << 15),
        IS(L1_LOG_ERROR, 1), IS(L1_LOG_WARNING, 2), IS(L1_LOG_INFO, 3),
        IS(L1_READ_BYPASS, 1 << 8),
        IS(L1_SET_NX, 1 << 12), IS(L1_SET_XX, 1 << 13), IS(L1_SET_KEEPTTL, 1 << 14),
        IS(L1_REPLY_NULL, 0), IS(L1_REPLY_STRING, 1), IS(L1_REPLY_INTEGER, 2),
        IS(L1_REPLY_DOUBLE, 3), IS(L1_REPLY_BOOLEAN, 4), IS(L1_REPLY_ARRAY, 5),
        IS(L1_REPLY_SET, 6), IS(L1_REPLY_MAP, 7), IS(L1_REPLY_ERROR, 8),
        IS(L1_FINDING_NO_MAXMEMORY, 1), IS(L1_FINDING_NO_EVICTION, 2),
        IS(L1_FINDING_KEYS_WITHOUT_TTL, 3), IS(L1_FINDING_TRACKING_TABLE_FULL, 4),
        IS(L1_FINDING_EVICTS_WRITES, 5), IS(L1_FINDING_NO_PERSISTENCE, 6),
        IS(L1_FINDING_EVICTS_TAGS, 7),
        IS(L1_WRITE_BEHIND, 1 << 16), IS(L1_EXCLUSIVE_KEYS, 1 << 17), IS(L1_NO_JITTER, 1 << 18),
        IS(L1_NO_EARLY_REFRESH, 1 << 19), IS(L1_DELETE_ON_PUT, 1 << 20),
        IS(L1_STALE_WHEN_DOWN, 1 << 21), IS(L1_ASSUME_NO_EVICTION, 1 << 22),
        IS(L1_USE_TAGS, 1 << 23),
        IS(L1_BUSY_STALE, 1 << 9), IS(L1_BUSY_DEFAULT, 1 << 10), IS(L1_BUSY_FAIL, 1 << 11),
        IS(L1_FOREVER, -1), IS(L1_OFF, -2), IS(L1_MAX_LEN, 1 << 29), IS(L1_HISTOGRAM_BUCKETS, 22),
        IS(L1_MAX_TAGS, 64), IS(L1_MAX_TAG_LEN, 1024),
        /* clang-format on */
    };
    for (size_t i = 0; i < COUNT_OF(constants); i++) {
        if (constants[i].value != constants[i].released)
            fail_msg("%s has changed", constants[i].name);
    }
}

/* sizes.c has the other lengths. At this one, l1_open would connect to a server that is not ours.
 */
static void options_that_end_before_the_url_get_the_default(void **state)
{
    (void)state;
    l1_options options = L1_OPTIONS_INIT;
    assert_int_equal(cache_options_read(guarded_copy(&options, sizeof options.size), &options),
                     L1_OK);
    assert_string_equal(options.url, "redis://127.0.0.1:6379");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_field_is_where_it_was),
        cmocka_unit_test(every_struct_ends_with_its_last_listed_field),
        cmocka_unit_test(every_constant_keeps_its_value),
        cmocka_unit_test(options_that_end_before_the_url_get_the_default),
    };
    return cmocka_run_group_tests_name("released", tests, NULL, NULL);
}
