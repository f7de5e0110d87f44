#include "core/store/s3/request.h"

#include "core/base/checked.h"
#include "core/store/s3/signature.h"
#include "core/store/s3/text.h"
#include "core/store/s3/xml.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SMALLEST_BUFFER = 16 << 10,
    LARGEST_BUFFER = 512 << 10,
    LARGEST_PAGE = 16 << 20,
    CODE_BYTES = 48, /* too few for a signature */
};

static const char *const methods[] = {
    [TD_S3_PUT] = "PUT", [TD_S3_GET] = "GET", [TD_S3_DELETE] = "DELETE", [TD_S3_LIST] = "GET"};

static long number_of(const td_s3_attempt *self, CURLINFO which)
{
    long number = 0;
    curl_easy_getinfo(self->handle, which, &number);
    return number;
}

static long status_of(const td_s3_attempt *self)
{
    return number_of(self, CURLINFO_RESPONSE_CODE);
}

/* Empty if the answer has no such header. */
static const char *header_of(const td_s3_attempt *self, const char *name)
{
    struct curl_header *header;
    CURLHcode result = curl_easy_header(self->handle, name, 0, CURLH_HEADER, -1, &header);
    return result == CURLHE_OK ? header->value : "";
}

/* Bodies. */

static size_t send_part(char *buffer, size_t one, size_t room, void *attempt)
{
    td_s3_attempt *self = attempt;
    const td_s3_transfer *transfer = self->request.transfer;
    size_t size = td_min(one * room, transfer->size - self->sent);
    if (size > 0)
        memcpy(buffer, (const char *)transfer->data + self->sent, size);
    self->sent += size;
    self->moved_ns = td_now_ns();
    return size;
}

/* libcurl starts again by itself if a kept connection turns out to be closed. */
static int rewind_body(void *attempt, curl_off_t offset, int origin)
{
    td_s3_attempt *self = attempt;
    self->sent = 0;
    return offset == 0 && origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_FAIL;
}

/* Keeps what falls in the `room` bytes from `start` of the body. False if the part goes further. */
static bool keep_window(td_s3_attempt *self, const char *part, int64_t size, char *kept,
                        int64_t start, int64_t room)
{
    int64_t at = self->received;
    int64_t from = td_max(at, start), to = td_min(at + size, start + room);
    if (from < to)
        memcpy(kept + (from - start), part + (from - at), to - from);
    self->has_enough = at + size > start + room;
    return !self->has_enough;
}

/* A server that ignores Range sends the whole object, with a 200. */
static int64_t bytes_to_skip(const td_s3_attempt *self)
{
    return status_of(self) == 206 ? 0 : self->request.transfer->offset;
}

static bool extend_page(td_s3_page *page, const char *part, size_t size)
{
    char *longer = page->size + size <= LARGEST_PAGE ? realloc(page->xml, page->size + size) : NULL;
    if (!longer)
        return false;
    memcpy(longer + page->size, part, size);
    page->xml = longer;
    page->size += size;
    return true;
}

static bool keep_part(td_s3_attempt *self, const char *part, size_t size)
{
    const td_s3_request *request = &self->request;
    bool is_success = status_of(self) / 100 == 2;
    if (is_success && request->action == TD_S3_LIST)
        return extend_page(request->page, part, size);
    if (is_success && request->action == TD_S3_GET)
        return keep_window(self, part, size, request->transfer->data, bytes_to_skip(self),
                           request->transfer->size);
    return keep_window(self, part, size, self->problem, 0, sizeof self->problem);
}

static size_t receive_part(char *part, size_t one, size_t count, void *attempt)
{
    td_s3_attempt *self = attempt;
    size_t size = one * count;
    bool goes_on = size == 0 || keep_part(self, part, size);
    self->received += size;
    self->moved_ns = td_now_ns();
    return goes_on ? size : 0;
}

/* Sending. */

static bool set_connection_options(CURL *handle, const td_s3_settings *settings)
{
    /* HTTP/2 would put every transfer on one connection, which S3 limits. */
    bool ok = !curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
              !curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https") &&
              !curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L) &&
              !curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L) &&
              !curl_easy_setopt(handle, CURLOPT_USERAGENT, "tensord");
    if (!ok || !settings->ca_bundle)
        return ok;
    /* The bundle replaces the system's authorities, as it does in AWS's own tools. */
    return !curl_easy_setopt(handle, CURLOPT_CAINFO, settings->ca_bundle) &&
           !curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
}

static long buffer_for(const td_s3_transfer *transfer)
{
    return td_max(SMALLEST_BUFFER, td_min(transfer->size, LARGEST_BUFFER));
}

