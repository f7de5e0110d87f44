/*
 * Products and distances, cut into tiles for the pool.
 *
 * An operand's tile is used in place if it can be, and is otherwise converted into the thread's
 * scratch memory. So no operand is ever widened whole. tiling.h has the three methods. The tiles
 * change the bits only of OpenBLAS's, so there they follow from the shape alone.
 */
#include "core/backend/cpu/matmul.h"

#include "core/backend/distance.h"

#include <stdlib.h>
#include <string.h>

enum {
    WIDEST_TILE = 1024,
    TILES_FOR_BLAS = 8,        /* at least, and so are four for each thread with other methods */
    LEAST_TILE_WORK = 1 << 19, /* in multiplications */
    MOST_GEMM_WORK = 1 << 30,  /* float32 multiplications between checks of the deadline */
    MOST_DOT_WORK = 1 << 22,
    CACHED_ELEMENTS = TD_CACHED_BYTES / 4,
    CONVERTED_ROWS = 96, /* at once, by panels */
};

typedef struct matmul_work {
    const td_kernels *kernels;
    const td_job *job;
    const td_cpu_matmul *matmul;
    td_dtype dtype;
    td_product_shape whole;

    /* The operands have changed places, so tiles are results transposed. */
    bool is_swapped;
    const td_view *left, *right;
    int64_t m, n;

    int64_t tile_m, tile_n, tile_k;
    int64_t tiles_down, tiles_across;
    int64_t batches_in_task;

    /* The elements of each part of a thread's scratch memory. */
    int64_t left_room, right_room, out_room;
    char *scratch;
} matmul_work;

/* One depth of a tile, and the scratch memory for its operands. */
typedef struct matmul_step {
    td_matrix left, right;
    void *left_room, *right_room;
    const void *panels; /* or NULL */
    void *out;
    int64_t out_step;
    bool accumulates;
    int64_t diagonal; /* as in td_gemm_block */
} matmul_step;

/* By vectors, which are the left operand's rows. */

static bool has_dot_kernels(const matmul_work *work, const td_matrix *matrix)
{
    const td_dot_kernels *dot = &work->kernels->dot[matrix->dtype];
    return dot->rows && dot->dtype == work->dtype &&
           (matrix->steps.column == 1 || (!work->matmul->is_distance && matrix->steps.row == 1));
}

static td_matrix as_row_major(const matmul_work *work, td_matrix matrix, void *room)
{
    bool is_ready = matrix.dtype == work->dtype && matrix.steps.column == 1;
    return is_ready ? matrix : td_copy_matrix(work->kernels, matrix, work->dtype, room);
}

static td_matrix converted(const matmul_work *work, td_matrix matrix, void *room)
{
    if (!td_is_column_major(&matrix) || work->matmul->is_distance)
        return td_copy_matrix(work->kernels, matrix, work->dtype, room);
    return td_transposed(td_copy_matrix(work->kernels, td_transposed(matrix), work->dtype, room));
}

static void add_by_vectors(const matmul_work *work, const matmul_step *step)
{
    td_matrix vectors = as_row_major(work, step->left, step->left_room);
    td_matrix matrix = has_dot_kernels(work, &step->right)
                           ? step->right
                           : converted(work, step->right, step->right_room);
    const td_dot_kernels *dot = &work->kernels->dot[matrix.dtype];
    for (int64_t i = 0; i < vectors.extent.rows; i++) {
        void *sums = td_element_at(step->out, work->dtype, i * step->out_step);
        const void *vector = td_element_at(vectors.data, work->dtype, i * vectors.steps.row);
        if (!step->accumulates)
            memset(sums, 0, (size_t)(matrix.extent.rows * td_dtype_size(work->dtype)));
        if (matrix.steps.column != 1)
            dot->columns(sums, matrix.data, matrix.steps.column, td_transposed(matrix).extent,
                         vector);
        else
            (work->matmul->is_distance ? dot->distances : dot->rows)(
                sums, matrix.data, matrix.steps.row, matrix.extent, vector);
    }
}

/* By panels, which are packed from the right operand. */

/* Columns that lie a high power of two apart would crowd into a few cache sets. */
static bool streams_in_place(const matmul_work *work, const td_matrix *matrix)
{
    int64_t step = matrix->steps.column * td_dtype_size(work->dtype);
    return matrix->dtype == work->dtype && (step == 0 || step % 512 != 0) && llabs(step) <= 8192;
}

