/* The map engine: evaluates an expression into a view, in strips or, for a transpose, in tiles. */
#include "core/backend/cpu/interpreter.h"

enum { TILE_ROWS = 64, TILE_ROW_BYTES = 4096, SMALLEST_TILED = 1024 };

typedef struct map_work {
    const td_kernels *kernels;
    const td_expression *input;
    const td_view *out;
    bool bypass_cache; /* non-temporal stores, for a result too large to stay in the cache */
    int64_t lead; /* strips start this far before the first element, to align with cache lines */

    /* For a transposed source: its index, its last two dims, a tile's size, and the tile counts. */
    int transposed;
    td_extent whole, tile, tiles;
} map_work;

static void write_run(const map_work *work, td_interpreter *interpreter, int64_t at, int64_t count)
{
    const td_view *out = work->out;
    void *place = td_element_at(out->data, out->dtype, td_layout_locate(&out->layout, at));
    if (work->bypass_cache)
        work->kernels->stream(place, td_interpreter_read(interpreter, at, count, NULL),
                              count * td_dtype_size(out->dtype));
    else
        td_interpreter_read_into(interpreter, at, count, place);
}

static void write_strip(const map_work *work, td_interpreter *interpreter, int64_t at, int64_t end)
{
    const td_layout *layout = &work->out->layout;
    int last = layout->shape.rank - 1;
    int64_t run = layout->strides[last] == 1 ? layout->shape.dims[last] : 1;
    if (last == 0 && run > 1) {
        write_run(work, interpreter, at, end - at);
    } else if (run < interpreter->block / 4) {
        td_write_elements(work->kernels, work->out, at, end - at,
                          td_interpreter_read(interpreter, at, end - at, NULL));
    } else {
        for (int64_t count = 0; at < end; at += count) {
            count = td_min(end - at, run - at % run);
            write_run(work, interpreter, at, count);
        }
    }
}

static void map_task(void *context, int64_t number, int thread_index)
{
    (void)thread_index;
    const map_work *work = context;
    td_interpreter interpreter;
    td_interpreter_init(&interpreter, work->kernels, work->input);
    int64_t size = td_task_elements(work->input->count), first = number * size - work->lead;
    int64_t end = td_min(first + size, work->input->count);
    if (work->bypass_cache) /* so that the stores drain while the next strip is computed */
        interpreter.strip =
            td_min(interpreter.strip, TD_STRIP_BYTES / td_dtype_size(work->out->dtype));
    int64_t strips = td_ceil_div(end - first, interpreter.strip);
    for (int64_t visit = 0; visit < strips; visit++) {
        int64_t at =
            first + td_interleaved(visit, strips, interpreter.stream_bits) * interpreter.strip;
        write_strip(work, &interpreter, td_max(at, 0), td_min(at + interpreter.strip, end));
    }
    if (work->bypass_cache)
        work->kernels->fence();
}

/* A transposed source is read in tiles of many rows, to use all of each cache line fetched. */

static const td_layout *find_transposed(const td_expression *input, const td_view *out, int *source)
{
    for (; out->layout.shape.rank == 1 && *source < input->source_count; ++*source) {
        const td_source *candidate = &input->sources[*source];
        const td_shape *shape = &candidate->view.layout.shape;
        if (!candidate->offsets.data && td_layout_is_transposed(&candidate->view.layout) &&
            td_shape_span(shape, shape->rank - 2, shape->rank) >= SMALLEST_TILED)
            return &candidate->view.layout;
    }
    return NULL;
}

static int64_t choose_tiles(map_work *work, const td_layout *layout)
{
    int last = layout->shape.rank - 1;
    int64_t size = td_dtype_size(work->input->sources[work->transposed].view.dtype);
    td_extent whole = {layout->shape.dims[last - 1], layout->shape.dims[last]};
    int64_t rows_that_fit = TILE_ROWS * TILE_ROW_BYTES / 4 / (whole.columns * size);
    int64_t rows = td_min(whole.rows, td_max(rows_that_fit / TILE_ROWS, 1) * TILE_ROWS);
    int64_t columns = td_max(TILE_ROWS / rows, 1) * TILE_ROW_BYTES / size;
    work->whole = whole;
    work->tile = (td_extent){rows, td_min(whole.columns, columns)};
    work->tiles =
        (td_extent){td_ceil_div(whole.rows, rows), td_ceil_div(whole.columns, work->tile.columns)};
    return td_shape_span(&layout->shape, 0, last - 1) * work->tiles.rows * work->tiles.columns;
}

static void tile_task(void *context, int64_t number, int thread_index)
{
    (void)thread_index;
    const map_work *work = context;
    const td_view *view = &work->input->sources[work->transposed].view;
    int64_t band = number / work->tiles.columns;
    int64_t row = band % work->tiles.rows * work->tile.rows;
    int64_t column = number % work->tiles.columns * work->tile.columns;
    int64_t first =
        (band / work->tiles.rows * work->whole.rows + row) * work->whole.columns + column;
    td_extent extent = {td_min(work->tile.rows, work->whole.rows - row),
                        td_min(work->tile.columns, work->whole.columns - column)};

    /* Padding each long row by a cache line keeps a column from mapping to a few cache sets. */
    alignas(TD_ALIGNMENT) char tile[TILE_ROWS * (TILE_ROW_BYTES + TD_ALIGNMENT)];
    bool is_one_run =
        extent.columns == work->whole.columns && extent.columns < TD_SHORTEST_ROW_IN_PLACE;
    int64_t pitch = extent.columns + (is_one_run ? 0 : TD_ALIGNMENT / td_dtype_size(view->dtype));
    work->kernels->move[view->dtype].copy(
        tile, (td_steps){pitch, 1},
        td_element_at(view->data, view->dtype, td_layout_locate(&view->layout, first)),
        (td_steps){1, view->layout.strides[view->layout.shape.rank - 1]}, extent);

    td_interpreter interpreter;
    td_interpreter_init(&interpreter, work->kernels, work->input);
    extent = is_one_run ? (td_extent){1, extent.rows * extent.columns} : extent;
    for (int64_t i = 0; i < extent.rows; i++, first += work->whole.columns) {
        td_interpreter_substitute(&interpreter, work->transposed,
                                  td_element_at(tile, view->dtype, i * pitch), first);
        for (int64_t at = first, end = first + extent.columns; at < end; at += interpreter.block)
            write_strip(work, &interpreter, at, td_min(at + interpreter.block, end));
    }
    if (work->bypass_cache)
        work->kernels->fence();
}

td_status td_cpu_map(td_device *device, td_job *job, const td_expression *input, const td_view *out)
{
    const td_cpu *cpu = td_cpu_of(device);
    map_work work = {cpu->kernels, input, out, .bypass_cache = out->is_uncached};

    /* In an in-place update the lines are already cached, so ordinary stores are cheaper. */
    for (int s = 0; s < input->source_count; s++)
        work.bypass_cache &= input->sources[s].view.data != out->data;

    const td_layout *transposed = find_transposed(input, out, &work.transposed);
    if (transposed)
        return td_pool_run(cpu->pool, job, choose_tiles(&work, transposed), tile_task, &work);
    if (work.bypass_cache)
        work.lead = (int64_t)((uintptr_t)td_element_at(out->data, out->dtype, out->layout.offset) %
                              TD_ALIGNMENT) /
                    td_dtype_size(out->dtype);
    int64_t tasks = td_ceil_div(work.lead + input->count, td_task_elements(input->count));
    return td_pool_run(cpu->pool, job, tasks, map_task, &work);
}
