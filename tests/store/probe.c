/* The vector probe and the portable one, against the plainest possible loop. */
#include "shelf.h"

static void both_probes_find_exactly_the_slots_with_the_tag(void **state)
{
    (void)state;
    /* Neighbouring values are where arithmetic on packed bytes goes wrong. */
    static const uint8_t tags[] = {0, 1, 2, 0x7f, 0x80, 0x81, 0xfe, 0xff};
    uint64_t random = 1;
    for (int round = 0; round < 20000; round++) {
        uint8_t bytes[16];
        uint64_t words[2] = {0};
        for (unsigned i = 0; i < sizeof bytes; i++) {
            bytes[i] = tags[random_up_to(&random, COUNT_OF(tags) - 1)];
            words[i / 8] |= (uint64_t)bytes[i] << (i % 8 * 8);
        }
        struct bucket bucket = {.tags = {words[0], words[1]}};
        for (size_t start = 0; start < BUCKET_SLOTS; start++) {
            uint32_t hash = 0;
            memcpy(&hash, bytes + start, sizeof hash);
            unsigned expected = 0;
            for (unsigned slot = 0; slot < BUCKET_SLOTS; slot++)
                expected |= (unsigned)(bytes[slot] == bucket_tag(hash, slot)) << slot;
            assert_int_equal(bucket_match(&bucket, hash), expected);
            assert_int_equal(bucket_match_portable(&bucket, hash), expected);
        }
    }
}

static void keys_that_differ_in_any_one_byte_are_told_apart(void **state)
{
    (void)state;
    _Alignas(struct entry) char block[256];
    struct entry *entry = (struct entry *)block;
    char key[80];
    memset(key, 'k', sizeof key);
    for (size_t len = 0; len < sizeof key; len++) {
        entry_write(entry, (l1_bytes){key, len}, l1_str("kkkkkkkk"), 0, 0, NULL);
        assert_true(entry_has_key(entry, (l1_bytes){key, len}));
        assert_false(entry_has_key(entry, (l1_bytes){key, len + 1}));
        for (size_t at = 0; at < len; at++) {
            key[at] = '\0';
            assert_false(entry_has_key(entry, (l1_bytes){key, len}));
            key[at] = 'k';
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_probes_find_exactly_the_slots_with_the_tag),
        cmocka_unit_test(keys_that_differ_in_any_one_byte_are_told_apart),
    };
    return cmocka_run_group_tests_name("probe", tests, NULL, NULL);
}
