/*
 * A connection's reader and writer work at once, and an SSL object takes one thread at a time. So
 * the reader waits on the socket by itself, and hands the bytes to OpenSSL under the lock. OpenSSL
 * writes through socket_send, which neither blocks nor raises SIGPIPE.
 */
#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/fork.h"
#include "base/poller.h"
#include "base/socket.h"
#include "base/thread.h"
#include "redis/stream.h"
#include "redis/tls.h"

struct tls_context {
    SSL_CTX *openssl;
    BIO_METHOD *sender;
    const struct redis_url *url;
    struct address server_name; /* the host is empty if none was given */
    bool unverified;
};

struct tls {
    const struct tls_context *context;
    const char *host;
    int fd;
    pthread_mutex_t lock;
    SSL *openssl;
    ssize_t send_failure;
};

/* ---- Calling OpenSSL ---- */

/* SSL_get_error needs the thread's queue of errors empty, and so do the program's own calls. */
static void enter(void)
{
    fork_hold_off();
    if (ERR_peek_error() != 0)
        ERR_clear_error();
}

static void leave(void)
{
    if (ERR_peek_error() != 0)
        ERR_clear_error();
    fork_allow();
}

static struct phrase first_error(void)
{
    unsigned long code = ERR_peek_error();
    if (ERR_SYSTEM_ERROR(code))
        return errno_phrase(ERR_GET_REASON(code));
    const char *reason = ERR_reason_error_string(code);
    return printable(l1_str(reason != NULL ? reason : "the server ended the session"));
}

/* ---- The context ---- */

static int send_records(BIO *bio, const char *bytes, int length)
{
    struct tls *tls = BIO_get_data(bio);
    ssize_t sent = socket_send(tls->fd, bytes, (size_t)length);
    BIO_clear_retry_flags(bio);
    if (sent == -EAGAIN)
        BIO_set_retry_write(bio);
    else if (sent < 0)
        tls->send_failure = sent;
    return sent >= 0 ? (int)sent : -1;
}

