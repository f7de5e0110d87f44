/* The replies that carry tensors, in each format. */
#include "proto/api/reply.h"

#include "core/base/checked.h"
#include "core/base/name.h"
#include "proto/api/describe.h"
#include "proto/csv/writer.h"
#include "proto/formats/npy.h"
#include "proto/formats/npz.h"
#include "proto/formats/safetensors.h"
#include "proto/json/stream.h"

#include <string.h>

/* What a reply must say, whichever kind of request it answers. */
typedef struct reply_spec {
    td_job *job;
    const td_wire *wire;
    const td_outcome *outcome;
    td_reply_kind kind;
    bool wrote;
    const char *unlabelled; /* an archive's key for a result with no label */
} reply_spec;

static bool is_returned(const td_result *result)
{
    return !result->stored && (result->tensor.buffer || result->tensor.backing);
}

/* Segments. */

static td_status begin_segments(td_job *job, td_format format, size_t most, td_reply *reply,
                                td_segment **segments)
{
    *segments = td_job_alloc(job, most, sizeof **segments);
    *reply = (td_reply){.media_type = td_format_media_type(format),
                        .format = format,
                        .segments = *segments,
                        .backed = td_job_alloc(job, most, sizeof(td_tensor *))};
    return *segments && reply->backed ? TD_OK : TD_OUT_OF_MEMORY;
}

static void add_segment(td_reply *reply, td_segment *segments, const void *data, size_t size)
{
    if (size > 0)
        segments[reply->segment_count++] = (td_segment){data, size};
    reply->length += (int64_t)size;
}

static td_status add_elements(td_job *job, td_reply *reply, td_segment *segments,
                              const td_tensor *tensor)
{
    size_t size = (size_t)td_tensor_bytes(tensor);
    if (size > 0 && !tensor->buffer) {
        reply->backed[reply->segment_count] = tensor;
        TD_TRY(td_window_provide(job, tensor, &reply->window));
    }
    add_segment(reply, segments, tensor->buffer ? td_tensor_data(tensor) : NULL, size);
    return TD_OK;
}

size_t td_reply_read(td_reply *reply, char *buffer, size_t capacity)
{
    if (reply->stream)
        return reply->stream->read(reply->stream, buffer, capacity);
    size_t filled = 0;
    while (filled < capacity && reply->segments_read < reply->segment_count) {
        const td_segment *segment = &reply->segments[reply->segments_read];
        const char *from = segment->data
                               ? (const char *)segment->data + reply->offset
                               : td_window_at(reply->window, reply->backed[reply->segments_read],
                                              (int64_t)reply->offset);
        if (!from)
            break;
        size_t end = segment->data ? segment->size : (size_t)td_range_end(reply->window->range);
        size_t size = (size_t)td_min((int64_t)(end - reply->offset), (int64_t)(capacity - filled));
        memcpy(buffer + filled, from, size);
        filled += size;
        reply->offset = (reply->offset + size) % segment->size;
        reply->segments_read += reply->offset == 0;
    }
    return filled;
}

td_reply td_reply_static(const char *media_type, const td_segment *whole)
{
    return (td_reply){.media_type = media_type,
                      .segments = whole,
                      .segment_count = 1,
                      .length = (int64_t)whole->size};
}

td_reply td_reply_stream(td_format format, td_reply_source *stream, td_reply_window *window)
{
    return (td_reply){.media_type = td_format_media_type(format),
                      .format = format,
                      .stream = stream,
                      .window = window};
}

td_status td_reply_bytes(td_job *job, td_segment head, const td_tensor *const *tensors,
                         size_t count, td_reply *reply)
{
    td_segment *segments;
    TD_TRY(begin_segments(job, TD_FORMAT_RAW, 1 + count, reply, &segments));
    add_segment(reply, segments, head.data, head.size);
    for (size_t i = 0; i < count; i++)
        TD_TRY(add_elements(job, reply, segments, tensors[i]));
    return TD_OK;
}

td_status td_reply_json(td_writer *writer, td_reply *reply)
{
    td_segment *segments;
    TD_TRY(td_writer_status(writer));
    TD_TRY(begin_segments(writer->job, TD_FORMAT_JSON, 1, reply, &segments));
    add_segment(reply, segments, writer->text, writer->length);
    return TD_OK;
}

