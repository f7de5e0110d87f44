#include "core/backend/cpu/matrix.h"

#include <string.h>

/* A smaller operand is packed in about a microsecond, and a larger one is too costly to copy. */
enum { SMALLEST_CACHED = 16 << 10, LARGEST_PACKED = 64 << 20 };

td_matrix td_matrix_at(const td_view *view, int64_t batch)
{
    const td_layout *layout = &view->layout;
    int last = layout->shape.rank - 1;
    int64_t offset = layout->offset;
    for (int d = last - 2; batch > 0 && d > 0; batch /= layout->shape.dims[d--])
        offset += batch % layout->shape.dims[d] * layout->strides[d];
    return (td_matrix){td_element_at(view->data, view->dtype, offset + batch * layout->strides[0]),
                       view->dtype,
                       {layout->shape.dims[last - 1], layout->shape.dims[last]},
                       {layout->strides[last - 1], layout->strides[last]}};
}

td_matrix td_copy_matrix(const td_kernels *kernels, td_matrix matrix, td_dtype dtype, void *buffer)
{
    td_matrix copy = {buffer, dtype, matrix.extent, {matrix.extent.columns, 1}};
    if (matrix.dtype == dtype) {
        kernels->move[dtype].copy(buffer, copy.steps, matrix.data, matrix.steps, matrix.extent);
        return copy;
    }
    uint64_t staged[TD_DEEPEST_TILE];
    for (int64_t row = 0; row < matrix.extent.rows; row++) {
        const void *from = td_element_at(matrix.data, matrix.dtype, row * matrix.steps.row);
        if (matrix.steps.column != 1) {
            kernels->move[matrix.dtype].copy(staged, copy.steps, from, matrix.steps,
                                             (td_extent){1, matrix.extent.columns});
            from = staged;
        }
        kernels->cast[matrix.dtype][dtype](td_element_at(buffer, dtype, row * copy.steps.row), from,
                                           NULL, NULL, matrix.extent.columns);
    }
    return copy;
}

/* Packing. */

int64_t td_packed_count(const td_kernels *kernels, td_dtype dtype, td_extent extent)
{
    int64_t width = kernels->gemm[dtype].panel_width;
    return td_ceil_div(extent.rows, width) * width * extent.columns;
}

/* For at most a panel's rows, and a chunk's columns. */
static void pack_piece(const td_kernels *kernels, td_matrix piece, td_dtype dtype, void *panel)
{
    int64_t width = kernels->gemm[dtype].panel_width, count = width * piece.extent.columns;
    uint64_t staged[TD_PANEL_GRAIN * TD_CHUNK];
    void *out = piece.dtype == dtype ? panel : staged;
    if (piece.extent.rows < width)
        memset(out, 0, (size_t)(count * td_dtype_size(piece.dtype)));
    piece = td_transposed(piece);
    kernels->move[piece.dtype].copy(out, (td_steps){width, 1}, piece.data, piece.steps,
                                    piece.extent);
    if (out != panel)
        kernels->cast[piece.dtype][dtype](panel, staged, NULL, NULL, count);
}

void td_pack_matrix(const td_kernels *kernels, td_matrix matrix, td_dtype dtype, void *panels)
{
    int64_t width = kernels->gemm[dtype].panel_width, depth = matrix.extent.columns, row = 0;
    if (matrix.dtype == dtype && td_is_column_major(&matrix)) {
        kernels->gemm[dtype].pack_columns(panels, &matrix);
        row = matrix.extent.rows / width * width;
    }
    for (; row < matrix.extent.rows; row += width) {
        for (int64_t first = 0; first < depth; first += TD_CHUNK)
            pack_piece(kernels, td_submatrix(matrix, row, first, (td_extent){width, TD_CHUNK}),
                       dtype, td_element_at(panels, dtype, row * depth + first * width));
    }
}

typedef struct pack_work {
    const td_cpu *cpu;
    td_job *job;
    const td_view *view;
    td_dtype dtype;
    int64_t batches;
    td_extent extent;
    int64_t task_rows;
    void *panels;
} pack_work;

