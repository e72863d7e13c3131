#include "cache/options.h"

#include <stdlib.h>

#include "base/clock.h"
#include "cache/arguments.h"
#include "cache/holding.h"

#define DEFAULT_URL "redis://127.0.0.1:6379"
#define DEFAULT_MEMORY (64 * MIB)
#define DEFAULT_TIMEOUT SECOND
#define DEFAULT_STALENESS SECOND
#define DEFAULT_AGE (600 * SECOND)

#define DEFAULT_REFILLS_PER_SECOND 1000

#define MODE_FLAGS (L1_TRACK_OPTIN | L1_TRACK_BCAST | L1_TRACK_ALL | L1_TRACK_OPTOUT)
#define OPEN_FLAGS                                                                                 \
    (MODE_FLAGS | L1_TRACK_REDIRECT | L1_KEEP_OWN_WRITES | L1_REFILL_HOT_KEYS | L1_OPEN_OFFLINE |  \
     L1_FAIL_FAST | L1_PREFAULT | L1_NO_HUGE_PAGES | L1_TRUST_LAST_PRIMARY)

l1_status cache_options_read(const l1_options *given, l1_options *options)
{
    l1_status status = copy_sized(options, sizeof *options, given, "l1_options");
    if (status != L1_OK)
        return status;
    if (__builtin_popcount(options->flags & MODE_FLAGS) > 1)
        return error_set(L1_ERR_INVALID, "L1_TRACK_OPTIN, L1_TRACK_BCAST, L1_TRACK_ALL and "
                                         "L1_TRACK_OPTOUT contradict each other; choose one");
    if (options->max_refills_per_second == 0)
        options->max_refills_per_second = DEFAULT_REFILLS_PER_SECOND;
    if (options->url == NULL)
        options->url = DEFAULT_URL;
    if (options->max_memory == 0)
        options->max_memory = DEFAULT_MEMORY;
    if (options->max_memory < STORE_MIN_MEMORY || options->max_memory > STORE_MAX_MEMORY)
        return error_set(L1_ERR_INVALID,
                         "max_memory is %zu; it counts bytes, and must be from 64 KiB to 32 GiB",
                         options->max_memory);
    return check_flags(options->flags, OPEN_FLAGS, "l1_options");
}

static const char *either(const char *first, const char *second)
{
    return first != NULL ? first : second;
}

static l1_status configure_security(struct redis_settings *settings, const l1_options *options)
{
    const struct redis_url *url = &settings->url;
    if (options->login != NULL && url->login.password != NULL)
        return error_set(L1_ERR_INVALID,
                         "both the URL and the login callback give credentials; choose one");
    settings->login = options->login;
    settings->login_context = options->login_context;
    struct tls_options tls = url->tls_options;
    tls.ca_file = either(options->ca_file, tls.ca_file);
    tls.cert_file = either(options->cert_file, tls.cert_file);
    tls.key_file = either(options->key_file, tls.key_file);
    tls.server_name = either(options->server_name, tls.server_name);
    if (url->tls || url->sentinel_tls)
        return tls_context_open(url, &tls, &settings->tls);
    /* Or a slip in the scheme would send the password in the clear. */
    if (either(either(tls.ca_file, tls.server_name), either(tls.cert_file, tls.key_file)) != NULL)
        return error_set(
            L1_ERR_INVALID,
            "there are options for TLS, but the URL does not ask for it; write rediss://");
    return L1_OK;
}

static enum tracking_mode mode_of(uint32_t flags)
{
    if ((flags & (L1_TRACK_ALL | L1_TRACK_OPTOUT)) != 0)
        return (flags & L1_TRACK_ALL) != 0 ? TRACKING_ALL : TRACKING_OPTOUT;
    return (flags & L1_TRACK_BCAST) != 0 ? TRACKING_BCAST : TRACKING_OPTIN;
}

l1_status cache_options_apply(l1_cache *cache, const l1_options *options)
{
    struct redis_settings *settings = &cache->settings;
    settings->mode = mode_of(options->flags);
    settings->redirects = (options->flags & L1_TRACK_REDIRECT) != 0;
    settings->fail_fast = (options->flags & L1_FAIL_FAST) != 0;
    settings->trusts_last_primary = (options->flags & L1_TRUST_LAST_PRIMARY) != 0;
    settings->timeout = duration_option(options->timeout_ms, MILLISECOND, DEFAULT_TIMEOUT);
    settings->max_staleness =
        duration_option(options->max_staleness_ms, MILLISECOND, DEFAULT_STALENESS);
    cache->max_age = duration_option(options->max_age_ms, MILLISECOND, DEFAULT_AGE);
    settings->thread_hook = (struct thread_hook){options->thread_start, options->thread_context};
    cache->log = options->log;
    cache->log_context = options->log_context;
    cache->listen = options->listen;
    cache->listen_context = options->listen_context;
    cache->keeps_own_writes = (options->flags & L1_KEEP_OWN_WRITES) != 0;
    if (options->stale_if_down_ms != L1_OFF)
        cache->stale_if_down = duration_of(options->stale_if_down_ms, MILLISECOND);
    if ((options->flags & L1_REFILL_HOT_KEYS) != 0)
        cache->refill_interval = max_u64(SECOND / options->max_refills_per_second, 1);
    cache->name = strdup(either(options->name, "default"));
    cache->unowned = calloc(1, sizeof *cache->unowned);
    if (cache->unowned == NULL || cache->name == NULL)
        return error_no_memory();

    l1_status status = redis_url_parse(options->url, &settings->url);
    if (status == L1_OK)
        status = configure_security(settings, options);
    if (status == L1_OK)
        status = prefixes_init(&settings->prefixes, options);
    if (status == L1_OK)
        status =
            store_init(&cache->store, &(struct store_options){
                                          .max_memory = options->max_memory,
                                          .max_entries = options->max_entries,
                                          .prefault = (options->flags & L1_PREFAULT) != 0,
                                          .huge_pages = (options->flags & L1_NO_HUGE_PAGES) == 0,
                                      });
    return status;
}

void cache_options_release(l1_cache *cache)
{
    store_destroy(&cache->store);
    free(cache->unowned);
    free(cache->name);
    tls_context_close(cache->settings.tls);
    prefixes_destroy(&cache->settings.prefixes);
    redis_url_free(&cache->settings.url);
}