/* JSON. */

static void write_stored(td_writer *writer, const td_outcome *outcome)
{
    td_write_open(writer, '{');
    for (size_t i = 0; i < outcome->stored_count; i++)
        td_write_descriptor(td_write_key(writer, outcome->stored[i].name), &outcome->stored[i]);
    td_write_close(writer, '}');
}

static void write_deleted(td_writer *writer, const td_outcome *outcome)
{
    td_write_open(writer, '[');
    for (size_t i = 0; i < outcome->deleted_count; i++)
        td_write_string(writer, outcome->deleted[i]);
    td_write_close(writer, ']');
}

static void draft_result(td_draft *draft, const td_result *result)
{
    if (result->stored)
        td_write_descriptor(&draft->writer, result->stored);
    else if (is_returned(result))
        td_draft_tensor(draft, &result->tensor);
    else
        td_write_json(&draft->writer, "null");
}

static void draft_labelled_results(td_draft *draft, const td_outcome *outcome)
{
    td_write_open(&draft->writer, '{');
    for (size_t i = 0; i < outcome->result_count; i++) {
        td_write_key(&draft->writer, outcome->results[i].label);
        draft_result(draft, &outcome->results[i]);
    }
    td_write_close(&draft->writer, '}');
}

static td_status reply_in_json(const reply_spec *self, td_reply *reply)
{
    const td_outcome *outcome = self->outcome;
    td_draft draft = {.writer.job = self->job, .wire = self->wire};
    td_writer *writer = &draft.writer;

    if (self->kind == TD_REPLY_STEP && outcome->result_count > 0) {
        if (outcome->results[0].label)
            draft_labelled_results(&draft, outcome);
        else
            draft_result(&draft, &outcome->results[0]);
        return td_draft_finish(&draft, reply);
    }

    td_write_open(writer, '{');
    if (self->kind != TD_REPLY_STEP) {
        td_write_key(writer, "results");
        draft_labelled_results(&draft, outcome);
        write_stored(td_write_key(writer, "stored"), outcome);
    }
    if (outcome->deleted_count > 0)
        write_deleted(td_write_key(writer, "deleted"), outcome);
    if (outcome->profile)
        td_write_profile(td_write_key(writer, "profile"), outcome);
    td_write_close(writer, '}');
    return td_draft_finish(&draft, reply);
}

/* Safetensors. */

/* Metadata holds only strings, so JSON goes into it as text. */
static void write_as_string(td_writer *writer, const td_outcome *outcome,
                            void (*write)(td_writer *, const td_outcome *))
{
    td_writer inner = {.job = writer->job};
    write(&inner, outcome);
    writer->failed |= inner.failed;
    td_write_text(writer, inner.text, inner.length);
}

static void write_metadata(td_writer *writer, const td_outcome *outcome)
{
    td_write_open(td_write_key(writer, "__metadata__"), '{');
    write_as_string(td_write_key(writer, "stored"), outcome, write_stored);
    if (outcome->deleted_count > 0)
        write_as_string(td_write_key(writer, "deleted"), outcome, write_deleted);
    if (outcome->profile)
        write_as_string(td_write_key(writer, "profile"), outcome, td_write_profile);
    td_write_close(writer, '}');
}

/* An export's header is written in one piece, as growing it would take several times the memory. */
static size_t header_room(const td_outcome *outcome)
{
    enum { BYTES_OF_AN_ENTRY = 96, BYTES_OF_A_DIM = 8 };
    size_t room = BYTES_OF_AN_ENTRY;
    for (size_t i = 0; i < outcome->result_count; i++) {
        const td_result *result = &outcome->results[i];
        room += BYTES_OF_AN_ENTRY + BYTES_OF_A_DIM * (size_t)result->tensor.shape.rank +
                (result->label ? 2 * strlen(result->label) : 0);
    }
    return room;
}

