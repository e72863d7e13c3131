/* What the parsers of a URL and of its parameters share. They cut the text up in place. */
#ifndef L1_REDIS_URL_TEXT_H
#define L1_REDIS_URL_TEXT_H

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"
#include "redis/url.h"

static inline l1_status url_malformed(const char *cause)
{
    return error_set(L1_ERR_INVALID,
                     "malformed URL: %s; write redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], "
                     "redis+sentinel://HOST:PORT,HOST:PORT/SERVICE or unix:///PATH",
                     cause);
}

/* Ends the text at its first `separator`, and returns what followed, or NULL. */
static inline char *url_cut(char *text, char separator)
{
    char *found = strchr(text, separator);
    if (found == NULL)
        return NULL;
    *found = '\0';
    return found + 1;
}

/* Decodes in place and returns the length. A % that starts no escape stands for itself. */
static inline size_t url_decode(char *text)
{
    size_t len = 0;
    for (const char *in = text; *in != '\0'; in++) {
        if (in[0] == '%' && isxdigit((unsigned char)in[1]) && isxdigit((unsigned char)in[2])) {
            text[len++] = (char)strtoul((char[]){in[1], in[2], '\0'}, NULL, 16);
            in += 2;
        } else {
            text[len++] = *in;
        }
    }
    text[len] = '\0';
    return len;
}

static inline bool url_is_one_of(const char *word, const char *const *names)
{
    while (*names != NULL && strcasecmp(word, *names) != 0)
        names++;
    return *names != NULL;
}

#define IS_ONE_OF(word, ...) url_is_one_of(word, (const char *const[]){__VA_ARGS__, NULL})

static inline l1_status url_set_database(struct redis_url *url, const char *text)
{
    uint64_t number = 0;
    if (!text_to_number(l1_str(text), INT_MAX, &number))
        return url_malformed("the database is not a number");
    url->database = (unsigned)number;
    return L1_OK;
}

#endif
