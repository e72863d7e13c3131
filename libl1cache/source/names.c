#include "source/names.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/error.h"
#include "redis/slot.h"

l1_status names_stem(const char *key_prefix, const char *family, char **stem)
{
    const char *brace = strchr(key_prefix, '{');
    if (brace != NULL && brace[1] == '}')
        return error_set(L1_ERR_INVALID,
                         "the source's name or key_prefix has \"{}\", which would scatter its keys "
                         "over a cluster; set a key_prefix without it");
    /* The tag differs between sources, so that they spread over a cluster. */
    unsigned tag = crc16(crc16(0, l1_str(key_prefix)), l1_str(family));
    if (asprintf(stem, "%s%s:{%04x}:", key_prefix, family, tag) >= 0)
        return L1_OK;
    *stem = NULL;
    return error_no_memory();
}

char *names_join(const char *stem, const char *kind, const l1_bytes *endings, size_t count,
                 l1_bytes *names)
{
    size_t size = count * (strlen(stem) + strlen(kind)) + 1;
    for (size_t i = 0; i < count; i++)
        size += endings[i].len;
    char *memory = malloc(size);
    if (memory == NULL) {
        error_no_memory();
        return NULL;
    }
    char *end = memory;
    for (size_t i = 0; i < count; i++) {
        char *start = end;
        end = bytes_put(stpcpy(stpcpy(end, stem), kind), endings[i]);
        names[i] = (l1_bytes){start, (size_t)(end - start)};
    }
    return memory;
}
