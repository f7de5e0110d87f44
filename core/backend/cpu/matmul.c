/*
 * Products and distances, in tiles that follow from the shape alone.
 *
 * An operand's tile is used in place if it can be, and is otherwise converted into the thread's
 * scratch memory. So no operand is ever widened whole. Tiles with several rows on each side go to
 * OpenBLAS; vectors and integers go to our own dot products.
 */
#include "core/backend/cpu/interpreter.h"
#include "core/backend/distance.h"

#include <fenv.h>
#include <limits.h>
#include <string.h>

enum {
    DEEPEST_TILE = 2048,
    WIDEST_TILE = 1024,
    FEWEST_TILES = 8,          /* if the work is worth that many */
    LEAST_TILE_WORK = 1 << 21, /* in multiplications */
    MOST_GEMM_WORK = 1 << 30,  /* float32 multiplications between checks of the deadline */
    MOST_DOT_WORK = 1 << 24,
    VECTOR_TILE = 1 << 16,       /* elements: few enough to stay cached once converted */
    LARGEST_SMALL_GEMM = 1 << 20 /* up to here OpenBLAS's method may depend on the layout */
};

typedef struct matmul_work {
    const td_cpu *cpu;
    const td_job *job;
    const td_matmul *matmul;
    bool distance;
    int64_t m, n, k;
    int64_t tile_m, tile_n, tile_k;
    int64_t tiles_down, tiles_across;
    int64_t batches, batches_in_task;
    char *scratch;
    int64_t thread_elements;
} matmul_work;

/* One thread's scratch memory. */
typedef struct workspace {
    void *left;
    void *right;
    void *dots; /* these two only for distances */
    void *norms;
} workspace;

static td_matrix transposed(td_matrix matrix)
{
    return (td_matrix){matrix.data,
                       matrix.dtype,
                       {matrix.extent.columns, matrix.extent.rows},
                       {matrix.steps.column, matrix.steps.row}};
}

static const void *row_of(const td_matrix *matrix, int64_t row)
{
    return td_element_at(matrix->data, matrix->dtype, row * matrix->steps.row);
}

static td_matrix tile_of(const td_view *view, int64_t batch, int64_t row, int64_t column,
                         td_extent most)
{
    const td_layout *layout = &view->layout;
    int last = layout->shape.rank - 1;
    td_extent whole = {layout->shape.dims[last - 1], layout->shape.dims[last]};
    int64_t offset = td_layout_locate(layout, (batch * whole.rows + row) * whole.columns + column);
    return (td_matrix){
        td_element_at(view->data, view->dtype, offset),
        view->dtype,
        {td_min(most.rows, whole.rows - row), td_min(most.columns, whole.columns - column)},
        {layout->strides[last - 1], layout->strides[last]}};
}

/* Returns the matrix with contiguous rows of the work's dtype, packed into `buffer` if need be. */
static td_matrix as_row_major(const matmul_work *work, td_matrix matrix, void *buffer)
{
    td_dtype dtype = work->matmul->dtype;
    if (matrix.dtype == dtype && td_blas_takes_rows(&matrix))
        return matrix;

    const td_kernels *kernels = &work->cpu->kernels;
    td_matrix packed = {buffer, dtype, matrix.extent, {matrix.extent.columns, 1}};
    if (matrix.dtype == dtype) {
        kernels->move[dtype].copy(buffer, packed.steps, matrix.data, matrix.steps, matrix.extent);
        return packed;
    }
    uint64_t staged[DEEPEST_TILE];
    for (int64_t row = 0; row < matrix.extent.rows; row++) {
        const void *from = row_of(&matrix, row);
        if (matrix.steps.column != 1) {
            kernels->move[matrix.dtype].copy(staged, packed.steps, from, matrix.steps,
                                             (td_extent){1, matrix.extent.columns});
            from = staged;
        }
        kernels->cast[matrix.dtype][dtype]((void *)row_of(&packed, row), from, NULL, NULL,
                                           matrix.extent.columns);
    }
    return packed;
}

