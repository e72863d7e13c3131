/* Accepts TLS on a loopback port, and passes the plain bytes on to another, such as a proxy's. */
#ifndef SUPPORT_TLS_FRONT_H
#define SUPPORT_TLS_FRONT_H

#include "certificates.h"

#include <stddef.h>

typedef struct tls_front tls_front;

tls_front *tls_front_start(const identity *shown, int plain_port);
void tls_front_stop(tls_front *self);
int tls_front_port(const tls_front *self);

/* How many handshakes asked for this name through SNI, or for none if it is empty. */
size_t tls_front_count_asked(tls_front *self, const char *name);

#endif
