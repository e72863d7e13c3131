/* Checks a source's options, and turns them into its settings. */
#ifndef L1_SOURCE_OPTIONS_H
#define L1_SOURCE_OPTIONS_H

#include <l1cache.h>

/* Copies them, with the defaults filled in. */
l1_status options_read(const l1_source_options *given, l1_source_options *options);

/* From source->options, whose strings it copies. */
l1_status options_apply(l1_source *source);

#endif
