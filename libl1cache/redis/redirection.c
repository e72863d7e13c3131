#include "redis/redirection.h"

#include "redis/slot.h"

bool redirection_read(struct redirection *redirection, const struct reply_part *reply,
                      const struct address *told)
{
    l1_bytes text = reply->bytes;
    l1_bytes word = text_take(&text, ' ');
    uint64_t slot = 0;
    redirection->is_move = text_is(word, "MOVED");
    bool valid = reply->type == REPLY_ERROR && (redirection->is_move || text_is(word, "ASK")) &&
                 text_to_number(text_take(&text, ' '), SLOTS - 1, &slot) &&
                 address_parse(&redirection->target, text, told);
    redirection->slot = (unsigned)slot;
    return valid;
}
