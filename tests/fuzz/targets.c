#include "targets.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/value.h"

void broken(const char *promise, const char *file, int line)
{
    fprintf(stderr, "%s:%d: broken: %s\n", file, line, promise);
    abort();
}

char *terminated(l1_bytes input)
{
    char *copy = value_copy(input);
    REQUIRE(copy != NULL);
    return copy;
}

bool is_printable(const char *text)
{
    while (*text >= ' ' && *text <= '~')
        text++;
    return *text == '\0';
}