static long control_sender(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static l1_status unusable(const char *option, const char *path)
{
    return error_set(L1_ERR_INVALID, "cannot use %s \"%s\", which must be PEM: %s", option,
                     printable(l1_str(path)).text, first_error().text);
}

static l1_status read_files(SSL_CTX *openssl, const struct tls_options *options)
{
    if (options->ca_file != NULL && SSL_CTX_load_verify_file(openssl, options->ca_file) != 1)
        return unusable("ca_file", options->ca_file);
    if (options->ca_file == NULL && !options->unverified &&
        SSL_CTX_set_default_verify_paths(openssl) != 1)
        return error_no_memory();
    if (options->cert_file == NULL)
        return options->key_file == NULL ? L1_OK
                                         : error_set(L1_ERR_INVALID, "key_file needs a cert_file");
    if (SSL_CTX_use_certificate_chain_file(openssl, options->cert_file) != 1)
        return unusable("cert_file", options->cert_file);
    /* With a passphrase of its own, OpenSSL does not ask for one on the terminal. */
    static char no_passphrase[] = "";
    SSL_CTX_set_default_passwd_cb_userdata(openssl, no_passphrase);
    const char *key_file = options->key_file != NULL ? options->key_file : options->cert_file;
    if (SSL_CTX_use_PrivateKey_file(openssl, key_file, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(openssl) != 1)
        return unusable("the certificate's unencrypted key in key_file", key_file);
    return L1_OK;
}

static l1_status configure(struct tls_context *context, const struct tls_options *options)
{
    if (options->server_name != NULL &&
        !address_set_host(&context->server_name, l1_str(options->server_name)))
        return error_set(L1_ERR_INVALID, "server_name is neither a name nor an address");
    context->unverified = options->unverified;
    context->openssl = SSL_CTX_new(TLS_client_method());
    context->sender = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "l1cache");
    if (context->openssl == NULL || context->sender == NULL)
        return error_no_memory();
    BIO_meth_set_write(context->sender, send_records);
    BIO_meth_set_ctrl(context->sender, control_sender);
    SSL_CTX_set_min_proto_version(context->openssl, TLS1_2_VERSION);
    SSL_CTX_set_options(context->openssl, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(context->openssl, SSL_MODE_ENABLE_PARTIAL_WRITE);
    SSL_CTX_set_verify(context->openssl, options->unverified ? SSL_VERIFY_NONE : SSL_VERIFY_PEER,
                       NULL);
    /* Whatever ca_file holds is trusted, also if it is not a root. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context->openssl), X509_V_FLAG_PARTIAL_CHAIN);
    return read_files(context->openssl, options);
}

l1_status tls_context_open(const struct redis_url *url, const struct tls_options *options,
                           struct tls_context **context)
{
    /* OpenSSL's clean-up at exit would pull its state from under an I/O thread that still runs. */
    bool is_ready = fork_prepare() == L1_OK && OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL) == 1;
    *context = is_ready ? calloc(1, sizeof **context) : NULL;
    if (*context == NULL)
        return error_no_memory();
    (*context)->url = url;
    enter();
    l1_status status = configure(*context, options);
    leave();
    return status;
}

void tls_context_close(struct tls_context *context)
{
    if (context == NULL)
        return;
    enter();
    SSL_CTX_free(context->openssl);
    BIO_meth_free(context->sender);
    leave();
    free(context);
}

/* ---- Names ---- */

static bool is_bare_discovery(const struct tls *tls)
{
    const struct redis_url *url = tls->context->url;
    for (size_t i = 0; i < url->host_count; i++) {
        if (strcmp(url->hosts[i].host, tls->host) == 0)
            return false;
    }
    return host_is_numeric(tls->host);
}

/*
 * The names that the server may go by, or NULL after the last. Clusters and Sentinels often tell of
 * a server by its IP address, while its certificate has only the name in the URL.
 */
static const char *name_of(const struct tls *tls, size_t index)
{
    const struct tls_context *context = tls->context;
    if (context->server_name.host[0] != '\0')
        return index == 0 ? context->server_name.host : NULL;
    if (index == 0)
        return tls->host;
    return index <= context->url->host_count && is_bare_discovery(tls)
               ? context->url->hosts[index - 1].host
               : NULL;
}

static size_t len_without_root(const char *name)
{
    size_t len = strlen(name);
    return len - (len > 1 && name[len - 1] == '.');
}

static bool indicate_name(struct tls *tls)
{
    size_t index = 0;
    while (name_of(tls, index) != NULL && host_is_numeric(name_of(tls, index)))
        index++;
    const char *name = name_of(tls, index);
    if (name == NULL)
        return true;
    char copy[MAX_HOST_LEN + 1] = {0};
    memcpy(copy, name, len_without_root(name));
    return SSL_set_tlsext_host_name(tls->openssl, copy) == 1;
}

static bool has_right_name(const struct tls *tls)
{
    X509 *certificate = SSL_get0_peer_certificate(tls->openssl);
    const char *name = NULL;
    for (size_t index = 0; certificate != NULL && (name = name_of(tls, index)) != NULL; index++) {
        /* To OpenSSL, a leading dot would mean any subdomain. */
        if (host_is_numeric(name)
                ? X509_check_ip_asc(certificate, name, 0) == 1
                : *name != '.' && X509_check_host(certificate, name, len_without_root(name),
                                                  X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS, NULL) == 1)
            return true;
    }
    return false;
}

/* ---- A session ---- */

struct tls *tls_open(struct tls_context *context, int fd, const char *host)
{
    struct tls *tls = malloc(sizeof *tls);
    if (tls == NULL)
        return NULL;
    enter();
    *tls = (struct tls){
        .context = context, .host = host, .fd = fd, .openssl = SSL_new(context->openssl)};
    mutex_init(&tls->lock);
    if (tls->openssl != NULL)
        SSL_set_bio(tls->openssl, BIO_new(BIO_s_mem()), BIO_new(context->sender));
    bool whole = tls->openssl != NULL && SSL_get_rbio(tls->openssl) != NULL &&
                 SSL_get_wbio(tls->openssl) != NULL && indicate_name(tls);
    if (whole)
        BIO_set_data(SSL_get_wbio(tls->openssl), tls);
    leave();
    if (whole)
        return tls;
    tls_close(tls);
    return NULL;
}

void tls_close(struct tls *tls)
{
    enter();
    if (tls->openssl != NULL && SSL_is_init_finished(tls->openssl))
        SSL_shutdown(tls->openssl);
    SSL_free(tls->openssl);
    leave();
    pthread_mutex_destroy(&tls->lock);
    free(tls);
}

static bool is_refused_certificate(int reason)
{
    return reason == SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED ||
           reason == SSL_R_TLSV1_ALERT_UNKNOWN_CA || reason == SSL_R_TLSV1_ALERT_DECRYPT_ERROR ||
           (reason >= SSL_R_SSLV3_ALERT_HANDSHAKE_FAILURE &&
            reason <= SSL_R_SSLV3_ALERT_CERTIFICATE_UNKNOWN);
}

/* After a call that returned `result`: the poller interest that it waits for, or -1 with *error. */
static int obstacle(struct tls *tls, int result, struct error *error)
{
    int kind = SSL_get_error(tls->openssl, result);
    if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE)
        return kind == SSL_ERROR_WANT_READ ? POLLER_INPUT : POLLER_OUTPUT;
    int reason = ERR_GET_REASON(ERR_peek_error());
    if (kind != SSL_ERROR_SSL)
        stream_explain(tls->send_failure, error);
    else if (!tls->context->unverified && SSL_get_verify_result(tls->openssl) != X509_V_OK)
        error_format(error, L1_ERR_AUTH,
                     "its TLS certificate is not trusted (%s); check it, or name its authority in "
                     "ca_file",
                     X509_verify_cert_error_string(SSL_get_verify_result(tls->openssl)));
    else if (is_refused_certificate(reason))
        error_format(error, L1_ERR_AUTH,
                     "it refused the TLS session (%s); give a client certificate that it trusts in "
                     "cert_file",
                     first_error().text);
    else
        error_format(error, L1_ERR_UNAVAILABLE, "TLS failed (%s); check that the port speaks TLS",
                     first_error().text);
    return -1;
}

