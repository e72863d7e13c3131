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

/* *count goes down to the number that are kept. */
static l1_status collapse(const char *const *strings, const char *name, l1_bytes **result,
                          size_t *kept_count)
{
    size_t count = *kept_count;
    if (count == 0)
        return L1_OK;
    size_t text_size = 0;
    for (size_t i = 0; i < count; i++) {
        if (strings == NULL || strings[i] == NULL)
            return error_set(L1_ERR_INVALID, "%sprefix_count is %zu, but %sprefixes[%zu] is NULL",
                             name, count, name, i);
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
    *result = sorted;
    *kept_count = kept;
    return L1_OK;
}

l1_status prefixes_init(struct prefixes *prefixes, const l1_options *options)
{
    *prefixes = (struct prefixes){.count = options->prefix_count,
                                  .excluded_count = options->excluded_prefix_count};
    l1_status status = collapse(options->prefixes, "", &prefixes->sorted, &prefixes->count);
    if (status != L1_OK)
        return status;
    if (prefixes->count != 0 && prefixes->sorted[0].len == 0)
        prefixes->count = 0;
    return collapse(options->excluded_prefixes, "excluded_", &prefixes->excluded,
                    &prefixes->excluded_count);
}

void prefixes_destroy(struct prefixes *prefixes)
{
    free(prefixes->sorted);
    free(prefixes->excluded);
}

static bool is_under(const l1_bytes *sorted, size_t count, l1_bytes key)
{
    return count != 0 &&
           bsearch(&key, sorted, count, sizeof *sorted, compare_key_to_prefix) != NULL;
}

bool prefixes_cover(const struct prefixes *prefixes, l1_bytes key)
{
    return (prefixes->count == 0 || is_under(prefixes->sorted, prefixes->count, key)) &&
           !is_under(prefixes->excluded, prefixes->excluded_count, key);
}
