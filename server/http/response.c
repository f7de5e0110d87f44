#include "server/http/response.h"

#include "proto/api/problem.h"
#include "server/routes/routes.h"

#include <stddef.h>
#include <string.h>

enum {
    /*
     * The library keeps a response's vector in the connection's small pool, and stalls if one write
     * cannot take all of it. A reply with more segments is copied through a buffer instead.
     */
    MAX_VECTOR = 256,

    /* A reply is made this much at a time, between which the I/O thread serves other connections.
     */
    BUFFER_BYTES = 128 << 10,
};

_Static_assert(sizeof(td_segment) == sizeof(struct MHD_IoVec) &&
                   offsetof(td_segment, size) == offsetof(struct MHD_IoVec, iov_len),
               "segments are passed to the library as they are");

/* Bodies. */

static ssize_t read_body(void *context, uint64_t position, char *buffer, size_t capacity)
{
    (void)position;
    td_sender *sender = context;
    td_reply *reply = &sender->request->answer.reply;
    if (sender->has_failed)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    size_t size = td_reply_read(reply, buffer, capacity);
    if (size > 0)
        return (ssize_t)size;
    if (!td_reply_is_waiting(reply))
        return MHD_CONTENT_READER_END_OF_STREAM;
    sender->refill(sender);
    return 0;
}

static struct MHD_Response *new_body(td_sender *sender)
{
    const td_reply *reply = &sender->request->answer.reply;
    if (!reply->stream && !reply->window && reply->segment_count <= MAX_VECTOR)
        return MHD_create_response_from_iovec((const struct MHD_IoVec *)reply->segments,
                                              (unsigned)reply->segment_count, NULL, NULL);
    return MHD_create_response_from_callback(reply->stream ? MHD_SIZE_UNKNOWN
                                                           : (uint64_t)reply->length,
                                             BUFFER_BYTES, read_body, sender, NULL);
}

/* Headers. The only client text in them is a checked request id, or a listed origin. */

/* A NULL value adds nothing. The library refuses an empty one, but a space reads the same. */
static bool add_header(struct MHD_Response *response, const char *name, const char *value)
{
    return !value || MHD_add_response_header(response, name, *value ? value : " ") == MHD_YES;
}

static bool add_etag(struct MHD_Response *response, const char *version)
{
    char tag[TD_VERSION_SIZE + sizeof "\".safetensors\""];
    snprintf(tag, sizeof tag, "\"%s\"", version);
    return add_header(response, "ETag", tag);
}

static bool add_tensor_headers(struct MHD_Response *response, const char *dtype, const char *shape)
{
    return add_header(response, "Tensor-Dtype", dtype) &&
           add_header(response, "Tensor-Shape", shape);
}

/* These headers let a HEAD request describe the tensor, in any format. */
static bool describe_tensor(struct MHD_Response *response, const td_tensor *tensor)
{
    td_short_text dims = {""};
    td_writer list = {.text = dims.text, .capacity = sizeof dims.text - 1};
    for (int i = 0; i < tensor->shape.rank; i++)
        td_write_int(&list, tensor->shape.dims[i]);
    return add_tensor_headers(response, td_dtype_name(tensor->dtype), dims.text) &&
           add_header(response, "Vary", "Accept");
}

/* Names are untrusted text, so even a bug in the console must not let one run or load anything. */
static bool add_security_headers(struct MHD_Response *response)
{
    return add_header(response, "Content-Security-Policy",
                      "default-src 'self'; base-uri 'none'; form-action 'none'; "
                      "frame-ancestors 'none'; require-trusted-types-for 'script'") &&
           add_header(response, "X-Content-Type-Options", "nosniff") &&
           add_header(response, "Cache-Control", "no-cache");
}

static bool add_answer_headers(struct MHD_Response *response, const td_answer *answer)
{
    const td_reply *reply = &answer->reply;
    return add_header(response, "Content-Type", reply->media_type) &&
           add_header(response, "Location", answer->location) &&
           add_header(response, td_header_name(TD_HEADER_JSON_LENGTH), reply->json_length) &&
           (!answer->is_page || add_security_headers(response)) &&
           (!answer->version || add_etag(response, answer->version)) &&
           (answer->tensor
                ? describe_tensor(response, answer->tensor)
                : add_tensor_headers(response, reply->tensor_dtype, reply->tensor_shape));
}