static void add_by_panels(const matmul_work *work, const matmul_step *step)
{
    td_gemm_block block = {.out_step = step->out_step,
                           .panels = step->panels ? step->panels : step->right_room,
                           .panel_depth = step->panels ? work->whole.k : step->right.extent.columns,
                           .columns = step->right.extent.rows,
                           .is_distance = work->matmul->is_distance,
                           .accumulates = step->accumulates};
    if (!step->panels)
        td_pack_matrix(work->kernels, step->right, work->dtype, step->right_room);
    bool in_place = streams_in_place(work, &step->left);
    td_extent at_once = {in_place ? work->tile_m : CONVERTED_ROWS, work->tile_k};
    for (int64_t row = 0; row < step->left.extent.rows; row += at_once.rows) {
        block.rows = td_submatrix(step->left, row, 0, at_once);
        if (!in_place)
            block.rows = td_copy_matrix(work->kernels, block.rows, work->dtype, step->left_room);
        block.diagonal = step->diagonal + row;
        block.out = td_element_at(step->out, work->dtype, row * step->out_step);
        work->kernels->gemm[work->dtype].multiply(&block);
    }
}

/* By OpenBLAS. */

static bool suits_blas(const matmul_work *work, td_matrix matrix)
{
    td_matrix transposed = td_transposed(matrix);
    return matrix.dtype == work->dtype &&
           (td_blas_takes_rows(&matrix) || td_blas_takes_rows(&transposed));
}

static void add_by_blas(const matmul_work *work, const matmul_step *step)
{
    td_matrix left = step->left, right = step->right;
    if (work->left_room > 0)
        left = converted(work, left, step->left_room);
    if (work->right_room > 0)
        right = converted(work, right, step->right_room);
    td_blas_multiply(&left, &right, step->out, step->out_step, step->accumulates);
}

/* Distances. */

static double scaled_distance(const matmul_work *work, int64_t number)
{
    const td_matmul *call = &work->matmul->call;
    td_strided_row left, right;
    td_rows_of_pair(call, number, &left, &right);
    td_squares sums = {0};
    for (int64_t at = 0; at < work->whole.k; at += TD_TASK_ELEMENTS) {
        if (at > 0 && td_job_should_stop(work->job))
            break;
        sums = td_add_squares(sums, left, right, at, td_min(at + TD_TASK_ELEMENTS, work->whole.k));
    }
    return td_distance_from(sums, work->whole.k, call->form);
}

/* Turns sums of squares, from result `first` on, into distances, recomputing unreliable ones. */
static void finish_distances(const matmul_work *work, void *sums, int64_t first, int64_t count,
                             bool underflowed)
{
    td_dtype dtype = work->dtype;
    double least = td_least_reliable_sum(dtype, work->whole.k);
    for (int64_t at = 0; at < count; at++) {
        at += work->kernels->gemm[dtype].finish_distances(td_element_at(sums, dtype, at),
                                                          count - at, least, underflowed,
                                                          work->matmul->call.form);
        if (at == count || td_job_should_stop(work->job))
            return;
        double distance = scaled_distance(work, first + at);
        work->kernels->cast[TD_FLOAT64][dtype](td_element_at(sums, dtype, at), &distance, NULL,
                                               NULL, 1);
    }
}

/* Tiles. */

static void sum_tile(const matmul_work *work, int64_t batch, int64_t row, int64_t column,
                     matmul_step *step)
{
    static void (*const methods[])(const matmul_work *,
                                   const matmul_step *) = {[TD_BY_VECTORS] = add_by_vectors,
                                                           [TD_BY_PANELS] = add_by_panels,
                                                           [TD_BY_BLAS] = add_by_blas};
    const td_cpu_matmul *matmul = work->matmul;
    td_matrix left = td_matrix_at(work->left, batch), right = td_matrix_at(work->right, batch);
    for (int64_t depth = 0; depth < work->whole.k; depth += work->tile_k) {
        if (depth > 0 && td_job_should_stop(work->job))
            return;
        step->left = td_submatrix(left, row, depth, (td_extent){work->tile_m, work->tile_k});
        step->right = td_submatrix(right, column, depth, (td_extent){work->tile_n, work->tile_k});
        step->accumulates = depth > 0;
        if (matmul->panels)
            step->panels = td_element_at(matmul->panels, work->dtype,
                                         batch * matmul->panels_step + column * work->whole.k +
                                             depth * work->kernels->gemm[work->dtype].panel_width);
        methods[matmul->method](work, step);
    }
}

