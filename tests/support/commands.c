#include "commands.h"

#include <inttypes.h>
#include <stdlib.h>

word_list split_words(const char *line)
{
    word_list list = {0};
    if (*line == '\0')
        return list;
    for (const char *word = line; list.count < MAX_COMMAND_WORDS; word++) {
        size_t len = strcspn(word, " ");
        list.words[list.count++] = (l1_bytes){word, len};
        word += len;
        if (*word == '\0')
            return list;
    }
    abort();
}

l1_status send_line(l1_cache *cache, const char *line, const l1_command_options *how,
                    l1_value *reply)
{
    word_list list = split_words(line);
    return how ? l1_command_with(cache, list.words, list.count, how, reply)
               : l1_command(cache, list.words, list.count, reply);
}

l1_status run_command(l1_cache *cache, const char *line)
{
    l1_value reply;
    l1_status status = send_line(cache, line, NULL, &reply);
    l1_release(&reply);
    return status;
}

static void append_scalar(buffer *text, const l1_reply *reply)
{
    char number[40] = "";
    l1_reply_type type = l1_reply_type_of(reply);
    if (type == L1_REPLY_INTEGER || type == L1_REPLY_BOOLEAN)
        snprintf(number, sizeof number, "%c%" PRId64, type == L1_REPLY_INTEGER ? ':' : '#',
                 l1_reply_integer(reply));
    else if (type == L1_REPLY_DOUBLE)
        snprintf(number, sizeof number, ",%g", l1_reply_double(reply));
    else if (type != L1_REPLY_STRING)
        number[0] = type == L1_REPLY_NULL ? '_' : '-';
    buffer_append_text(text, number);
    l1_bytes bytes = l1_reply_bytes(reply);
    if (bytes.len > 0)
        buffer_append(text, bytes.data, bytes.len);
}

/* NOLINTNEXTLINE(misc-no-recursion): the library bounds a reply's depth. */
static void append_reply(buffer *text, const l1_reply *reply)
{
    static const char *const brackets[L1_REPLY_ERROR + 1] = {
        [L1_REPLY_ARRAY] = "[]", [L1_REPLY_SET] = "<>", [L1_REPLY_MAP] = "{}"};
    const char *pair = brackets[l1_reply_type_of(reply)];
    if (!pair) {
        append_scalar(text, reply);
        return;
    }
    buffer_append(text, pair, 1);
    for (size_t i = 0; i < l1_reply_count(reply); i++) {
        buffer_append_text(text, i > 0 ? " " : "");
        append_reply(text, l1_reply_at(reply, i));
    }
    buffer_append(text, pair + 1, 1);
}

const char *reply_text(const l1_reply *reply)
{
    buffer text = {0};
    append_reply(&text, reply);
    const char *copy = formatted("%s", text.data);
    buffer_free(&text);
    return copy;
}

const char *consume_reply(l1_status returned, l1_value *reply)
{
    if (returned != L1_OK || reply->status != L1_OK)
        return consume_value(returned, reply);
    const char *text = reply_text(l1_reply_of(reply));
    if (reply->stale)
        text = formatted(STALE("%s"), text);
    l1_release(reply);
    return text;
}

const char *command_text_with(l1_cache *cache, const char *line, const l1_command_options *how)
{
    l1_value reply;
    return consume_reply(send_line(cache, line, how, &reply), &reply);
}

const char *command_text(l1_cache *cache, const char *line)
{
    return command_text_with(cache, line, NULL);
}

const char *hget_text(l1_cache *cache, const char *key, const char *field)
{
    l1_value value;
    return consume_value(l1_hget(cache, l1_str(key), l1_str(field), &value), &value);
}

static const char *do_command(void *cache, const char *line)
{
    return command_text(cache, line);
}

call *start_command(l1_cache *cache, const char *line)
{
    return start_keyed_call(do_command, cache, line);
}

bool is_hit(l1_cache *cache, const char *line, const char *expected)
{
    l1_stats before = stats_of(cache);
    bool is_expected = strcmp(command_text(cache, line), expected) == 0;
    l1_stats after = stats_of(cache);
    return is_expected && after.hits > before.hits && after.fetches == before.fetches;
}

/* With brief limits a stalled machine can spoil any one attempt, hence the waits. */
void cache_reply(fixture *t, const char *line, const char *expected)
{
    /* The waits would use up the buffers of formatted(), which these may be in. */
    char own[2][512];
    snprintf(own[0], sizeof own[0], "%s", line);
    snprintf(own[1], sizeof own[1], "%s", expected);
    WAIT_UNTIL(l1_sync(t->cache) == L1_OK);
    assert_command(t->cache, own[0], own[1]);
    WAIT_UNTIL(is_hit(t->cache, own[0], own[1]));
}
