/* Runs each target on its corpus. An input is accepted unless its name starts with "bad-". */
#include "targets.h"
#include "unit.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

/* In a block of exactly its size, so that AddressSanitizer sees a read past its end. */
static bool replay_file(const char *path, bool (*target)(l1_bytes input))
{
    FILE *file = fopen(path, "re");
    struct stat about;
    REQUIRE(file != NULL && fstat(fileno(file), &about) == 0);
    size_t len = (size_t)about.st_size;
    void *bytes = allocate(len, 1);
    assert_int_equal(fread(bytes, 1, len, file), len);
    fclose(file);
    bool accepted = target((l1_bytes){bytes, len});
    free(bytes);
    return accepted;
}

static void replay(const char *name, bool (*target)(l1_bytes input))
{
    glob_t found;
    assert_int_equal(glob(formatted("tests/fuzz/corpus/%s/*", name), 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        bool is_good = strstr(path, "/bad-") == NULL;
        if (replay_file(path, target) != is_good)
            fail_msg("%s was %s", path, is_good ? "refused" : "accepted");
    }
    globfree(&found);
}

#define DEFINE_TEST(name)                                                                          \
    static void name##_corpus(void **state)                                                        \
    {                                                                                              \
        (void)state;                                                                               \
        replay(#name, fuzz_##name);                                                                \
    }
FOR_EACH_TARGET(DEFINE_TEST)

int main(void)
{
#define LIST_TEST(name) cmocka_unit_test(name##_corpus),
    const struct CMUnitTest tests[] = {FOR_EACH_TARGET(LIST_TEST)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
