/*
 * The routine TD_ROUTINE_CONVOLUTION, as products of the weights with a tile of the images at a
 * time.
 *
 * What a tile's windows read is first copied to the thread's scratch memory, with its padding, as a
 * few planes for each channel. Along each dim, a plane has every stride-th element, so each tap of
 * all the windows is one plane moved on by a fixed offset. The product's right operand is then read
 * from the planes in place. A plane is wider than the tile by the largest offset, and the sums that
 * fall in that margin are dropped. Where those would be many, each tap has a plane of its own.
 */
#include "core/backend/cpu/engines.h"

#include <string.h>

/* The batch is treated as one more dim, with windows of one tap. */
enum { DIMS = 1 + TD_SPATIAL_DIMS, LAST = DIMS - 1 };

enum {
    FEWEST_POSITIONS = 192,
    MOST_POSITIONS = 4096,
    FILTERS_AT_ONCE = 8,
    TAPS_FOR_A_COPY = 8, /* of one vector, which take about as long as copying their sum */
    TAPS_FOR_A_CALL = 64,
    LEAST_TASK_WORK = 1 << 18, /* in multiplications */
    MOST_TASK_WORK = 1 << 27,
    MOST_COPIED_WINDOWS =
        1 << 22, /* elements of a tile's windows, if taps get planes of their own */
};

typedef struct tiled_dim {
    td_windows windows;
    int64_t size, step; /* in the images */
    int64_t out_step;
    int64_t tile, tile_count;
    int64_t planes; /* tap t reads plane t % planes */
    int64_t shift;  /* and is moved on by this for every `planes` taps before it */
    int64_t pitch;  /* in a plane */
} tiled_dim;

typedef struct convolution_work {
    const td_kernels *kernels;
    const td_routine_call *call;
    td_dtype dtype;
    tiled_dim dims[DIMS];
    int64_t groups, channels, filters, depth;
    int64_t plane_count, plane_size; /* for a channel; and from one to the next */
    int64_t tile_count, groups_in_task, filters_in_task;
    int32_t *offsets;
    char *scratch;
    int64_t thread_bytes;
} convolution_work;

typedef struct tile_box {
    int64_t starts[DIMS];
    int64_t counts[DIMS];
} tile_box;

static int64_t margin_of(const tiled_dim *dim)
{
    return (dim->windows.size - 1) / dim->planes * dim->shift;
}

/* Running. */

/* What one plane of every channel takes from the images. */
typedef struct plane_source {
    int64_t counts[DIMS], steps[DIMS];
    int64_t from, to; /* the first element's offsets, in its channel and in the plane */
    bool has_padding;
} plane_source;

/* Along each dim a plane starts at one tap of the tile's first window, and takes every stride-th.
 */
static plane_source source_of(const convolution_work *work, const tile_box *tile, int64_t plane)
{
    plane_source source = {0};
    bool has_elements = true;
    for (int64_t d = LAST, rest = plane; d >= 0; rest /= work->dims[d--].planes) {
        const tiled_dim *dim = &work->dims[d];
        int64_t stride = dim->windows.stride, wanted = tile->counts[d] + margin_of(dim);
        int64_t first = tile->starts[d] * stride - dim->windows.padding +
                        rest % dim->planes * dim->windows.dilation;
        int64_t skipped = first < 0 ? td_ceil_div(-first, stride) : 0;
        source.counts[d] =
            td_min(wanted, td_ceil_div(td_max(dim->size - first, 0), stride)) - skipped;
        source.has_padding |= source.counts[d] < wanted;
        has_elements &= source.counts[d] > 0;
        source.steps[d] = source.counts[d] > 1 ? stride * dim->step : 0;
        source.from += has_elements ? (first + skipped * stride) * dim->step : 0;
        source.to += has_elements ? skipped * dim->pitch : 0;
    }
    source.counts[0] = has_elements ? source.counts[0] : 0;
    return source;
}

/* Rows that adjoin on both sides are one run. */
static void copy_rows(const convolution_work *work, void *to, int64_t to_step, const void *from,
                      td_steps steps, td_extent extent)
{
    if (to_step == extent.columns && steps.row == extent.columns && steps.column == 1)
        extent = (td_extent){1, extent.rows * extent.columns};
    work->kernels->move[work->dtype].copy(to, (td_steps){to_step, 1}, from, steps, extent);
}

static void fill_plane(const convolution_work *work, const plane_source *source, const void *image,
                       void *plane)
{
    const tiled_dim *dims = work->dims;
    const int64_t *counts = source->counts, *steps = source->steps;
    for (int64_t i = 0; i < counts[0]; i++) {
        for (int64_t j = 0; j < counts[1]; j++)
            copy_rows(work,
                      td_element_at(plane, work->dtype,
                                    source->to + i * dims[0].pitch + j * dims[1].pitch),
                      dims[2].pitch,
                      td_element_at(image, work->dtype, source->from + i * steps[0] + j * steps[1]),
                      (td_steps){steps[2], steps[3]}, (td_extent){counts[2], counts[3]});
    }
}

