/* The routine TD_ROUTINE_TOP, alone and as a sink. See top.h. */
#include "core/backend/cpu/top.h"

#include "core/backend/cpu/pipeline.h"
#include "core/backend/scalar/scalar.h"

/* Strided rows are copied this much at a time; and the routine keeps this many bytes of heaps. */
enum { STAGED_ROWS = 16, STAGED_COLUMNS = 256, MOST_HEAP_BYTES = 1 << 20 };

/* Heaps. */

static int64_t bytes_of_heap(const td_selector *selector)
{
    return (int64_t)sizeof(td_heap_of_best) + selector->options.count * (int64_t)sizeof(td_ranked);
}

static td_heap_of_best *heap_of(const td_selector *selector, int thread_index, int64_t row)
{
    return (td_heap_of_best *)(selector->heaps +
                               (thread_index * selector->rows + row) * bytes_of_heap(selector));
}

static bool is_worse(td_ranked a, td_ranked b)
{
    return a.key < b.key || (a.key == b.key && a.position > b.position);
}

static void replace_worst(td_heap_of_best *heap, td_ranked next)
{
    int64_t place = 0;
    for (int64_t child = 1; child < heap->count; place = child, child = 2 * child + 1) {
        child += child + 1 < heap->count && is_worse(heap->best[child + 1], heap->best[child]);
        if (!is_worse(heap->best[child], next))
            break;
        heap->best[place] = heap->best[child];
    }
    heap->best[place] = next;
}

static void offer_one(td_heap_of_best *heap, int64_t capacity, td_ranked next)
{
    if (heap->count == capacity) {
        if (is_worse(heap->best[0], next))
            replace_worst(heap, next);
        return;
    }
    int64_t place = heap->count++;
    for (; place > 0 && is_worse(next, heap->best[(place - 1) / 2]); place = (place - 1) / 2)
        heap->best[place] = heap->best[(place - 1) / 2];
    heap->best[place] = next;
}

/* Selecting. */

int64_t td_selector_bytes(const td_selector *selector)
{
    return selector->threads * selector->rows * bytes_of_heap(selector);
}

void td_selector_start(td_selector *selector, void *memory)
{
    selector->heaps = memory;
    for (int64_t i = 0; i < selector->threads * selector->rows; i++)
        heap_of(selector, 0, i)->count = 0;
}

double td_selector_threshold(const td_selector *selector, int thread_index, int64_t row)
{
    const td_heap_of_best *heap = heap_of(selector, thread_index, row);
    return heap->count == selector->options.count ? heap->best[0].value : NAN;
}

static td_ranked ranked_at(const td_selector *selector, const td_matrix *row, int64_t at,
                           int64_t position)
{
    double value =
        row->dtype == TD_FLOAT32 ? ((const float *)row->data)[at] : ((const double *)row->data)[at];
    int64_t key = td_tie_key_f64(value);
    return (td_ranked){selector->options.largest ? key : ~key, position + at, value};
}

/* A threshold that `value` passes. For an infinity it is NaN, which everything passes. */
static double just_short_of(const td_selector *selector, td_dtype dtype, double value)
{
    if (!isfinite(value))
        return NAN;
    float away = selector->options.largest ? -INFINITY : INFINITY;
    return dtype == TD_FLOAT32 ? nextafterf((float)value, away) : nextafter(value, away);
}

/* A threshold just short of the worst of a row's last few, which no winner can fall short of. */
static double threshold_from_tail(const td_selector *selector, const td_matrix *row)
{
    int64_t end = row->extent.columns;
    td_ranked worst = ranked_at(selector, row, end - 1, 0);
    for (int64_t at = end - selector->options.count; at < end; at++) {
        td_ranked next = ranked_at(selector, row, at, 0);
        worst = is_worse(next, worst) ? next : worst;
    }
    return just_short_of(selector, row->dtype, worst.value);
}

