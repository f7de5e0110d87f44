/* ListObjectsV2. Each page is read twice, so that none of a malformed one is visited. */
#include "core/base/checked.h"
#include "core/store/s3/client.h"
#include "core/store/s3/text.h"
#include "core/store/s3/xml.h"

#include <stdlib.h>
#include <string.h>

#define ROOT "/ListBucketResult"

enum { MOST_KEYS = 1000, NO_TIME = -1 };

typedef struct s3_listing {
    td_s3 *s3;
    td_job *job;
    int page_size;
    td_s3_visitor *visit;
    void *context;
    td_status status; /* of the XML's visitors, which cannot return one */

    /* What the page says of itself. */
    td_s3_page page;
    bool says_if_truncated, is_truncated, is_escaped;
    char *next_token;

    /* The object being read. */
    char *key;
    time_t modified;
} s3_listing;

static td_status malformed(s3_listing *self, const char *cause)
{
    return td_s3_fail(self->s3, self->job, TD_STORE_UNAVAILABLE, TD_S3_LIST, cause);
}

static void keep(s3_listing *self, char **kept, const char *text)
{
    free(*kept);
    *kept = strdup(text);
    if (!*kept)
        self->status = td_s3_out_of_memory(&self->job->error);
}

/* Objects. */

static time_t parse_time(const char *text)
{
    struct tm utc = {0};
    return strptime(text, "%Y-%m-%dT%H:%M:%S", &utc) ? timegm(&utc) : NO_TIME;
}

/* The marker of the folder itself is no object of the prefix's, and a NUL would cut a key short. */
static td_status visit_key(s3_listing *self, const char *key, size_t length)
{
    const char *prefix = self->s3->settings.prefix;
    if (strncmp(key, prefix, strlen(prefix)))
        return malformed(self, "the answer has a key from outside the prefix");
    const char *name = key + strlen(prefix);
    if (!*name || strchr(name, '/') || strlen(key) != length)
        return TD_OK;
    return self->visit(self->context, name, td_max(0, self->page.date - self->modified));
}

static td_status visit_object(s3_listing *self)
{
    if (!self->key || self->modified == NO_TIME)
        return malformed(self, "the answer has an object with no key or no time");
    if (!self->is_escaped)
        return visit_key(self, self->key, strlen(self->key));

    for (char *plus = self->key; (plus = strchr(plus, '+'));)
        *plus = ' '; /* AWS encodes keys as a form's values */
    int length;
    char *key = curl_easy_unescape(NULL, self->key, 0, &length);
    td_status status = key ? visit_key(self, key, length) : td_s3_out_of_memory(&self->job->error);
    curl_free(key);
    return status;
}

static void read_objects(void *listing, const char *path, const char *text)
{
    s3_listing *self = listing;
    if (self->status != TD_OK)
        return;
    if (!strcmp(path, ROOT "/Contents/Key")) {
        keep(self, &self->key, text);
    } else if (!strcmp(path, ROOT "/Contents/LastModified")) {
        self->modified = parse_time(text);
    } else if (!strcmp(path, ROOT "/Contents")) {
        self->status = visit_object(self);
        free(self->key);
        self->key = NULL;
        self->modified = NO_TIME;
    }
}

/* Pages. */

static void read_summary(void *listing, const char *path, const char *text)
{
    s3_listing *self = listing;
    if (!strcmp(path, ROOT "/IsTruncated")) {
        self->says_if_truncated = true;
        self->is_truncated = !strcmp(text, "true");
    } else if (!strcmp(path, ROOT "/EncodingType")) {
        self->is_escaped = !strcmp(text, "url");
    } else if (!strcmp(path, ROOT "/NextContinuationToken") && *text) {
        keep(self, &self->next_token, text);
    }
}

static td_status read_page(s3_listing *self, const char *token)
{
    const td_s3_page *page = &self->page;
    self->says_if_truncated = self->is_escaped = false;
    if (!td_xml_read(page->xml, page->size, read_summary, self) || !self->says_if_truncated)
        return malformed(self, "the answer is not a listing");
    TD_TRY(self->status);
    if (self->is_truncated && (!self->next_token || (token && !strcmp(token, self->next_token))))
        return malformed(self, "the answer does not lead to its next page");
    if (!td_xml_read(page->xml, page->size, read_objects, self))
        return td_s3_out_of_memory(&self->job->error);
    return self->status;
}

/* Keys are asked for escaped, since another program's may have characters that XML cannot hold. */
static char *query_for(const s3_listing *self, const char *token)
{
    char *prefix = td_s3_escape_value(self->s3->settings.prefix);
    char *escaped = td_s3_escape_value(token ? token : ""), *query = NULL;
    if (prefix && escaped)
        query = td_s3_format(
            "%s%s%sdelimiter=%%2F&encoding-type=url&list-type=2&max-keys=%d&prefix=%s",
            token ? "continuation-token=" : "", escaped, token ? "&" : "", self->page_size, prefix);
    free(escaped);
    free(prefix);
    return query;
}

static td_status list_page(s3_listing *self, const char *token)
{
    char *query = query_for(self, token);
    if (!query)
        return td_s3_out_of_memory(&self->job->error);
    self->page.query = query;
    td_s3_request request = {TD_S3_LIST, .page = &self->page};
    td_status status = td_s3_run(self->s3, self->job, request, 1);
    free(query);
    TD_TRY(status);
    return read_page(self, token);
}

td_status td_s3_list(td_s3 *s3, td_job *job, int page_size, td_s3_visitor *visit, void *context)
{
    page_size = td_max(1, td_min(page_size, MOST_KEYS));
    s3_listing self = {s3, job, page_size, visit, context, .modified = NO_TIME};
    td_status status;
    do {
        char *token = self.next_token;
        self.next_token = NULL;
        status = list_page(&self, token);
        free(token);
    } while (status == TD_OK && self.is_truncated);
    free(self.next_token);
    free(self.key);
    free(self.page.xml);
    return status;
}
