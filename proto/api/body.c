#include "proto/api/body.h"

#include "core/base/checked.h"
#include "core/store/store.h"
#include "proto/api/spill.h"
#include "proto/formats/contents.h"
#include "proto/formats/elements.h"
#include "proto/formats/npy.h"
#include "proto/formats/safetensors.h"
#include "proto/formats/sniff.h"
#include "proto/limits.h"

#include <inttypes.h>
#include <string.h>

/* The most that a nonblocking job decodes: each takes some tens of microseconds. */
enum {
    NONBLOCKING_JSON_BYTES = 16 << 10,
    NONBLOCKING_DATA_BYTES = 256 << 10,
    NONBLOCKING_TENSORS = 32
};

/* The first three phases buffer the body's first `wanted` bytes, and then call `advance`. */
typedef enum body_phase { SNIFFING, IN_PREFIX, IN_HEADER, IN_JSON, IN_DATA } body_phase;

struct td_body {
    td_job *job;
    td_body_plan plan;
    td_typing typing;
    td_format format;
    body_phase phase;
    int64_t received;
    bool starts_as_text; /* for a body of unknown length that may be raw */

    void *text; /* JSON, or a file's header, with a NUL after it */
    size_t text_capacity;
    td_block long_text; /* holds it, once `short_text` cannot */
    int64_t wanted;

