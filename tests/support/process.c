#include "process.h"

#include "unit.h"

#include <dirent.h>
#include <fcntl.h>

static size_t count_files(const char *path)
{
    size_t count = 0;
    DIR *directory = opendir(path);
    for (const struct dirent *file; directory && (file = readdir(directory));)
        count += file->d_name[0] != '.';
    if (directory)
        closedir(directory);
    assert_true(count > 0);
    return count;
}

size_t count_threads(void)
{
    return count_files("/proc/self/task");
}

size_t count_descriptors(void)
{
    return count_files("/proc/self/fd");
}

size_t count_descriptors_that_exec_keeps(void)
{
    size_t count = 0;
    for (int fd = 0; fd < MAX_DESCRIPTOR; fd++)
        count += fcntl(fd, F_GETFD) == 0;
    return count;
}