static bool is_column_major(const td_matrix *matrix)
{
    return matrix->steps.row == 1 && matrix->steps.column != 1 && matrix->extent.rows > 1;
}

static td_matrix as_either_major(const matmul_work *work, td_matrix matrix, void *buffer)
{
    return is_column_major(&matrix) ? transposed(as_row_major(work, transposed(matrix), buffer))
                                    : as_row_major(work, matrix, buffer);
}

static void *out_row(const matmul_work *work, void *out, int64_t row)
{
    return td_element_at(out, work->matmul->dtype, row * work->n);
}

static bool uses_gemm(const matmul_work *work)
{
    return work->matmul->dtype != TD_INT64 && work->m > 1 && work->n > 1 && work->n <= INT_MAX;
}

/* The three ways to add a tile's contribution to `out`. */

static void add_by_vectors(const matmul_work *work, td_matrix left, td_matrix right,
                           const workspace *buffers, void *out)
{
    /* With one column of results, the right operand is the vector. */
    bool swapped = work->n == 1;
    td_matrix vectors =
        as_row_major(work, swapped ? right : left, swapped ? buffers->right : buffers->left);
    td_matrix matrix = (work->distance ? as_row_major : as_either_major)(
        work, swapped ? left : right, swapped ? buffers->left : buffers->right);
    const td_dot_kernels *dot = &work->cpu->kernels.dot[work->matmul->dtype];
    for (int64_t i = 0; i < vectors.extent.rows; i++) {
        void *sums = out_row(work, out, i);
        if (matrix.steps.column != 1)
            dot->columns(sums, matrix.data, matrix.steps.column, transposed(matrix).extent,
                         row_of(&vectors, i));
        else
            (work->distance ? dot->distances : dot->rows)(sums, matrix.data, matrix.steps.row,
                                                          matrix.extent, row_of(&vectors, i));
    }
}

static void add_products(const matmul_work *work, td_matrix left, td_matrix right,
                         const workspace *buffers, void *out, bool first)
{
    bool is_small =
        left.extent.rows * right.extent.rows * left.extent.columns <= LARGEST_SMALL_GEMM;
    left = (is_small ? as_row_major : as_either_major)(work, left, buffers->left);
    right = (is_small ? as_row_major : as_either_major)(work, right, buffers->right);
    td_blas_multiply(&left, &right, out, work->n, !first);
}

static void add_distances(const matmul_work *work, td_matrix left, td_matrix right,
                          const workspace *buffers, void *out)
{
    td_dtype dtype = work->matmul->dtype;
    const td_dot_kernels *dot = &work->cpu->kernels.dot[dtype];
    left = as_row_major(work, left, buffers->left);
    right = as_row_major(work, right, buffers->right);
    int64_t count = right.extent.rows;
    td_blas_multiply(&left, &right, buffers->dots, count, false);

    memset(buffers->norms, 0, (size_t)(count * td_dtype_size(dtype)));
    for (int64_t j = 0; j < count; j++)
        dot->rows(td_element_at(buffers->norms, dtype, j), row_of(&right, j), 0,
                  (td_extent){1, right.extent.columns}, row_of(&right, j));
    for (int64_t i = 0; i < left.extent.rows; i++)
        dot->distances_from_dots(out_row(work, out, i), right.data, right.steps.row, right.extent,
                                 row_of(&left, i), td_element_at(buffers->dots, dtype, i * count),
                                 buffers->norms);
}

static double scaled_distance(const matmul_work *work, int64_t number)
{
    td_strided_row left, right;
    td_rows_of_pair(work->matmul, number, &left, &right);
    td_squares sums = {0};
    for (int64_t at = 0; at < work->k; at += TD_TASK_ELEMENTS) {
        if (at > 0 && td_job_should_stop(work->job))
            break;
        sums = td_add_squares(sums, left, right, at, td_min(at + TD_TASK_ELEMENTS, work->k));
    }
    return td_distance_from(sums, work->k, work->matmul->form);
}