/* The padding is in place already if the planes hold this tile of another group. */
static void fill_planes(const convolution_work *work, const tile_box *tile, int64_t group,
                        char *planes, bool is_padded)
{
    const td_view *images = work->call->inputs;
    int64_t plane_bytes = work->plane_size * td_dtype_size(work->dtype);
    for (int64_t plane = 0; plane < work->plane_count; plane++) {
        plane_source source = source_of(work, tile, plane);
        for (int64_t channel = 0; channel < work->channels; channel++) {
            int64_t start = images->layout.offset + group * images->layout.strides[1] +
                            channel * images->layout.strides[2];
            char *to = planes + (channel * work->plane_count + plane) * plane_bytes;
            if (source.has_padding && !is_padded)
                memset(to, 0, (size_t)plane_bytes);
            fill_plane(work, &source, td_element_at(images->data, work->dtype, start), to);
        }
    }
}

/* Copies one filter's sums to the result, without the margins. */
static void put_sums(const convolution_work *work, const tile_box *tile, void *out,
                     const void *sums)
{
    const tiled_dim *dims = work->dims;
    for (int64_t i = 0; i < tile->counts[0]; i++) {
        for (int64_t j = 0; j < tile->counts[1]; j++)
            copy_rows(work,
                      td_element_at(out, work->dtype, i * dims[0].out_step + j * dims[1].out_step),
                      dims[2].out_step,
                      td_element_at(sums, work->dtype, i * dims[0].pitch + j * dims[1].pitch),
                      (td_steps){dims[2].pitch, 1}, (td_extent){tile->counts[2], tile->counts[3]});
    }
}

/* A tile's positions as runs, each of which lies in the planes as it does in the result. */
static tile_box runs_of(const convolution_work *work, tile_box tile)
{
    for (int d = LAST - 1; d >= 0; d--) {
        int64_t length = tile.counts[LAST];
        if (tile.counts[d] > 1 &&
            (work->dims[d].pitch != length || work->dims[d].out_step != length))
            break;
        tile.counts[LAST] *= tile.counts[d];
        tile.counts[d] = 1;
    }
    return tile;
}

/* `block` has the first run's places. */
static void multiply_runs(const convolution_work *work, const tile_box *runs, td_taps_block block)
{
    const tiled_dim *dims = work->dims;
    td_taps_block run = block;
    for (int64_t i = 0; i < runs->counts[0]; i++) {
        for (int64_t j = 0; j < runs->counts[1]; j++) {
            for (int64_t k = 0; k < runs->counts[2]; k++) {
                run.elements =
                    td_element_at(block.elements, work->dtype,
                                  i * dims[0].pitch + j * dims[1].pitch + k * dims[2].pitch);
                run.out = td_element_at(block.out, work->dtype,
                                        i * dims[0].out_step + j * dims[1].out_step +
                                            k * dims[2].out_step);
                work->kernels->multiply_taps[work->dtype](&run);
            }
        }
    }
}

/* Sums go straight to the result, unless short runs would waste more than a copy costs. */
static void apply_filters(const convolution_work *work, const tile_box *tile, int64_t first,
                          int64_t end, char *planes)
{
    const td_view *weights = &work->call->inputs[1], *bias = &work->call->inputs[2];
    int64_t start = 0, span = 1, filter_step = work->dims[1].windows.count * work->dims[1].out_step;
    for (int d = 0; d < DIMS; d++) {
        span += (tile->counts[d] - 1) * work->dims[d].pitch;
        start += tile->starts[d] * work->dims[d].out_step;
    }
    tile_box runs = runs_of(work, *tile);
    int64_t lanes = TD_ALIGNMENT / td_dtype_size(work->dtype);
    int64_t vectors = td_ceil_div(span, lanes),
            count = runs.counts[0] * runs.counts[1] * runs.counts[2];
    int64_t added = count * td_ceil_div(runs.counts[LAST], lanes) - vectors;
    bool is_direct = added * work->depth +
                         (count - 1) * TAPS_FOR_A_CALL / td_min(end - first, FILTERS_AT_ONCE) <=
                     TAPS_FOR_A_COPY * vectors;

    void *sums =
        td_element_at(planes, work->dtype, work->channels * work->plane_count * work->plane_size);
    for (int64_t filter = first; filter < end; filter += FILTERS_AT_ONCE) {
        void *out =
            td_element_at(work->call->outputs->data, work->dtype, start + filter * filter_step);
        td_taps_block block = {is_direct ? out : sums,
                               is_direct ? filter_step : work->plane_size,
                               td_element_at(weights->data, work->dtype, filter * work->depth),
                               td_element_at(bias->data, work->dtype, filter),
                               td_min(FILTERS_AT_ONCE, end - filter),
                               work->depth,
                               planes,
                               work->offsets,
                               is_direct ? runs.counts[LAST] : span};
        multiply_runs(work, is_direct ? &runs : &(tile_box){.counts = {1, 1, 1}}, block);
        for (int64_t i = 0; !is_direct && i < block.rows; i++)
            put_sums(work, tile, td_element_at(out, work->dtype, i * filter_step),
                     td_element_at(sums, work->dtype, i * work->plane_size));
    }
}

