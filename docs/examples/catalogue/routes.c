#include "routes.h"

#include <cJSON.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define JSON "application/json"
#define PRODUCTS "/products/"

/* ---- Responses ---- */

struct header {
    const char *name, *value;
};

static enum MHD_Result respond_with(const struct request *request, unsigned status, l1_bytes body,
                                    const struct header *headers, size_t count)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body.len, (void *)body.data, MHD_RESPMEM_MUST_COPY);
    if (response == NULL)
        return MHD_NO;
    for (size_t i = 0; i < count; i++)
        MHD_add_response_header(response, headers[i].name, headers[i].value);
    enum MHD_Result result = MHD_queue_response(request->connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result respond(const struct request *request, unsigned status, const char *type,
                               l1_bytes body)
{
    return respond_with(request, status, body, &(struct header){"Content-Type", type}, 1);
}

/* `extra` may have no name. */
static enum MHD_Result refuse_with(const struct request *request, unsigned status,
                                   const char *reason, struct header extra)
{
    cJSON *object = cJSON_CreateObject();
    char *json = cJSON_AddStringToObject(object, "error", reason) != NULL
                     ? cJSON_PrintUnformatted(object)
                     : NULL;
    cJSON_Delete(object);
    if (json == NULL)
        return MHD_NO;
    const struct header headers[] = {{"Content-Type", JSON}, extra};
    enum MHD_Result result =
        respond_with(request, status, l1_str(json), headers, extra.name != NULL ? 2 : 1);
    cJSON_free(json);
    return result;
}

enum MHD_Result refuse(const struct request *request, unsigned status, const char *reason)
{
    return refuse_with(request, status, reason, (struct header){NULL, NULL});
}

static enum MHD_Result refuse_method(const struct request *request, const char *allowed)
{
    return refuse_with(request, MHD_HTTP_METHOD_NOT_ALLOWED, "that method is not allowed here",
                       (struct header){"Allow", allowed});
}

/* The cause names servers and keys, so it goes to the log and not to the client. */
static enum MHD_Result report(const struct request *request, l1_status status)
{
    if (status == L1_NOT_FOUND)
        return refuse(request, MHD_HTTP_NOT_FOUND, "there is no such product");
    fprintf(stderr, "catalogue: %s %s: %s\n", request->method, request->path, l1_last_error());
    bool may_pass = status == L1_ERR_TIMEOUT || status == L1_ERR_UNAVAILABLE ||
                    status == L1_ERR_LIMITED || status == L1_ERR_ORIGIN;
    return may_pass ? refuse_with(request, MHD_HTTP_SERVICE_UNAVAILABLE, "try again later",
                                  (struct header){"Retry-After", "1"})
                    : refuse(request, MHD_HTTP_INTERNAL_SERVER_ERROR, "see the service's log");
}

/* ---- Resources ---- */

static bool is_method(const struct request *request, const char *method)
{
    return strcmp(request->method, method) == 0;
}

static bool is_read(const struct request *request)
{
    return is_method(request, "GET") || is_method(request, "HEAD");
}

static enum MHD_Result get_product(const struct request *request, const char *id)
{
    l1_value json;
    l1_status status = catalogue_get(request->catalogue, id, &json);
    if (status != L1_OK)
        return report(request, status);
    if (is_method(request, "GET"))
        catalogue_count_view(request->catalogue, id);
    enum MHD_Result result = respond(request, MHD_HTTP_OK, JSON, (l1_bytes){json.data, json.len});
    l1_release(&json);
    return result;
}

static bool is_json(const struct request *request)
{
    const char *type =
        MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, "Content-Type");
    return type != NULL && strcspn(type, "; ") == strlen(JSON) &&
           strncasecmp(type, JSON, strlen(JSON)) == 0;
}

