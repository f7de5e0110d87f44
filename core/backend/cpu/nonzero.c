/* Finding a mask's trues: each task counts its own, and then knows where to write them. */
#include "core/backend/cpu/interpreter.h"

enum { BLOCK = 2048 };

typedef struct nonzero_work {
    const td_kernels *kernels;
    const uint8_t *mask;
    const td_shape *shape;
    int64_t count;
    int64_t *starts; /* for each task, how many trues come before its own */
    int64_t *out;
} nonzero_work;

static int64_t end_of_task(const nonzero_work *work, int64_t number)
{
    return td_min((number + 1) * TD_TASK_ELEMENTS, work->count);
}

static void count_task(void *context, int64_t number, int thread_index)
{
    (void)thread_index;
    const nonzero_work *work = context;
    int64_t trues = 0;
    for (int64_t at = number * TD_TASK_ELEMENTS, end = end_of_task(work, number); at < end;
         at += BLOCK) {
        td_accumulator sum;
        work->kernels->reduce[TD_REDUCE_SUM][TD_BOOL].rows(
            (td_partials){&sum}, work->mask + at, (td_extent){1, td_min(BLOCK, end - at)}, 0);
        trues += sum.whole;
    }
    work->starts[number] = trues;
}

/* The current row of the last dim, cached so that most trues need no division. */
typedef struct row {
    int64_t start;
    int64_t end;
    int64_t coordinates[TD_MAX_RANK];
} row;

static void move_to_row_of(row *current, const td_shape *shape, int64_t position)
{
    int64_t columns = shape->dims[shape->rank - 1];
    int64_t number = position / columns;
    current->start = number * columns;
    current->end = current->start + columns;
    for (int d = shape->rank - 2; d > 0; d--) {
        current->coordinates[d] = number % shape->dims[d];
        number /= shape->dims[d];
    }
    current->coordinates[0] = number;
}

static void write_task(void *context, int64_t number, int thread_index)
{
    (void)thread_index;
    const nonzero_work *work = context;
    int last = work->shape->rank - 1;
    int64_t *restrict out = work->out + work->starts[number] * (last + 1);
    row current = {0};
    for (int64_t at = number * TD_TASK_ELEMENTS, end = end_of_task(work, number); at < end;
         at += BLOCK) {
        int32_t positions[BLOCK + 8];
        int64_t found =
            work->kernels->find_trues(positions, work->mask + at, td_min(BLOCK, end - at));
        for (int64_t i = 0; i < found; i++) {
            int64_t position = at + positions[i];
            if (position >= current.end)
                move_to_row_of(&current, work->shape, position);
            out[0] = current.coordinates[0];
            for (int d = 1; d < last; d++)
                out[d] = current.coordinates[d];
            out[last] = position - current.start;
            out += last + 1;
        }
    }
}

td_status td_cpu_nonzero(td_device *device, td_job *job, const td_routine_call *call)
{
    const td_cpu *cpu = td_cpu_of(device);
    const td_shape *shape = &call->inputs->layout.shape;
    nonzero_work work = {cpu->kernels, call->inputs->data, shape, td_shape_count(shape),
                         .out = call->outputs->data};
    int64_t tasks = td_ceil_div(work.count, TD_TASK_ELEMENTS);
    td_block scratch;
    TD_TRY(td_block_new(job->budget, (size_t)tasks * sizeof(int64_t), &scratch, &job->error));
    work.starts = scratch.data;

    td_status status = td_pool_run(cpu->pool, job, tasks, count_task, &work);
    for (int64_t task = 0, start = 0; status == TD_OK && task < tasks; task++) {
        int64_t trues = work.starts[task];
        work.starts[task] = start;
        start += trues;
    }
    if (status == TD_OK)
        status = td_pool_run(cpu->pool, job, tasks, write_task, &work);
    td_block_free(&scratch);
    return status;
}