/* A thread's scratch memory starts with the number of the tile and group in its planes, plus 1. */
static void convolution_task(void *context, int64_t number, int thread_index)
{
    const convolution_work *work = context;
    char *scratch = work->scratch + thread_index * work->thread_bytes,
         *planes = scratch + TD_ALIGNMENT;
    int64_t *held = (int64_t *)scratch, slices = td_ceil_div(work->filters, work->filters_in_task);
    int64_t filter = number % slices * work->filters_in_task,
            tile_number = number / slices % work->tile_count;
    int64_t first_group = number / slices / work->tile_count * work->groups_in_task;
    if (*held == 0) /* the margins' sums are dropped, but stray subnormals would slow them */
        memset(scratch, 0, (size_t)work->thread_bytes);

    tile_box tile;
    for (int64_t d = LAST, rest = tile_number; d >= 0; rest /= work->dims[d--].tile_count) {
        tile.starts[d] = rest % work->dims[d].tile_count * work->dims[d].tile;
        tile.counts[d] = td_min(work->dims[d].tile, work->dims[d].windows.count - tile.starts[d]);
    }
    for (int64_t group = first_group;
         group < td_min(first_group + work->groups_in_task, work->groups); group++) {
        if (*held != group * work->tile_count + tile_number + 1)
            fill_planes(work, &tile, group, planes,
                        *held > 0 && (*held - 1) % work->tile_count == tile_number);
        *held = group * work->tile_count + tile_number + 1;
        int64_t first = group * work->filters;
        apply_filters(work, &tile, first + filter,
                      first + td_min(filter + work->filters_in_task, work->filters), planes);
    }
}

/* Planning. */

static void describe_dims(convolution_work *work)
{
    const td_layout *images = &work->call->inputs->layout;
    work->dims[0] = (tiled_dim){{1, 1, 1, 0, images->shape.dims[0]},
                                images->shape.dims[0],
                                images->strides[0],
                                .planes = 1};
    int64_t out_step = 1;
    for (int d = LAST; d > 0; d--) {
        td_windows windows = work->call->options.windows[d - 1];
        int64_t factor = td_gcd(windows.stride, windows.dilation);
        work->dims[d] = (tiled_dim){windows,
                                    images->shape.dims[d + 2],
                                    images->strides[d + 2],
                                    out_step,
                                    .planes = td_min(windows.size, windows.stride / factor),
                                    windows.dilation / factor};
        out_step *= windows.count;
    }
    work->dims[0].out_step = out_step * work->groups * work->filters;
}

/* A tile takes whole rows if it can, unless it would then have too few for a tall kernel. */
static void choose_tile(convolution_work *work, int64_t positions)
{
    work->tile_count = 1;
    for (int d = LAST; d >= 0; d--) {
        tiled_dim *dim = &work->dims[d];
        int64_t most = d > 0 && work->dims[d - 1].windows.size > 1
                           ? td_max(positions / 4, td_min(positions, 64))
                           : positions;
        dim->tile_count = td_ceil_div(dim->windows.count, td_max(most, 1));
        dim->tile = td_ceil_div(dim->windows.count, dim->tile_count);
        dim->tile_count = td_ceil_div(dim->windows.count, dim->tile);
        work->tile_count *= dim->tile_count;
        positions /= dim->tile;
    }
}

/* Copying an element takes about as long as this many filters take over it. */
enum { FILTERS_FOR_A_COPY = 4 };