static td_status reply_in_safetensors(const reply_spec *self, td_reply *reply)
{
    const td_outcome *outcome = self->outcome;
    td_segment *segments;
    TD_TRY(begin_segments(self->job, TD_FORMAT_SAFETENSORS, 1 + outcome->result_count, reply,
                          &segments));
    reply->segment_count = 1; /* the header, which is written last */

    td_writer header = {.job = self->job, .capacity = header_room(outcome)};
    if (!(header.text = td_job_alloc(self->job, header.capacity, 1)))
        return TD_OUT_OF_MEMORY;
    td_safetensors_begin(&header);
    if (self->kind == TD_REPLY_RETURNS || self->wrote)
        write_metadata(&header, outcome);

    /* With the widest elements first, every tensor is aligned for a reader that maps the file. */
    for (int64_t size = sizeof(double); size > 0; size /= 2) {
        for (size_t i = 0; i < outcome->result_count; i++) {
            const td_result *result = &outcome->results[i];
            if (!is_returned(result) || td_dtype_size(result->tensor.dtype) != size)
                continue;
            td_safetensors_add(&header, result->label ? result->label : self->unlabelled,
                               &result->tensor, reply->length);
            TD_TRY(add_elements(self->job, reply, segments, &result->tensor));
        }
    }
    td_safetensors_end(&header);
    segments[0] = (td_segment){header.text, header.length};
    reply->length += (int64_t)header.length;
    return td_writer_status(&header);
}

/* The formats of one tensor. */

static td_status reply_in_npy(td_job *job, const td_tensor *tensor, td_reply *reply)
{
    td_segment *segments;
    td_writer header = {.job = job};
    td_npy_write_header(&header, tensor);
    TD_TRY(td_writer_status(&header));
    TD_TRY(begin_segments(job, TD_FORMAT_NPY, 2, reply, &segments));
    add_segment(reply, segments, header.text, header.length);
    return add_elements(job, reply, segments, tensor);
}

static td_status reply_in_raw(td_job *job, const td_tensor *tensor, td_reply *reply)
{
    TD_TRY(td_reply_bytes(job, (td_segment){0}, &tensor, 1, reply));
    td_writer dims = {.job = job};
    for (int d = 0; d < tensor->shape.rank; d++)
        td_write_int(&dims, tensor->shape.dims[d]);
    td_write_bytes(&dims, "", 1);
    reply->tensor_dtype = td_dtype_name(tensor->dtype);
    reply->tensor_shape = dims.text;
    return td_writer_status(&dims);
}

/* Choosing the format. */

static bool holds_several(td_format format)
{
    return format != TD_FORMAT_NPY && format != TD_FORMAT_RAW;
}

static td_status fail_several(td_job *job, const td_wire *wire, size_t count)
{
    return td_fail(&job->error, TD_NOT_ACCEPTABLE,
                   "%s holds one tensor, but the reply has %zu; ask for json, safetensors or npz",
                   td_format_name(wire->accepted[0]), count);
}

td_status td_reply_check(td_job *job, const td_wire *wire, const td_program *program)
{
    for (int i = 0; i < wire->accepted_count; i++) {
        td_format format = wire->accepted[i];
        if (program->is_profiled ? format == TD_FORMAT_JSON || format == TD_FORMAT_SAFETENSORS
                                 : holds_several(format))
            return TD_OK;
    }
    if (program->is_profiled)
        return td_fail(&job->error, TD_NOT_ACCEPTABLE,
                       "%s cannot carry a profile; ask for json or safetensors",
                       td_format_name(wire->accepted[0]));
    return program->return_count > 1 ? fail_several(job, wire, program->return_count) : TD_OK;
}

/* The tensors to send, each with a label. */
typedef struct returned_tensors {
    td_result *all;
    size_t count;
    const td_tensor *beyond_npy; /* one whose dtype NumPy lacks; or NULL */
    bool are_labelled;
    bool are_in_memory;
} returned_tensors;

/* CSV is no way to keep a program, so an export in it has only the tensors. */
static td_status list_returned(const reply_spec *self, td_format format, returned_tensors *returned)
{
    const td_outcome *outcome = self->outcome;
    *returned = (returned_tensors){
        td_job_alloc(self->job, outcome->result_count, sizeof(td_result)), .are_in_memory = true};
    if (!returned->all)
        return TD_OUT_OF_MEMORY;
    for (size_t i = 0; i < outcome->result_count; i++) {
        const td_result *result = &outcome->results[i];
        if (!is_returned(result) ||
            (format == TD_FORMAT_CSV && result->label && td_program_in_key(result->label)))
            continue;
        returned->all[returned->count++] =
            (td_result){result->label ? result->label : self->unlabelled, result->tensor};
        returned->are_in_memory &= result->tensor.buffer != NULL;
        if (!td_npy_has_dtype(result->tensor.dtype))
            returned->beyond_npy = &result->tensor;
    }
    returned->are_labelled = self->kind == TD_REPLY_SESSION || returned->count > 1;
    return TD_OK;
}

