/*
 * A companion starts with its key, so that the key's ACL pattern and tracking prefix cover it. It
 * ends in two bytes that bring its CRC, and so its cluster slot, back to the key's. They are never
 * a closing brace, so the name has a hash tag exactly when the key has one, and then the same.
 */
#include "cache/companion.h"

#include <stdlib.h>

#include "base/bytes.h"
#include "base/error.h"
#include "redis/slot.h"

#define SEPARATOR "~l1~"
#define SEPARATOR_LEN (sizeof SEPARATOR - 1)
_Static_assert(COMPANION_SUFFIX_LEN == SEPARATOR_LEN + 2, "two bytes follow the separator");
#define CRC_POLYNOMIAL 0x11021U

/* The two bytes whose CRC this is. */
static unsigned crc16_undo(unsigned crc)
{
    for (int bit = 0; bit < 16; bit++)
        crc = (crc ^ (crc & 1) * CRC_POLYNOMIAL) >> 1;
    return crc;
}

l1_bytes companion_spell(char *text, l1_bytes key)
{
    size_t len = key.len + COMPANION_SUFFIX_LEN;
    memcpy(bytes_put(text, key), SEPARATOR, SEPARATOR_LEN);

    unsigned key_crc = crc16(0, key);
    unsigned stem_crc = crc16(key_crc, (l1_bytes){SEPARATOR, SEPARATOR_LEN});
    /* Four CRCs give the slot, and their bytes all differ, so at most two have a brace. */
    for (unsigned wanted = key_crc % SLOTS;; wanted += SLOTS) {
        unsigned ending = crc16_undo(wanted) ^ stem_crc;
        text[len - 2] = (char)(ending >> 8);
        text[len - 1] = (char)ending;
        if (text[len - 2] != '}' && text[len - 1] != '}')
            return (l1_bytes){text, len};
    }
}

bool companion_name_init(struct companion_name *name, l1_bytes key)
{
    size_t len = key.len + COMPANION_SUFFIX_LEN;
    name->allocated = len > sizeof name->room ? malloc(len) : NULL;
    char *text = len > sizeof name->room ? name->allocated : name->room;
    if (text == NULL) {
        error_no_memory();
        return false;
    }
    name->bytes = companion_spell(text, key);
    return true;
}

void companion_name_destroy(struct companion_name *name)
{
    free(name->allocated);
}

bool companion_to_key(l1_bytes *name)
{
    if (name->len < COMPANION_SUFFIX_LEN ||
        memcmp((const char *)name->data + name->len - COMPANION_SUFFIX_LEN, SEPARATOR,
               SEPARATOR_LEN) != 0)
        return false;
    name->len -= COMPANION_SUFFIX_LEN;
    return true;
}
