#include "redis/view.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/text.h"
#include "redis/slot.h"

#define MAX_MEMBERS 4096

static l1_status no_memory(struct error *error)
{
    return error_format(error, L1_ERR_NO_MEMORY, "out of memory for the list of servers");
}

static bool allocate(struct view *view, size_t members, unsigned slots)
{
    view->members = calloc(members, sizeof *view->members);
    view->owners = calloc(slots, sizeof *view->owners);
    view->slot_count = slots;
    return view->members != NULL && view->owners != NULL;
}

void view_clear(struct view *view)
{
    free(view->members);
    free(view->owners);
    *view = (struct view){0};
}

l1_status view_of_one(struct view *view, const struct address *primary, uint64_t epoch,
                      struct error *error)
{
    if (!allocate(view, 1, 1))
        return no_memory(error);
    view->epoch = epoch;
    view->members[0] = (struct member){.address = *primary, .epoch = epoch};
    view->member_count = view->primary_count = view->owners[0] = 1;
    return L1_OK;
}

static const struct member *witness_of(const struct view *view)
{
    for (size_t i = 0; i < view->member_count; i++) {
        if (view->members[i].is_witness)
            return &view->members[i];
    }
    return NULL;
}

bool view_is_behind(const struct view *view, const struct view *known)
{
    const struct member *witness = witness_of(view);
    for (unsigned slot = 0; slot < known->slot_count; slot++) {
        if (view->owners[slot] == 0 || known->owners[slot] == 0)
            continue;
        const struct member *claimed = &view->members[view->owners[slot] - 1];
        const struct member *owner = &known->members[known->owners[slot] - 1];
        if (claimed->epoch < owner->epoch && !address_equals(&claimed->address, &owner->address) &&
            (witness == NULL || !address_equals(&witness->address, &owner->address)))
            return true;
    }
    return false;
}

bool view_shows_upheaval(const struct view *view, size_t member, const struct view *before)
{
    const struct member *now = &view->members[member];
    size_t former = 0;
    while (former < before->member_count &&
           !address_equals(&before->members[former].address, &now->address))
        former++;
    if (former == before->member_count || before->members[former].epoch >= now->epoch)
        return false;
    for (unsigned slot = 0; slot < view->slot_count; slot++) {
        if (view->owners[slot] == member + 1 && before->owners[slot] != former + 1)
            return false;
    }
    return true;
}

const struct address *view_translate(const struct view *view, const struct address *address)
{
    for (size_t i = 0; i < view->member_count; i++) {
        if (address_equals(&view->members[i].alias, address))
            return &view->members[i].address;
    }
    return address;
}

/* ---- CLUSTER NODES ---- */

struct reading {
    struct view *view;
    const struct asking *asking;
    size_t failing; /* primaries */
    size_t claimed; /* slots, once for each claim */
};

static bool has_flag(l1_bytes flags, const char *flag)
{
    while (flags.len != 0) {
        if (text_is(text_take(&flags, ','), flag))
            return true;
    }
    return false;
}

/* IP:PORT@BUS_PORT[,HOSTNAME[,NAME=VALUE]...]. Only the witness may leave its own IP out. */
static bool read_address(const struct asking *asking, l1_bytes text, struct member *member)
{
    l1_bytes ports = text_take(&text, ',');
    l1_bytes name = text_take(&text, ',');
    l1_bytes endpoint = text_take(&ports, '@');
    bool has_ip = endpoint.len != 0 && memrchr(endpoint.data, ':', endpoint.len) != endpoint.data;
    struct address numeric;
    if (!(has_ip || member->is_witness) || !address_parse(&numeric, endpoint, &asking->witness))
        return false;
    struct address named = numeric;
    if (!address_set_host(&named, name))
        named = numeric;
    member->address = asking->prefers_names ? named : numeric;
    member->alias = asking->prefers_names ? numeric : named;
    /* A node that restarts at a new IP goes on giving the old one. Only its peers have it right. */
    if (member->is_witness && asking->knows_witness)
        member->address = asking->witness;
    return true;
}

