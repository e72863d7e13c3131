/* A certificate authority that lasts for one test, and what it has signed, as PEM files. */
#ifndef SUPPORT_CERTIFICATES_H
#define SUPPORT_CERTIFICATES_H

#include "scratch.h"

enum {
    PEM_PATH_SIZE = SCRATCH_SIZE + 32
};

typedef struct identity {
    char cert_file[PEM_PATH_SIZE];
    char key_file[PEM_PATH_SIZE];
} identity;

typedef struct certificates {
    char ca_file[PEM_PATH_SIZE];
    identity server; /* for 127.0.0.1, ::1 and localhost */

    char directory[SCRATCH_SIZE];
    unsigned issued;
} certificates;

/* False also in a build without OpenSSL. On failure there is nothing to remove. */
bool certificates_make(certificates *self);

/*
 * Signs another, for a server or a client. `names` is such as "DNS:cache.test,IP:127.0.0.1". It
 * expires `days` from now, which may be in the past.
 */
bool certificates_issue(certificates *self, const char *names, int days, identity *issued);

void certificates_remove(certificates *self);

#endif
