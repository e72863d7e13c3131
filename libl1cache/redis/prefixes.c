#include "redis/prefixes.h"

#include <stdlib.h>

#include "base/error.h"

/* Zero if the key starts with the prefix, and otherwise the order of the two. */
static int compare_key_to_prefix(const void *key_pointer, const void *prefix_pointer)
{
    const l1_bytes *key = key_pointer;
    const l1_bytes *prefix = prefix_pointer;
    size_t common = min_u64(key->len, prefix->len);
    int order = common != 0 ? memcmp(key->data, prefix->data, common) : 0;
    return order == 0 && key->len < prefix->len ? -1 : order;
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(((const l1_bytes *)a)->data, ((const l1_bytes *)b)->data);
}

l1_status prefixes_init(struct prefixes *prefixes, const char *const *strings, size_t count)
{
    *prefixes = (struct prefixes){0};
    if (count == 0)
        return L1_OK;
    size_t text_size = 0;
    for (size_t i = 0; i < count; i++) {
        if (strings == NULL || strings[i] == NULL)
            return error_set(L1_ERR_INVALID, "prefix_count is %zu, but prefixes[%zu] is NULL",
                             count, i);
        text_size += strlen(strings[i]) + 1;
    }
    l1_bytes *sorted = malloc(count * sizeof *sorted + text_size);
    if (sorted == NULL)
        return error_no_memory();
    char *text = (char *)(sorted + count);
    for (size_t i = 0; i < count; i++) {
        sorted[i] = (l1_bytes){text, strlen(strings[i])};
        text = stpcpy(text, strings[i]) + 1;
    }
    qsort(sorted, count, sizeof *sorted, compare_strings);

    /* In this order, whatever a prefix covers comes right after it. */
    size_t kept = 1;
    for (size_t i = 1; i < count; i++) {
        if (compare_key_to_prefix(&sorted[i], &sorted[kept - 1]) != 0)
            sorted[kept++] = sorted[i];
    }
    *prefixes = (struct prefixes){sorted, sorted[0].len == 0 ? 0 : kept};
    return L1_OK;
}

void prefixes_destroy(struct prefixes *prefixes)
{
    free(prefixes->sorted);
}

bool prefixes_cover(const struct prefixes *prefixes, l1_bytes key)
{
    return prefixes->count == 0 || bsearch(&key, prefixes->sorted, prefixes->count,
                                           sizeof(l1_bytes), compare_key_to_prefix) != NULL;
}
