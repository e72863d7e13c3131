#include "harness/settings.h"

#include <string.h>

bool is_selected(const char *only, const char *name)
{
    return !only || strncmp(name, only, strlen(only)) == 0;
}