static bool add_problem_headers(struct MHD_Response *response, const td_request *request,
                                int http_status)
{
    if (!add_header(response, "Content-Type", TD_PROBLEM_MEDIA_TYPE))
        return false;
    switch (http_status) {
    case MHD_HTTP_UNAUTHORIZED: return add_header(response, "WWW-Authenticate", "Bearer");
    case MHD_HTTP_SERVICE_UNAVAILABLE: return add_header(response, "Retry-After", "1");
    case MHD_HTTP_METHOD_NOT_ALLOWED:
        return add_header(response, "Allow", td_list_methods(request->allowed_methods).text);
    default: return true;
    }
}

static bool add_cors_headers(struct MHD_Response *response, const td_request *request)
{
    if (!add_header(response, "Access-Control-Allow-Origin", request->listed_origin))
        return false;
    if (request->route != td_preflight_route())
        return add_header(response, "Access-Control-Expose-Headers",
                          "ETag, Inference-Header-Content-Length, Location, Retry-After, "
                          "Tensor-Dtype, Tensor-Shape, X-Request-Id");
    return add_header(response, "Access-Control-Allow-Methods",
                      "GET, HEAD, PUT, POST, PATCH, DELETE") &&
           add_header(response, "Access-Control-Allow-Headers",
                      "Authorization, Content-Encoding, Content-Type, Idempotency-Key, If-Match, "
                      "If-None-Match, Inference-Header-Content-Length, X-Request-Id") &&
           add_header(response, "Access-Control-Max-Age", "600");
}

static bool add_common_headers(struct MHD_Response *response, td_request *request)
{
    bool closes = request->service->phase != TD_SERVING || request->is_surplus;
    return add_header(response, "X-Request-Id", td_request_id(request)) &&
           add_header(response, "Connection", closes ? "close" : NULL) &&
           add_header(response, "Vary",
                      request->service->settings->allowed_origins ? "Origin" : NULL) &&
           (!request->listed_origin || add_cors_headers(response, request));
}

/* Sending. */

/* Takes ownership of `response`, which may be NULL if it is not `complete`. */
static enum MHD_Result queue(struct MHD_Connection *connection, td_request *request,
                             int http_status, struct MHD_Response *response, bool complete)
{
    enum MHD_Result result = complete && add_common_headers(response, request)
                                 ? MHD_queue_response(connection, (unsigned)http_status, response)
                                 : MHD_NO;
    MHD_destroy_response(response);
    request->sent_http_status = result == MHD_YES ? http_status : 0;
    return result;
}

/*
 * The library sends a chunked reply's final chunk even where there is no body, and the client would
 * take that for the start of the next reply. So such a reply closes the connection instead.
 */
static bool settle_framing(struct MHD_Response *response, const td_request *request)
{
    bool bodiless = request->is_head || request->answer.http_status == MHD_HTTP_NOT_MODIFIED;
    return !bodiless || !request->answer.reply.stream ||
           MHD_set_response_options(response, MHD_RF_HTTP_VERSION_1_0_ONLY, MHD_RO_END) == MHD_YES;
}

static enum MHD_Result send_answer(struct MHD_Connection *connection, td_sender *sender)
{
    td_request *request = sender->request;
    td_answer *answer = &request->answer;
    struct MHD_Response *response = new_body(sender);
    return queue(connection, request, answer->http_status, response,
                 response && add_answer_headers(response, answer) &&
                     settle_framing(response, request));
}

static enum MHD_Result send_problem(struct MHD_Connection *connection, td_request *request)
{
    char text[TD_PROBLEM_SIZE];
    size_t length = td_problem_write(&request->job.error, request->is_inference, text);
    int http_status = td_problem_type_of(request->job.error.code)->http_status;
    request->sent_status = request->job.error.code;
    struct MHD_Response *response =
        MHD_create_response_from_buffer(length, text, MHD_RESPMEM_MUST_COPY);
    return queue(connection, request, http_status, response,
                 response && add_problem_headers(response, request, http_status));
}

enum MHD_Result td_respond(struct MHD_Connection *connection, td_sender *sender, td_status status)
{
    td_request *request = sender->request;
    if (status == TD_OK)
        return send_answer(connection, sender);
    return request->phase == TD_REQUEST_COMMITTED ? MHD_NO : send_problem(connection, request);
}
