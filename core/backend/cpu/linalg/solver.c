/* The routine TD_ROUTINE_LINALG. A task takes some whole matrices, and may get help with each. */
#include "core/backend/cpu/linalg/solver.h"

#include <float.h>
#include <stdatomic.h>
#include <string.h>

enum { WORK_OF_A_TASK = 1 << 17, WORK_OF_A_MATRIX = 1 << 11 };

/* Memory. Every matrix of a batch takes the same blocks in the same order, so they are kept. */

void *td_take(td_solver *self, int64_t count, size_t size)
{
    td_job *job = self->caller.job;
    td_block *block = &self->blocks[self->blocks_taken++];
    if (!block->data &&
        td_block_new(job->budget, (size_t)td_max(count, 1) * size, block, &job->error) != TD_OK)
        longjmp(self->caller.escape, true);
    return block->data;
}

/* Columns that lie a high power of two apart would crowd into a few cache sets. */
td_columns td_take_columns(td_solver *self, int rows, int columns)
{
    int size = (int)td_dtype_size(self->dtype), in_line = TD_ALIGNMENT / size;
    int step =
        rows < 8 * in_line ? (int)td_max(rows, 1) : ((int)td_ceil_div(rows, in_line) | 1) * in_line;
    return (td_columns){td_take(self, (int64_t)step * columns, (size_t)size), rows, columns, step};
}

bool td_needs_call(td_solver *self, td_workspace *work)
{
    int *known = &self->work_sizes[self->blocks_taken];
    if (work->size > 0)
        return false;
    if (work->size == 0 && *known == 0) {
        *work = (td_workspace){&work->answer, -1};
        return true;
    }
    if (work->size < 0) /* a float32 answer may have been rounded down */
        *known = (int)(td_get(self, &work->answer, 0) * (1 + 2 * FLT_EPSILON)) + 1;
    work->size = *known;
    work->data = td_take(self, work->size, (size_t)td_dtype_size(self->dtype));
    return true;
}

/* Operands and results. */

td_matrix td_operand_of(const td_solver *self, int input)
{
    return td_matrix_at(&self->call->inputs[input], self->number);
}

void *td_result_of(const td_solver *self, int output)
{
    const td_view *all = &self->call->outputs[output];
    int64_t count = all->layout.shape.dims[0] / self->batch_count;
    return count > 0 ? td_element_at(all->data, all->dtype, self->number * count) : NULL;
}

td_columns td_transposed_result(const td_solver *self, int output, int rows, int columns)
{
    return (td_columns){td_result_of(self, output), columns, rows, (int)td_max(columns, 1)};
}

td_matrix td_as_matrix(const td_solver *self, td_columns columns)
{
    return (td_matrix){
        columns.data, self->dtype, {columns.rows, columns.columns}, {1, columns.step}};
}

enum { COPIED_ROWS = 256, COPIED_COLUMNS = 128 };

typedef struct matrix_copy {
    const td_solver *solver;
    td_columns to;
    td_matrix from;
} matrix_copy;

/* A tile at a time, since one of the two may be transposed. */
static void copy_task(void *context, int64_t number, int thread_index)
{
    (void)thread_index;
    const matrix_copy *copy = context;
    int64_t down = td_ceil_div(copy->from.extent.rows, COPIED_ROWS);
    int64_t row = number % down * COPIED_ROWS, column = number / down * COPIED_COLUMNS;
    td_matrix tile = td_transposed(
        td_submatrix(copy->from, row, column, (td_extent){COPIED_ROWS, COPIED_COLUMNS}));
    copy->solver->cpu->kernels->move[tile.dtype].copy(td_at(copy->solver, copy->to, row, column),
                                                      (td_steps){copy->to.step, 1}, tile.data,
                                                      tile.steps, tile.extent);
}

void td_copy_into(td_solver *self, td_columns to, td_matrix from)
{
    matrix_copy copy = {self, to, from};
    int64_t tasks = td_ceil_div(from.extent.rows, COPIED_ROWS) *
                    td_ceil_div(from.extent.columns, COPIED_COLUMNS);
    if (from.extent.rows * from.extent.columns >= TD_TASK_ELEMENTS) {
        td_run_for_lapack(tasks, copy_task, &copy);
        return;
    }
    for (int64_t task = 0; task < tasks; task++)
        copy_task(&copy, task, 0);
}