static bool set_upload_options(td_s3_attempt *self)
{
    CURL *handle = self->handle;
    const td_s3_transfer *transfer = self->request.transfer;
    return curl_slist_append(self->headers, "Expect:") && /* saves a round trip */
           curl_slist_append(self->headers, "Content-Type: application/octet-stream") &&
           !curl_easy_setopt(handle, CURLOPT_UPLOAD, 1L) &&
           !curl_easy_setopt(handle, CURLOPT_INFILESIZE_LARGE, (curl_off_t)transfer->size) &&
           !curl_easy_setopt(handle, CURLOPT_UPLOAD_BUFFERSIZE, buffer_for(transfer)) &&
           !curl_easy_setopt(handle, CURLOPT_READFUNCTION, send_part) &&
           !curl_easy_setopt(handle, CURLOPT_READDATA, self) &&
           !curl_easy_setopt(handle, CURLOPT_SEEKFUNCTION, rewind_body) &&
           !curl_easy_setopt(handle, CURLOPT_SEEKDATA, self);
}

static bool set_action_options(td_s3_attempt *self)
{
    const td_s3_request *request = &self->request;
    switch (request->action) {
    case TD_S3_PUT: return set_upload_options(self);
    case TD_S3_GET:
        return !curl_easy_setopt(self->handle, CURLOPT_BUFFERSIZE, buffer_for(request->transfer));
    case TD_S3_DELETE:
        return !curl_easy_setopt(self->handle, CURLOPT_CUSTOMREQUEST, methods[TD_S3_DELETE]);
    case TD_S3_LIST: request->page->size = 0;
    }
    return true;
}

static char *path_of(const td_s3_settings *settings, const td_s3_request *request)
{
    if (request->action == TD_S3_LIST)
        return strdup(*settings->bucket_path ? settings->bucket_path : "/");
    const td_s3_transfer *transfer = request->transfer;
    char *key = td_s3_format("%s%.*s", settings->prefix, (int)sizeof transfer->key, transfer->key);
    char *escaped = key ? td_s3_escape_path(key) : NULL;
    char *path = escaped ? td_s3_format("%s/%s", settings->bucket_path, escaped) : NULL;
    free(escaped);
    free(key);
    return path;
}

static bool address_and_sign(td_s3_attempt *self, const td_s3_settings *settings, const char *path)
{
    const td_s3_request *request = &self->request;
    const char *query = request->action == TD_S3_LIST ? request->page->query : "";
    td_s3_message message = {methods[request->action], path, query};
    char range[64];
    if (request->action == TD_S3_GET) {
        int64_t first = request->transfer->offset;
        int64_t last = first + td_max(request->transfer->size, 1) - 1; /* no range is empty */
        (void)snprintf(range, sizeof range, "bytes=%" PRId64 "-%" PRId64, first, last);
        message.range = range;
    }
    self->headers = td_s3_sign(settings, &message, time(NULL));

    char *url = td_s3_format("%s://%s%s%s%s", settings->scheme, settings->host, path,
                             *query ? "?" : "", query);
    bool ok = url && self->headers && !curl_easy_setopt(self->handle, CURLOPT_URL, url) &&
              !curl_easy_setopt(self->handle, CURLOPT_HTTPHEADER, self->headers);
    free(url);
    return ok;
}

bool td_s3_attempt_begin(td_s3_attempt *attempt, const td_s3_settings *settings,
                         td_s3_request request)
{
    *attempt = (td_s3_attempt){request, curl_easy_init(), td_now_ns()};
    char *path = path_of(settings, &request);
    bool ok = path && attempt->handle && address_and_sign(attempt, settings, path) &&
              set_connection_options(attempt->handle, settings) && set_action_options(attempt) &&
              !curl_easy_setopt(attempt->handle, CURLOPT_WRITEFUNCTION, receive_part) &&
              !curl_easy_setopt(attempt->handle, CURLOPT_WRITEDATA, attempt);
    free(path);
    return ok;
}

void td_s3_attempt_end(td_s3_attempt *attempt)
{
    curl_easy_cleanup(attempt->handle);
    curl_slist_free_all(attempt->headers);
    attempt->handle = NULL;
    attempt->headers = NULL;
}

/* Judging. */

TD_PRINTF(3, 4)
static td_s3_verdict because(td_s3_attempt *self, td_s3_verdict verdict, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(self->cause, sizeof self->cause, format, arguments);
    va_end(arguments);
    return verdict;
}

