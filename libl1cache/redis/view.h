/* Who owns which slots, as one Sentinel or one node of a cluster sees it. */
#ifndef L1_REDIS_VIEW_H
#define L1_REDIS_VIEW_H

#include "redis/address.h"

#define MAX_PRIMARIES 500

struct member {
    struct address address;
    struct address alias; /* its IP if that is its name, or the reverse; redirections use either */
    uint64_t epoch;
    bool is_witness;
};

struct view {
    uint64_t epoch;   /* a later failover has a higher one */
    uint64_t witness; /* tells one node from another, whatever address it was reached at */
    struct member *members;
    size_t member_count, primary_count;
    uint16_t *owners; /* for each slot, one more than the index of a member, or 0 */
    unsigned slot_count;
};

/* Each fills in a zeroed view, which needs view_clear also after a failure. */

struct asking {
    struct address witness;
    bool knows_witness; /* it is a member's address, which the member itself may have out of date */
    bool prefers_names;
};

/* From CLUSTER NODES. A node that is cut off from most primaries cannot know, and fails. */
l1_status view_of_cluster(struct view *view, l1_bytes text, const struct asking *asking,
                          struct error *error);

l1_status view_of_one(struct view *view, const struct address *primary, uint64_t epoch,
                      struct error *error);

void view_clear(struct view *view);

/* From CLUSTER NODES: those that own a slot, and those to which the witness is moving one. */
size_t view_count_nodes_with_keys(l1_bytes text);

/* Whether it gives a slot back to an older epoch, on the word of any but the slot's known owner. */
bool view_is_behind(const struct view *view, const struct view *known);

/*
 * Whether a member has a higher epoch than before, and no new slot to show for it. It may have lost
 * a slot and taken it back, and older servers then drop the slot's keys without announcing it.
 */
bool view_shows_upheaval(const struct view *view, size_t member, const struct view *before);

/* The address that the view has for the server which a redirection names. */
const struct address *view_translate(const struct view *view, const struct address *address);

#endif
