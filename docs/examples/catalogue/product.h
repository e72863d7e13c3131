/* A product, and its form in JSON, which is also what the cache holds. */
#ifndef CATALOGUE_PRODUCT_H
#define CATALOGUE_PRODUCT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_ID_LEN 64
#define MAX_NAME_LEN 200
#define MAX_JSON_LEN 4096

struct product {
    char name[MAX_NAME_LEN + 1];
    int64_t price_cents;
};

/* Letters, digits, '-' and '_'. */
bool product_id_is_valid(const char *id, size_t len);

/* Returns NULL, or what is wrong with the text, of up to MAX_JSON_LEN. Needs a UTF-8 locale. */
const char *product_parse(const char *json, size_t len, struct product *product);

/* Free the text with cJSON_free. NULL if memory ran out. */
char *product_print(const char *id, const char *name, int64_t price_cents);

#endif
