/* However a trace was saved, it reads the same, or is refused with a reason. */
#include "common/trace.h"
#include "unit.h"

#include <lzma.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char clean[] = "b\na b\nb\n7\na b\n";

static const char *read_bytes(const void *bytes, size_t len, struct trace *trace)
{
    int file = memfd_create("trace", 0);
    assert_int_equal(write(file, bytes, len), len);
    const char *problem = trace_read(formatted("/proc/self/fd/%d", file), trace);
    close(file);
    return problem;
}

static void assert_reads_like_clean(const void *bytes, size_t len)
{
    static const uint32_t expected[] = {0, 1, 0, 2, 1};
    struct trace trace;
    assert_null(read_bytes(bytes, len, &trace));
    assert_int_equal(trace.length, COUNT_OF(expected));
    assert_int_equal(trace.distinct_keys, 3);
    assert_memory_equal(trace.requests, expected, sizeof expected);
    trace_free(&trace);
}

static void assert_refused(const void *bytes, size_t len, const char *reason)
{
    struct trace trace;
    const char *problem = read_bytes(bytes, len, &trace);
    assert_non_null(problem);
    assert_non_null(strstr(problem, reason));
}

static size_t compress(const char *text, uint8_t *packed, size_t room)
{
    size_t len = 0;
    assert_int_equal(lzma_easy_buffer_encode(0, LZMA_CHECK_CRC64, NULL, (const uint8_t *)text,
                                             strlen(text), packed, &len, room),
                     LZMA_OK);
    return len;
}

static void keys_are_numbered_in_order_of_appearance(void **state)
{
    (void)state;
    assert_reads_like_clean(clean, strlen(clean));
}

static void the_way_lines_were_saved_makes_no_difference(void **state)
{
    (void)state;
    static const char *const variants[] = {"b\r\na b\r\nb\r\n7\r\na b\r\n",
                                           "b\ra b\rb\r7\ra b\r",
                                           "b\na b\nb\n7\na b",
                                           "\n\nb\na b\n \t\nb\n7\na b\n\n",
                                           " b\na b \nb\t\n7\na b\n",
                                           "\357\273\277b\na b\n\357\273\277b\n7\na b\n"};
    for (size_t i = 0; i < COUNT_OF(variants); i++)
        assert_reads_like_clean(variants[i], strlen(variants[i]));
}

static void xz_is_unpacked_even_if_joined_from_parts(void **state)
{
    (void)state;
    uint8_t packed[512];
    assert_reads_like_clean(packed, compress(clean, packed, sizeof packed));
    size_t len = compress("b\na b\n", packed, sizeof packed);
    len += compress("b\n7\na b\n", packed + len, sizeof packed - len);
    assert_reads_like_clean(packed, len);
}

static void a_long_trace_is_read_to_its_end(void **state)
{
    (void)state;
    enum {
        LINES = 200000
    };
    static char text[2 * LINES + 1];
    for (size_t i = 0; i < LINES; i++) {
        text[2 * i] = (char)('a' + i % 7);
        text[2 * i + 1] = '\n';
    }
    uint8_t packed[4096];
    struct trace trace;
    assert_null(read_bytes(packed, compress(text, packed, sizeof packed), &trace));
    assert_int_equal(trace.length, LINES);
    assert_int_equal(trace.requests[LINES - 1], (LINES - 1) % 7);
    trace_free(&trace);
}

static void what_is_not_a_trace_is_refused_with_a_reason(void **state)
{
    (void)state;
    uint8_t packed[512];
    assert_refused(packed, compress(clean, packed, sizeof packed) - 1, "cut short");
    assert_refused("", 0, "no keys");
    assert_refused(" \r\n\n", 4, "no keys");
    assert_refused("\377\376b\0\n\0", 6, "UTF-8");
    struct trace trace;
    assert_non_null(strstr(trace_read("/", &trace), "directory"));
    assert_non_null(strstr(trace_read("no-such-trace", &trace), "No such file"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_are_numbered_in_order_of_appearance),
        cmocka_unit_test(the_way_lines_were_saved_makes_no_difference),
        cmocka_unit_test(xz_is_unpacked_even_if_joined_from_parts),
        cmocka_unit_test(a_long_trace_is_read_to_its_end),
        cmocka_unit_test(what_is_not_a_trace_is_refused_with_a_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