td_columns td_take_copy(td_solver *self, td_matrix from)
{
    td_columns copy = td_take_columns(self, (int)from.extent.rows, (int)from.extent.columns);
    td_copy_into(self, copy, from);
    return copy;
}

void td_set_result(td_solver *self, int output, td_columns from)
{
    td_copy_into(self, td_transposed_result(self, output, from.rows, from.columns),
                 td_transposed(td_as_matrix(self, from)));
}

/* Elements. */

void td_negate(const td_solver *self, void *elements, int64_t count, int64_t step)
{
    for (int64_t i = 0; i < count; i++)
        td_put(self, elements, i * step, 0 - td_get(self, elements, i * step)); /* 0 stays +0 */
}

void td_clear(const td_solver *self, td_columns matrix)
{
    for (int column = 0; column < matrix.columns; column++)
        memset(td_at(self, matrix, 0, column), 0,
               (size_t)(matrix.rows * td_dtype_size(self->dtype)));
}

void td_clear_below_diagonal(const td_solver *self, td_columns matrix)
{
    for (int i = 0; i < td_min(matrix.columns, matrix.rows - 1); i++)
        td_clear(self, td_block_of(self, matrix, i + 1, i, matrix.rows - i - 1, 1));
}

void td_substitute(td_solver *self, const char *uplo, const char *trans, const char *diag,
                   td_columns a, td_columns b)
{
    if (b.columns == 1)
        self->lapack->trsv(uplo, trans, diag, &b.rows, a.data, &a.step, b.data, &(int){1});
    else
        self->lapack->trsm("L", uplo, trans, diag, &b.rows, &b.columns, TD_SCALAR(self, 1), a.data,
                           &a.step, b.data, &b.step);
}

/* The batch. */

typedef struct batch_thread {
    _Alignas(TD_ALIGNMENT) td_solver solver;
    td_job part;
    td_status status;
} batch_thread;

typedef struct batch_work {
    batch_thread *threads;
    td_solver_method *method;
    int output_count;
    bool is_small;
    bool *failures;
    int64_t in_task;
    td_blas_permit permit;
    atomic_bool has_error;
} batch_work;

static bool is_small(const td_solver *self)
{
    enum { FEWEST = 8, LONGEST = 4 * TD_LARGEST_SMALL_MATRIX };
    td_linalg_method method = self->options.method;
    if (method == TD_LINALG_EIG || (method == TD_LINALG_LSTSQ && self->m < self->n) ||
        (self->options.is_full && self->m != self->n))
        return false;
    return self->batch_count >= FEWEST && td_min(self->m, self->n) <= TD_LARGEST_SMALL_MATRIX &&
           td_max(td_max(self->m, self->n), self->r) <= LONGEST;
}

/* Returns a bit for each matrix, from `self->number` on, that needs no LAPACK. */
static unsigned solve_small(const batch_work *work, td_solver *self, int count)
{
    int64_t longer = td_max(self->m, self->n);
    int64_t vectors = longer * (2 * td_min(self->m, self->n) + td_max(longer, self->r) + 1);
    td_small_group group = {self->options, self->m,
                            self->n,       self->r,
                            count,         .workspace = td_take(self, vectors, TD_ALIGNMENT)};
    for (int input = 0; input < (self->r > 0 ? 2 : 1); input++) {
        group.steps[input] = td_operand_of(self, input).steps;
        for (int i = 0; i < count; i++)
            group.operands[input][i] =
                td_matrix_at(&self->call->inputs[input], self->number + i).data;
    }
    for (int output = 0; output < work->output_count; output++)
        group.results[output] = td_result_of(self, output);
    return self->cpu->kernels->solve_small[self->dtype](&group);
}

static td_status solve_some(const batch_work *work, td_solver *self, int64_t first, int64_t end)
{
    if (setjmp(self->caller.escape) != 0)
        return self->caller.job->error.code;
    for (self->number = first; self->number < end;) {
        int count = (int)td_min(TD_SMALL_GROUP, end - self->number);
        self->blocks_taken = 0;
        unsigned solved = work->is_small ? solve_small(work, self, count) : 0;
        for (int i = 0; i < count; i++, self->number++) {
            self->blocks_taken = work->is_small;
            work->failures[self->number] = !(solved >> i & 1) && !work->method(self);
        }
    }
    return TD_OK;
}