static void pack_task(void *context, int64_t number, int thread_index)
{
    (void)thread_index;
    const pack_work *work = context;
    const td_kernels *kernels = work->cpu->kernels;
    int64_t tasks_in_batch = td_ceil_div(work->extent.rows, work->task_rows);
    int64_t batch = number / tasks_in_batch, row = number % tasks_in_batch * work->task_rows;
    int64_t start =
        batch * td_packed_count(kernels, work->dtype, work->extent) + row * work->extent.columns;
    td_matrix rows = td_submatrix(td_matrix_at(work->view, batch), row, 0,
                                  (td_extent){work->task_rows, work->extent.columns});
    td_pack_matrix(kernels, rows, work->dtype, td_element_at(work->panels, work->dtype, start));
}

static bool pack_all(void *context, void *panels)
{
    pack_work *work = context;
    work->panels = panels;
    work->task_rows =
        td_ceil_div(TD_TASK_ELEMENTS / TD_PANEL_GRAIN, work->extent.columns) * TD_PANEL_GRAIN;
    int64_t tasks = work->batches * td_ceil_div(work->extent.rows, work->task_rows);
    return td_pool_run(work->cpu->pool, work->job, tasks, pack_task, work) == TD_OK;
}

static bool has_time_to_copy(const td_job *job, const td_view *view)
{
    enum { AMPLE_NS_FOR_AN_ELEMENT = 16 };
    return td_shape_count(&view->layout.shape) <
           (job->deadline_ns - td_now_ns()) / AMPLE_NS_FOR_AN_ELEMENT;
}

td_cache_request td_request_form(const td_job *job, const td_view *view, td_cached_form form,
                                 td_dtype dtype)
{
    const td_layout *layout = &view->layout;
    td_cache_request request = {view->stored,
                                {form, dtype, view->dtype, layout->offset},
                                .may_fill = has_time_to_copy(job, view)};
    _Static_assert(4 + 2 * TD_MAX_RANK <= TD_LONGEST_CACHE_KEY, "a key holds any layout");
    for (int d = 0; d < layout->shape.rank; d++) {
        request.key[4 + 2 * d] = layout->shape.dims[d];
        request.key[5 + 2 * d] = layout->strides[d];
    }
    return request;
}

td_packed td_pack_view(const td_cpu *cpu, td_job *job, const td_view *view, td_dtype dtype,
                       bool is_reused)
{
    const td_shape *shape = &view->layout.shape;
    pack_work work = {cpu,
                      job,
                      view,
                      dtype,
                      td_shape_span(shape, 0, shape->rank - 2),
                      td_matrix_at(view, 0).extent};
    td_packed packed = {0};
    if (td_shape_count(shape) > LARGEST_PACKED)
        return packed;
    int64_t bytes =
        work.batches * td_packed_count(cpu->kernels, dtype, work.extent) * td_dtype_size(dtype);
    bool is_mostly_padding = 2 * work.extent.rows < cpu->kernels->gemm[dtype].panel_width;
    if (bytes > LARGEST_PACKED || is_mostly_padding)
        return packed;

    if (view->stored && bytes >= SMALLEST_CACHED) {
        td_cache_request request = td_request_form(job, view, TD_FORM_PANELS, dtype);
        request.size = (size_t)bytes;
        request.uses_to_wait = 1;
        request.fill = pack_all;
        request.context = &work;
        packed.entry = td_cache_get(job->tenant_budget, &request);
    }
    td_error ignored;
    if (packed.entry)
        packed.panels = td_cache_data(packed.entry);
    else if (is_reused && td_budget_can_spare(job->budget, (size_t)bytes) &&
             td_block_new(job->budget, (size_t)bytes, &packed.block, &ignored) == TD_OK)
        packed.panels = pack_all(&work, packed.block.data) ? packed.block.data : NULL;
    return packed;
}

void td_free_packed(td_packed *packed)
{
    td_cache_release(packed->entry);
    td_block_free(&packed->block);
    *packed = (td_packed){0};
}
