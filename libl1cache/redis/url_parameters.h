/* The NAME=VALUE pairs at the end of a URL, under our names and under those of other clients. */
#ifndef L1_REDIS_URL_PARAMETERS_H
#define L1_REDIS_URL_PARAMETERS_H

#include "redis/url.h"

enum parameter_style {
    PARAMETERS_IN_QUERY = '&',
    /* As in Azure's HOST:PORT,password=KEY,ssl=True, whose values are not percent-encoded. */
    PARAMETERS_IN_LIST = ','
};

/* *url has its scheme, login and service already, and then points into the text. It may be NULL. */
l1_status url_parameters_parse(char *text, enum parameter_style style, struct redis_url *url);

/* Where the first pair starts whose value may have an @ of its own, or else the text's length. */
size_t url_parameters_free_text(const char *text);

#endif