static void compute_tile(const matmul_work *work, int64_t batch, int64_t row, int64_t column,
                         char *scratch)
{
    const td_cpu_matmul *matmul = work->matmul;
    td_dtype dtype = work->dtype;
    td_extent own = {td_min(work->tile_m, work->m - row), td_min(work->tile_n, work->n - column)};
    td_extent extent = work->is_swapped ? (td_extent){own.columns, own.rows} : own;
    int64_t top = batch * work->whole.m + (work->is_swapped ? column : row);
    int64_t side = work->is_swapped ? row : column;
    void *out = td_element_at(matmul->call.out, dtype, top * matmul->out_step + side);

    matmul_step step = {.left_room = scratch,
                        .right_room = td_element_at(scratch, dtype, work->left_room),
                        .out = out,
                        .out_step = matmul->out_step,
                        .diagonal =
                            matmul->is_upper_only && !work->is_swapped ? row - column : -work->m};
    if (work->out_room > 0) {
        step.out = td_element_at(step.right_room, dtype, work->right_room);
        step.out_step = own.columns;
    }
    if (matmul->is_distance)
        td_clear_exceptions(FE_UNDERFLOW);
    sum_tile(work, batch, row, column, &step);
    if (work->out_room > 0)
        work->kernels->move[dtype].copy(out, (td_steps){matmul->out_step, 1}, step.out,
                                        (td_steps){1, own.columns}, extent);
    if (!matmul->is_distance)
        return;

    /* Unless the processor saw an underflow, a sum of 0 is reliable. */
    bool underflowed = fetestexcept(FE_UNDERFLOW);
    int64_t at_once = extent.columns == matmul->out_step ? extent.rows : 1;
    for (int64_t i = 0; i < extent.rows; i += at_once)
        finish_distances(work, td_element_at(out, dtype, i * matmul->out_step),
                         (top + i) * work->whole.n + side, at_once * extent.columns, underflowed);
}

static int64_t room_of_thread(const matmul_work *work)
{
    int64_t bytes =
        (work->left_room + work->right_room + work->out_room) * td_dtype_size(work->dtype);
    return td_ceil_div(bytes, TD_ALIGNMENT) * TD_ALIGNMENT;
}

static void matmul_task(void *context, int64_t number, int thread_index)
{
    const matmul_work *work = context;
    char *scratch = work->scratch + thread_index * room_of_thread(work);
    int64_t tiles = work->tiles_down * work->tiles_across;
    int64_t row = number % tiles / work->tiles_across * work->tile_m;
    int64_t column = number % work->tiles_across * work->tile_n;
    if (work->matmul->is_upper_only && !work->is_swapped && row >= column + work->tile_n)
        return;
    int64_t first = number / tiles * work->batches_in_task;
    int64_t end = td_min(first + work->batches_in_task, work->whole.batches);
    for (int64_t batch = first; batch < end; batch++)
        compute_tile(work, batch, row, column, scratch);
}

/* Choosing tiles. */

/* Transposing an element takes as long as ten multiplications, and so does one of padding. */
static bool is_faster_swapped(const matmul_work *work)
{
    td_product_shape whole = work->whole;
    if (work->matmul->method != TD_BY_PANELS || work->matmul->panels)
        return work->matmul->method == TD_BY_VECTORS && whole.n < whole.m;
    int64_t lanes = work->kernels->gemm[work->dtype].panel_width / 2;
    double m = (double)whole.m, n = (double)whole.n, k = (double)whole.k;
    double plain = 10 * n * k + m * (double)(td_ceil_div(whole.n, lanes) * lanes) * k;
    double swapped = 10 * m * (k + n) + n * (double)(td_ceil_div(whole.m, lanes) * lanes) * k;
    td_matrix right = td_matrix_at(&work->matmul->call.right, 0);
    return swapped < plain && !td_is_column_major(&right);
}

/* The size of the equal pieces, at most `most`, that `size` splits into; rounded up to `grain`. */
static int64_t even_piece(int64_t size, int64_t most, int64_t grain)
{
    return td_min(size, td_ceil_div(td_ceil_div(size, td_ceil_div(size, most)), grain) * grain);
}

