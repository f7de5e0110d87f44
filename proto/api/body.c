#include "proto/api/body.h"

#include "core/base/checked.h"
#include "core/base/name.h"
#include "proto/api/body_state.h"
#include "proto/formats/npy.h"
#include "proto/formats/npz.h"
#include "proto/formats/safetensors.h"
#include "proto/formats/sniff.h"
#include "proto/onnx/onnx.h"

#include <string.h>

/* The most that a nonblocking job decodes: each takes some tens of microseconds. */
enum {
    NONBLOCKING_JSON_BYTES = 16 << 10,
    NONBLOCKING_DATA_BYTES = 256 << 10,
    NONBLOCKING_TENSORS = 32
};

td_job *td_body_job(const td_body *body)
{
    return body->job;
}

const td_wire *td_body_wire(const td_body *body)
{
    return body->plan.wire;
}

void td_body_drop_text(td_body *body)
{
    td_block_free(&body->long_text);
    body->text = body->short_text;
    body->text_capacity = sizeof body->short_text;
}

static void drop_text_for_job(void *body)
{
    td_body_drop_text(body);
}

/* Text. */

static td_status reserve_text(td_body *body, int64_t length)
{
    size_t size = (size_t)length + 1;
    if (size <= body->text_capacity)
        return TD_OK;
    td_block *block = &body->long_text;
    if (block->data) {
        TD_TRY(td_block_resize(block, size, &body->job->error));
    } else {
        TD_TRY(td_block_new(body->job->budget, size, block, &body->job->error));
        memcpy(block->data, body->short_text, sizeof body->short_text);
    }
    body->text = block->data;
    body->text_capacity = block->capacity;
    return TD_OK;
}

static td_status gather(td_body *body, const char *bytes, int64_t size)
{
    int64_t length = body->received + size;
    if ((size_t)length >= body->text_capacity)
        TD_TRY(reserve_text(body, length + length / 4));
    char *text = body->text;
    memcpy(text + body->received, bytes, (size_t)size);
    text[length] = '\0';
    body->received = length;
    return TD_OK;
}

/* Data. */

static td_status begin_data(td_body *body)
{
    td_job *job = body->job;
    td_body_contents *contents = &body->contents;
    body->phase = IN_DATA;
    body->declared = body->received;
    for (size_t i = 0; i < contents->tensor_count; i++) {
        TD_TRY(td_shape_check(&contents->tensors[i].literal.tensor.shape, &job->error));
        int64_t size = td_tensor_bytes(&contents->tensors[i].literal.tensor);
        if (!td_checked_add(body->declared, size, &body->declared))
            body->declared = INT64_MAX;
    }

    TD_TRY(td_check_tensor_count(job, &body->plan, contents->tensor_count));
    for (size_t i = 0; i < contents->tensor_count; i++) {
        const td_tensor *tensor = &contents->tensors[i].literal.tensor;
        TD_TRY(td_wire_agrees(body->plan.wire, tensor->dtype, &tensor->shape, &job->error));
    }
    TD_TRY(td_body_check_known_length(body));
    TD_TRY(td_body_check_size(body, body->declared));
    return td_filler_begin(&body->filler, job, body->plan.store, contents,
                           body->declared - body->received);
}

/* A body that is assumed raw, but may yet turn out to be text, is written to its tensor. */
static bool is_raw_so_far(const td_body *body)
{
    return body->typing == TD_PERHAPS_RAW && body->format == TD_FORMAT_RAW;
}

static td_status take(td_body *body, const char *bytes, int64_t size);

static void start_again(td_body *body)
{
    body->phase = SNIFFING;
    body->wanted = TD_SNIFF_BYTES;
    body->received = 0;
}

static td_status reread_as_text(td_body *body)
{
    if (body->filler.spill)
        return td_fail(&body->job->error, TD_OUT_OF_MEMORY,
                       "the body is text, and too large to read again; if it is raw bytes, send "
                       "Content-Type: application/octet-stream");
    const char *so_far = td_tensor_data(&body->contents.tensors->literal.tensor);
    int64_t size = body->received;
    body->typing = TD_NOT_RAW;
    body->contents = (td_body_contents){0};
    start_again(body);
    return take(body, so_far, size);
}

static td_status fill(td_body *body, const char *bytes, int64_t size)
{
    if (size > body->declared - body->received) {
        if (!is_raw_so_far(body) || !body->starts_as_text)
            return td_body_check_length(body, body->received + size);
        TD_TRY(reread_as_text(body));
        return take(body, bytes, size);
    }
    body->received += size;
    return td_filler_feed(&body->filler, bytes, size);
}

/* Gzip. */

static bool must_flush_taken(const td_body *body)
{
    return body->phase == IN_CSV ? td_csv_must_flush(body->csv)
                                 : body->filler.spill && td_spill_must_flush(body->filler.spill);
}

