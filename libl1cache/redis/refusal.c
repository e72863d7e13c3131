#include "redis/refusal.h"

/* Leaves room in a message for the server's words and the advice. */
#define KEY_SHOWN 64

static const struct known_refusal {
    const char *word;
    l1_status status;
    const char *advice;
} known_refusals[] = {
    {"WRONGTYPE", L1_ERR_SERVER, "only keys that hold a string can be read this way"},
    {"NOPERM", L1_ERR_AUTH, "give the ACL user permission for this command and its keys"},
    {"NOAUTH", L1_ERR_AUTH, "put the password in the URL, as in redis://:PASSWORD@HOST"},
    {"WRONGPASS", L1_ERR_AUTH, "check the user and password in the URL"},
    {"DENIED", L1_ERR_AUTH, "set a password on the server, or turn its protected mode off"},
    {"LOADING", L1_ERR_UNAVAILABLE, "try again when it has loaded its data"},
    {"BUSY", L1_ERR_UNAVAILABLE, "try again when its script has ended"},
    {"MASTERDOWN", L1_ERR_UNAVAILABLE, "point the URL at the primary"},
    {"READONLY", L1_ERR_SERVER, "point the URL at the primary"},
    /* A journey takes these two in, unless they are a script's own. */
    {"CLUSTERDOWN", L1_ERR_SERVER, "check the cluster's primaries"},
    {"TRYAGAIN", L1_ERR_SERVER, "the key's slot is moving; finish that, or raise the timeout"},
    {"OOM", L1_ERR_SERVER, "raise the server's maxmemory, or give it an eviction policy"},
    /* It has no word of its own, and comes before the server reads any command. */
    {"ERR max number of clients", L1_ERR_UNAVAILABLE, "raise the server's maxclients"},
};

bool refusal_is(const struct reply_part *reply, const char *word)
{
    size_t len = strlen(word);
    const char *text = reply->bytes.data;
    return reply->type == REPLY_ERROR && reply->bytes.len >= len && memcmp(text, word, len) == 0 &&
           (reply->bytes.len == len || text[len] == ' ');
}

/* Inside a script, a missing permission is a plain ERR, worded differently by each version. */
static bool is_refused_in_script(const struct reply_part *reply)
{
    static const char *const wordings[] = {"user executing the script", "ACL failure in script"};
    for (size_t i = 0; i < COUNT_OF(wordings) && refusal_is(reply, "ERR"); i++) {
        if (memmem(reply->bytes.data, reply->bytes.len, wordings[i], strlen(wordings[i])) != NULL)
            return true;
    }
    return false;
}

void refusal_explain(struct error *error, const struct reply_part *reply, const char *command,
                     const l1_bytes *key, const char *advice)
{
    const struct reply_part missing_permission = {.type = REPLY_ERROR, .bytes = WORD("NOPERM")};
    const struct reply_part *kind = is_refused_in_script(reply) ? &missing_permission : reply;
    l1_status status = L1_ERR_SERVER;
    for (size_t i = 0; i < COUNT_OF(known_refusals); i++) {
        if (refusal_is(kind, known_refusals[i].word)) {
            status = known_refusals[i].status;
            advice = known_refusals[i].advice;
        }
    }
    error_format(error, status, "%s", command);
    if (key != NULL) {
        struct phrase name = printable(*key);
        error_format(error, status, "%s \"%.*s%s\"", command, KEY_SHOWN, name.text,
                     strlen(name.text) > KEY_SHOWN ? "..." : "");
    }
    if (reply->type == REPLY_ERROR)
        error_format(error, status, "Redis refused %s: %s", error->message,
                     printable(reply->bytes).text);
    else
        error_format(error, status, "Redis gave an unexpected reply to %s", error->message);
    if (advice != NULL)
        error_format(error, status, "%s; %s", error->message, advice);
}

void request_refuse(struct request *request, const struct reply_part *reply, const char *command,
                    const l1_bytes *key)
{
    struct error error;
    refusal_explain(&error, reply, command, key, NULL);
    request_fail(request, &error);
}
