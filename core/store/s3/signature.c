#include "core/store/s3/signature.h"

#include "core/store/s3/text.h"

#include <gnutls/crypto.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ALGORITHM "AWS4-HMAC-SHA256"
#define HASH_OF_NOTHING "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

enum { DIGEST_BYTES = 32, HEX_BYTES = 2 * DIGEST_BYTES + 1, MOST_HEADERS = 5 };

typedef struct signing {
    const td_s3_settings *settings;
    const td_s3_message *message;
    const char *payload_hash;
    char day[sizeof "20130524"];
    char time[sizeof "20130524T000000Z"];
    char names[96]; /* of the headers, between semicolons */
    int header_count;
    struct signed_header {
        const char *name;
        const char *value;
    } headers[MOST_HEADERS];
} signing;

/* Call it in the order of the names. */
static void add_header(signing *self, const char *name, const char *value)
{
    if (!value)
        return;
    size_t used = strlen(self->names);
    (void)snprintf(self->names + used, sizeof self->names - used, "%s%s", used ? ";" : "", name);
    self->headers[self->header_count++] = (struct signed_header){name, value};
}

static void to_hex(const unsigned char digest[DIGEST_BYTES], char hex[HEX_BYTES])
{
    for (size_t i = 0; i < DIGEST_BYTES; i++)
        (void)snprintf(hex + 2 * i, 3, "%02x", digest[i]);
}

static bool hash_line(gnutls_hash_hd_t hash, const char *text, const char *end)
{
    return gnutls_hash(hash, text, strlen(text)) == 0 && gnutls_hash(hash, end, strlen(end)) == 0;
}

static bool hash_canonical_request(const signing *self, char hex[HEX_BYTES])
{
    const td_s3_message *message = self->message;
    gnutls_hash_hd_t hash;
    if (gnutls_hash_init(&hash, GNUTLS_DIG_SHA256) != 0)
        return false;
    bool ok = hash_line(hash, message->method, "\n") && hash_line(hash, message->path, "\n") &&
              hash_line(hash, message->query, "\n");
    for (int i = 0; ok && i < self->header_count; i++)
        ok = hash_line(hash, self->headers[i].name, ":") &&
             hash_line(hash, self->headers[i].value, "\n");
    ok = ok && hash_line(hash, "\n", self->names) && hash_line(hash, "\n", self->payload_hash);

    unsigned char digest[DIGEST_BYTES];
    gnutls_hash_deinit(hash, digest);
    to_hex(digest, hex);
    return ok;
}

static bool mac(const void *key, size_t key_size, const char *text, unsigned char *digest)
{
    return gnutls_hmac_fast(GNUTLS_MAC_SHA256, key, key_size, text, strlen(text), digest) == 0;
}

/* Each link's digest is the key for the next. */
static bool sign_text(const signing *self, const char *text, char hex[HEX_BYTES])
{
    const char *links[] = {self->settings->region, "s3", "aws4_request", text};
    unsigned char key[DIGEST_BYTES], digest[DIGEST_BYTES];
    char *secret = td_s3_format("AWS4%s", self->settings->secret);
    bool ok = secret && mac(secret, strlen(secret), self->day, digest);
    free(secret);
    for (size_t i = 0; ok && i < TD_COUNT_OF(links); i++) {
        memcpy(key, digest, sizeof key);
        ok = mac(key, sizeof key, links[i], digest);
    }
    if (ok)
        to_hex(digest, hex);
    return ok;
}

static char *authorization(const signing *self)
{
    char request_hash[HEX_BYTES], signature[HEX_BYTES], *text = NULL, *value = NULL;
    char *scope = td_s3_format("%s/%s/s3/aws4_request", self->day, self->settings->region);
    if (scope && hash_canonical_request(self, request_hash))
        text = td_s3_format(ALGORITHM "\n%s\n%s\n%s", self->time, scope, request_hash);
    if (text && sign_text(self, text, signature))
        value = td_s3_format(ALGORITHM " Credential=%s/%s,SignedHeaders=%s,Signature=%s",
                             self->settings->key_id, scope, self->names, signature);
    free(text);
    free(scope);
    return value;
}

static bool append(struct curl_slist **list, const char *name, const char *value)
{
    char *line = td_s3_format("%s: %s", name, value);
    struct curl_slist *longer = line ? curl_slist_append(*list, line) : NULL;
    free(line);
    if (longer)
        *list = longer;
    return longer != NULL;
}

static struct curl_slist *list_headers(const signing *self)
{
    struct curl_slist *list = NULL;
    char *value = authorization(self);
    bool ok = value != NULL;
    for (int i = 0; ok && i < self->header_count; i++)
        ok = append(&list, self->headers[i].name, self->headers[i].value);
    ok = ok && append(&list, "Authorization", value);
    free(value);
    if (!ok)
        curl_slist_free_all(list);
    return ok ? list : NULL;
}

struct curl_slist *td_s3_sign(const td_s3_settings *settings, const td_s3_message *message,
                              time_t now)
{
    /* Hashing a body would take longer than sending it, and the store has its own checksums. */
    bool has_body = !strcmp(message->method, "PUT");
    signing self = {settings, message, has_body ? "UNSIGNED-PAYLOAD" : HASH_OF_NOTHING};
    struct tm utc;
    gmtime_r(&now, &utc);
    (void)strftime(self.day, sizeof self.day, "%Y%m%d", &utc);
    (void)strftime(self.time, sizeof self.time, "%Y%m%dT%H%M%SZ", &utc);

    add_header(&self, "host", settings->host);
    add_header(&self, "range", message->range);
    add_header(&self, "x-amz-content-sha256", self.payload_hash);
    add_header(&self, "x-amz-date", self.time);
    add_header(&self, "x-amz-security-token", settings->token);
    return list_headers(&self);
}
