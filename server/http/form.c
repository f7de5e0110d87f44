#include "server/http/form.h"

#include "proto/formats/gzip.h"
#include "server/routes/routes.h"

#include <inttypes.h>
#include <string.h>

enum {
    BUFFER_BYTES = 8 << 10,        /* the library moves all of it after each line of a header */
    MOST_FRAMING_BYTES = 64 << 10, /* all that is not the file */
};

struct td_form {
    td_request *request;
    struct MHD_PostProcessor *processor; /* NULL once the form has ended */
    td_gzip *gzip;                       /* if the form itself is compressed */
    int64_t received;
    int64_t file_size;
    td_status status; /* of the last piece of the file */
};

static td_status fail_form(const td_form *self, const char *problem)
{
    return td_fail(&self->request->job.error, TD_BAD_REQUEST, "the multipart form %s", problem);
}

static td_status check_size(const td_form *self, int64_t size)
{
    int64_t limit = self->request->service->settings->max_request;
    if (size - MOST_FRAMING_BYTES <= limit)
        return TD_OK;
    return td_fail(&self->request->job.error, TD_LIMIT_EXCEEDED,
                   "a form of %" PRId64 " bytes passes --max-request, which is %" PRId64, size,
                   limit);
}

static td_status take_piece(td_form *self, const char *encoding, uint64_t offset, const char *bytes,
                            size_t size)
{
    if (offset != (uint64_t)self->file_size)
        return fail_form(self,
                         "has more than one part; send one file, with any options in the URL");
    if (encoding && strcasecmp(encoding, "binary") != 0 && strcasecmp(encoding, "8bit") != 0 &&
        strcasecmp(encoding, "7bit") != 0)
        return fail_form(self, "has a Content-Transfer-Encoding; send the file as it is");
    self->file_size += (int64_t)size;
    return td_request_feed(self->request, bytes, size);
}

/* A part's name and type are ignored: systems guess the type from the file's extension. */
static enum MHD_Result on_piece(void *form, enum MHD_ValueKind kind, const char *name,
                                const char *file_name, const char *type, const char *encoding,
                                const char *bytes, uint64_t offset, size_t size)
{
    (void)kind, (void)name, (void)file_name, (void)type;
    td_form *self = form;
    if (size > 0)
        self->status = take_piece(self, encoding, offset, bytes, size);
    return self->status == TD_OK ? MHD_YES : MHD_NO;
}

static td_status process(td_form *self, const void *bytes, size_t size)
{
    self->received += (int64_t)size;
    TD_TRY(check_size(self, self->received));
    if (MHD_post_process(self->processor, bytes, size) != MHD_YES)
        return self->status != TD_OK ? self->status : fail_form(self, "is malformed");
    if (self->received - self->file_size > MOST_FRAMING_BYTES)
        return fail_form(self, "has no file near its start; check its boundary");
    return TD_OK;
}

static td_status process_inflated(void *form, const void *bytes, size_t size)
{
    td_form *self = form;
    TD_TRY(process(self, bytes, size));
    return td_request_must_flush(self->request) ? td_request_flush(self->request) : TD_OK;
}

static void free_processor(void *form)
{
    MHD_destroy_post_processor(((td_form *)form)->processor);
}

/* The library takes a boundary of one quote for a quoted one of length -1. */
static bool has_boundary(const char *content_type)
{
    const char *boundary = strstr(content_type, "boundary=");
    return boundary && boundary[strlen("boundary=") + strspn(boundary + strlen("boundary="), "\"")];
}

td_status td_form_open(struct MHD_Connection *connection, td_request *request, td_form **form)
{
    const char **headers = request->headers.values;
    if (!(request->route->traits & TD_ROUTE_HAS_BODY) ||
        !td_is_media_type(headers[TD_HEADER_CONTENT_TYPE],
                          MHD_HTTP_POST_ENCODING_MULTIPART_FORMDATA))
        return TD_OK;
    td_form *self = td_job_alloc(&request->job, 1, sizeof *self);
    if (!self)
        return TD_OUT_OF_MEMORY;
    self->request = request;
    TD_TRY(check_size(self, request->body_length));
    if (has_boundary(headers[TD_HEADER_CONTENT_TYPE]))
        self->processor = MHD_create_post_processor(connection, BUFFER_BYTES, on_piece, self);
    if (!self->processor)
        return fail_form(self, "has no boundary in its Content-Type; let the tool that makes the "
                               "form set that header");
    TD_TRY(td_job_defer(&request->job, free_processor, self));

    if (td_headers_say_gzip(&request->headers)) {
        TD_TRY(td_gzip_new(&request->job, process_inflated, self, &self->gzip));
        headers[TD_HEADER_CONTENT_ENCODING] = NULL;
    }
    headers[TD_HEADER_CONTENT_TYPE] = NULL;
    request->body_length = TD_UNKNOWN_LENGTH;
    *form = self;
    return TD_OK;
}

td_status td_form_feed(td_form *self, const void *bytes, size_t size)
{
    return self->gzip ? td_gzip_feed(self->gzip, bytes, size) : process(self, bytes, size);
}

bool td_form_must_flush(const td_form *self)
{
    return self->gzip ? td_gzip_must_flush(self->gzip) : td_request_must_flush(self->request);
}

td_status td_form_flush(td_form *self)
{
    return self->gzip ? td_gzip_flush(self->gzip) : td_request_flush(self->request);
}

td_status td_form_end(td_form *self)
{
    if (!self->processor)
        return TD_OK;
    if (self->gzip)
        TD_TRY(td_gzip_end(self->gzip));
    bool is_whole = MHD_destroy_post_processor(self->processor) == MHD_YES;
    self->processor = NULL;
    if (!is_whole)
        return fail_form(self, "is truncated: it does not end with its boundary");
    return self->file_size > 0 ? TD_OK : fail_form(self, "holds no file, or an empty one");
}