/* Turns results [first, end) from sums of squares into distances, recomputing unreliable ones. */
static void finish_distances(const matmul_work *work, int64_t first, int64_t end, double least)
{
    const td_kernels *kernels = &work->cpu->kernels;
    const td_matmul *matmul = work->matmul;
    td_dtype dtype = matmul->dtype;
    for (int64_t at = first; at < end; at++) {
        at += kernels->dot[dtype].finish_distances(td_element_at(matmul->out, dtype, at), end - at,
                                                   least, matmul->form);
        if (at == end || td_job_should_stop(work->job))
            return;
        double distance = scaled_distance(work, at);
        kernels->cast[TD_FLOAT64][dtype](td_element_at(matmul->out, dtype, at), &distance, NULL,
                                         NULL, 1);
    }
}

static void compute_tile(const matmul_work *work, int64_t batch, int64_t row, int64_t column,
                         const workspace *buffers)
{
    const td_matmul *matmul = work->matmul;
    int64_t first = (batch * work->m + row) * work->n + column;
    int64_t width = td_min(work->tile_n, work->n - column);
    void *out = td_element_at(matmul->out, matmul->dtype, first);
    size_t row_bytes = (size_t)(width * td_dtype_size(matmul->dtype));
    int64_t rows = work->distance || !uses_gemm(work) ? td_min(work->tile_m, work->m - row) : 0;
    int64_t at_once = work->tile_n == work->n ? rows : 1;
    for (int64_t i = 0; i < rows; i += at_once)
        memset(out_row(work, out, i), 0, row_bytes * (size_t)at_once);

    if (work->distance)
        td_clear_exceptions(FE_UNDERFLOW);
    for (int64_t depth = 0; depth < work->k; depth += work->tile_k) {
        if (depth > 0 && td_job_should_stop(work->job))
            return;
        td_matrix left =
            tile_of(&matmul->left, batch, row, depth, (td_extent){work->tile_m, work->tile_k});
        td_matrix right =
            tile_of(&matmul->right, batch, column, depth, (td_extent){work->tile_n, work->tile_k});
        if (!uses_gemm(work))
            add_by_vectors(work, left, right, buffers, out);
        else if (work->distance)
            add_distances(work, left, right, buffers, out);
        else
            add_products(work, left, right, buffers, out, depth == 0);
    }

    /* Unless the processor saw an underflow, even a sum of 0 is reliable. */
    bool underflowed = work->distance && fetestexcept(FE_UNDERFLOW);
    double least = underflowed ? td_least_reliable_sum(matmul->dtype, work->k) : 0;
    for (int64_t i = 0; work->distance && i < rows; i += at_once)
        finish_distances(work, first + i * work->n, first + i * work->n + width * at_once, least);
}

static void matmul_task(void *context, int64_t number, int thread_index)
{
    const matmul_work *work = context;
    td_dtype dtype = work->matmul->dtype;
    workspace buffers = {
        .left = td_element_at(work->scratch, dtype, thread_index * work->thread_elements)};
    buffers.right = td_element_at(buffers.left, dtype, work->tile_m * work->tile_k);
    buffers.norms = td_element_at(buffers.right, dtype, work->tile_n * work->tile_k);
    buffers.dots = td_element_at(buffers.norms, dtype, work->tile_n);

    int64_t tiles = work->tiles_down * work->tiles_across;
    int64_t first = number / tiles * work->batches_in_task;
    for (int64_t batch = first; batch < td_min(first + work->batches_in_task, work->batches);
         batch++)
        compute_tile(work, batch, number % tiles / work->tiles_across * work->tile_m,
                     number % work->tiles_across * work->tile_n, &buffers);
}

