#include "proto/csv/writer.h"

#include "core/base/checked.h"
#include "proto/csv/columns.h"
#include "proto/json/printer.h"

#include <string.h>

typedef struct csv_stream {
    td_reply_source stream; /* first, so that it casts to this struct */
    td_reply_window *window;
    const td_result *tensors;
    int64_t count;
    int64_t width;
    int64_t cells;
    int64_t position; /* of the next cell to print */
    int64_t column;   /* and its column */

    /* Bytes to send first: the header, or a cell that did not fit the buffer. */
    const char *ready;
    size_t ready_size;
    char spill[TD_LEAF_ROOM];
} csv_stream;

bool td_csv_can_hold(const td_result *tensors, size_t count, bool has_header)
{
    if (!has_header)
        return count == 1 && tensors->tensor.shape.rank <= 2;
    for (size_t i = 0; i < count; i++) {
        const td_shape *shape = &tensors[i].tensor.shape;
        if (shape->rank > 1 || td_shape_count(shape) != td_shape_count(&tensors->tensor.shape))
            return false;
    }
    return true;
}

/* Quotes mark even a name such as 2024 as a name. Excel takes a file for UTF-8 only by its mark. */
static void write_header(td_writer *writer, const td_result *tensors, size_t count)
{
    bool is_ascii = true;
    for (size_t i = 0; i < count; i++) {
        for (const char *at = tensors[i].label; *at; at++)
            is_ascii &= (unsigned char)*at < 0x80;
    }
    td_write_bytes(writer, "\uFEFF", is_ascii ? 0 : strlen("\uFEFF"));
    for (size_t i = 0; i < count; i++) {
        const char *name = tensors[i].label;
        td_write_bytes(writer, "\"'", 1 + td_csv_needs_apostrophe(name));
        for (const char *at = name; *at; at++) {
            td_write_bytes(writer, "\"", *at == '"');
            td_write_bytes(writer, at, 1);
            /* Where semicolons are the delimiter, a spreadsheet starts a cell here. */
            td_write_bytes(writer, "'", *at == ';' && td_csv_needs_apostrophe(at + 1));
        }
        td_write_bytes(writer, i + 1 < count ? "\"," : "\"\n", 2);
    }
}

/* Prints the next cell and what ends it. Returns NULL if the window must be filled first. */
static char *print_cell(csv_stream *self, char *text)
{
    bool is_one = self->count == 1;
    const td_tensor *tensor = &self->tensors[is_one ? 0 : self->column].tensor;
    int64_t index = is_one ? self->position : self->position / self->count;
    int64_t available = 0;
    const char *element =
        td_window_view(self->window, tensor, index * td_dtype_size(tensor->dtype), &available);
    if (!element)
        return NULL;

    char *end = td_print_element(tensor->dtype, element, 0, text);
    if (*text == '"') /* pandas, NumPy and R all read these spellings */
        end = stpcpy(text, text[1] == 'N' ? "NaN" : text[1] == 'I' ? "Inf" : "-Inf");
    self->position++;
    self->column = self->column + 1 < self->width ? self->column + 1 : 0;
    *end = self->column > 0 ? ',' : '\n';
    return end + 1;
}

static size_t read_stream(td_reply_source *stream, char *buffer, size_t capacity)
{
    csv_stream *self = (csv_stream *)stream;
    size_t used = 0;
    while (used < capacity) {
        if (self->ready_size > 0) {
            size_t size = (size_t)td_min((int64_t)self->ready_size, (int64_t)(capacity - used));
            memcpy(buffer + used, self->ready, size);
            self->ready += size;
            self->ready_size -= size;
            used += size;
            continue;
        }
        char *text = capacity - used >= TD_LEAF_ROOM ? buffer + used : self->spill;
        const char *end = self->position < self->cells ? print_cell(self, text) : NULL;
        if (!end)
            break;
        self->ready = text;
        *(text == self->spill ? &self->ready_size : &used) += (size_t)(end - text);
    }
    return used;
}

/* A row takes from every vector, and a window shows only one tensor at a time. */
static td_status load(td_job *job, td_tensor *tensor)
{
    if (job->nonblocking)
        return td_fail(&job->error, TD_WOULD_BLOCK, "the tensors take a while to load");
    td_tensor loaded;
    TD_TRY(td_tensor_new(job, tensor->dtype, &tensor->shape, &loaded));
    TD_TRY(td_tensor_read(tensor, job, 0, td_tensor_bytes(tensor), td_tensor_data(&loaded)));
    *tensor = loaded;
    return TD_OK;
}

td_status td_csv_reply(td_job *job, td_result *tensors, size_t count, bool has_header,
                       td_reply *reply)
{
    csv_stream *self = td_job_alloc(job, 1, sizeof *self);
    if (!self)
        return TD_OUT_OF_MEMORY;
    *self = (csv_stream){{read_stream}, NULL, tensors, (int64_t)count, (int64_t)count};
    for (size_t i = 0; i < count; i++) {
        td_tensor *tensor = &tensors[i].tensor;
        self->width = tensor->shape.rank == 2 ? tensor->shape.dims[1] : self->width;
        self->cells += td_shape_count(&tensor->shape);
        if (!tensor->buffer && td_tensor_bytes(tensor) > 0)
            TD_TRY(count == 1 ? td_window_provide(job, tensor, &self->window) : load(job, tensor));
    }

    td_writer header = {.job = job};
    if (has_header && count > 0)
        write_header(&header, tensors, count);
    self->ready = header.text;
    self->ready_size = header.length;
    *reply = td_reply_stream(TD_FORMAT_CSV, &self->stream, self->window);
    return td_writer_status(&header);
}
