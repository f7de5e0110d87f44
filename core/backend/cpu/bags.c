/* The routine TD_ROUTINE_BAGS: each task totals whole bags, reading their rows where they lie. */
#include "core/backend/cpu/engines.h"

#include <string.h>

enum { WIDEST_PIECE = 1024, ROWS_BETWEEN_CHECKS = 1 << 14 };

typedef struct bags_work {
    const td_kernels *kernels;
    const td_job *job;
    const td_routine_call *call;
    const int64_t *picks, *starts;
    int64_t pick_count, bag_count, width;
    int64_t bags_in_task;
} bags_work;

static void total_piece(const bags_work *work, int64_t bag, int64_t column, int64_t width)
{
    const td_view *table = work->call->inputs, *out = work->call->outputs;
    int64_t first = work->starts[bag];
    int64_t end = bag + 1 < work->bag_count ? work->starts[bag + 1] : work->pick_count;
    double sums[2][WIDEST_PIECE];
    int latest = 0;
    memset(sums[0], 0, (size_t)width * sizeof(double));
    for (int64_t at = first; at < end; at += TD_PICKS_AHEAD, latest = !latest) {
        if (at > first && (at - first) % ROWS_BETWEEN_CHECKS == 0 && td_job_should_stop(work->job))
            return;
        td_matrix rows = {td_element_at(table->data, table->dtype, table->layout.offset + column),
                          table->dtype,
                          {td_min(end - at, TD_PICKS_AHEAD), width},
                          {table->layout.strides[0], 1}};
        work->kernels->add_picked[table->dtype](sums[!latest], sums[latest], &rows,
                                                work->picks + at, work->pick_count - at);
    }
    for (int64_t i = 0; work->call->options.averages && end > first && i < width; i++)
        sums[latest][i] /= (double)(end - first);
    work->kernels->cast[TD_FLOAT64][out->dtype](
        td_element_at(out->data, out->dtype, bag * work->width + column), sums[latest], NULL, NULL,
        width);
}

static void bags_task(void *context, int64_t number, int thread_index)
{
    (void)thread_index;
    const bags_work *work = context;
    int64_t first = number * work->bags_in_task;
    for (int64_t bag = first; bag < td_min(first + work->bags_in_task, work->bag_count); bag++) {
        for (int64_t column = 0; column < work->width; column += WIDEST_PIECE)
            total_piece(work, bag, column, td_min(WIDEST_PIECE, work->width - column));
    }
}

td_status td_cpu_bags(td_device *device, td_job *job, const td_routine_call *call)
{
    const td_cpu *cpu = td_cpu_of(device);
    const td_view *inputs = call->inputs;
    bags_work work = {cpu->kernels,
                      job,
                      call,
                      inputs[1].data,
                      inputs[2].data,
                      td_shape_count(&inputs[1].layout.shape),
                      td_shape_count(&inputs[2].layout.shape),
                      inputs[0].layout.shape.dims[1]};
    work.bags_in_task =
        td_ceil_div(TD_TASK_ELEMENTS / (work.pick_count / work.bag_count + 1) + 1, work.width);
    TD_TRY(td_pool_run(cpu->pool, job, td_ceil_div(work.bag_count, work.bags_in_task), bags_task,
                       &work));
    return td_job_check(job);
}
