#include "redis/sentinel_view.h"

#include "redis/refusal.h"

static l1_status read_address(struct sentinel_reading *reading, const struct reply_part *part,
                              struct view *view, struct error *error)
{
    if (part->position == 0 && address_set_host(&reading->primary, part->bytes))
        return L1_OK;
    if (part->position == 1 && address_set_port(&reading->primary, part->bytes))
        return view_of_one(view, &reading->primary, reading->epoch, error);
    refusal_explain(error, part, "SENTINEL GET-MASTER-ADDR-BY-NAME", NULL, NULL);
    return error->status;
}

l1_status sentinel_view_read(struct sentinel_reading *reading, unsigned reply,
                             const struct reply_part *part, struct view *view, struct error *error)
{
    if (part->depth == 0 && part->type != REPLY_MAP && part->type != REPLY_ARRAY) {
        refusal_explain(error, part, "SENTINEL MASTER", &reading->service,
                        "check the service's name in the URL");
        return error->status;
    }
    if (part->depth != 1)
        return L1_OK;
    if (reply == 1)
        return read_address(reading, part, view, error);
    if (reading->next_is_epoch)
        text_to_number(part->bytes, UINT64_MAX, &reading->epoch);
    reading->next_is_epoch = part->position % 2 == 0 && reply_says(part, "config-epoch");
    return L1_OK;
}
