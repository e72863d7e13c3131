/* The public calls that put outcomes into words. */
#include "base/error.h"

#define NAME(status)                                                                               \
    case status:                                                                                   \
        return #status

const char *l1_status_name(l1_status status)
{
    switch (status) {
        NAME(L1_OK);
        NAME(L1_NOT_FOUND);
        NAME(L1_NOT_CACHED);
        NAME(L1_NOT_STORED);
        NAME(L1_PENDING);
        NAME(L1_ERR_INVALID);
        NAME(L1_ERR_NO_MEMORY);
        NAME(L1_ERR_TIMEOUT);
        NAME(L1_ERR_UNAVAILABLE);
        NAME(L1_ERR_AUTH);
        NAME(L1_ERR_SERVER);
        NAME(L1_ERR_TOO_LARGE);
        NAME(L1_ERR_ORIGIN);
        NAME(L1_ERR_LIMITED);
        NAME(L1_ERR_CANCELLED);
    }
    return "an unknown status";
}

const char *l1_last_error(void)
{
    return error_last();
}
