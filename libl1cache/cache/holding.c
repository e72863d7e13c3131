#include "cache/holding.h"

#include "base/clock.h"
#include "redis/slot.h"

#define SLOTS_PER_STRIPE (SLOTS / STRIPES)

struct holding *holding_of(l1_cache *cache, struct node *node)
{
    return node != NULL ? (struct holding *)(void *)node->holding : cache->unowned;
}

static void set_deadline(l1_cache *cache, unsigned generation, uint64_t deadline)
{
    if (generation != 0)
        store_renew_generation(&cache->store, generation, deadline);
}

static void renew(l1_cache *cache, const struct holding *holding, unsigned generation)
{
    if (holding->confirmed != 0 && !holding->is_lost)
        set_deadline(cache, generation,
                     time_after(holding->confirmed, cache->settings.max_staleness));
}

static void end(l1_cache *cache, unsigned *generation)
{
    if (*generation != 0)
        store_end_generation(&cache->store, *generation);
    *generation = 0;
}

unsigned holding_for_slot(l1_cache *cache, struct holding *holding, unsigned slot)
{
    if (holding->is_lost)
        return 0;
    unsigned *generation = &holding->stripes[slot / SLOTS_PER_STRIPE];
    if (*generation == 0) {
        *generation = store_begin_generation(&cache->store);
        renew(cache, holding, *generation);
    }
    return *generation;
}

static void switch_absences_on(l1_cache *cache, struct holding *holding)
{
    uint64_t now = clock_now();
    struct absences *absences = holding->absences;
    while (absences->expiry > now) {
        if (++absences == holding->absences + ABSENCE_GENERATIONS)
            return;
    }
    if (absences->generation == 0)
        absences->generation = store_begin_generation(&cache->store);
    renew(cache, holding, absences->generation);
    holding->current_absences = absences;
    if (!holding->listed) {
        holding->listed = true;
        holding->next = cache->holdings;
        cache->holdings = holding;
    }
}

unsigned holding_for_absence(l1_cache *cache, struct holding *holding, uint64_t expiry)
{
    if (holding->is_lost)
        return 0;
    if (holding->current_absences == NULL)
        switch_absences_on(cache, holding);
    struct absences *absences = holding->current_absences;
    if (absences == NULL)
        return 0;
    absences->expiry = max_u64(absences->expiry, expiry);
    return absences->generation;
}

unsigned holding_for_private(l1_cache *cache, struct holding *holding)
{
    if (holding->private_generation == 0) {
        holding->private_generation = store_begin_generation(&cache->store);
        set_deadline(cache, holding->private_generation, NEVER);
    }
    return holding->private_generation;
}

static void drop_private(l1_cache *cache, struct holding *holding)
{
    end(cache, &holding->private_generation);
    holding->confirmations++;
}

void holding_confirm(l1_cache *cache, struct holding *holding, uint64_t instant)
{
    if (instant <= holding->confirmed)
        return;
    holding->confirmed = instant;
    drop_private(cache, holding);
    drop_private(cache, cache->unowned);
    for (size_t stripe = 0; stripe < STRIPES; stripe++)
        renew(cache, holding, holding->stripes[stripe]);
    if (holding->current_absences != NULL)
        renew(cache, holding, holding->current_absences->generation);
}

void holding_drop(l1_cache *cache, struct holding *holding, unsigned first_slot, unsigned last_slot)
{
    for (size_t stripe = first_slot / SLOTS_PER_STRIPE; stripe <= last_slot / SLOTS_PER_STRIPE;
         stripe++)
        end(cache, &holding->stripes[stripe]);
    drop_private(cache, holding);
    for (size_t i = 0; i < ABSENCE_GENERATIONS; i++) {
        end(cache, &holding->absences[i].generation);
        holding->absences[i].expiry = 0;
    }
    holding->current_absences = NULL;
}

void holding_lose(l1_cache *cache, struct holding *holding)
{
    if (holding->is_lost)
        return;
    if (cache->stale_if_down == 0)
        holding_drop(cache, holding, 0, SLOTS - 1);
    uint64_t deadline =
        min_u64(clock_now(), time_after(holding->confirmed, cache->settings.max_staleness));
    for (size_t stripe = 0; stripe < STRIPES; stripe++)
        set_deadline(cache, holding->stripes[stripe], deadline);
    if (holding->current_absences != NULL)
        set_deadline(cache, holding->current_absences->generation, deadline);
    holding->is_lost = true;
}

void holding_regain(l1_cache *cache, struct holding *holding)
{
    if (holding->is_lost)
        holding_drop(cache, holding, 0, SLOTS - 1);
    holding->is_lost = false;
}

void holdings_end_absences(l1_cache *cache)
{
    for (struct holding *holding = cache->holdings; holding != NULL; holding = holding->next) {
        if (holding->current_absences != NULL)
            set_deadline(cache, holding->current_absences->generation, 0);
        holding->current_absences = NULL;
        holding->listed = false;
    }
    cache->holdings = NULL;
}
