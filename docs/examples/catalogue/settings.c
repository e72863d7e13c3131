#include "settings.h"

#include <argp.h>
#include <ctype.h>
#include <stdlib.h>

enum {
    OPTION_GATHER = 256,
    OPTION_NO_L1
};

static const struct argp_option options[] = {
    {"redis", 'r', "URL", 0, "Default: $REDIS_URL, or else redis://127.0.0.1:6379", 0},
    {"address", 'a', "IP", 0, "Listen here; default 127.0.0.1", 0},
    {"port", 'p', "PORT", 0, "Default 8080; 0 takes a free one", 0},
    {"threads", 't', "COUNT", 0, "That answer requests; default 16", 0},
    {"gather-ms", OPTION_GATHER, "MS", 0,
     "Send views to Redis so often; default 1000. With 0, each request sends its own", 0},
    {"no-l1", OPTION_NO_L1, NULL, 0, "Read each product from Redis, for comparison", 0},
    {0},
};

static unsigned long number(struct argp_state *state, const char *text, unsigned long least,
                            unsigned long most)
{
    char *end;
    unsigned long value = strtoul(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end != '\0' || value < least || value > most)
        argp_error(state, "'%s' is not a number from %lu to %lu", text, least, most);
    return value;
}

static error_t read_option(int key, char *text, struct argp_state *state)
{
    struct settings *settings = state->input;
    switch (key) {
    case 'r':
        settings->redis_url = text;
        return 0;
    case 'a':
        settings->address = text;
        return 0;
    case 'p':
        settings->port = (uint16_t)number(state, text, 0, UINT16_MAX);
        return 0;
    case 't':
        settings->threads = (unsigned)number(state, text, 2, 256);
        return 0;
    case OPTION_GATHER:
        settings->gather_ms = number(state, text, 0, 3600000);
        return 0;
    case OPTION_NO_L1:
        settings->without_l1 = true;
        return 0;
    case ARGP_KEY_ARG:
        settings->database = text;
        return 0;
    case ARGP_KEY_END:
        if (state->arg_num != 1)
            argp_error(state, "name one SQLite file, which is created if it is missing");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

struct settings settings_read(int argc, char **argv)
{
    /* The environment keeps a password out of the process list. */
    struct settings settings = {.redis_url = getenv("REDIS_URL"),
                                .address = "127.0.0.1",
                                .port = 8080,
                                .threads = 16,
                                .gather_ms = 1000};
    const struct argp parser = {.options = options,
                                .parser = read_option,
                                .args_doc = "DATABASE",
                                .doc =
                                    "Serves a product catalogue from SQLite, through libl1cache."};
    if (argp_parse(&parser, argc, argv, 0, NULL, &settings) != 0)
        exit(EXIT_FAILURE);
    return settings;
}