    td_body_contents contents;
    int64_t declared; /* the body's length, according to its header */
    size_t filling;   /* the tensor that the next byte belongs to */
    int64_t filled;   /* the bytes of that tensor received so far */
    td_transposer *transposer;
    td_spill *spill; /* takes the data instead, if that does not fit in memory */
    char short_text[256];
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

/* Checks. */

static td_status check_size(const td_body *body, int64_t size)
{
    td_error *error = &body->job->error;
    if (size > body->plan.max_bytes)
        return td_fail(error, TD_LIMIT_EXCEEDED,
                       "a body of %" PRId64 " bytes passes --max-request, which is %" PRId64, size,
                       body->plan.max_bytes);
    bool is_json =
        body->format == TD_FORMAT_JSON && (body->typing == TD_TYPED || body->phase == IN_JSON);
    if (is_json && size > TD_MAX_JSON_BYTES)
        return td_fail(error, TD_LIMIT_EXCEEDED,
                       "a JSON body is limited to %d bytes; send npy, safetensors or raw instead",
                       TD_MAX_JSON_BYTES);
    return TD_OK;
}

/* Checks `length` against the length that the body's header declares. */
static td_status check_length(const td_body *body, int64_t length)
{
    td_error *error = &body->job->error;
    const char *format = td_format_name(body->format);
    if (body->phase != IN_DATA && length < body->wanted)
        return td_fail(error, TD_INVALID_FILE,
                       "the %s file is truncated: it ends inside its header, after %" PRId64
                       " bytes",
                       format, length);
    if (body->phase != IN_DATA || length == body->declared)
        return TD_OK;
    if (body->format == TD_FORMAT_RAW)
        return td_check_raw_size(&body->contents.tensors->literal.tensor, "the raw body", length,
                                 error);
    return td_fail(error, TD_INVALID_FILE,
                   "the %s file %s: its header calls for %" PRId64 " bytes, but it has %" PRId64,
                   format, length < body->declared ? "is truncated" : "has trailing bytes",
                   body->declared, length);
}

static td_status check_known_length(const td_body *body)
{
    return body->plan.length == TD_UNKNOWN_LENGTH ? TD_OK : check_length(body, body->plan.length);
}

static td_status check_role(const td_body *body)
{
    static const struct {
        unsigned formats;
        const char *names;
    } roles[] = {
        [TD_BODY_TENSOR] = {~0U, "a tensor"},
        [TD_BODY_FILE] = {1U << TD_FORMAT_SAFETENSORS, "a safetensors file"},
        [TD_BODY_CALL] = {1U << TD_FORMAT_JSON | 1U << TD_FORMAT_SAFETENSORS,
                          "JSON or safetensors"},
        [TD_BODY_SETTINGS] = {1U << TD_FORMAT_JSON, "JSON"},
    };
    if (roles[body->plan.role].formats & 1U << body->format)
        return TD_OK;
    return td_fail(&body->job->error, TD_UNSUPPORTED_MEDIA_TYPE,
                   "this route takes %s, but the body is %s", roles[body->plan.role].names,
                   td_format_name(body->format));
}

static td_status check_single_tensor(const td_body *body)
{
    td_error *error = &body->job->error;
    if (body->contents.tensor_count != 1)
        return td_fail(error, TD_INVALID_PARAMETER,
                       "this route takes one tensor, but the file holds %zu; to store them all, "
                       "POST it to the session's /tensors",
                       body->contents.tensor_count);
    const td_tensor *tensor = &body->contents.tensors->literal.tensor;
    return td_wire_agrees(body->plan.wire, tensor->dtype, &tensor->shape, error);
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

/* Allocates all the buffers or none. */
static td_status allocate_tensors(td_body *body)
{
    const td_body_contents *contents = &body->contents;
    td_status status = TD_OK;
    for (size_t i = 0; i < contents->tensor_count && status == TD_OK; i++) {
        td_tensor *tensor = &contents->tensors[i].literal.tensor;
        status = td_buffer_new(body->job, NULL, (size_t)td_tensor_bytes(tensor), &tensor->buffer);
    }
    for (size_t i = 0; i < contents->tensor_count; i++) {
        td_buffer **buffer = &contents->tensors[i].literal.tensor.buffer;
        if (status == TD_OK)
            status = td_buffer_give_to_job(body->job, *buffer);
        else
            td_buffer_release(*buffer);
        *buffer = status == TD_OK ? *buffer : NULL;
    }
    return status;
}

/* An upload of over half of memory would push out all else, and might not be used soon. */
static td_status make_room_for_data(td_body *body)
{
    int64_t size = body->declared - body->received;
    bool can_spill = body->plan.store && !body->contents.column_major;
    size_t needed = (size_t)size + body->contents.tensor_count * TD_IMPORT_BYTES_OF_A_TENSOR;
    bool should_spill = can_spill && needed > td_budget_ceiling(body->job->budget) / 2;
    td_status status = should_spill ? TD_OUT_OF_MEMORY : allocate_tensors(body);
    if (status != TD_OUT_OF_MEMORY || !body->plan.store)
        return status;
    if (can_spill)
        return td_spill_begin(body->plan.store, body->job, &body->contents, size, &body->spill);
    td_error cause = body->job->error;
    return td_fail(&body->job->error, status,
                   "a file in Fortran order is reordered in memory, so save it in C order: %.400s",
                   cause.detail);
}

static td_status begin_data(td_body *body)
{
    td_body_contents *contents = &body->contents;
    body->phase = IN_DATA;
    body->declared = body->received;
    for (size_t i = 0; i < contents->tensor_count; i++) {
        TD_TRY(td_shape_check(&contents->tensors[i].literal.tensor.shape, &body->job->error));
        int64_t size = td_tensor_bytes(&contents->tensors[i].literal.tensor);
        if (!td_checked_add(body->declared, size, &body->declared))
            body->declared = INT64_MAX;
    }

    if (body->plan.role == TD_BODY_TENSOR)
        TD_TRY(check_single_tensor(body));
    TD_TRY(check_known_length(body));
    TD_TRY(check_size(body, body->declared));

    TD_TRY(make_room_for_data(body));
    if (contents->column_major)
        return td_transposer_new(body->job, &contents->tensors->literal.tensor, &body->transposer);
    return TD_OK;
}

/* A body that is assumed raw, but may yet turn out to be text, is written to its tensor. */
static bool is_raw_so_far(const td_body *body)
{
    return body->typing == TD_PERHAPS_RAW && body->format == TD_FORMAT_RAW;
}

static td_status reread_as_json(td_body *body)
{
    if (body->spill)
        return td_fail(&body->job->error, TD_OUT_OF_MEMORY,
                       "the body is text, and too large to read as JSON; if it is raw bytes, send "
                       "Content-Type: application/octet-stream");
    const char *so_far = td_tensor_data(&body->contents.tensors->literal.tensor);
    int64_t size = body->received;
    body->format = TD_FORMAT_JSON;
    body->phase = IN_JSON;
    body->contents = (td_body_contents){0};
    body->received = 0;
    TD_TRY(check_size(body, size));
    return gather(body, so_far, size);
}

static td_status fill(td_body *body, const char *bytes, int64_t size)
{
    if (size > body->declared - body->received) {
        if (!is_raw_so_far(body) || !body->starts_as_text)
            return check_length(body, body->received + size);
        TD_TRY(reread_as_json(body));
        return gather(body, bytes, size);
    }
    body->received += size;
    if (body->spill)
        return td_spill_feed(body->spill, bytes, size);
    if (body->transposer) {
        td_transposer_feed(body->transposer, bytes, (size_t)size);
        return TD_OK;
    }

    while (size > 0) {
        const td_tensor *tensor = &body->contents.tensors[body->filling].literal.tensor;
        int64_t room = td_tensor_bytes(tensor) - body->filled;
        int64_t taken = td_min(size, room);
        memcpy((char *)td_tensor_data(tensor) + body->filled, bytes, (size_t)taken);
        bytes += taken;
        size -= taken;
        body->filled = taken < room ? body->filled + taken : 0;
        body->filling += taken == room;
    }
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

static td_status begin_format(td_body *body)
{
    TD_TRY(check_role(body));
    if (body->format == TD_FORMAT_RAW)
        return begin_raw(body);
    if (body->format == TD_FORMAT_JSON) {
        body->phase = IN_JSON;
        TD_TRY(check_size(body, body->plan.length));
        return body->plan.length > 0 ? reserve_text(body, body->plan.length) : TD_OK;
    }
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

/* For a body whose length is unknown, or does not match the query's dtype and shape. */
static td_status choose_raw_or_other(td_body *body)
{
    td_error *error = &body->job->error;
    unsigned char start[TD_SNIFF_BYTES] = {0};
    size_t size = (size_t)body->received;
    memcpy(start, body->text, size);
    if (td_sniff_file(start, size, &body->format))
        return begin_format(body);

    body->starts_as_text = td_is_text(start, size);
    bool length_may_fit = body->plan.length == TD_UNKNOWN_LENGTH && body->plan.wire->states_dtype;
    if (!length_may_fit && body->starts_as_text) {
        TD_TRY(td_sniff(start, size, &body->format, error));
        return begin_format(body);
    }
    if (!length_may_fit)
        TD_TRY(td_refuse_foreign_file(start, size, error));
    body->format = TD_FORMAT_RAW;
    body->received = 0;
    td_body_drop_text(body);
    TD_TRY(begin_format(body));
    return fill(body, (const char *)start, (int64_t)size);
}

static td_status choose_format(td_body *body)
{
    if (body->typing == TD_PERHAPS_RAW)
        return choose_raw_or_other(body);
    td_error *error = &body->job->error;
    size_t size = (size_t)body->received;
    TD_TRY(body->typing == TD_TYPED ? td_refuse_foreign_file(body->text, size, error)
                                    : td_sniff(body->text, size, &body->format, error));
    return begin_format(body);
}

/* Acts on the text gathered, and moves to the next phase. */
static td_status advance(td_body *body)
{
    td_job *job = body->job;
    const void *text = body->text;
    bool npy = body->format == TD_FORMAT_NPY;
    if (body->phase == SNIFFING)
        return choose_format(body);
    if (body->phase == IN_PREFIX) {
        TD_TRY((npy ? td_npy_measure : td_safetensors_measure)(text, &body->wanted, &job->error));
        body->phase = IN_HEADER;
        return check_known_length(body);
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
    body->phase = SNIFFING;
    body->wanted = TD_SNIFF_BYTES;
    td_body_drop_text(body);
    *made = body;
    TD_TRY(td_job_defer(job, drop_text_for_job, body));
    TD_TRY(td_format_of_body(plan->content_type, plan->wire, &body->typing, &body->format,
                             &job->error));
    TD_TRY(check_size(body, plan->length));
    if (body->typing == TD_PERHAPS_RAW && has_raw_length(body))
        body->format =
            TD_FORMAT_RAW; /* now, so that a lack of memory is reported before the upload */
    else if (body->typing != TD_TYPED)
        return TD_OK;
    TD_TRY(check_role(body));
    return body->format == TD_FORMAT_RAW ? begin_raw(body) : TD_OK;
}

td_status td_body_feed(td_body *body, const void *bytes, size_t size)
{
    const char *from = bytes;
    int64_t left = (int64_t)size;
    while (body->phase < IN_JSON) {
        int64_t taken = td_min(left, td_max(body->wanted - body->received, 0));
        TD_TRY(check_size(body, body->received + taken));
        TD_TRY(gather(body, from, taken));
        from += taken;
        left -= taken;
        if (body->received < body->wanted)
            return TD_OK;
        TD_TRY(advance(body));
    }
    TD_TRY(check_size(body, body->received + left));
    return body->phase == IN_JSON ? gather(body, from, left) : fill(body, from, left);
}

bool td_body_must_flush(const td_body *body)
{
    return body->spill && td_spill_must_flush(body->spill);
}

td_status td_body_flush(td_body *body)
{
    if (body->job->nonblocking)
        return td_fail(&body->job->error, TD_WOULD_BLOCK,
                       "the upload is being written to the store");
    return td_spill_flush(body->spill);
}

static bool is_quick_to_decode(const td_body *body)
{
    const td_body_contents *contents = &body->contents;
    if (contents->json_length > NONBLOCKING_JSON_BYTES ||
        contents->tensor_count > NONBLOCKING_TENSORS)
        return false;
    bool rewrites = contents->big_endian;
    for (size_t i = 0; i < contents->tensor_count; i++)
        rewrites |= contents->tensors[i].literal.tensor.dtype == TD_BOOL;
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
    int64_t size = body->spill && !is_whole ? 0 : td_min(body->received, TD_SNIFF_BYTES);
    TD_TRY(td_tensor_read(tensor, body->job, 0, size, start));
    td_format format = TD_FORMAT_RAW;
    if (td_sniff_file(start, (size_t)size, &format) && format == TD_FORMAT_NPY)
        return td_fail(
            error, TD_INVALID_SHAPE,
            "the body is an npy file, but ?dtype= and ?shape= describe all its bytes, header "
            "included; leave them out");
    bool is_text = !is_whole     ? body->starts_as_text
                   : body->spill ? td_spill_is_text(body->spill)
                                 : td_is_text(td_tensor_data(tensor), (size_t)body->received);
    return is_text ? reread_as_json(body) : TD_OK;
}

td_status td_body_end(td_body *body, td_body_contents *contents)
{
    while (body->phase == SNIFFING || (body->phase < IN_JSON && body->received >= body->wanted))
        TD_TRY(advance(body));
    if (body->spill)
        TD_TRY(td_body_flush(body));
    if (is_raw_so_far(body))
        TD_TRY(settle_raw(body));
    if (body->phase == IN_JSON) {
        body->contents.json = body->received > 0 ? body->text : "";
        body->contents.json_length = (size_t)body->received;
    } else {
        TD_TRY(check_length(body, body->received));
    }
    if (body->job->nonblocking && !is_quick_to_decode(body))
        return td_fail(&body->job->error, TD_WOULD_BLOCK, "the body takes a while to decode");

    *contents = body->contents;
    for (size_t i = 0; i < contents->tensor_count && !body->spill; i++) {
        const td_tensor *tensor = &contents->tensors[i].literal.tensor;
        td_normalise_elements(tensor->dtype, td_tensor_data(tensor), td_shape_count(&tensor->shape),
                              contents->big_endian);
    }
    return TD_OK;
}
