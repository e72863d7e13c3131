/* Private temporary directories. */
#ifndef SUPPORT_SCRATCH_H
#define SUPPORT_SCRATCH_H

#include <stdbool.h>
#include <stdio.h>

/* Leaves room for a file's name in the path of a Unix socket. */
enum {
    SCRATCH_SIZE = 80
};

/* On failure the path is empty, and errno is set. */
bool scratch_make(char directory[SCRATCH_SIZE]);

/* Opens a file in the directory for writing, or returns NULL with errno set. */
FILE *scratch_create(const char *directory, const char *name);

/* Removes the directory with all that is in it, and empties the path. */
void scratch_remove(char directory[SCRATCH_SIZE]);

#endif
