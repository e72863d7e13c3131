#include "cache/arguments.h"

#include "base/clock.h"
#include "base/value.h"

/* Far above any version's structs, so that a size that was never set is not followed. */
#define MAX_STRUCT_SIZE 4096

l1_status check_bytes(l1_bytes bytes, const char *name)
{
    if (bytes.data == NULL && bytes.len != 0)
        return error_set(L1_ERR_INVALID, "the %s has a length of %zu, but its data is NULL", name,
                         bytes.len);
    if (bytes.len > L1_MAX_LEN)
        return error_set(L1_ERR_TOO_LARGE, "the %s is %zu bytes long, and the limit is 512 MiB",
                         name, bytes.len);
    return L1_OK;
}

l1_status check_flags(uint32_t flags, uint32_t allowed, const char *type)
{
    if ((flags & ~allowed) == 0)
        return L1_OK;
    return error_set(L1_ERR_INVALID,
                     "unknown flags 0x%x in %s; they may belong to another kind of options",
                     flags & ~allowed, type);
}

l1_status check_batch(l1_status status, const l1_bytes *keys, size_t count, l1_value *values)
{
    if (status == L1_OK && count != 0 && (keys == NULL || values == NULL))
        status = refuse_null(keys == NULL ? "keys" : "values");
    for (size_t i = 0; status != L1_OK && values != NULL && i < count; i++)
        value_set_status(&values[i], status);
    return status;
}

l1_status copy_sized(void *copy, size_t size, const void *given, const char *type)
{
    memset(copy, 0, size);
    if (given == NULL)
        return L1_OK;
    size_t given_size = *(const size_t *)given;
    if (given_size < sizeof given_size || given_size > MAX_STRUCT_SIZE)
        return error_set(L1_ERR_INVALID, "%s has a size of %zu; start from its _INIT macro", type,
                         given_size);
    for (size_t at = size; at < given_size; at++) {
        if (((const char *)given)[at] != 0)
            return error_set(L1_ERR_INVALID,
                             "%s sets a field beyond the size that this libl1cache knows; upgrade "
                             "the library",
                             type);
    }
    memcpy(copy, given, min_u64(size, given_size));
    return L1_OK;
}

uint64_t duration_option(uint64_t count, uint64_t unit, uint64_t otherwise)
{
    return count == 0 ? otherwise : duration_of(count, unit);
}

uint64_t call_deadline(const l1_cache *cache, uint64_t now, uint64_t timeout_us)
{
    return time_after(now, duration_option(timeout_us, MICROSECOND, cache->settings.timeout));
}
