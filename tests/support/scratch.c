#include "scratch.h"

#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

bool scratch_make(char directory[SCRATCH_SIZE])
{
    static const char name[] = "/l1cache-redis-XXXXXX";
    const char *parent = getenv("TMPDIR");
    if (!parent || parent[0] != '/' || strlen(parent) + sizeof name > SCRATCH_SIZE)
        parent = "/tmp";
    snprintf(directory, SCRATCH_SIZE, "%s%s", parent, name);
    if (mkdtemp(directory))
        return true;
    directory[0] = '\0';
    return false;
}

FILE *scratch_create(const char *directory, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    return fopen(path, "we");
}

static int remove_file(const char *path, const struct stat *status, int type, struct FTW *position)
{
    (void)status;
    (void)type;
    (void)position;
    return remove(path);
}

void scratch_remove(char directory[SCRATCH_SIZE])
{
    if (directory[0] != '\0')
        nftw(directory, remove_file, 4, FTW_DEPTH | FTW_PHYS);
    directory[0] = '\0';
}