/* In a rising row every element would enter the heap, so after many have, its end sets the bar. */
static void offer_row(const td_selector *selector, int thread_index, int64_t number,
                      int64_t position, const td_matrix *row)
{
    td_top_options options = selector->options;
    td_heap_of_best *heap = heap_of(selector, thread_index, number);
    double bar = NAN; /* which fmax and fmin ignore */
    for (int64_t at = 0, end = row->extent.columns, offered = 0; at < end; at++, offered++) {
        if (offered == 2 * options.count)
            bar = threshold_from_tail(selector, row);
        double threshold = td_selector_threshold(selector, thread_index, number);
        if (!isnan(threshold) && heap->best[0].position > position + at) /* so a tie would win */
            threshold = just_short_of(selector, row->dtype, threshold);
        threshold = options.largest ? fmax(threshold, bar) : fmin(threshold, bar);
        at += selector->kernels->find_beyond[row->dtype](td_element_at(row->data, row->dtype, at),
                                                         end - at, threshold, options.largest);
        if (at < end)
            offer_one(heap, options.count, ranked_at(selector, row, at, position));
    }
}

void td_selector_offer(const td_selector *selector, int thread_index, int64_t row, int64_t position,
                       td_matrix elements)
{
    double staged[STAGED_ROWS * STAGED_COLUMNS];
    td_extent most = elements.extent;
    if (elements.steps.column != 1) {
        most.rows = td_min(most.rows, STAGED_ROWS);
        most.columns = STAGED_ROWS / most.rows * STAGED_COLUMNS;
    }
    for (int64_t column = 0; column < elements.extent.columns; column += most.columns) {
        for (int64_t top = 0; top < elements.extent.rows; top += most.rows) {
            td_matrix part = td_submatrix(elements, top, column, most);
            if (part.steps.column != 1)
                part = td_copy_matrix(selector->kernels, part, part.dtype, staged);
            for (int64_t i = 0; i < part.extent.rows; i++) {
                td_matrix one = td_submatrix(part, i, 0, (td_extent){1, most.columns});
                offer_row(selector, thread_index, row + top + i, position + column, &one);
            }
        }
    }
}

typedef struct finish_work {
    const td_selector *selector;
    const td_view *outputs;
    int64_t first;
    int64_t rows_in_task;
} finish_work;

static void finish_row(const finish_work *work, int64_t row)
{
    const td_selector *selector = work->selector;
    int64_t count = selector->options.count, start = (work->first + row) * count;
    td_heap_of_best *heap = heap_of(selector, 0, row);
    for (int thread = 1; thread < selector->threads; thread++) {
        const td_heap_of_best *other = heap_of(selector, thread, row);
        for (int64_t i = 0; i < other->count; i++)
            offer_one(heap, count, other->best[i]);
    }
    const td_view *values = &work->outputs[0];
    while (heap->count > 0) {
        td_ranked worst = heap->best[0];
        int64_t place = start + --heap->count;
        replace_worst(heap, heap->best[heap->count]);
        ((int64_t *)work->outputs[1].data)[place] = worst.position;
        if (values->dtype == TD_FLOAT32)
            ((float *)values->data)[place] = (float)worst.value;
        else
            ((double *)values->data)[place] = worst.value;
    }
}

static void finish_task(void *context, int64_t number, int thread_index)
{
    (void)thread_index;
    const finish_work *work = context;
    int64_t first = number * work->rows_in_task;
    for (int64_t row = first; row < td_min(first + work->rows_in_task, work->selector->rows); row++)
        finish_row(work, row);
}

td_status td_selector_finish(const td_selector *selector, const td_cpu *cpu, td_job *job,
                             const td_view *outputs, int64_t first)
{
    finish_work work = {selector, outputs, first, td_ceil_div(1024, selector->options.count)};
    return td_pool_run(cpu->pool, job, td_ceil_div(selector->rows, work.rows_in_task), finish_task,
                       &work);
}

/* Offers `count` rows of a view, from row `first` on, as the selector's from `row` on. */
static void offer_view(const td_selector *selector, int thread_index, const td_view *view,
                       int64_t first, int64_t count, int64_t row, int64_t position)
{
    int64_t height = view->layout.shape.dims[view->layout.shape.rank - 2];
    for (int64_t done = 0; done < count;) {
        td_matrix rows = td_matrix_at(view, (first + done) / height);
        rows = td_submatrix(rows, (first + done) % height, 0,
                            (td_extent){count - done, rows.extent.columns});
        td_selector_offer(selector, thread_index, row + done, position, rows);
        done += rows.extent.rows;
    }
}

