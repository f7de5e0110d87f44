/* The certificate and key of --tls-cert and --tls-key. */
#pragma once

#include "server/config/settings.h"

#include <gnutls/gnutls.h>

#define TD_TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

/* PEM, each with a NUL after it. Zeroed, it means plain HTTP. */
typedef struct td_tls {
    gnutls_datum_t chain;
    gnutls_datum_t key;
} td_tls;

/* Call td_tls_free whether or not this fails. */
TD_MUST_CHECK td_status td_tls_load(const td_settings *settings, td_tls *tls, td_error *error);
void td_tls_free(td_tls *tls);