/* False if the planes would not be addressable. */
static bool lay_out_planes(convolution_work *work)
{
    bool is_outermost = true;
    double count = (double)work->channels, size = 1, window_elements = (double)work->depth;
    for (int d = 0; d < DIMS; d++)
        window_elements *= (double)work->dims[d].tile;
    for (tiled_dim *dim = work->dims; dim <= &work->dims[LAST]; dim++) {
        double margin = (double)margin_of(dim), tile = (double)dim->tile;
        double taps = (double)dim->windows.size;
        bool is_wasteful =
            !is_outermost && margin * (double)work->filters > tile * FILTERS_FOR_A_COPY;
        if ((is_wasteful && window_elements <= MOST_COPIED_WINDOWS) ||
            (double)dim->planes * (tile + margin) > taps * tile)
            dim->planes = dim->windows.size;
        is_outermost &= dim->tile == 1;
        count *= (double)dim->planes;
        size *= tile + (double)margin_of(dim);
    }
    if (count * (size + 2 * TD_ALIGNMENT) > INT32_MAX)
        return false;
    work->plane_count = work->plane_size = 1;
    for (tiled_dim *dim = &work->dims[LAST]; dim >= work->dims; dim--) {
        dim->pitch = work->plane_size;
        work->plane_size *= dim->tile + margin_of(dim);
        work->plane_count *= dim->planes;
    }
    int64_t in_line = TD_ALIGNMENT / td_dtype_size(work->dtype);
    work->plane_size =
        (td_ceil_div(work->plane_size, in_line) | 1) * in_line; /* to spread over the cache */
    return true;
}

static void find_offsets(const convolution_work *work)
{
    int64_t taps = work->depth / work->channels;
    for (int64_t tap = 0; tap < taps; tap++) {
        int64_t offset = 0, plane_step = work->plane_size;
        for (int64_t d = LAST, rest = tap; d > 0; rest /= work->dims[d--].windows.size) {
            const tiled_dim *dim = &work->dims[d];
            int64_t own = rest % dim->windows.size;
            offset += own % dim->planes * plane_step + own / dim->planes * dim->shift * dim->pitch;
            plane_step *= dim->planes;
        }
        for (int64_t channel = 0; channel < work->channels; channel++)
            work->offsets[channel * taps + tap] =
                (int32_t)(offset + channel * work->plane_count * work->plane_size);
    }
}

static void choose_tasks(convolution_work *work, int threads)
{
    int64_t positions = 1;
    for (int d = 0; d < DIMS; d++)
        positions *= work->dims[d].tile;
    int64_t of_filter = positions * (work->depth + 32), wanted = threads > 1 ? 8 * threads : 1;
    int64_t filters =
        td_ceil_div(work->filters, td_ceil_div(wanted, work->tile_count * work->groups));
    filters = td_min(td_max(filters, LEAST_TASK_WORK / of_filter), MOST_TASK_WORK / of_filter);
    work->filters_in_task = td_ceil_div(td_max(filters, 1), FILTERS_AT_ONCE) * FILTERS_AT_ONCE;
    work->groups_in_task = td_max(LEAST_TASK_WORK / of_filter / work->filters, 1);
}

td_status td_cpu_convolution(td_device *device, td_job *job, const td_routine_call *call)
{
    const td_cpu *cpu = td_cpu_of(device);
    const td_shape *weights = &call->inputs[1].layout.shape;
    convolution_work work = {cpu->kernels,
                             call,
                             call->outputs->dtype,
                             .groups = weights->dims[0],
                             weights->dims[2],
                             weights->dims[1],
                             td_shape_span(weights, 2, weights->rank)};
    int64_t size = td_dtype_size(work.dtype);
    describe_dims(&work);
    int64_t cached = TD_CACHED_BYTES / size / work.channels /
                     (work.dims[1].planes * work.dims[2].planes * work.dims[3].planes);
    int64_t in_time = MOST_TASK_WORK / work.depth / td_min(work.filters, FILTERS_AT_ONCE);
    choose_tile(&work, td_min(td_max(cached, FEWEST_POSITIONS),
                              td_min(td_max(in_time, 32), MOST_POSITIONS)));
    if (!lay_out_planes(&work))
        return td_fail(&job->error, TD_OUT_OF_MEMORY,
                       "a tile of this convolution would read over 2^31 elements");
    choose_tasks(&work, device->threads);

    int64_t tasks = td_ceil_div(work.groups, work.groups_in_task) * work.tile_count *
                    td_ceil_div(work.filters, work.filters_in_task);
    int threads = td_pool_threads_for(cpu->pool, tasks);
    work.thread_bytes = TD_ALIGNMENT + (work.channels * work.plane_count + FILTERS_AT_ONCE) *
                                           work.plane_size * size;
    td_block memory;
    TD_TRY(td_block_new(job->budget,
                        (size_t)(threads * work.thread_bytes) +
                            (size_t)work.depth * sizeof *work.offsets,
                        &memory, &job->error));
    work.scratch = memory.data;
    work.offsets = (int32_t *)(work.scratch + threads * work.thread_bytes);
    find_offsets(&work);
    for (int i = 0; i < threads; i++)
        *(int64_t *)(work.scratch + i * work.thread_bytes) = 0;
    td_status status = td_pool_run(cpu->pool, job, tasks, convolution_task, &work);
    td_block_free(&memory);
    return status;
}
