/* What each path and method does, and with which status it answers. */
#ifndef CATALOGUE_ROUTES_H
#define CATALOGUE_ROUTES_H

#include "catalogue.h"

#include <microhttpd.h>

struct request {
    struct catalogue *catalogue;
    struct MHD_Connection *connection;
    const char *method, *path;
    const char *body;
    size_t body_len;
};

/* Each queues a response. MHD_NO closes the connection instead. */
enum MHD_Result route(const struct request *request);
enum MHD_Result refuse(const struct request *request, unsigned status, const char *reason);

#endif
