#include "targets.h"

#include <stdlib.h>

#include "source/server_info.h"

bool fuzz_info(l1_bytes input)
{
    static const char *const fields[] = {"maxmemory", "maxmemory_policy", "aof_enabled",
                                         "tracking_total_keys"};
    struct query_item item = {.len = input.len};
    struct query info = {.count = 1, .items = &item, .texts = terminated(input)};
    bool has_field = false;
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        struct phrase found = server_info_text(&info, fields[i]);
        REQUIRE(is_printable(found.text) && server_info_says(&info, fields[i], found.text));
        REQUIRE(server_info_number(&info, fields[i]) == 0 || strpbrk(found.text, DIGITS) != NULL);
        policy_spares_lasting_keys(found.text);
        has_field |= found.text[0] != '\0';
    }
    REQUIRE(server_info_keys_without_ttl(&info) == 0 || strstr(info.texts, ",expires=") != NULL);
    free(info.texts);
    return has_field;
}
