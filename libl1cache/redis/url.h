/* Where a Redis is and how to log in to it, from a URL. */
#ifndef L1_REDIS_URL_H
#define L1_REDIS_URL_H

#include "redis/address.h"

#define URL_MAX_HOSTS 64

/* Without a password, there is no login. */
struct credentials {
    char *user;
    char *password;
    size_t password_len;
};

struct tls_options {
    const char *ca_file, *cert_file, *key_file, *server_name;
    bool unverified;
};

/* A part that the URL does not have is NULL. */
struct redis_url {
    struct address *hosts;
    size_t host_count;
    char *service; /* then the hosts are Sentinels */
    unsigned database;
    struct credentials login, sentinel_login;
    bool tls, sentinel_tls;
    struct tls_options tls_options;
    char *text; /* the parts point into this */
    size_t text_len;
};

/* An error quotes no part of the URL, since any might be a misplaced password. */
l1_status redis_url_parse(const char *text, struct redis_url *url);
void redis_url_free(struct redis_url *url);

#endif