static td_status flush_taken(td_body *body)
{
    if (body->job->nonblocking)
        return td_fail(&body->job->error, TD_WOULD_BLOCK, "the upload takes a while to put away");
    return body->phase == IN_CSV ? td_csv_flush(body->csv) : td_spill_flush(body->filler.spill);
}

static td_status take_inflated(void *context, const void *bytes, size_t size)
{
    td_body *body = context;
    body->plan.likely_length = (double)body->deflated_length * td_gzip_ratio(body->gzip);
    TD_TRY(take(body, bytes, (int64_t)size));
    return must_flush_taken(body) ? flush_taken(body) : TD_OK;
}

/* What has been gathered is the start of the stream. */
static td_status begin_gzip(td_body *body)
{
    TD_TRY(td_gzip_new(body->job, take_inflated, body, &body->gzip));
    TD_TRY(td_gzip_feed(body->gzip, body->text, (size_t)body->received));
    body->deflated = body->received;
    body->deflated_length = td_max(body->plan.length, 0);
    body->plan.length = TD_UNKNOWN_LENGTH;
    start_again(body);
    return TD_OK;
}

/* Phases. */

static td_status begin_raw(td_body *body)
{
    const td_wire *wire = body->plan.wire;
    if (!wire->states_dtype)
        return td_fail_param(&body->job->error, TD_INVALID_PARAMETER, "dtype",
                             "the body is raw bytes, which need ?dtype= as well as ?shape=");
    td_input *input = td_job_alloc(body->job, 1, sizeof *input);
    if (!input)
        return TD_OUT_OF_MEMORY;
    input->literal.tensor = (td_tensor){.dtype = wire->dtype, .shape = wire->shape};
    body->contents = (td_body_contents){.tensors = input, .tensor_count = 1};
    return begin_data(body);
}

/* For a body that is read only once it is whole. */
static td_status begin_gathering(td_body *body, body_phase phase)
{
    body->phase = phase;
    TD_TRY(td_body_check_size(body, body->plan.length));
    return body->plan.length > 0 ? reserve_text(body, body->plan.length) : TD_OK;
}

static td_status begin_format(td_body *body)
{
    TD_TRY(td_body_check_role(body));
    if (body->format == TD_FORMAT_RAW)
        return begin_raw(body);
    if (body->format == TD_FORMAT_CSV) {
        body->phase = IN_CSV;
        TD_TRY(td_csv_begin(body->job, &body->plan, &body->csv));
        return td_csv_feed(body->csv, body->text, (size_t)body->received);
    }
    if (body->format == TD_FORMAT_JSON || body->format == TD_FORMAT_NPZ)
        return begin_gathering(body, body->format == TD_FORMAT_JSON ? IN_JSON : IN_ARCHIVE);
    body->phase = IN_PREFIX;
    body->wanted =
        body->format == TD_FORMAT_NPY ? TD_NPY_PREFIX_BYTES : TD_SAFETENSORS_PREFIX_BYTES;
    return TD_OK;
}

/* Whether the body's length is the one that the query's dtype and shape call for. */
static bool has_raw_length(const td_body *body)
{
    const td_wire *wire = body->plan.wire;
    return wire->states_dtype &&
           body->plan.length == td_tensor_bytes(&(td_tensor){wire->dtype, wire->shape});
}

/* For a body that is not raw. */
static td_status choose_by_content(td_body *body)
{
    td_error *error = &body->job->error;
    size_t size = (size_t)body->received;
    bool is_upload = body->plan.role == TD_BODY_TENSOR || body->plan.role == TD_BODY_FILE;
    if (!body->gzip && td_is_gzip(body->text, size))
        return begin_gzip(body);
    if (body->is_said_to_be_onnx)
        TD_TRY(td_refuse_foreign_file(body->text, size, "ONNX", error));
    if (body->plan.role == TD_BODY_INFERENCE || body->is_said_to_be_onnx ||
        (body->plan.role == TD_BODY_DEFINITION && body->typing != TD_TYPED &&
         td_is_onnx(body->text, size)))
        return begin_gathering(body, IN_BYTES);
    if (body->plan.role == TD_BODY_ARGUMENTS && td_is_onnx(body->text, size) &&
        !td_sniff_file(body->text, size, &(td_format){0}))
        return td_fail(
            error, TD_UNSUPPORTED_MEDIA_TYPE,
            "the body looks like an ONNX file; store it with PUT, since POST calls a program");
    if (body->typing == TD_TYPED) {
        TD_TRY(td_refuse_foreign_file(body->text, size, td_format_name(body->format), error));
        return begin_format(body);
    }
    if (is_upload && td_may_be_csv(body->text, size, body->typing == TD_PERHAPS_CSV)) {
        body->phase = SNIFFING_TEXT;
        body->wanted = TD_SNIFF_TEXT_BYTES;
        return TD_OK;
    }
    TD_TRY(td_sniff(body->text, size, &body->format, error));
    return begin_format(body);
}

