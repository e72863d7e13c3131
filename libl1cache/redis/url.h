/* Where a Redis is and how to log in to it, from a URL. */
#ifndef L1_REDIS_URL_H
#define L1_REDIS_URL_H

#include <l1cache.h>

/* A part that the URL does not have is NULL. There is either a host or a socket path. */
struct redis_url {
    char *host;
    char *socket_path;
    char *user;
    char *password;
    size_t password_len;
    uint16_t port;
    unsigned database;
    char *text; /* the parts point into this */
};

/* An error quotes nothing but the scheme, since any other part might be a misplaced password. */
l1_status redis_url_parse(const char *text, struct redis_url *url);
void redis_url_free(struct redis_url *url);

#endif
