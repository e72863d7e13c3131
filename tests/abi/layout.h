/* The fields of the public structs: where they are, and where released programs expect them. */
#ifndef ABI_LAYOUT_H
#define ABI_LAYOUT_H

#include <stddef.h>

struct field {
    const char *name;
    size_t offset, size;
    size_t released_offset, released_size;
};

struct layout {
    size_t size;
    const struct field *fields;
    size_t count;
};

/* Those that begin with their size. */
extern const struct layout options_layout, read_options_layout, write_options_layout, stats_layout,
    command_options_layout, source_options_layout, source_stats_layout, put_options_layout,
    backlog_layout, loop_options_layout, call_layout;

/* All of them, and then NULL. */
extern const struct layout *const layouts[];

#endif