/* Several columns that are not in memory must be loaded, which could fail too late after a write.
 */
static bool can_carry(const reply_spec *self, td_format format, const returned_tensors *returned)
{
    bool has_any = returned->count > 0 || self->kind == TD_REPLY_SESSION;
    switch (format) {
    case TD_FORMAT_NPY: return returned->count == 1 && !returned->beyond_npy;
    case TD_FORMAT_RAW: return returned->count == 1;
    case TD_FORMAT_NPZ: return has_any && !returned->beyond_npy;
    default:
        return has_any && (returned->count == 1 || returned->are_in_memory || !self->wrote) &&
               td_csv_can_hold(returned->all, returned->count, returned->are_labelled);
    }
}

static td_status fail_to_carry(const reply_spec *self, td_format format,
                               const returned_tensors *returned)
{
    td_error *error = &self->job->error;
    if (format == TD_FORMAT_CSV)
        return td_fail(error, TD_NOT_ACCEPTABLE,
                       "csv holds one tensor of rank 2 at most, or vectors of one length; ask for "
                       "one tensor or a ?slice= of it, or for safetensors or npz");
    if (!returned->beyond_npy || (returned->count > 1 && !holds_several(format)))
        return fail_several(self->job, self->wire, returned->count);
    return td_fail(error, TD_NOT_ACCEPTABLE,
                   "%s has no %s; ask for safetensors or raw, or cast it to float32",
                   td_format_name(format), td_dtype_name(returned->beyond_npy->dtype));
}

static td_status reply_in_best_format(const reply_spec *self, const td_format *formats, int count,
                                      td_reply *reply)
{
    td_job *job = self->job;
    returned_tensors returned = {0};
    for (const td_format *format = formats; format < formats + count; format++) {
        if (*format == TD_FORMAT_JSON)
            return reply_in_json(self, reply);
        if (*format == TD_FORMAT_SAFETENSORS)
            return reply_in_safetensors(self, reply);
        if (self->outcome->profile)
            continue;
        TD_TRY(list_returned(self, *format, &returned));
        if (!can_carry(self, *format, &returned))
            continue;
        switch (*format) {
        case TD_FORMAT_NPY: return reply_in_npy(job, &returned.all->tensor, reply);
        case TD_FORMAT_RAW: return reply_in_raw(job, &returned.all->tensor, reply);
        case TD_FORMAT_NPZ: return td_npz_reply(job, returned.all, returned.count, reply);
        default:
            return td_csv_reply(job, returned.all, returned.count, returned.are_labelled, reply);
        }
    }
    if (returned.count == 0 || self->wrote)
        return reply_in_json(self, reply);
    return fail_to_carry(self, formats[0], &returned);
}

td_status td_reply_outcome(td_job *job, const td_wire *wire, const td_program *program,
                           const td_outcome *outcome, td_reply *reply)
{
    bool wrote = td_program_writes(program) || outcome->stored_count + outcome->deleted_count > 0;
    reply_spec self = {job, wire, outcome, program->reply, wrote, "result"};
    return reply_in_best_format(&self, wire->accepted, wire->accepted_count, reply);
}

td_status td_reply_export(td_job *job, const td_wire *wire, td_format format,
                          const td_outcome *outcome, td_reply *reply)
{
    return reply_in_best_format(&(reply_spec){job, wire, outcome, TD_REPLY_SESSION}, &format, 1,
                                reply);
}

td_status td_reply_tensor(td_job *job, const td_wire *wire, const char *name,
                          const td_tensor *tensor, td_reply *reply)
{
    td_result *result = td_job_alloc(job, 1, sizeof *result); /* a window may point to its tensor */
    if (!result)
        return TD_OUT_OF_MEMORY;
    result->tensor = *tensor;
    td_outcome outcome = {.results = result, .result_count = 1};
    return reply_in_best_format(&(reply_spec){job, wire, &outcome, TD_REPLY_STEP, false, name},
                                wire->accepted, wire->accepted_count, reply);
}