/* For a body whose length is unknown, or does not match the query's dtype and shape. */
static td_status choose_raw_or_other(td_body *body)
{
    unsigned char start[TD_SNIFF_BYTES] = {0};
    size_t size = (size_t)body->received;
    memcpy(start, body->text, size);
    if (td_sniff_file(start, size, &body->format))
        return begin_format(body);

    body->starts_as_text = td_is_text(start, size);
    bool length_may_fit = body->plan.length == TD_UNKNOWN_LENGTH && body->plan.wire->states_dtype;
    if (!length_may_fit && (body->starts_as_text || td_has_magic(start, size))) {
        body->typing = TD_NOT_RAW;
        return choose_by_content(body);
    }
    body->format = TD_FORMAT_RAW;
    body->received = 0;
    td_body_drop_text(body);
    TD_TRY(begin_format(body));
    return fill(body, (const char *)start, (int64_t)size);
}

/* Acts on the text gathered, and moves to the next phase. */
static td_status advance(td_body *body)
{
    td_job *job = body->job;
    const void *text = body->text;
    bool npy = body->format == TD_FORMAT_NPY;
    if (body->phase == SNIFFING)
        return body->typing == TD_PERHAPS_RAW ? choose_raw_or_other(body) : choose_by_content(body);
    if (body->phase == SNIFFING_TEXT) {
        bool is_csv = td_is_csv(text, (size_t)body->received, body->typing == TD_PERHAPS_CSV);
        body->format = is_csv ? TD_FORMAT_CSV : TD_FORMAT_JSON;
        return begin_format(body);
    }
    if (body->phase == IN_PREFIX) {
        TD_TRY((npy ? td_npy_measure : td_safetensors_measure)(text, &body->wanted, &job->error));
        body->phase = IN_HEADER;
        return td_body_check_known_length(body);
    }

    /* A header that ends within the sniffed bytes is too short to list a tensor. */
    if (body->received > body->wanted)
        return td_fail(&job->error, TD_INVALID_FILE,
                       "the safetensors header has no tensors, but the file has trailing bytes");
    TD_TRY(npy ? td_npy_read_header(job, text, body->wanted, body->plan.wire, &body->contents)
               : td_safetensors_read_header(job, text, body->wanted, &body->contents));
    td_body_drop_text(body);
    return begin_data(body);
}

td_status td_body_begin(td_job *job, const td_body_plan *plan, td_body **made)
{
    td_body *body = td_job_alloc(job, 1, sizeof *body);
    if (!body)
        return TD_OUT_OF_MEMORY;
    body->job = job;
    body->plan = *plan;
    start_again(body);
    td_body_drop_text(body);
    *made = body;
    TD_TRY(td_job_defer(job, drop_text_for_job, body));
    body->is_said_to_be_onnx = plan->role == TD_BODY_DEFINITION &&
                               (td_is_media_type(plan->content_type, TD_ONNX_MEDIA_TYPE) ||
                                td_is_media_type(plan->content_type, "application/x-protobuf"));
    bool has_own_format = body->is_said_to_be_onnx || plan->role == TD_BODY_INFERENCE;
    TD_TRY(td_format_of_body(has_own_format ? NULL : plan->content_type, plan->wire, &body->typing,
                             &body->format, &job->error));
    TD_TRY(td_body_check_size(body, plan->length));
    if (plan->is_gzip && plan->length != 0)
        TD_TRY(begin_gzip(body));
    if (body->typing == TD_PERHAPS_RAW && has_raw_length(body))
        body->format =
            TD_FORMAT_RAW; /* now, so that a lack of memory is reported before the upload */
    else if (body->typing != TD_TYPED)
        return TD_OK;
    TD_TRY(td_body_check_role(body));
    return body->format == TD_FORMAT_RAW ? begin_raw(body) : TD_OK;
}

static td_status take(td_body *body, const char *bytes, int64_t size)
{
    const td_gzip *gzip = body->gzip;
    while (body->phase < IN_JSON) {
        int64_t taken = td_min(size, td_max(body->wanted - body->received, 0));
        TD_TRY(td_body_check_size(body, body->received + taken));
        TD_TRY(gather(body, bytes, taken));
        bytes += taken;
        size -= taken;
        if (body->received < body->wanted)
            return TD_OK;
        TD_TRY(advance(body));
        if (body->gzip != gzip)
            return td_body_feed(body, bytes, (size_t)size);
    }
    TD_TRY(td_body_check_size(body, body->received + size));
    if (body->phase != IN_CSV)
        return body->phase == IN_DATA ? fill(body, bytes, size) : gather(body, bytes, size);
    body->received += size;
    return td_csv_feed(body->csv, bytes, (size_t)size);
}

