/*
 * What stands behind an l1_value. It is either a protection slot, which a release just zeroes, or
 * some counted object with a function that drops it.
 */
#ifndef L1_BASE_VALUE_H
#define L1_BASE_VALUE_H

#include <l1cache.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/compiler.h"

enum {
    VALUE_SLOT,
    VALUE_KEEPER, /* read only while there is no slot, which saves a hit one store */
    VALUE_OBJECT
};

struct value_keeper {
    void (*const drop)(void *object);
};

/* Holds the number of the entry that it protects, or 0. */
struct value_slot {
    _Atomic uint32_t ref;
};

/* Compilers merge these into one store only if the padding is written too. */
ALWAYS_INLINE void value_mark_found(l1_value *value)
{
    _Static_assert(L1_OK == 0, "zeroing sets the status");
    memset((char *)value + offsetof(l1_value, status), 0,
           offsetof(l1_value, private_) - offsetof(l1_value, status));
}

ALWAYS_INLINE l1_status value_lend_slot(l1_value *value, l1_bytes bytes, struct value_slot *slot)
{
    value->data = bytes.data;
    value->len = bytes.len;
    value_mark_found(value);
    value->private_[VALUE_SLOT] = slot;
    return L1_OK;
}

static inline l1_status value_lend_object(l1_value *value, l1_bytes bytes,
                                          struct value_keeper *keeper, void *object)
{
    *value = (l1_value){.data = bytes.data, .len = bytes.len};
    value->private_[VALUE_KEEPER] = keeper;
    value->private_[VALUE_OBJECT] = object;
    return L1_OK;
}

/* For bytes from malloc, which the release frees. */
static inline l1_status value_give(l1_value *value, char *bytes, size_t len)
{
    static struct value_keeper keeper = {free};
    return value_lend_object(value, (l1_bytes){bytes, len}, &keeper, bytes);
}

/* A copy from malloc that ends in a NUL, or NULL. */
static inline char *value_copy(l1_bytes bytes)
{
    char *copy = malloc(bytes.len + 1);
    if (copy != NULL)
        *bytes_put(copy, bytes) = '\0';
    return copy;
}

/* An outcome that has no bytes. */
ALWAYS_INLINE l1_status value_set_status(l1_value *value, l1_status status)
{
    *value = (l1_value){.status = status};
    return status;
}

ALWAYS_INLINE void value_release(l1_value *value)
{
    struct value_slot *slot = value->private_[VALUE_SLOT];
    const struct value_keeper *keeper =
        UNLIKELY(slot == NULL) ? value->private_[VALUE_KEEPER] : NULL;
    value->data = NULL;
    value->len = 0;
    value->private_[VALUE_SLOT] = NULL;
    value->private_[VALUE_KEEPER] = NULL;
    if (LIKELY(slot != NULL)) {
        /* Release: the caller's reads of the bytes come before their reuse. */
        atomic_store_explicit(&slot->ref, 0, memory_order_release);
    } else if (keeper != NULL) {
        keeper->drop(value->private_[VALUE_OBJECT]);
    }
}

#endif
