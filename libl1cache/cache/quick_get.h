/*
 * The quick path of a public read, once for each range of key lengths. DEFINE_GET makes
 * get(handle, key, value, how) from what the file has declared: the type `read_handle`,
 * store_of(handle), LOOKUP_KIND, and get_slowly with the arguments of get. It may also have
 * defined COUNT_HIT(handle) before this file.
 */
#ifndef L1_CACHE_QUICK_GET_H
#define L1_CACHE_QUICK_GET_H

#include "store/lookup.h"

#ifndef COUNT_HIT
#define COUNT_HIT(handle) (void)0
#endif

/* A source's slow path is long, so a key that is only in an unlikely slot is looked for first. */
#define DEFINE_GET_STRAY()                                                                         \
    static NEVER_INLINE l1_status get_stray(read_handle *handle, l1_bytes key, l1_value *value,    \
                                            const l1_read_options *how)                            \
    {                                                                                              \
        if (store_get_stray(store_of(handle), key, value) == L1_NOT_CACHED)                        \
            return get_slowly(handle, key, value, how);                                            \
        COUNT_HIT(handle);                                                                         \
        return value->status;                                                                      \
    }

#define DEFINE_GET_FOR(least, most)                                                                \
    FOR_KEY_LENGTHS l1_status get_up_to_##most(read_handle *handle, l1_bytes key, l1_value *value, \
                                               const l1_read_options *how)                         \
    {                                                                                              \
        ASSUME(key.len >= (least) && key.len <= (most));                                           \
        l1_status status = store_get_quickly(store_of(handle), key, LOOKUP_KIND, value);           \
        if (UNLIKELY(status == L1_NOT_CACHED))                                                     \
            return (LOOKUP_KIND == LOOKUP_NOTED ? get_stray : get_slowly)(handle, key, value,      \
                                                                          how);                    \
        COUNT_HIT(handle);                                                                         \
        return status;                                                                             \
    }

#define TRY_GET_FOR(least, most)                                                                   \
    if (key.len >= (least) && key.len <= (most))                                                   \
        return get_up_to_##most(handle, key, value, how);

/* The tests for NULL are apart, because the compiler would merge them into something slower. */
#define DEFINE_GET()                                                                               \
    DEFINE_GET_STRAY()                                                                             \
    FOR_EACH_KEY_LENGTHS(DEFINE_GET_FOR)                                                           \
    ALWAYS_INLINE l1_status get(read_handle *handle, l1_bytes key, l1_value *value,                \
                                const l1_read_options *how)                                        \
    {                                                                                              \
        if (UNLIKELY(handle == NULL))                                                              \
            return get_slowly(NULL, key, value, how);                                              \
        if (UNLIKELY(value == NULL))                                                               \
            return get_slowly(handle, key, NULL, NULL);                                            \
        if (LIKELY(key.data != NULL)) {                                                            \
            FOR_EACH_KEY_LENGTHS(TRY_GET_FOR)                                                      \
        }                                                                                          \
        return get_slowly(handle, key, value, how);                                                \
    }

#endif
