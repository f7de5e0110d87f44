#include "server/http/tls.h"

#include <errno.h>
#include <string.h>

static td_status load(const char *flag, const char *path, gnutls_datum_t *text, td_error *error)
{
    if (gnutls_load_file(path, text) == 0)
        return TD_OK;
    return td_fail(error, TD_INVALID_PARAMETER, "cannot read %s %s: %s", flag, path,
                   strerror(errno));
}

/* Checks the pair here for a useful error; libmicrohttpd would only say that it cannot start. */
static td_status check_pair(const td_settings *settings, const td_tls *tls, td_error *error)
{
    gnutls_certificate_credentials_t trial = NULL;
    int result = gnutls_certificate_allocate_credentials(&trial);
    if (result == 0) {
        result =
            gnutls_certificate_set_x509_key_mem(trial, &tls->chain, &tls->key, GNUTLS_X509_FMT_PEM);
        gnutls_certificate_free_credentials(trial);
    }
    if (result >= 0)
        return TD_OK;
    return td_fail(error, TD_INVALID_PARAMETER,
                   "--tls-cert %s and --tls-key %s must be a PEM certificate and its unencrypted "
                   "key: %s",
                   settings->tls_cert, settings->tls_key, gnutls_strerror(result));
}

td_status td_tls_load(const td_settings *settings, td_tls *tls, td_error *error)
{
    if (!settings->tls_cert)
        return TD_OK;
    TD_TRY(load("--tls-cert", settings->tls_cert, &tls->chain, error));
    TD_TRY(load("--tls-key", settings->tls_key, &tls->key, error));
    return check_pair(settings, tls, error);
}

void td_tls_free(td_tls *tls)
{
    gnutls_free(tls->chain.data);
    gnutls_free(tls->key.data);
}
