#include "core/backend/cpu/interpreter.h"

#include <string.h>

/* A rectangle of a layout's last two dims. */
typedef struct rectangle {
    td_extent extent;
    int64_t rows_left; /* from its first row to the end of that dim */
} rectangle;

/* The largest rectangle that starts at `position` and has at most `count` elements. */
static rectangle rectangle_at(const td_shape *shape, int64_t position, int64_t count)
{
    if (shape->rank == 1)
        return (rectangle){{1, count}, 1};
    int64_t columns = shape->dims[shape->rank - 1];
    int64_t rows = shape->dims[shape->rank - 2];
    int64_t row = position / columns, column = position % columns;
    int64_t rows_left = rows - (row < rows ? row : row % rows);
    if (column > 0 || count < columns)
        return (rectangle){{1, td_min(count, columns - column)}, rows_left};
    return (rectangle){{td_min(count / columns, rows_left), columns}, rows_left};
}

static td_steps steps_of(const td_layout *layout)
{
    int last = layout->shape.rank - 1;
    return (td_steps){last > 0 ? layout->strides[last - 1] : 0, layout->strides[last]};
}

static void *locate(const td_view *view, int64_t position)
{
    return td_element_at(view->data, view->dtype, td_layout_locate(&view->layout, position));
}

static const void *read_source(const td_kernels *kernels, const td_source *source, int64_t first,
                               int64_t count, void *storage)
{
    const td_view *view = &source->view;
    const td_move_kernels *move = &kernels->move[view->dtype];
    td_steps steps = steps_of(&view->layout);
    for (int64_t done = 0; done < count;) {
        rectangle next = rectangle_at(&view->layout.shape, first + done, count - done);
        const void *from = locate(view, first + done);
        void *to = td_element_at(storage, view->dtype, done);
        const int64_t *offsets =
            source->offsets.data ? locate(&source->offsets, first + done) : NULL;
        if (offsets)
            move->gather(to, from, steps, offsets, steps_of(&source->offsets.layout), next.extent,
                         next.rows_left);
        else if (next.extent.columns == count && steps.column == 1)
            return from;
        else
            move->copy(to, (td_steps){next.extent.columns, 1}, from, steps, next.extent);
        done += next.extent.rows * next.extent.columns;
    }
    return storage;
}

void td_write_elements(const td_kernels *kernels, const td_view *view, int64_t first, int64_t count,
                       const void *elements)
{
    for (int64_t done = 0; done < count;) {
        td_extent next = rectangle_at(&view->layout.shape, first + done, count - done).extent;
        kernels->move[view->dtype].copy(locate(view, first + done), steps_of(&view->layout),
                                        td_element_at(elements, view->dtype, done),
                                        (td_steps){next.columns, 1}, next);
        done += next.rows * next.columns;
    }
}

/* Moves every row on to the element `first`, and returns how many of `count` they all hold. */
static int64_t seek_rows(td_interpreter *interpreter, int64_t first, int64_t count)
{
    for (int i = 0; i < interpreter->row_count; i++) {
        td_operation *load = interpreter->rows[i];
        if (first < load->row_start || first >= load->row_end) {
            const td_source *source = load->source;
            const td_shape *shape = &source->view.layout.shape;
            int64_t length = shape->dims[shape->rank - 1];
            load->row_start = first == load->row_end ? first : first - first % length;
            load->row_end = load->row_start + length;
            const char *row = locate(&source->view, load->row_start);
            if (source->offsets.data)
                row += *(const int64_t *)locate(&source->offsets, load->row_start) * load->step;
            load->spread = row == load->row ? load->spread : 0;
            load->row = row;
        }
        count = td_min(count, load->row_end - first);
    }
    return count;
}

static void spread(const td_interpreter *interpreter, td_operation *load, int64_t count)
{
    if (load->spread >= count)
        return;
    load->spread = count;
    interpreter->kernels->move[load->instruction->dtype].copy(
        load->block, (td_steps){0, 1}, load->row, (td_steps){0, 0}, (td_extent){1, count});
}

