/*
 * An input is a redirection, a Sentinel's two replies, or else CLUSTER NODES, which a NUL may part
 * from an earlier one.
 */
#include "targets.h"

#include "redis/redirection.h"
#include "redis/sentinel_view.h"
#include "redis/slot.h"

static const struct address witness = {"witness.invalid", 1};

static void check_address(const struct address *address)
{
    REQUIRE(address->port != 0 && address->host[0] != '\0' && is_printable(address->host));
}

static bool read_redirection(l1_bytes text)
{
    struct reply_part reply = {.type = REPLY_ERROR, .bytes = text};
    struct redirection redirection;
    if (!redirection_read(&redirection, &reply, &witness))
        return false;
    REQUIRE(redirection.slot < SLOTS);
    check_address(&redirection.target);
    return true;
}

struct sentinel {
    struct sentinel_reading reading;
    unsigned replies;
    struct view view;
    struct error error;
};

static bool hear_part(void *context, const struct reply_part *part)
{
    struct sentinel *sentinel = context;
    if (sentinel->replies == 2)
        return false;
    if (sentinel->error.status == L1_OK) {
        l1_status status = sentinel_view_read(&sentinel->reading, sentinel->replies, part,
                                              &sentinel->view, &sentinel->error);
        REQUIRE(status == sentinel->error.status && is_printable(sentinel->error.message));
    }
    return true;
}

static void hear_end(void *context)
{
    ((struct sentinel *)context)->replies++;
}

static void hear_announcement(void *context)
{
    (void)context;
}

static bool read_sentinel(l1_bytes input)
{
    static const struct decoder_handlers handlers = {hear_part, hear_end, NULL, hear_announcement};
    struct sentinel sentinel = {.reading.service = l1_str("main")};
    struct decoder decoder;
    struct error error;
    REQUIRE(decoder_open(&decoder, &handlers, &sentinel));
    bool accepted = decoder_feed(&decoder, input.data, input.len, &error) == L1_OK &&
                    sentinel.error.status == L1_OK && sentinel.view.primary_count != 0;
    decoder_close(&decoder);
    if (accepted) {
        REQUIRE(sentinel.view.member_count == 1 && sentinel.view.owners[0] == 1);
        REQUIRE(!view_is_behind(&sentinel.view, &sentinel.view));
        check_address(&sentinel.view.members[0].address);
    }
    view_clear(&sentinel.view);
    return accepted;
}

static size_t highest_owner(const struct view *view)
{
    uint16_t highest = 0;
    for (unsigned slot = 0; slot < view->slot_count; slot++)
        highest = view->owners[slot] > highest ? view->owners[slot] : highest;
    return highest;
}

static bool read_view(struct view *view, l1_bytes text)
{
    struct asking asking = {witness, text.len & 1, text.len & 2};
    struct error error;
    REQUIRE(view_count_nodes_with_keys(text) <= text.len);
    if (view_of_cluster(view, text, &asking, &error) != L1_OK) {
        REQUIRE(error.status < 0 && is_printable(error.message));
        return false;
    }
    REQUIRE(view->primary_count >= 1 && view->primary_count <= MAX_PRIMARIES);
    REQUIRE(highest_owner(view) <= view->member_count);
    for (size_t i = 0; i < view->member_count; i++) {
        check_address(&view->members[i].address);
        check_address(view_translate(view, &view->members[i].alias));
    }
    return true;
}

bool fuzz_topology(l1_bytes input)
{
    if (read_redirection(input) || read_sentinel(input))
        return true;
    struct view earlier = {0};
    struct view later = {0};
    bool accepted = read_view(&earlier, text_take(&input, '\0'));
    if (accepted && input.len != 0 && read_view(&later, input)) {
        REQUIRE(!view_is_behind(&later, &later));
        view_is_behind(&later, &earlier);
        view_shows_upheaval(&later, 0, &earlier);
    }
    view_clear(&earlier);
    view_clear(&later);
    return accepted;
}