/* libcurl's longer messages may quote a proxy's URL, with its password. */
static td_s3_verdict judge_broken(td_s3_attempt *self, CURLcode result)
{
    bool will_recur = result == CURLE_PEER_FAILED_VERIFICATION ||
                      result == CURLE_SSL_CACERT_BADFILE || result == CURLE_WRITE_ERROR;
    td_s3_verdict verdict = will_recur ? TD_S3_REFUSED : TD_S3_TRY_AGAIN;
    const char *reason = strerrordesc_np((int)number_of(self, CURLINFO_OS_ERRNO));
    if (result == CURLE_WRITE_ERROR)
        return because(self, verdict, "the answer is too long");
    if (result == CURLE_COULDNT_CONNECT && reason)
        return because(self, verdict, "cannot connect: %s", reason);
    return because(self, verdict, "%s", curl_easy_strerror(result));
}

/* Reads a number and the character after it, which must be `end`; or gives −1. */
static int64_t read_position(const char **text, char end)
{
    char *after;
    int64_t position = strtoll(*text, &after, 10);
    if (!isdigit((unsigned char)**text) || *after != end || position == INT64_MAX)
        return -1;
    *text = after + (end != '\0');
    return position;
}

/* A part may end early only where the object does. */
static bool is_the_range_asked_for(const td_s3_attempt *self, int64_t kept)
{
    const td_s3_transfer *transfer = self->request.transfer;
    const char *range = header_of(self, "Content-Range");
    if (strncasecmp(range, "bytes ", strlen("bytes ")))
        return false;
    range += strlen("bytes ");
    if (read_position(&range, '-') != transfer->offset || read_position(&range, '/') < 0)
        return false;
    return kept == (int64_t)transfer->size ||
           read_position(&range, '\0') == transfer->offset + kept;
}

static td_s3_verdict judge_object(td_s3_attempt *self)
{
    td_s3_transfer *transfer = self->request.transfer;
    int64_t kept = td_max(0, td_min(self->received - bytes_to_skip(self), transfer->size));
    if (status_of(self) == 206 && !is_the_range_asked_for(self, kept))
        return because(self, TD_S3_REFUSED, "the answer has another range than was asked for");
    transfer->received = kept;
    return TD_S3_DONE;
}

static td_s3_verdict judge_page(td_s3_attempt *self)
{
    self->request.page->date = curl_getdate(header_of(self, "Date"), NULL);
    if (self->request.page->date < 0)
        return because(self, TD_S3_REFUSED, "the answer has no Date header");
    return TD_S3_DONE;
}

/* The rest of an error's body may echo the request, with its signature and token. */
static void keep_code(void *code, const char *path, const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '.')
        length++;
    if (!strcmp(path, "/Error/Code") && !text[length] && length < CODE_BYTES)
        memcpy(code, text, length + 1);
}

/* Only the code tells a missing key from a missing bucket, or from a proxy's 404. */
static bool finds_nothing(td_s3_attempt *self, long status, const char *code)
{
    td_s3_action action = self->request.action;
    bool is_absent = status == 404 && !strcmp(code, "NoSuchKey");
    if (action != TD_S3_GET || (!is_absent && status != 416))
        return action == TD_S3_DELETE && is_absent;
    self->request.transfer->received = is_absent ? -1 : 0;
    return true;
}

static td_s3_verdict verdict_on_error(long status, const char *code)
{
    if (status == 507 || strstr(code, "QuotaExceeded"))
        return TD_S3_FULL;
    bool may_pass = status >= 500 || status == 429 || status == 408 || !strcmp(code, "SlowDown") ||
                    !strcmp(code, "RequestTimeout");
    return may_pass ? TD_S3_TRY_AGAIN : TD_S3_REFUSED;
}

td_s3_verdict td_s3_attempt_judge(td_s3_attempt *attempt, CURLcode result)
{
    td_s3_action action = attempt->request.action;
    long status = status_of(attempt);
    char code[CODE_BYTES] = "";
    if (status >= 300)
        (void)td_xml_read(attempt->problem, td_min(attempt->received, sizeof attempt->problem),
                          keep_code, code);

    /* A server may refuse an upload early and hang up, so a code counts for more than a break. */
    if (result != CURLE_OK && !attempt->has_enough && !*code)
        return judge_broken(attempt, result);
    if (action == TD_S3_GET && (status == 200 || status == 206))
        return judge_object(attempt);
    if (action == TD_S3_LIST && status == 200)
        return judge_page(attempt);
    bool is_change = action == TD_S3_PUT || action == TD_S3_DELETE;
    if ((is_change && status / 100 == 2) || finds_nothing(attempt, status, code))
        return TD_S3_DONE;
    return because(attempt, verdict_on_error(status, code), "HTTP %ld%s%s", status,
                   *code ? " " : "", code);
}
