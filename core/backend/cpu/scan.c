/* Running sums. Each is added strictly in order, so tasks divide the other two dims. */
#include "core/backend/cpu/interpreter.h"

#include <string.h>

enum { WIDEST_STRIP = TD_SMALLEST_BLOCK };

typedef struct scan_work {
    const td_kernels *kernels;
    const td_job *job;
    const td_expression *input;
    td_axis axis;
    const td_view *out;
    int64_t task_outers;
    int64_t strips; /* across the inner dim */
} scan_work;

static void write_sums(const scan_work *work, int64_t first, const td_accumulator *sums,
                       int64_t count)
{
    const td_view *out = work->out;
    work->kernels->cast[td_expression_dtype(work->input)][out->dtype](
        td_element_at(out->data, out->dtype, first), sums, NULL, NULL, count);
}

/*
 * Rows are numbered across the outer dim too. Those of a full-width strip are contiguous, so one
 * block may span several running sums.
 */
static void scan_task(void *context, int64_t number, int thread_index)
{
    (void)thread_index;
    const scan_work *work = context;
    td_axis axis = work->axis;
    td_dtype dtype = td_expression_dtype(work->input);
    int64_t column = number % work->strips * WIDEST_STRIP;
    int64_t width = td_min(WIDEST_STRIP, axis.inner - column);
    int64_t first_outer = number / work->strips * work->task_outers;
    int64_t end = td_min(first_outer + work->task_outers, axis.outer) * axis.length;

    td_interpreter interpreter;
    td_interpreter_init(&interpreter, work->kernels, work->input);
    td_accumulator totals[WIDEST_STRIP];
    td_accumulator sums[TD_SMALLEST_BLOCK];
    int64_t rows_at_once = width == axis.inner ? TD_SMALLEST_BLOCK / width : 1;
    int64_t rows_to_restart = 0;
    for (int64_t row = first_outer * axis.length, blocks = 1; row < end; row += rows_at_once) {
        if (blocks++ % 1024 == 0 && td_job_should_stop(work->job))
            return;
        int64_t rows = td_min(rows_at_once, end - row);
        int64_t start = row * axis.inner + column;
        const td_accumulator *in = td_interpreter_read(&interpreter, start, rows * width, NULL);
        for (int64_t done = 0, count = 0; done < rows; done += count, rows_to_restart -= count) {
            if (rows_to_restart == 0) {
                memset(totals, 0, (size_t)width * sizeof *totals);
                rows_to_restart = axis.length;
            }
            count = td_min(rows - done, rows_to_restart);
            work->kernels->scan[dtype](sums + done * width, totals, in + done * width,
                                       (td_extent){count, width});
        }
        write_sums(work, start, sums, rows * width);
    }
}

/* For rows so short that a block holds several whole ones. */
static void short_rows_task(void *context, int64_t number, int thread_index)
{
    (void)thread_index;
    const scan_work *work = context;
    td_dtype dtype = td_expression_dtype(work->input);
    int64_t length = work->axis.length;
    int64_t end = td_min((number + 1) * work->task_outers, work->axis.outer);

    td_interpreter interpreter;
    td_interpreter_init(&interpreter, work->kernels, work->input);
    td_accumulator sums[TD_SMALLEST_BLOCK];
    for (int64_t row = number * work->task_outers, rows = 0; row < end; row += rows) {
        rows = td_min(TD_SMALLEST_BLOCK / length, end - row);
        const void *in = td_interpreter_read(&interpreter, row * length, rows * length, NULL);
        work->kernels->scan_rows[dtype](sums, in, (td_extent){rows, length});
        write_sums(work, row * length, sums, rows * length);
    }
}

static bool widens_float32(const td_expression *input, const td_view *out)
{
    const td_instruction *last = &input->instructions[input->instruction_count - 1];
    return last->fn == TD_FN_CAST && last->operand_dtype == TD_FLOAT32 &&
           last->dtype == TD_FLOAT64 && out->dtype == TD_FLOAT32;
}

/* For rows of float32, which the kernel widens and narrows as it goes. */
static void narrow_rows_task(void *context, int64_t number, int thread_index)
{
    (void)thread_index;
    const scan_work *work = context;
    int64_t length = work->axis.length;
    int64_t end = td_min((number + 1) * work->task_outers, work->axis.outer) * length;
    td_interpreter interpreter;
    td_interpreter_init_before_last(&interpreter, work->kernels, work->input);
    double total = 0;
    for (int64_t at = number * work->task_outers * length, left = 0, blocks = 1; at < end;) {
        if (blocks++ % 1024 == 0 && td_job_should_stop(work->job))
            return;
        int64_t stop = td_min(at + interpreter.block, end);
        const float *in = td_interpreter_read(&interpreter, at, stop - at, NULL);
        for (int64_t count = 0; at < stop; at += count, in += count, left -= count) {
            total = left > 0 ? total : 0;
            left = left > 0 ? left : length;
            count = td_min(left, stop - at);
            work->kernels->scan_narrow((float *)work->out->data + at, &total, in, count);
        }
    }
}

td_status td_cpu_scan(td_device *device, td_job *job, const td_expression *input, td_axis axis,
                      const td_view *out)
{
    const td_cpu *cpu = td_cpu_of(device);
    scan_work work = {cpu->kernels,
                      job,
                      input,
                      axis,
                      out,
                      .task_outers = td_max(TD_TASK_ELEMENTS / (axis.length * axis.inner), 1),
                      .strips = td_ceil_div(axis.inner, WIDEST_STRIP)};
    int64_t tasks = td_ceil_div(axis.outer, work.task_outers) * work.strips;
    td_task *task = scan_task;
    if (axis.inner == 1 && axis.length >= 16 && widens_float32(input, out))
        task = narrow_rows_task;
    else if (axis.inner == 1 && axis.length <= TD_SMALLEST_BLOCK / 4)
        task = short_rows_task;
    TD_TRY(td_pool_run(cpu->pool, job, tasks, task, &work));
    return td_job_check(job);
}