/* Halves the longer side until there are enough tiles, and each is brief enough. */
static void split_tiles(matmul_work *work, int64_t fewest, int64_t most_work, int64_t grain)
{
    for (;;) {
        work->tiles_down = td_ceil_div(work->m, work->tile_m);
        work->tiles_across = td_ceil_div(work->n, work->tile_n);
        int64_t area = work->tile_m * work->tile_n;

        /* Reading an element from memory takes as long as eight multiplications. */
        int64_t weight = area + 8 * (work->tile_m + work->tile_n);
        bool too_few = work->whole.batches * work->tiles_down * work->tiles_across < fewest &&
                       work->whole.k >= 2 * LEAST_TILE_WORK / weight;
        int64_t *longer = work->tile_m > work->tile_n ? &work->tile_m : &work->tile_n;
        if (*longer < 2 * grain || (!too_few && area * work->tile_k <= most_work))
            break;
        *longer = even_piece(*longer, *longer / 2 + 1, grain);
    }
    work->batches_in_task =
        td_max(TD_TASK_ELEMENTS / (work->tile_m * work->tile_n) / work->whole.k, 1);
}

static void tile_for_vectors(matmul_work *work, int64_t fewest)
{
    td_matrix left = td_matrix_at(work->left, 0), right = td_matrix_at(work->right, 0);
    bool in_place = has_dot_kernels(work, &right);
    work->tile_k = td_min(work->whole.k, TD_DEEPEST_TILE);
    int64_t cached = td_min(td_max(CACHED_ELEMENTS / work->tile_k, 128), TD_DEEPEST_TILE);
    int64_t grain = right.steps.column == 1 ? TD_STREAMS : TD_PANEL_GRAIN;
    work->tile_m = even_piece(work->m, cached, 1);
    work->tile_n =
        even_piece(work->n, in_place && work->m == 1 ? CACHED_ELEMENTS / 4 : cached, grain);
    split_tiles(work, fewest, MOST_DOT_WORK, grain);
    bool is_ready = left.dtype == work->dtype && left.steps.column == 1;
    work->left_room = is_ready ? 0 : work->tile_m * work->tile_k;
    work->right_room = in_place ? 0 : work->tile_n * work->tile_k;
}

static void tile_for_panels(matmul_work *work, int64_t fewest)
{
    td_matrix left = td_matrix_at(work->left, 0);
    bool in_place = streams_in_place(work, &left);
    bool is_packed = work->matmul->panels;
    work->tile_m = even_piece(work->m, WIDEST_TILE, TD_ROW_GRAIN);
    work->tile_n = even_piece(work->n, is_packed ? WIDEST_TILE : TD_CHUNK, TD_PANEL_GRAIN);
    int64_t cached_side = td_max(is_packed ? 1 : work->tile_n, in_place ? 1 : CONVERTED_ROWS);
    int64_t chunks = td_max(CACHED_ELEMENTS / TD_CHUNK / cached_side, 1);
    work->tile_k = td_min(work->whole.k, td_min(chunks * TD_CHUNK, TD_DEEPEST_TILE));
    split_tiles(work, fewest, MOST_GEMM_WORK / 8, TD_PANEL_GRAIN);
    work->left_room = in_place ? 0 : CONVERTED_ROWS * work->tile_k;
    if (!is_packed)
        work->right_room =
            td_packed_count(work->kernels, work->dtype, (td_extent){work->tile_n, work->tile_k});
}

static void tile_for_blas(matmul_work *work)
{
    work->tile_k = td_min(work->whole.k, TD_DEEPEST_TILE);
    work->tile_m = even_piece(work->m, WIDEST_TILE, 16);
    work->tile_n = even_piece(work->n, WIDEST_TILE, 16);
    split_tiles(work, TILES_FOR_BLAS, MOST_GEMM_WORK / (td_dtype_size(work->dtype) / 4), 16);
    if (!suits_blas(work, td_matrix_at(work->left, 0)))
        work->left_room = work->tile_m * work->tile_k;
    if (!suits_blas(work, td_matrix_at(work->right, 0)))
        work->right_room = work->tile_n * work->tile_k;
}

