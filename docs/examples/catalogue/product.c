#include "product.h"

#include <cJSON.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_PRICE_CENTS 1e12

bool product_id_is_valid(const char *id, size_t len)
{
    return len >= 1 && len <= MAX_ID_LEN &&
           strspn(id, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_") >= len;
}

static const char *read_fields(const cJSON *object, struct product *product)
{
    const char *name = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, "name"));
    size_t len = name != NULL ? strlen(name) : 0;
    if (len == 0 || len > MAX_NAME_LEN || mbstowcs(NULL, name, 0) == (size_t)-1)
        return "name must be a string of 1 to 200 bytes of UTF-8";
    /* NaN unless it is a number. */
    double price = cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(object, "price_cents"));
    if (!(price >= 0 && price <= MAX_PRICE_CENTS) || price != (double)(int64_t)price)
        return "price_cents must be a whole number from 0 to 1000000000000";
    memcpy(product->name, name, len + 1);
    product->price_cents = (int64_t)price;
    return NULL;
}

/* cJSON would cut a string short there. */
static bool has_escaped_nul(const char *json)
{
    for (const char *at = strchr(json, '\\'); at != NULL && at[1] != '\0';
         at = strchr(at + 2, '\\')) {
        if (strncmp(at + 1, "u0000", strlen("u0000")) == 0)
            return true;
    }
    return false;
}

const char *product_parse(const char *json, size_t len, struct product *product)
{
    char text[MAX_JSON_LEN + 1];
    snprintf(text, sizeof text, "%.*s", (int)len, json);
    if (strlen(text) != len || has_escaped_nul(text))
        return "the body must not hold a NUL";
    cJSON *object = cJSON_ParseWithOpts(text, NULL, true);
    const char *fault =
        cJSON_IsObject(object) ? read_fields(object, product) : "the body must be a JSON object";
    cJSON_Delete(object);
    return fault;
}

char *product_print(const char *id, const char *name, int64_t price_cents)
{
    cJSON *object = cJSON_CreateObject();
    bool is_whole = cJSON_AddStringToObject(object, "id", id) != NULL &&
                    cJSON_AddStringToObject(object, "name", name) != NULL &&
                    cJSON_AddNumberToObject(object, "price_cents", (double)price_cents) != NULL;
    char *json = is_whole ? cJSON_PrintUnformatted(object) : NULL;
    cJSON_Delete(object);
    return json;
}
