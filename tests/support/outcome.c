#include "outcome.h"

const char *value_text(const l1_value *value)
{
    if (value->status != L1_OK)
        return l1_status_name(value->status);
    return formatted("%.*s%s", (int)value->len, (const char *)value->data,
                     value->stale ? STALE("") : "");
}

const char *consume_value(l1_status returned, l1_value *value)
{
    const char *text = returned == value->status ? value_text(value) : "(two different statuses)";
    l1_release(value);
    return text;
}

const char *get_text(l1_cache *cache, const char *key)
{
    l1_value value;
    return consume_value(l1_get(cache, l1_str(key), &value), &value);
}

const char *peek_text(l1_cache *cache, const char *key)
{
    l1_value value;
    return consume_value(l1_peek(cache, l1_str(key), &value), &value);
}

bool is_read_into_l1(l1_cache *cache, const char *key, const char *value)
{
    return strcmp(get_text(cache, key), value) == 0 && strcmp(peek_text(cache, key), value) == 0;
}

l1_status set_text(l1_cache *cache, const char *key, const char *value)
{
    return l1_set(cache, l1_str(key), l1_str(value), 0);
}

void release_all(l1_value *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        l1_release(&values[i]);
}

l1_stats stats_of(l1_cache *cache)
{
    l1_stats stats = L1_STATS_INIT;
    l1_get_stats(cache, &stats);
    return stats;
}

bool is_status(l1_status actual, l1_status expected)
{
    if (actual != expected)
        print_error("expected %s, got %s (%s)\n", l1_status_name(expected), l1_status_name(actual),
                    actual < 0 ? l1_last_error() : "no error");
    return actual == expected;
}

bool mentions(const char *text, const char *words)
{
    bool found = strcasestr(text, words) != NULL;
    if (!found)
        print_error("expected \"%s\" in \"%s\"\n", words, text);
    return found;
}

bool is_one_of(const char *outcome, const char *const *allowed)
{
    while (*allowed && strcmp(outcome, *allowed) != 0)
        allowed++;
    if (!*allowed)
        print_error("\"%s\" is none of the outcomes allowed\n", outcome);
    return *allowed != NULL;
}
