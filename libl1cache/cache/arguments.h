/* Checks what callers pass in, and applies the defaults. Each failure sets the thread's error. */
#ifndef L1_CACHE_ARGUMENTS_H
#define L1_CACHE_ARGUMENTS_H

#include "cache/cache.h"

static inline l1_status refuse_null(const char *name)
{
    error_set(L1_ERR_INVALID, "%s is NULL", name);
    return L1_ERR_INVALID;
}

/* Comes first in every call that may need Redis. */
static inline l1_status check_cache(l1_cache *cache)
{
    return cache != NULL ? heirloom_use(&cache->heirloom) : refuse_null("cache");
}

l1_status check_bytes(l1_bytes bytes, const char *name);
l1_status check_flags(uint32_t flags, uint32_t allowed, const char *type);

/* Each copies a call's options, which are not NULL, and checks them. */
l1_status check_read_options(const l1_read_options *how, l1_read_options *options);
l1_status check_command_options(const l1_command_options *how, l1_command_options *options);

l1_status check_command(const l1_bytes *words, size_t count);

/* The first looks at no key. The second is for calls that one bad key fails as a whole. */
l1_status check_key_count(const l1_bytes *keys, size_t count);
l1_status check_keys(const l1_bytes *keys, size_t count);

/* Checks a batch's arrays, unless `status` is a failure. A failure goes into every value. */
l1_status check_batch(l1_status status, const l1_bytes *keys, size_t count, l1_value *values);

/*
 * Copies a struct that begins with its size, which may be from an older or a newer header. Fields
 * that it lacks are zero, and so are all of them if it is NULL.
 */
l1_status copy_sized(void *copy, size_t size, const void *given, const char *type);

/* A duration as the options give it: 0 is the default, and L1_FOREVER and L1_OFF are NEVER. */
uint64_t duration_option(uint64_t count, uint64_t unit, uint64_t otherwise);

uint64_t call_deadline(const l1_cache *cache, uint64_t now, uint64_t timeout_us);

#endif