static bool take_in(struct tls *tls, const char *bytes, ssize_t count)
{
    return count <= 0 || BIO_write(SSL_get_rbio(tls->openssl), bytes, (int)count) == count;
}

int tls_shake_hands(struct tls *tls, struct error *error)
{
    char bytes[16 * KIB];
    ssize_t received = socket_receive(tls->fd, bytes, sizeof bytes, 0);
    enter();
    if (!take_in(tls, bytes, received))
        received = -ENOMEM;
    int result = SSL_connect(tls->openssl);
    int interest = result == 1 ? 0 : obstacle(tls, result, error);
    if (interest > 0 && received <= 0 && received != -EAGAIN) {
        interest = (int)stream_explain(received, error);
        error_format(error, error->status,
                     "%s during the TLS handshake; check that the port "
                     "speaks TLS",
                     error->message);
    } else if (interest == 0 && !tls->context->unverified && !has_right_name(tls)) {
        error_format(error, L1_ERR_AUTH,
                     "its TLS certificate is not for the name \"%s\"; use the name that it has in "
                     "the URL, or in server_name",
                     name_of(tls, 0));
        interest = -1;
    }
    leave();
    return interest;
}

ssize_t tls_send(struct tls *tls, const char *bytes, size_t length, struct error *error)
{
    size_t sent = 0;
    int result = 1;
    enter();
    pthread_mutex_lock(&tls->lock);
    while (sent < length &&
           (result = SSL_write(tls->openssl, bytes + sent, (int)(length - sent))) > 0)
        sent += (size_t)result;
    bool failed = result <= 0 && obstacle(tls, result, error) < 0;
    pthread_mutex_unlock(&tls->lock);
    leave();
    return failed ? -1 : (ssize_t)sent;
}

ssize_t tls_receive(struct tls *tls, char *buffer, size_t size, uint64_t patience,
                    struct error *error)
{
    /* The poller cannot see what OpenSSL holds, so leave room to finish a record begun earlier. */
    ssize_t received = socket_receive(tls->fd, buffer, size - SSL3_RT_MAX_PACKET_SIZE, patience);
    if (received == -EAGAIN)
        return 0;
    size_t filled = 0;
    int result = 0;
    enter();
    pthread_mutex_lock(&tls->lock);
    if (!take_in(tls, buffer, received))
        received = -ENOMEM;
    /* Asking an empty BIO would cost as much as decrypting a small reply. */
    while ((result = SSL_read(tls->openssl, buffer + filled, (int)(size - filled))) > 0) {
        filled += (size_t)result;
        if (BIO_eof(SSL_get_rbio(tls->openssl)))
            break;
    }
    int kind = SSL_get_error(tls->openssl, result);
    /* After an orderly end the replies still count, and the next read finds the socket closed. */
    bool failed = result <= 0 && (filled == 0 || kind != SSL_ERROR_ZERO_RETURN) &&
                  obstacle(tls, result, error) < 0;
    pthread_mutex_unlock(&tls->lock);
    leave();
    if (failed)
        return -1;
    return received > 0 || (filled != 0 && received != -ENOMEM) ? (ssize_t)filled
                                                                : stream_explain(received, error);
}
