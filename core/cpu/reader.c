#include "core/cpu/reader.h"

/* A rectangle of a layout's last two dims. */
typedef struct piece {
    td_extent extent;
    int64_t rows_left; /* from its first row to the end of that dim */
} piece;

/* The largest piece that starts at `position` and has at most `count` elements. */
static piece piece_at(const td_shape *shape, int64_t position, int64_t count)
{
    if (shape->rank == 1)
        return (piece){{1, count}, 1};
    int64_t columns = shape->dims[shape->rank - 1];
    int64_t rows = shape->dims[shape->rank - 2];
    int64_t column = position % columns;
    int64_t rows_left = rows - position / columns % rows;
    if (column > 0 || count < columns)
        return (piece){{1, td_min(count, columns - column)}, rows_left};
    return (piece){{td_min(count / columns, rows_left), columns}, rows_left};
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

const void *td_read_source(const td_kernels *kernels, const td_source *source, int64_t first,
                           int64_t count, void *storage)
{
    const td_view *view = &source->view;
    const td_move_kernels *move = &kernels->move[view->dtype];
    td_steps steps = steps_of(&view->layout);
    for (int64_t done = 0; done < count;) {
        piece next = piece_at(&view->layout.shape, first + done, count - done);
        const void *from = locate(view, first + done);
        void *to = td_element_at(storage, view->dtype, done);
        if (source->shifts.data)
            move->gather(to, from, steps, locate(&source->shifts, first + done),
                         steps_of(&source->shifts.layout), next.extent, next.rows_left);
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
        td_extent next = piece_at(&view->layout.shape, first + done, count - done).extent;
        kernels->move[view->dtype].copy(locate(view, first + done), steps_of(&view->layout),
                                        td_element_at(elements, view->dtype, done),
                                        (td_steps){next.columns, 1}, next);
        done += next.rows * next.columns;
    }
}

void td_reader_init(td_reader *reader, const td_kernels *kernels, const td_expression *expression)
{
    int64_t widest = 1;
    for (int i = 0; i < expression->instruction_count; i++)
        widest = td_max(widest, td_dtype_size(expression->instructions[i].dtype));
    reader->kernels = kernels;
    reader->expression = expression;
    reader->block = TD_BLOCK_BYTES / widest;

    int at = 0;
    td_extent filled = {1, td_min(reader->block, expression->count)};
    for (; at < expression->instruction_count; at++) {
        const td_instruction *constant = &expression->instructions[at];
        if (constant->fn != TD_FN_CONSTANT)
            break;
        void *storage = reader->storage[constant->result];
        kernels->move[constant->dtype].copy(storage, (td_steps){0, 1}, &constant->constant,
                                            (td_steps){0, 0}, filled);
        reader->registers[constant->result] = storage;
    }
    reader->first_computed = at;
}

static const void *execute(const td_reader *reader, const td_instruction *instruction,
                           int64_t first, int64_t count, void *storage)
{
    const td_kernels *kernels = reader->kernels;
    const uint8_t *operands = instruction->operands;
    if (instruction->fn == TD_FN_LOAD)
        return td_read_source(kernels, &reader->expression->sources[operands[0]], first, count,
                              storage);
    if (instruction->fn == TD_FN_IOTA) {
        kernels->iota(storage, first, count);
        return storage;
    }
    td_map_kernel *kernel = instruction->fn == TD_FN_CAST
                                ? kernels->cast[instruction->operand_dtype][instruction->dtype]
                                : kernels->map[instruction->fn][instruction->operand_dtype];
    kernel(storage, reader->registers[operands[0]], reader->registers[operands[1]],
           reader->registers[operands[2]], count);
    return storage;
}

const void *td_reader_read(td_reader *reader, int64_t first, int64_t count, void *suggested)
{
    const td_instruction *instructions = reader->expression->instructions;
    int last = reader->expression->instruction_count - 1;
    for (int i = reader->first_computed; i <= last; i++) {
        uint8_t result = instructions[i].result;
        void *storage = i == last && suggested ? suggested : reader->storage[result];
        reader->registers[result] = execute(reader, &instructions[i], first, count, storage);
    }
    return reader->registers[instructions[last].result];
}