td_status td_body_feed(td_body *body, const void *bytes, size_t size)
{
    if (!body->gzip)
        return take(body, bytes, (int64_t)size);
    body->deflated += (int64_t)size;
    TD_TRY(td_body_check_size(body, body->deflated));
    return td_gzip_feed(body->gzip, bytes, size);
}

bool td_body_must_flush(const td_body *body)
{
    return body->gzip ? td_gzip_must_flush(body->gzip) : must_flush_taken(body);
}

td_status td_body_flush(td_body *body)
{
    return body->gzip ? td_gzip_flush(body->gzip) : flush_taken(body);
}

static bool is_quick_to_decode(const td_body *body)
{
    const td_body_contents *contents = &body->contents;
    if (contents->json_length > NONBLOCKING_JSON_BYTES ||
        contents->tensor_count > NONBLOCKING_TENSORS)
        return false;
    bool rewrites = contents->big_endian;
    for (size_t i = 0; i < contents->tensor_count; i++) {
        const td_input *input = &contents->tensors[i];
        if (input->name && td_program_in_key(input->name))
            return false;
        rewrites |= input->literal.tensor.dtype == TD_BOOL;
    }
    return !rewrites || body->received <= NONBLOCKING_DATA_BYTES;
}

/* Makes sure that text or an npy file of just the right length is not misread as raw elements. */
static td_status settle_raw(td_body *body)
{
    td_error *error = &body->job->error;
    if (body->job->nonblocking && body->received > NONBLOCKING_DATA_BYTES)
        return td_fail(error, TD_WOULD_BLOCK, "the body takes a while to examine");
    const td_tensor *tensor = &body->contents.tensors->literal.tensor;
    unsigned char start[TD_SNIFF_BYTES] = {0};
    bool is_whole = body->received == body->declared;
    int64_t size = body->filler.spill && !is_whole ? 0 : td_min(body->received, TD_SNIFF_BYTES);
    TD_TRY(td_tensor_read(tensor, body->job, 0, size, start));
    td_format format = TD_FORMAT_RAW;
    if (td_sniff_file(start, (size_t)size, &format) && format == TD_FORMAT_NPY)
        return td_fail(
            error, TD_INVALID_SHAPE,
            "the body is an npy file, but ?dtype= and ?shape= describe all its bytes, header "
            "included; leave them out");
    bool is_text = !is_whole ? body->starts_as_text
                   : body->filler.spill
                       ? td_spill_is_text(body->filler.spill)
                       : td_is_text(td_tensor_data(tensor), (size_t)body->received);
    return is_text ? reread_as_text(body) : TD_OK;
}

/* Settles the format, with what there is. Each turn may show that the body is something else. */
static td_status drain(td_body *body)
{
    for (;;) {
        if (body->gzip)
            TD_TRY(td_gzip_end(body->gzip));
        if (body->filler.spill)
            TD_TRY(flush_taken(body));
        if (body->phase == IN_DATA && is_raw_so_far(body))
            TD_TRY(settle_raw(body));
        if (body->phase > SNIFFING_TEXT &&
            (body->phase >= IN_JSON || body->received < body->wanted))
            return TD_OK;
        TD_TRY(advance(body));
    }
}

static td_status complete(td_body *body)
{
    td_body_contents *contents = &body->contents;
    switch (body->phase) {
    case IN_JSON:
        contents->json = body->received > 0 ? body->text : "";
        contents->json_length = (size_t)body->received;
        return TD_OK;
    case IN_BYTES:
        contents->bytes = body->text;
        contents->byte_count = (size_t)body->received;
        return TD_OK;
    case IN_ARCHIVE:
        TD_TRY(td_npz_read(body->job, &body->plan, body->text, (size_t)body->received, contents));
        break;
    case IN_CSV: TD_TRY(td_csv_end(body->csv, contents)); break;
    case READ: break;
    default: return td_body_check_length(body, body->received);
    }
    body->phase = READ;
    td_body_drop_text(body);
    return TD_OK;
}

td_status td_body_end(td_body *body, td_body_contents *contents)
{
    TD_TRY(drain(body));
    TD_TRY(complete(body));
    if (body->job->nonblocking && !is_quick_to_decode(body))
        return td_fail(&body->job->error, TD_WOULD_BLOCK, "the body takes a while to decode");
    if (body->phase == IN_DATA)
        td_filler_finish(&body->filler);
    *contents = body->contents;
    return TD_OK;
}

const td_csv_report *td_body_csv_report(const td_body *body)
{
    return body->contents.csv.names ? &body->contents.csv : NULL;
}
