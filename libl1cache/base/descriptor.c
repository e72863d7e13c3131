#include "base/descriptor.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int *recorded;
static size_t count;

void descriptors_freeze(void)
{
    pthread_mutex_lock(&lock);
}

void descriptors_thaw(void)
{
    pthread_mutex_unlock(&lock);
}

int descriptor_record_and_thaw(int fd)
{
    int result = fd >= 0 ? fd : -errno;
    int *grown = fd >= 0 ? reallocarray(recorded, count + 1, sizeof *recorded) : NULL;
    if (grown != NULL) {
        recorded = grown;
        recorded[count++] = fd;
    } else if (fd >= 0) {
        close(fd);
        result = -ENOMEM;
    }
    descriptors_thaw();
    return result;
}

void descriptor_close(int fd)
{
    descriptors_freeze();
    for (size_t i = 0; i < count; i++) {
        if (recorded[i] == fd) {
            recorded[i] = recorded[--count];
            close(fd);
            break;
        }
    }
    if (count == 0) {
        free(recorded);
        recorded = NULL;
    }
    descriptors_thaw();
}

void descriptors_close_all(void)
{
    while (count > 0)
        close(recorded[--count]);
}
