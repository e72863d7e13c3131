#include "subjects/subject.h"

#include "harness/staleness.h"

const struct subject *const table_peers[] = {
#ifdef HAVE_ROCKSDB
    &hyperclock_fixed_subject,
    &hyperclock_auto_subject,
#endif
    &uthash_subject,
/* ThreadSanitizer cannot see the atomics of Concurrency Kit, which are inline assembly. */
#ifndef UNDER_THREAD_SANITIZER
    &ck_hs_subject,
#endif
    NULL,
};

void subject_value(const struct keyset *keys, size_t number, char *value)
{
    stamp_value(value, keys->value_len, (uint32_t)number, 0);
}