td_status td_run_matmul(const td_cpu *cpu, td_job *job, const td_cpu_matmul *matmul)
{
    const td_matmul *call = &matmul->call;
    matmul_work work = {cpu->kernels, job, matmul, call->dtype,
                        td_product_shape_of(&call->left.layout.shape, &call->right.layout.shape)};
    work.is_swapped = is_faster_swapped(&work);
    work.left = work.is_swapped ? &call->right : &call->left;
    work.right = work.is_swapped ? &call->left : &call->right;
    work.m = work.is_swapped ? work.whole.n : work.whole.m;
    work.n = work.is_swapped ? work.whole.m : work.whole.n;

    int64_t fewest = cpu->device.threads > 1 ? 4 * cpu->device.threads : 1;
    if (matmul->method == TD_BY_VECTORS)
        tile_for_vectors(&work, fewest);
    else if (matmul->method == TD_BY_PANELS)
        tile_for_panels(&work, fewest);
    else
        tile_for_blas(&work);
    if (work.is_swapped && matmul->out_step > 1) /* a single column is its own transpose */
        work.out_room = work.tile_m * work.tile_n;

    int64_t tasks =
        td_ceil_div(work.whole.batches, work.batches_in_task) * work.tiles_down * work.tiles_across;
    int64_t bytes = room_of_thread(&work) * td_pool_threads_for(cpu->pool, tasks);
    td_block scratch = {0};
    if (bytes > 0)
        TD_TRY(td_block_new(job->budget, (size_t)bytes, &scratch, &job->error));
    work.scratch = bytes > 0 ? scratch.data : call->out; /* unused, but not NULL */
    td_status status = td_pool_run(cpu->pool, job, tasks, matmul_task, &work);
    td_block_free(&scratch);
    return status == TD_OK ? td_job_check(job) : status;
}

td_cpu_matmul td_cpu_matmul_of(td_routine routine, const td_routine_call *call)
{
    td_cpu_matmul matmul = {td_matmul_of(call), routine == TD_ROUTINE_DISTANCE};
    td_product_shape shape =
        td_product_shape_of(&call->inputs[0].layout.shape, &call->inputs[1].layout.shape);
    matmul.method = td_product_method_for(shape, matmul.call.dtype, matmul.is_distance);
    matmul.out_step = shape.n;
    return matmul;
}

td_packed td_pack_right(const td_cpu *cpu, td_job *job, td_cpu_matmul *matmul, bool is_reused)
{
    if (matmul->method != TD_BY_PANELS)
        return (td_packed){0};
    const td_matmul *call = &matmul->call;
    td_packed packed = td_pack_view(cpu, job, &call->right, call->dtype, is_reused);
    matmul->panels = packed.panels;
    matmul->panels_step =
        td_packed_count(cpu->kernels, call->dtype, td_matrix_at(&call->right, 0).extent);
    return packed;
}

bool td_is_symmetric(const td_cpu_matmul *matmul)
{
    td_matrix a = td_matrix_at(&matmul->call.left, 0), b = td_matrix_at(&matmul->call.right, 0);
    return a.data == b.data && a.dtype == b.dtype && a.extent.rows == b.extent.rows &&
           a.steps.row == b.steps.row && a.steps.column == b.steps.column;
}

void td_fill_lower_triangle(const td_cpu *cpu, const td_cpu_matmul *matmul)
{
    td_dtype dtype = matmul->call.dtype;
    for (int64_t row = 1, n = matmul->out_step; matmul->is_upper_only && row < n; row++)
        cpu->kernels->move[dtype].copy(
            td_element_at(matmul->call.out, dtype, row * n), (td_steps){0, 1},
            td_element_at(matmul->call.out, dtype, row), (td_steps){0, n}, (td_extent){1, row});
}

/* Unless it is deep, copying half of the product would cost about as much as computing that. */
static bool is_worth_halving(const td_cpu_matmul *matmul)
{
    td_product_shape shape =
        td_product_shape_of(&matmul->call.left.layout.shape, &matmul->call.right.layout.shape);
    return matmul->method == TD_BY_PANELS && !matmul->is_distance && shape.batches == 1 &&
           shape.k >= 2 * shape.n && td_is_symmetric(matmul);
}

static td_status run_routine(td_routine routine, td_device *device, td_job *job,
                             const td_routine_call *call)
{
    td_cpu_matmul matmul = td_cpu_matmul_of(routine, call);
    const td_cpu *cpu = td_cpu_of(device);
    matmul.is_upper_only = is_worth_halving(&matmul);
    td_packed packed = td_pack_right(cpu, job, &matmul, false);
    td_status status = td_run_matmul(cpu, job, &matmul);
    td_free_packed(&packed);
    if (status == TD_OUT_OF_MEMORY && matmul.panels) {
        matmul.panels = NULL; /* the memory that they held may be what was lacking */
        status = td_run_matmul(cpu, job, &matmul);
    }
    if (status == TD_OK)
        td_fill_lower_triangle(cpu, &matmul);
    return status;
}

td_status td_cpu_product(td_device *device, td_job *job, const td_routine_call *call)
{
    return run_routine(TD_ROUTINE_PRODUCT, device, job, call);
}

td_status td_cpu_distance(td_device *device, td_job *job, const td_routine_call *call)
{
    return run_routine(TD_ROUTINE_DISTANCE, device, job, call);
}
