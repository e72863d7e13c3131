#include "certificates.h"

#ifdef HAVE_OPENSSL

#include <openssl/ec.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

enum {
    LIFETIME_DAYS = 30
};

typedef struct key_pair {
    EVP_PKEY *key;
    X509 *certificate;
} key_pair;

static void free_pair(key_pair *pair)
{
    EVP_PKEY_free(pair->key);
    X509_free(pair->certificate);
}

static EVP_PKEY *make_key(void)
{
    EVP_PKEY *key = NULL;
    EVP_PKEY_CTX *generator = EVP_PKEY_CTX_new_id(EVP_PKEY_EC, NULL);
    if (generator && EVP_PKEY_keygen_init(generator) > 0 &&
        EVP_PKEY_CTX_set_ec_paramgen_curve_nid(generator, NID_X9_62_prime256v1) > 0)
        EVP_PKEY_keygen(generator, &key);
    EVP_PKEY_CTX_free(generator);
    return key;
}

static bool add_extension(X509 *certificate, int kind, const char *value)
{
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, NULL, kind, value);
    bool added = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return added;
}

/* Without names it is an authority, and its own issuer. */
static bool make_pair(key_pair *pair, const key_pair *issuer, const char *names, int days,
                      unsigned serial)
{
    const char *subject = names ? "l1cache test" : "l1cache test authority";
    X509 *made = pair->certificate = X509_new();
    pair->key = make_key();
    return made && pair->key && X509_set_version(made, 2) && X509_set_pubkey(made, pair->key) &&
           ASN1_INTEGER_set(X509_get_serialNumber(made), serial) &&
           X509_time_adj_ex(X509_getm_notBefore(made), -LIFETIME_DAYS, 0, NULL) &&
           X509_time_adj_ex(X509_getm_notAfter(made), days, 0, NULL) &&
           X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
                                      (const unsigned char *)subject, -1, -1, 0) &&
           X509_set_issuer_name(made, X509_get_subject_name(issuer->certificate)) &&
           (names ? add_extension(made, NID_subject_alt_name, names)
                  : add_extension(made, NID_basic_constraints, "critical,CA:TRUE")) &&
           X509_sign(made, issuer->key, EVP_sha256());
}

/* The authority is number 0. */
static identity name_files(const certificates *self, unsigned number)
{
    identity files;
    snprintf(files.cert_file, sizeof files.cert_file, "%s/%u.crt", self->directory, number);
    snprintf(files.key_file, sizeof files.key_file, "%s/%u.key", self->directory, number);
    return files;
}

static bool transfer(key_pair *pair, const identity *files, bool save)
{
    BIO *certificate = BIO_new_file(files->cert_file, save ? "w" : "r");
    BIO *key = BIO_new_file(files->key_file, save ? "w" : "r");
    bool done = certificate && key &&
                (save ? PEM_write_bio_X509(certificate, pair->certificate) &&
                            PEM_write_bio_PrivateKey(key, pair->key, NULL, NULL, 0, NULL, NULL)
                      : PEM_read_bio_X509(certificate, &pair->certificate, NULL, NULL) &&
                            PEM_read_bio_PrivateKey(key, &pair->key, NULL, NULL));
    BIO_free(certificate);
    BIO_free(key);
    return done;
}

bool certificates_issue(certificates *self, const char *names, int days, identity *issued)
{
    key_pair authority = {0};
    key_pair pair = {0};
    identity authority_files = name_files(self, 0);
    *issued = name_files(self, ++self->issued);
    bool done = transfer(&authority, &authority_files, false) &&
                make_pair(&pair, &authority, names, days, self->issued + 1) &&
                transfer(&pair, issued, true);
    free_pair(&authority);
    free_pair(&pair);
    return done;
}

bool certificates_make(certificates *self)
{
    *self = (certificates){0};
    if (!scratch_make(self->directory))
        return false;
    key_pair authority = {0};
    identity files = name_files(self, 0);
    snprintf(self->ca_file, sizeof self->ca_file, "%s", files.cert_file);
    bool done =
        make_pair(&authority, &authority, NULL, LIFETIME_DAYS, 1) &&
        transfer(&authority, &files, true) &&
        certificates_issue(self, "IP:127.0.0.1,IP:::1,DNS:localhost", LIFETIME_DAYS, &self->server);
    free_pair(&authority);
    if (!done)
        certificates_remove(self);
    return done;
}

#else

bool certificates_make(certificates *self)
{
    *self = (certificates){0};
    return false;
}

#endif

void certificates_remove(certificates *self)
{
    scratch_remove(self->directory);
}