/* The size of the equal pieces, at most `most`, that `size` splits into; rounded up to `grain`. */
static int64_t even_piece(int64_t size, int64_t most, int64_t grain)
{
    return td_min(size, td_ceil_div(td_ceil_div(size, td_ceil_div(size, most)), grain) * grain);
}

static void choose_tiles(matmul_work *work)
{
    work->tile_k = td_min(work->k, DEEPEST_TILE);
    int64_t widest = uses_gemm(work)
                         ? WIDEST_TILE
                         : td_max(128, td_min(VECTOR_TILE / work->tile_k, DEEPEST_TILE));

    /* Only dot products of contiguous rows are as fast in tiles of any width. */
    const td_layout *matrix =
        work->n == 1 ? &work->matmul->left.layout : &work->matmul->right.layout;
    int64_t grain = !uses_gemm(work) && matrix->strides[matrix->shape.rank - 1] == 1 ? 1 : 16;
    work->tile_m = even_piece(work->m, widest, grain);
    work->tile_n = even_piece(work->n, widest, grain);
    int64_t most_work = MOST_GEMM_WORK / (td_dtype_size(work->matmul->dtype) / 4);
    if (!uses_gemm(work))
        most_work = MOST_DOT_WORK;
    else if (work->distance) /* close pairs of rows are recomputed one by one */
        most_work /= 8;
    for (;;) {
        work->tiles_down = td_ceil_div(work->m, work->tile_m);
        work->tiles_across = td_ceil_div(work->n, work->tile_n);
        int64_t area = work->tile_m * work->tile_n;
        bool too_few = work->batches * work->tiles_down * work->tiles_across < FEWEST_TILES &&
                       work->k >= 2 * LEAST_TILE_WORK / area;
        int64_t *longer = work->tile_m > work->tile_n ? &work->tile_m : &work->tile_n;
        if (*longer < 4 * grain || (!too_few && area * work->tile_k <= most_work))
            break;
        *longer = even_piece(*longer, *longer / 2 + 1, grain);
    }
    work->batches_in_task = td_max(TD_TASK_ELEMENTS / (work->tile_m * work->tile_n) / work->k, 1);
}

static td_status run_matmul(td_device *device, td_job *job, const td_matmul *matmul, bool distance)
{
    const td_cpu *cpu = td_cpu_of(device);
    const td_shape *left = &matmul->left.layout.shape;
    int last = left->rank - 1;
    matmul_work work = {cpu,
                        job,
                        matmul,
                        distance,
                        .m = left->dims[last - 1],
                        .n = matmul->right.layout.shape.dims[last - 1],
                        .k = left->dims[last],
                        .batches = td_shape_span(left, 0, last - 1)};
    choose_tiles(&work);
    int64_t tasks =
        td_ceil_div(work.batches, work.batches_in_task) * work.tiles_down * work.tiles_across;

    work.thread_elements = (work.tile_m + work.tile_n) * work.tile_k + work.tile_n +
                           (distance ? work.tile_m * work.tile_n : 0);
    int64_t bytes =
        work.thread_elements * td_pool_threads_for(cpu->pool, tasks) * td_dtype_size(matmul->dtype);
    td_block scratch;
    TD_TRY(td_block_new(job->budget, (size_t)bytes, &scratch, &job->error));
    work.scratch = scratch.data;
    td_status status = td_pool_run(cpu->pool, job, tasks, matmul_task, &work);
    td_block_free(&scratch);
    return status == TD_OK ? td_job_check(job) : status;
}

td_status td_cpu_product(td_device *device, td_job *job, const td_routine_call *call)
{
    td_matmul matmul = td_matmul_of(call);
    return run_matmul(device, job, &matmul, false);
}

td_status td_cpu_distance(td_device *device, td_job *job, const td_routine_call *call)
{
    td_matmul matmul = td_matmul_of(call);
    return run_matmul(device, job, &matmul, true);
}
