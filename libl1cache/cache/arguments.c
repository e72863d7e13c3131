#include "cache/arguments.h"

#include "base/clock.h"
#include "base/value.h"

/* Far above any version's structs, so that a size that was never set is not followed. */
#define MAX_STRUCT_SIZE 4096

/* Beyond these, Redis by default closes the connection, which other calls share. */
#define MAX_COMMAND_SIZE (1024 * MIB)
#define MAX_COMMAND_WORDS (1024 * KIB)
#define WORD_OVERHEAD 16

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

l1_status check_read_options(const l1_read_options *how, l1_read_options *options)
{
    l1_status status = copy_sized(options, sizeof *options, how, "l1_read_options");
    return status == L1_OK ? check_flags(options->flags, L1_READ_BYPASS, "l1_read_options")
                           : status;
}

l1_status check_command_options(const l1_command_options *how, l1_command_options *options)
{
    l1_status status = copy_sized(options, sizeof *options, how, "l1_command_options");
    if (status == L1_OK)
        status = check_flags(options->flags, L1_READ_BYPASS, "l1_command_options");
    return status == L1_OK ? check_bytes(options->route, "route") : status;
}

l1_status check_command(const l1_bytes *words, size_t count)
{
    if (words == NULL || count == 0)
        return error_set(L1_ERR_INVALID, "the command has no words");
    l1_status status = L1_OK;
    size_t total = 0;
    bool fits = count <= MAX_COMMAND_WORDS;
    for (size_t i = 0; i < count && status == L1_OK && fits; i++) {
        status = check_bytes(words[i], "word of the command");
        total += words[i].len + WORD_OVERHEAD;
        fits = total <= MAX_COMMAND_SIZE;
    }
    if (status == L1_OK && !fits)
        return error_set(L1_ERR_TOO_LARGE,
                         "the command is over 1 GiB or 1,048,576 words; split it");
    return status;
}

l1_status check_key_count(const l1_bytes *keys, size_t count)
{
    if (keys == NULL && count != 0)
        return refuse_null("keys");
    if (count > L1_MAX_BATCH)
        return error_set(L1_ERR_TOO_LARGE,
                         "the batch has %zu keys, and the limit is 16,777,216; split it", count);
    return L1_OK;
}

l1_status check_keys(const l1_bytes *keys, size_t count)
{
    l1_status status = check_key_count(keys, count);
    for (size_t i = 0; i < count && status == L1_OK; i++)
        status = check_bytes(keys[i], "key");
    return status;
}

l1_status check_batch(l1_status status, const l1_bytes *keys, size_t count, l1_value *values)
{
    if (status == L1_OK)
        status = check_key_count(keys, count);
    if (status == L1_OK && count != 0 && values == NULL)
        status = refuse_null("values");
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
