#include "proto/json/printer.h"

#include "core/base/checked.h"
#include "core/tensor/half.h"

td_printer td_printer_of(const td_tensor *tensor, const td_wire *wire)
{
    int64_t elements = td_shape_count(&tensor->shape);
    bool is_wide = tensor->dtype == TD_INT64 || tensor->dtype == TD_UINT64;
    td_printer printer = {.data = tensor->buffer ? td_tensor_data(tensor) : NULL,
                          .is_empty = elements == 0,
                          .dtype = tensor->dtype,
                          .quotes_integers = is_wide && wire->int64_as_string,
                          .nesting = tensor->shape};
    td_shape *nesting = &printer.nesting;
    if (wire->flat)
        *nesting = (td_shape){.rank = 1, .dims = {elements}};
    if (elements == 0) {
        for (nesting->rank = 0; nesting->dims[nesting->rank] > 0;)
            nesting->rank++;
        if (td_shape_count(nesting) > TD_MAX_EMPTY_ROWS)
            nesting->rank = 0;
    }
    printer.count = td_shape_count(nesting);
    return printer;
}

td_printer td_printer_take(td_printer *printer, int64_t most)
{
    td_printer taken = *printer;
    taken.count = printer->position = td_min(printer->position + most, printer->count);
    int64_t rest = printer->position;
    for (int d = printer->nesting.rank - 1; d >= 0; rest /= printer->nesting.dims[d--])
        printer->index[d] = rest % printer->nesting.dims[d];
    return taken;
}

static char *print_non_finite(double value, char *text)
{
    return stpcpy(text, isnan(value) ? "\"NaN\"" : value > 0 ? "\"Infinity\"" : "\"-Infinity\"");
}

static char *print_f32(float value, char *text)
{
    return isfinite(value) ? td_f32_to_text(value, text) : print_non_finite(value, text);
}

static char *print_f64(double value, char *text)
{
    return isfinite(value) ? td_f64_to_text(value, text) : print_non_finite(value, text);
}

char *td_print_element(td_dtype dtype, const void *data, int64_t i, char *text)
{
    switch (dtype) {
    case TD_BOOL: return stpcpy(text, ((const uint8_t *)data)[i] ? "true" : "false");
    case TD_UINT8: return td_u64_to_text(((const uint8_t *)data)[i], text);
    case TD_UINT16: return td_u64_to_text(((const uint16_t *)data)[i], text);
    case TD_UINT32: return td_u64_to_text(((const uint32_t *)data)[i], text);
    case TD_UINT64: return td_u64_to_text(((const uint64_t *)data)[i], text);
    case TD_INT8: return td_i64_to_text(((const int8_t *)data)[i], text);
    case TD_INT16: return td_i64_to_text(((const int16_t *)data)[i], text);
    case TD_INT32: return td_i64_to_text(((const int32_t *)data)[i], text);
    case TD_INT64: return td_i64_to_text(((const int64_t *)data)[i], text);
    case TD_FLOAT16: return print_f32(td_f16_to_f32(((const uint16_t *)data)[i]), text);
    case TD_BFLOAT16: return print_f32(td_bf16_to_f32(((const uint16_t *)data)[i]), text);
    case TD_FLOAT32: return print_f32(((const float *)data)[i], text);
    default: return print_f64(((const double *)data)[i], text);
    }
}

static char *print_leaf(const td_printer *self, char *text)
{
    if (self->is_empty)
        return stpcpy(text, "[]");
    *text = '"';
    text = td_print_element(self->dtype, self->data, self->position - self->first,
                            text + self->quotes_integers);
    *text = '"';
    return text + self->quotes_integers;
}

static char *repeat(char *text, char c, int count)
{
    while (count-- > 0)
        *text++ = c;
    return text;
}

/* Fast path for floats: prints a row up to its last element, while there is room. */
static char *print_inside_row(td_printer *self, char *at, const char *last_start)
{
    int last = self->nesting.rank - 1;
    int64_t first = self->position - self->first;
    int64_t end =
        td_min(first + self->nesting.dims[last] - 1 - self->index[last], self->count - self->first);
    int64_t i = first;
    for (; self->dtype == TD_FLOAT32 && i < end && at <= last_start; *at++ = ',')
        at = print_f32(((const float *)self->data)[i++], at);
    for (; self->dtype == TD_FLOAT64 && i < end && at <= last_start; *at++ = ',')
        at = print_f64(((const double *)self->data)[i++], at);
    self->position += i - first;
    self->index[last] += i - first;
    return at;
}

size_t td_print(td_printer *self, char *text, size_t capacity)
{
    int rank = self->nesting.rank;
    char *at = text;
    while (!td_printer_is_done(self) && capacity - (size_t)(at - text) >= TD_LEAF_ROOM) {
        if (self->position == 0)
            at = repeat(at, '[', rank);
        at = print_leaf(self, at);
        self->position++;

        int closed = 0;
        for (int d = rank - 1; d >= 0 && ++self->index[d] == self->nesting.dims[d]; d--, closed++)
            self->index[d] = 0;
        at = repeat(at, ']', closed);
        if (closed < rank) {
            *at++ = ',';
            at = repeat(at, '[', closed);
            if (!self->is_empty)
                at = print_inside_row(self, at, text + capacity - TD_LEAF_ROOM);
        }
    }
    return (size_t)(at - text);
}
