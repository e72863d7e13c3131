#include "loop/station.h"

#include <stdlib.h>

#include "source/source.h"

static l1_status check_handles(l1_loop *loop, l1_source *source)
{
    l1_status status = loop_use(loop);
    if (status == L1_OK)
        status = source_use(source);
    if (status == L1_OK && source->cache != loop->cache)
        return error_set(L1_ERR_INVALID, "source \"%s\" is on another cache than the loop",
                         source->name);
    return status;
}

struct station *station_of(l1_loop *loop, l1_source *source)
{
    if (check_handles(loop, source) != L1_OK)
        return NULL;
    struct station *station = loop->stations;
    while (station != NULL && station->source != source)
        station = station->next;
    if (station != NULL)
        return station;
    if (crew_prepare(&loop->crew) != L1_OK)
        return NULL;
    station = malloc(sizeof *station);
    if (station == NULL) {
        error_no_memory();
        return NULL;
    }
    *station = (struct station){.next = loop->stations,
                                .loop = loop,
                                .source = source,
                                .permits.room = source->options.max_concurrent_loads,
                                .loads.room = loop->options.max_threads,
                                .writes.room = loop->options.max_threads};
    loop->stations = station;
    return station;
}

void stations_free(l1_loop *loop)
{
    for (struct station *next; loop->stations != NULL; loop->stations = next) {
        next = loop->stations->next;
        free(loop->stations);
    }
}

l1_status l1_loop_set_loader(l1_loop *loop, l1_source *source, l1_begin_load_fn begin,
                             void *context)
{
    if (begin == NULL)
        return refuse_null("begin");
    struct station *station = station_of(loop, source);
    if (station == NULL)
        return error_status();
    station->begin_load = begin;
    station->context = context;
    return L1_OK;
}