/* The routine. */

typedef struct top_work {
    td_selector selector;
    const td_view *input;
    int64_t first_row;
    td_extent task; /* and `tasks_across` of them along a row */
    int64_t tasks_across;
} top_work;

static void top_task(void *context, int64_t number, int thread_index)
{
    const top_work *work = context;
    td_view part = *work->input;
    int last = part.layout.shape.rank - 1;
    int64_t row = number / work->tasks_across * work->task.rows;
    int64_t position = number % work->tasks_across * work->task.columns;
    part.layout.offset += position * part.layout.strides[last];
    part.layout.shape.dims[last] =
        td_min(work->task.columns, part.layout.shape.dims[last] - position);
    offer_view(&work->selector, thread_index, &part, work->first_row + row,
               td_min(work->task.rows, work->selector.rows - row), row, position);
}

td_status td_cpu_top(td_device *device, td_job *job, const td_routine_call *call)
{
    const td_cpu *cpu = td_cpu_of(device);
    const td_layout *layout = &call->inputs->layout;
    int last = layout->shape.rank - 1;
    int64_t rows = td_shape_span(&layout->shape, 0, last), length = layout->shape.dims[last];
    top_work work = {{cpu->kernels, call->options.top, 1, device->threads}, call->inputs};
    int64_t at_once = td_min(rows, td_ceil_div(MOST_HEAP_BYTES, td_selector_bytes(&work.selector)));
    work.selector.rows = at_once;
    work.task.rows =
        td_max(TD_TASK_ELEMENTS / length, layout->strides[last] == 1 ? 1 : STAGED_ROWS);
    work.task.columns = TD_TASK_ELEMENTS / td_min(work.task.rows, rows);
    work.tasks_across = td_ceil_div(length, work.task.columns);

    td_block heaps;
    TD_TRY(
        td_block_new(job->budget, (size_t)td_selector_bytes(&work.selector), &heaps, &job->error));
    td_status status = TD_OK;
    for (; status == TD_OK && work.first_row < rows; work.first_row += at_once) {
        work.selector.rows = td_min(rows - work.first_row, at_once);
        td_selector_start(&work.selector, heaps.data);
        int64_t tasks = td_ceil_div(work.selector.rows, work.task.rows) * work.tasks_across;
        status = td_pool_run(cpu->pool, job, tasks, top_task, &work);
        if (status == TD_OK)
            status = td_selector_finish(&work.selector, cpu, job, call->outputs, work.first_row);
    }
    td_block_free(&heaps);
    return status;
}

/* The sink. The grid's other dims, if it has any, are the rows. */

static td_status begin_sink(td_running_stage *self)
{
    const td_shape *shape = &self->stage->inputs->whole.layout.shape;
    TD_TRY(td_allocate_state(self, sizeof(td_selector)));
    td_selector *selector = self->state;
    *selector = (td_selector){self->cpu->kernels, self->stage->options.top,
                              td_shape_span(shape, 0, shape->rank - 1), self->threads};
    TD_TRY(td_allocate_memory(self, td_selector_bytes(selector)));
    td_selector_start(selector, self->memory.data);
    return TD_OK;
}

static td_status run_sink(td_running_stage *self, const td_tile_task *task)
{
    const td_grid *grid = &self->pipeline->grid;
    const td_shape *whole = &self->stage->inputs->whole.layout.shape;
    int64_t across = grid->dims[grid->rank - 1];
    td_view part = td_tile_of(self, task, self->stage->inputs);
    offer_view(self->state, task->thread_index, &part, 0,
               td_shape_span(&part.layout.shape, 0, whole->rank - 1),
               task->tile.first_cell / across,
               task->tile.starts[grid->rank - 1] * (whole->dims[whole->rank - 1] / across));
    return TD_OK;
}

static td_status finish_sink(td_running_stage *self)
{
    td_view outputs[] = {self->stage->outputs[0].whole, self->stage->outputs[1].whole};
    return td_selector_finish(self->state, self->cpu, self->job, outputs, 0);
}

const td_stage_methods td_top_sink = {begin_sink, finish_sink, run_sink};