static enum MHD_Result put_product(const struct request *request, const char *id)
{
    if (!is_json(request))
        return refuse(request, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE, "Content-Type must be " JSON);
    struct product product;
    const char *fault = product_parse(request->body, request->body_len, &product);
    if (fault != NULL)
        return refuse(request, MHD_HTTP_BAD_REQUEST, fault);
    char *json = product_print(id, product.name, product.price_cents);
    if (json == NULL)
        return MHD_NO;
    bool existed;
    l1_status status = catalogue_put(request->catalogue, id, json, &existed);
    enum MHD_Result result =
        status == L1_OK
            ? respond(request, existed ? MHD_HTTP_OK : MHD_HTTP_CREATED, JSON, l1_str(json))
            : report(request, status);
    cJSON_free(json);
    return result;
}

static enum MHD_Result delete_product(const struct request *request, const char *id)
{
    bool existed;
    l1_status status = catalogue_delete(request->catalogue, id, &existed);
    if (status != L1_OK || !existed)
        return report(request, status != L1_OK ? status : L1_NOT_FOUND);
    return respond_with(request, MHD_HTTP_NO_CONTENT, l1_str(""), NULL, 0);
}

static enum MHD_Result get_views(const struct request *request, const char *id)
{
    /* The product comes first, so that its filter keeps unknown ids from the views too. */
    l1_value product;
    int64_t views = 0;
    l1_status status = catalogue_get(request->catalogue, id, &product);
    l1_release(&product);
    if (status == L1_OK)
        status = catalogue_get_views(request->catalogue, id, &views);
    if (status != L1_OK)
        return report(request, status);
    char json[sizeof "{\"views\":-9223372036854775808}"]; /* cJSON's numbers have only 53 bits */
    snprintf(json, sizeof json, "{\"views\":%" PRId64 "}", views);
    return respond(request, MHD_HTTP_OK, JSON, l1_str(json));
}

static enum MHD_Result get_metrics(const struct request *request)
{
    l1_value library;
    l1_status status = l1_render_metrics(&request->catalogue->cache, 1, &library);
    if (status != L1_OK)
        return report(request, status);
    char *text;
    int len =
        asprintf(&text,
                 "%s# HELP catalogue_uncounted_views_total Views that could not be counted.\n"
                 "# TYPE catalogue_uncounted_views_total counter\n"
                 "catalogue_uncounted_views_total %" PRIu64 "\n",
                 (const char *)library.data, atomic_load(&request->catalogue->uncounted_views));
    l1_release(&library);
    if (len < 0)
        return MHD_NO;
    enum MHD_Result result =
        respond(request, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", l1_str(text));
    free(text);
    return result;
}

/* ---- Paths ---- */

/* What follows the id in a path under PRODUCTS, or NULL for any other path. */
static const char *split_path(const char *path, char id[MAX_ID_LEN + 1])
{
    if (strncmp(path, PRODUCTS, strlen(PRODUCTS)) != 0)
        return NULL;
    path += strlen(PRODUCTS);
    size_t len = strcspn(path, "/");
    if (!product_id_is_valid(path, len))
        return NULL;
    memcpy(id, path, len);
    id[len] = '\0';
    return path + len;
}

enum MHD_Result route(const struct request *request)
{
    if (strcmp(request->path, "/metrics") == 0)
        return is_read(request) ? get_metrics(request) : refuse_method(request, "GET, HEAD");
    char id[MAX_ID_LEN + 1];
    const char *rest = split_path(request->path, id);
    if (rest != NULL && strcmp(rest, "/views") == 0)
        return is_read(request) ? get_views(request, id) : refuse_method(request, "GET, HEAD");
    if (rest == NULL || *rest != '\0')
        return refuse(request, MHD_HTTP_NOT_FOUND,
                      "no such path; an id is 1 to 64 letters, digits, - or _");
    if (is_read(request))
        return get_product(request, id);
    if (is_method(request, "PUT"))
        return put_product(request, id);
    if (is_method(request, "DELETE"))
        return delete_product(request, id);
    return refuse_method(request, "GET, HEAD, PUT, DELETE");
}
