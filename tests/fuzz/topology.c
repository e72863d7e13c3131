/* An input is a redirection, or else CLUSTER NODES, which a NUL may part from an earlier one. */
#include "targets.h"

/* NOLINTNEXTLINE(bugprone-suspicious-include): its parser is static. */
#include "redis/journey.c"
#include "redis/view.h"

static const struct address witness = {"witness.invalid", 1};

static void check_address(const struct address *address)
{
    REQUIRE(address->port != 0 && address->host[0] != '\0' && is_printable(address->host));
}

static bool read_redirection(l1_bytes text)
{
    static struct hub hub = {.deployment = DEPLOYMENT_CLUSTER};
    struct connection connection = {.hub = &hub, .address = witness};
    struct request request = {.type = &(struct request_type){.size = sizeof request}};
    struct journey journey = {.request = &request};
    struct leg leg = {.journey = &journey, .connection = &connection};
    if (is_detour(&leg, &(struct reply_part){.type = REPLY_ERROR, .bytes = text}))
        REQUIRE(is_printable(journey.cause.message));
    if (journey.detour != DETOUR_MOVED && journey.detour != DETOUR_ASK)
        return false;
    REQUIRE(journey.slot < SLOTS);
    check_address(&journey.target);
    return true;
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
    if (read_redirection(input))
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