static void batch_task(void *context, int64_t number, int thread_index)
{
    batch_work *work = context;
    batch_thread *own = &work->threads[thread_index];
    td_solver *self = &own->solver;
    if (work->has_error || !td_blas_enter(work->permit, self->caller.job))
        return;
    int64_t first = number * work->in_task;
    td_current_blas_caller = &self->caller;
    own->status = solve_some(work, self, first, td_min(first + work->in_task, self->batch_count));
    td_current_blas_caller = NULL;
    td_blas_leave(work->permit);
    if (own->status != TD_OK)
        work->has_error = true;
}

static td_solver solver_for(const td_cpu *cpu, td_job *job, const td_routine_call *call)
{
    td_linalg_method method = call->options.linalg.method;
    const td_shape *shape = &call->inputs->layout.shape;
    td_extent extent = td_matrix_at(call->inputs, 0).extent;
    bool has_b =
        method == TD_LINALG_SOLVE || method == TD_LINALG_TRIANGULAR || method == TD_LINALG_LSTSQ;
    return (td_solver){cpu,
                       td_threaded_lapack_for(call->inputs->dtype),
                       call,
                       call->options.linalg,
                       call->inputs->dtype,
                       (int)extent.rows,
                       (int)extent.columns,
                       has_b ? (int)td_matrix_at(&call->inputs[1], 0).extent.columns : 0,
                       .caller = {cpu->pool, job},
                       .batch_count = td_shape_span(shape, 0, shape->rank - 2)};
}

td_status td_cpu_linalg(td_device *device, td_job *job, const td_routine_call *call)
{
    static const struct {
        td_solver_method *run;
        int output_count;
    } methods[] = {[TD_LINALG_SOLVE] = {td_solve, 1},
                   [TD_LINALG_TRIANGULAR] = {td_solve_triangular, 1},
                   [TD_LINALG_PIVOTS] = {td_find_pivots, 1},
                   [TD_LINALG_CHOLESKY] = {td_cholesky, 1},
                   [TD_LINALG_QR] = {td_qr, 2},
                   [TD_LINALG_LSTSQ] = {td_least_squares, 2},
                   [TD_LINALG_SVD] = {td_svd, 3},
                   [TD_LINALG_EIGH] = {td_eigh, 2},
                   [TD_LINALG_EIG] = {td_eig, 2}};
    const td_cpu *cpu = td_cpu_of(device);
    td_solver solver = solver_for(cpu, job, call);
    td_linalg_method method = solver.options.method;
    int outputs = methods[method].output_count;
    batch_work work = {NULL,
                       methods[method].run,
                       outputs,
                       is_small(&solver),
                       call->outputs[outputs].data,
                       .permit = job->nonblocking ? TD_PERMIT_BRIEF : TD_PERMIT_LAPACK};
    int64_t each = (int64_t)solver.m * solver.n * (td_min(solver.m, solver.n) + solver.r);
    work.in_task = work.is_small
                       ? td_ceil_div(WORK_OF_A_TASK / TD_SMALL_GROUP, each) * TD_SMALL_GROUP
                       : td_ceil_div(WORK_OF_A_TASK, WORK_OF_A_MATRIX + each);
    int64_t tasks = td_ceil_div(solver.batch_count, work.in_task);
    int threads = td_pool_threads_for(cpu->pool, tasks);
    td_block memory;
    TD_TRY(td_block_new(job->budget, (size_t)threads * sizeof *work.threads, &memory, &job->error));
    work.threads = memory.data;
    for (int i = 0; i < threads; i++) {
        work.threads[i] = (batch_thread){solver};
        td_job_init_part(&work.threads[i].part, job);
        work.threads[i].solver.caller.job = i == 0 ? job : &work.threads[i].part;
    }

    td_status status = td_pool_run(cpu->pool, job, tasks, batch_task, &work);
    for (batch_thread *each_thread = work.threads; each_thread < work.threads + threads;
         each_thread++) {
        if (status == TD_OK && (status = each_thread->status) != TD_OK)
            job->error = each_thread->solver.caller.job->error;
        for (int i = 0; i < TD_MOST_SOLVER_BLOCKS; i++)
            td_block_free(&each_thread->solver.blocks[i]);
    }
    td_block_free(&memory);
    return status == TD_OK ? td_job_check(job) : status;
}