/* SLOT or FIRST-LAST. One in brackets is on its way in or out, and has not changed owner yet. */
static bool read_slots(struct reading *reading, l1_bytes text, uint16_t owner, bool *owns)
{
    while (text.len != 0) {
        l1_bytes range = text_take(&text, ' ');
        if (range.len == 0 || *(const char *)range.data == '[')
            continue;
        uint64_t first = 0;
        uint64_t last = 0;
        l1_bytes start = text_take(&range, '-');
        if (!text_to_number(start, SLOTS - 1, &first) ||
            !text_to_number(range.len != 0 ? range : start, SLOTS - 1, &last) || last < first)
            return false;
        reading->claimed += last - first + 1;
        if (reading->claimed > SLOTS)
            return false;
        for (uint64_t slot = first; slot <= last; slot++)
            reading->view->owners[slot] = owner;
        *owns = true;
    }
    return true;
}

/* ID ADDRESS FLAGS PRIMARY PING_SENT PONG_RECEIVED EPOCH LINK SLOT... */
enum {
    ID,
    ADDRESS,
    FLAGS,
    EPOCH = 6,
    FIELDS = 8
};

/* Returns the slots. */
static l1_bytes split_line(l1_bytes line, l1_bytes fields[static FIELDS])
{
    for (size_t i = 0; i < FIELDS; i++)
        fields[i] = text_take(&line, ' ');
    return line;
}

static bool read_line(struct reading *reading, l1_bytes line)
{
    struct view *view = reading->view;
    l1_bytes fields[FIELDS];
    l1_bytes slots = split_line(line, fields);
    struct member *member = &view->members[view->member_count];
    member->is_witness = has_flag(fields[FLAGS], "myself");
    if (member->is_witness)
        view->witness = XXH3_64bits(fields[ID].data, fields[ID].len);

    bool has_address = read_address(reading->asking, fields[ADDRESS], member);
    bool owns = false;
    if (!text_to_number(fields[EPOCH], UINT64_MAX, &member->epoch) ||
        !read_slots(reading, slots, has_address ? (uint16_t)(view->member_count + 1) : 0, &owns))
        return false;
    view->member_count += has_address;
    view->primary_count += owns;
    reading->failing +=
        owns && (has_flag(fields[FLAGS], "fail") || has_flag(fields[FLAGS], "fail?"));
    view->epoch = max_u64(view->epoch, owns ? member->epoch : 0);
    return true;
}

l1_status view_of_cluster(struct view *view, l1_bytes text, const struct asking *asking,
                          struct error *error)
{
    size_t lines = 1;
    for (l1_bytes rest = text; rest.len != 0; lines++)
        text_take(&rest, '\n');
    if (lines > MAX_MEMBERS + 1)
        return error_format(error, L1_ERR_SERVER, "the cluster has over %d nodes", MAX_MEMBERS);
    if (!allocate(view, lines, SLOTS))
        return no_memory(error);

    struct reading reading = {.view = view, .asking = asking};
    while (text.len != 0) {
        l1_bytes line = text_take(&text, '\n');
        line = text_take(&line, '\r');
        if (line.len != 0 && !read_line(&reading, line))
            return error_format(error, L1_ERR_SERVER, "cannot read this line of CLUSTER NODES: %s",
                                printable(line).text);
    }
    if (view->primary_count > MAX_PRIMARIES)
        return error_format(error, L1_ERR_SERVER, "the cluster has over %d primaries",
                            MAX_PRIMARIES);
    if (view->primary_count == 0)
        return error_format(error, L1_ERR_UNAVAILABLE, "the cluster has no slots assigned");
    if (2 * reading.failing >= view->primary_count)
        return error_format(error, L1_ERR_UNAVAILABLE,
                            "the cluster is down: %s has lost touch with %zu of its %zu primaries",
                            address_phrase(&asking->witness).text, reading.failing,
                            view->primary_count);
    return L1_OK;
}

size_t view_count_nodes_with_keys(l1_bytes text)
{
    size_t count = 0;
    for (l1_bytes rest = text; rest.len != 0;) {
        l1_bytes fields[FIELDS];
        l1_bytes slots = split_line(text_take(&rest, '\n'), fields);
        char moving[80];
        (void)snprintf(moving, sizeof moving, "->-%.*s]", (int)min_u64(fields[ID].len, 64),
                       (const char *)fields[ID].data);
        count += (slots.len != 0 && *(const char *)slots.data != '[') ||
                 memmem(text.data, text.len, moving, strlen(moving)) != NULL;
    }
    return count;
}
