/* The names of a source's own keys that one script uses together, and so share a cluster slot. */
#ifndef L1_SOURCE_NAMES_H
#define L1_SOURCE_NAMES_H

#include <l1cache.h>

/* Sets *stem, from malloc, to "PREFIXfamily:{HASH}:". */
l1_status names_stem(const char *key_prefix, const char *family, char **stem);

/* Sets names[i] to the stem, `kind` and endings[i]. Returns their memory, or NULL with the error.
 */
char *names_join(const char *stem, const char *kind, const l1_bytes *endings, size_t count,
                 l1_bytes *names);

#endif
