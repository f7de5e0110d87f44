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
    int64_t column = position % columns;
    int64_t rows_left = rows - position / columns % rows;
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

/* Whether a gather picks rows that the processor will prefetch by itself. */
static bool has_long_rows(const td_source *source)
{
    const td_layout *offsets = &source->offsets.layout;
    int last = offsets->shape.rank - 1;
    return offsets->strides[last] == 0 &&
           offsets->shape.dims[last] * td_dtype_size(source->view.dtype) > 2 * TD_STRIP_BYTES;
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
        if (offsets && has_long_rows(source)) {
            from = td_element_at(from, view->dtype, *offsets);
            next.extent.rows = 1;
            offsets = NULL;
        }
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

static void choose_strips(td_interpreter *interpreter)
{
    const td_expression *expression = interpreter->expression;
    int64_t widest = 1;
    for (int i = 0; i < expression->instruction_count; i++)
        widest = td_max(widest, td_dtype_size(expression->instructions[i].dtype));
    interpreter->block = interpreter->strip = TD_BLOCK_BYTES / widest;
    interpreter->stream_bits = 0;

    int streams = 0;
    for (int s = 0; s < expression->source_count; s++) {
        const td_source *source = &expression->sources[s];
        const td_layout *layout = &source->view.layout;
        int64_t size = td_dtype_size(source->view.dtype);
        bool runs = layout->strides[layout->shape.rank - 1] == 1;
        bool repeats = !source->offsets.data && layout->shape.rank > 1 && layout->strides[0] <= 1;
        if (runs && !repeats && source->view.is_uncached) {
            interpreter->strip = td_min(interpreter->strip, TD_STRIP_BYTES / size);
            streams += !source->offsets.data || has_long_rows(source);
        }
    }
    if (streams > 0)
        interpreter->stream_bits = td_max(TD_STREAM_BITS + 1 - streams, 0);
}

static const char *filled(td_interpreter *interpreter, int slot, td_dtype dtype,
                          const void *element)
{
    td_extent extent = {1, td_min(interpreter->block, interpreter->expression->count)};
    interpreter->kernels->move[dtype].copy(interpreter->storage[slot], (td_steps){0, 1}, element,
                                           (td_steps){0, 0}, extent);
    return interpreter->storage[slot];
}

/* A broadcast scalar is filled once into a spare register, if there is one. */
static void decode_load(td_interpreter *interpreter, td_operation *stage, int *spare)
{
    const td_source *source = &interpreter->expression->sources[stage->instruction->operands[0]];
    const td_view *view = &source->view;
    if (source->offsets.data || view->layout.shape.rank > 1)
        return;
    if (view->layout.strides[0] == 1) {
        stage->elements = locate(view, 0);
        stage->step = td_dtype_size(view->dtype);
    } else if (view->layout.strides[0] == 0 && *spare < TD_MAX_REGISTERS) {
        stage->elements = filled(interpreter, (*spare)++, view->dtype, locate(view, 0));
    }
}

void td_interpreter_init(td_interpreter *interpreter, const td_kernels *kernels,
                         const td_expression *expression)
{
    interpreter->kernels = kernels;
    interpreter->expression = expression;
    interpreter->stage_count = 0;
    choose_strips(interpreter);

    int spare = expression->register_count;
    for (int i = 0; i < expression->instruction_count; i++) {
        const td_instruction *next = &expression->instructions[i];
        td_operation stage = {.instruction = next};
        if (next->fn == TD_FN_CONSTANT) {
            interpreter->registers[next->result] =
                filled(interpreter, next->result, next->dtype, &next->constant);
            continue;
        }
        if (next->fn == TD_FN_LOAD)
            decode_load(interpreter, &stage, &spare);
        else if (next->fn == TD_FN_CAST)
            stage.kernel = kernels->cast[next->operand_dtype][next->dtype];
        else if (next->fn != TD_FN_IOTA)
            stage.kernel = kernels->map[next->fn][next->operand_dtype];
        interpreter->stages[interpreter->stage_count++] = stage;
    }
}

const void *td_interpreter_read(td_interpreter *interpreter, int64_t first, int64_t count,
                                void *suggested)
{
    const void **registers = interpreter->registers;
    const void *value = registers[0]; /* the result, if the expression is only a constant */
    for (int i = 0, last = interpreter->stage_count - 1; i <= last; i++) {
        const td_operation *stage = &interpreter->stages[i];
        const uint8_t *operands = stage->instruction->operands;
        uint8_t result = stage->instruction->result;
        void *storage = i == last && suggested ? suggested : interpreter->storage[result];
        value = storage;
        if (stage->kernel)
            stage->kernel(storage, registers[operands[0]], registers[operands[1]],
                          registers[operands[2]], count);
        else if (stage->elements)
            value = stage->elements + (first - stage->first) * stage->step;
        else if (stage->instruction->fn == TD_FN_IOTA)
            interpreter->kernels->iota(storage, interpreter->expression->origin + first, count);
        else
            value =
                read_source(interpreter->kernels, &interpreter->expression->sources[operands[0]],
                            first, count, storage);
        registers[result] = value;
    }
    return value;
}

void td_interpreter_read_into(td_interpreter *interpreter, int64_t first, int64_t count,
                              void *place)
{
    const void *elements = td_interpreter_read(interpreter, first, count, place);
    if (elements != place)
        memcpy(place, elements,
               (size_t)(count * td_dtype_size(td_expression_dtype(interpreter->expression))));
}

void td_interpreter_substitute(td_interpreter *interpreter, int source, const void *elements,
                               int64_t first)
{
    for (int i = 0; i < interpreter->stage_count; i++) {
        const td_instruction *load = interpreter->stages[i].instruction;
        if (load->fn == TD_FN_LOAD && load->operands[0] == source)
            interpreter->stages[i] =
                (td_operation){NULL, elements, first, td_dtype_size(load->dtype), load};
    }
}

const void *td_interpreter_elements(const td_interpreter *interpreter)
{
    return interpreter->stage_count == 1 && interpreter->stages[0].step > 0
               ? interpreter->stages[0].elements
               : NULL;
}
