/* The public calls on writes that the origin refused. */
#include "cache/arguments.h"
#include "source/scripts.h"
#include "source/source.h"

#define RETRIED_AT_ONCE 256
#define ITEMS_PER_WRITE 3

/* Returns whether to go on. */
static bool visit_page(const struct query *page, l1_set_aside_fn visit, void *context)
{
    for (size_t i = 0; i + ITEMS_PER_WRITE <= page->count; i += ITEMS_PER_WRITE) {
        l1_write write = backlog_decode(query_text(page, i), query_text(page, i + 1));
        if (!visit(context, &write, query_text(page, i + 2).data))
            return false;
    }
    return page->count >= ITEMS_PER_WRITE;
}

l1_status l1_source_list_set_aside(l1_source *source, l1_set_aside_fn visit, void *context)
{
    l1_status status = backlog_require(source);
    if (status != L1_OK || visit == NULL)
        return status != L1_OK ? status : refuse_null("visit");
    struct query *page = NULL;
    do {
        struct query *last = page;
        l1_bytes after = last != NULL ? query_text(last, last->count - ITEMS_PER_WRITE) : WORD("");
        status = backlog_run(source, LUA(ASIDE_LIST, "a list of writes that were set aside"),
                             COMMAND(last != NULL ? WORD("(") : WORD("-"), after), NEVER, &page);
        query_release(last);
    } while (status == L1_OK && visit_page(page, visit, context));
    query_release(page);
    return status;
}

l1_status l1_source_retry_set_aside(l1_source *source, const l1_bytes *keys, size_t count)
{
    l1_status status = backlog_require(source);
    if (status == L1_OK && keys != NULL)
        status = check_keys(keys, count);
    if (status != L1_OK)
        return status;
    uint64_t deadline = source_deadline(source, 0);
    /* The last key of one step is where the next goes on, since the origin may refuse them anew. */
    struct query *last = NULL;
    size_t done = 0;
    for (bool more = keys == NULL || count != 0; more && status == L1_OK;) {
        l1_bytes words[2 + RETRIED_AT_ONCE] = {WORD("-"), WORD("")};
        size_t size = keys != NULL ? min_u64(count - done, RETRIED_AT_ONCE) : 0;
        for (size_t i = 0; i < size; i++)
            words[2 + i] = keys[done++];
        if (last != NULL) {
            words[0] = WORD("(");
            words[1] = query_text(last, 0);
        }
        struct query *reply = NULL;
        status = backlog_run(source, LUA(ASIDE_RETRY, "a retry of writes that were set aside"),
                             (struct command){2 + size, words}, deadline, &reply);
        query_release(last);
        last = reply;
        more = keys != NULL ? done < count : reply != NULL && reply->count != 0;
    }
    query_release(last);
    flusher_wake(source, 0);
    return status;
}