/* A stream's next strip arrives while the other streams' are computed. */
static void prefetch_after(const char *strip, int64_t bytes)
{
    for (int64_t at = bytes; at < 2 * bytes; at += TD_ALIGNMENT)
        __builtin_prefetch(strip + at);
}

/* A chain may repeat a few elements, so it must not write over what it reads. */
static bool may_write_to(const td_interpreter *interpreter, const td_operation *last,
                         const void *out, int64_t count)
{
    for (int i = 0;
         count % TD_CHAIN_GRAIN != 0 && last->kind == TD_CHAIN && i < interpreter->result; i++) {
        if (interpreter->values[i] == out)
            return false;
    }
    return true;
}

static const void *read_piece(td_interpreter *interpreter, int64_t first, int64_t count,
                              void *suggested)
{
    void **values = interpreter->values, **result = &values[interpreter->result], *own = *result;
    td_operation *next = interpreter->operations, *end = next + interpreter->operation_count;
    for (; next < end; next++) {
        bool redirects = suggested && next + 1 == end;
        if (redirects && interpreter->computes_result &&
            may_write_to(interpreter, next, suggested, count))
            *result = suggested;
        const uint8_t *operands = next->operands;
        void **value = &values[next->result];
        switch (next->kind) {
        case TD_APPLY:
            next->kernel(*value, values[operands[0]], values[operands[1]], values[operands[2]],
                         count);
            break;
        case TD_CHAIN: next->chain(next->links, values, count); break;
        case TD_NUMBER:
            interpreter->kernels->iota(*value, interpreter->expression->origin + first, count);
            break;
        case TD_POINT:
            *value = (char *)next->row + (first - next->row_start) * next->step;
            if (interpreter->stream_bits > 0 && next->source->view.is_uncached)
                prefetch_after(*value, count * next->step);
            break;
        case TD_SPREAD: spread(interpreter, next, count); break;
        case TD_ROTATE: *value = next->block + first % next->row_end * next->step; break;
        case TD_COLLECT:
            *value = (void *)read_source(interpreter->kernels, next->source, first, count,
                                         redirects ? suggested : next->block);
            break;
        }
    }
    const void *elements = *result;
    if (interpreter->computes_result)
        *result = own;
    return elements;
}

const void *td_interpreter_read(td_interpreter *interpreter, int64_t first, int64_t count,
                                void *suggested)
{
    int64_t some = seek_rows(interpreter, first, count);
    if (some == count)
        return read_piece(interpreter, first, count, suggested);

    char *whole = suggested ? suggested : interpreter->blocks[TD_CPU_MOST_INSTRUCTIONS];
    int64_t size = td_dtype_size(interpreter->dtype);
    for (int64_t done = 0;; some = seek_rows(interpreter, first + done, count - done)) {
        const void *piece = read_piece(interpreter, first + done, some, whole + done * size);
        if (piece != whole + done * size)
            memcpy(whole + done * size, piece, (size_t)(some * size));
        if ((done += some) == count)
            return whole;
    }
}

void td_interpreter_read_into(td_interpreter *interpreter, int64_t first, int64_t count,
                              void *place)
{
    const void *elements = td_interpreter_read(interpreter, first, count, place);
    if (elements != place)
        memcpy(place, elements, (size_t)(count * td_dtype_size(interpreter->dtype)));
}

void td_interpreter_substitute(td_interpreter *interpreter, int source, const void *elements,
                               int64_t first)
{
    for (int i = 0; i < interpreter->operation_count; i++) {
        td_operation *load = &interpreter->operations[i];
        if (load->instruction->fn == TD_FN_LOAD && load->instruction->operands[0] == source) {
            load->kind = TD_POINT;
            load->row = elements;
            load->row_start = first;
        }
    }
}

const void *td_interpreter_elements(const td_interpreter *interpreter)
{
    const td_operation *only = interpreter->operations;
    bool is_flat = interpreter->operation_count == 1 && interpreter->row_count == 0;
    return is_flat && only->kind == TD_POINT ? only->row : NULL;
}
