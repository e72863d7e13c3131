/* libFuzzer's entry point, for the target that FUZZ_TARGET names. ./dev fuzz runs it. */
#include "targets.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool (*target)(l1_bytes input);
    if (target == NULL) {
        const char *wanted = getenv("FUZZ_TARGET");
#define CHOOSE(name)                                                                               \
    if (wanted != NULL && strcmp(wanted, #name) == 0)                                              \
        target = fuzz_##name;
        FOR_EACH_TARGET(CHOOSE)
        REQUIRE(target != NULL && "FUZZ_TARGET names a target");
    }
    target((l1_bytes){data, size});
    return 0;
}
