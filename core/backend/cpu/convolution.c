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
    LEAST_TASK_WORK = 1 << 18, /* in multiplications */
    MOST_TASK_WORK = 1 << 27,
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

/* Copies the elements whose numbers along each dim are first[d], and then every stride-th. */
static void fill_plane(const convolution_work *work, const void *image, void *plane,
                       const int64_t *first, const tile_box *tile)
{
    const tiled_dim *dims = work->dims;
    int64_t counts[DIMS], steps[DIMS], from = 0, to = 0;
    bool has_padding = false, has_elements = true;
    for (int d = 0; d < DIMS; d++) {
        int64_t stride = dims[d].windows.stride, wanted = tile->counts[d] + margin_of(&dims[d]);
        int64_t skipped = first[d] < 0 ? td_ceil_div(-first[d], stride) : 0;
        counts[d] =
            td_min(wanted, td_ceil_div(td_max(dims[d].size - first[d], 0), stride)) - skipped;
        has_padding |= counts[d] < wanted;
        has_elements &= counts[d] > 0;
        steps[d] = counts[d] > 1 ? stride * dims[d].step : 0;
        from += has_elements ? (first[d] + skipped * stride) * dims[d].step : 0;
        to += has_elements ? skipped * dims[d].pitch : 0;
    }
    if (has_padding)
        memset(plane, 0, (size_t)(work->plane_size * td_dtype_size(work->dtype)));
    for (int64_t i = 0; has_elements && i < counts[0]; i++) {
        for (int64_t j = 0; j < counts[1]; j++)
            work->kernels->move[work->dtype].copy(
                td_element_at(plane, work->dtype, to + i * dims[0].pitch + j * dims[1].pitch),
                (td_steps){dims[2].pitch, 1},
                td_element_at(image, work->dtype, from + i * steps[0] + j * steps[1]),
                (td_steps){steps[2], steps[3]}, (td_extent){counts[2], counts[3]});
    }
}

static void fill_planes(const convolution_work *work, const tile_box *tile, int64_t group,
                        char *planes)
{
    const td_view *images = work->call->inputs;
    for (int64_t plane = 0; plane < work->plane_count; plane++) {
        int64_t first[DIMS];
        for (int64_t d = LAST, rest = plane; d >= 0; rest /= work->dims[d--].planes) {
            td_windows windows = work->dims[d].windows;
            first[d] = tile->starts[d] * windows.stride - windows.padding +
                       rest % work->dims[d].planes * windows.dilation;
        }
        for (int64_t channel = 0; channel < work->channels; channel++) {
            int64_t start = images->layout.offset + group * images->layout.strides[1] +
                            channel * images->layout.strides[2];
            fill_plane(work, td_element_at(images->data, work->dtype, start),
                       td_element_at(planes, work->dtype,
                                     (channel * work->plane_count + plane) * work->plane_size),
                       first, tile);
        }
    }
}

/* Copies one filter's sums to the result, without the margins. */
static void put_sums(const convolution_work *work, const tile_box *tile, int64_t filter,
                     const void *sums)
{
    const tiled_dim *dims = work->dims;
    int64_t to = filter * dims[1].windows.count * dims[1].out_step;
    for (int d = 0; d < DIMS; d++)
        to += tile->starts[d] * dims[d].out_step;
    td_extent extent = {tile->counts[2], tile->counts[3]};
    if (dims[2].pitch == extent.columns && dims[2].out_step == extent.columns)
        extent = (td_extent){1, extent.rows * extent.columns};
    for (int64_t i = 0; i < tile->counts[0]; i++) {
        for (int64_t j = 0; j < tile->counts[1]; j++)
            work->kernels->move[work->dtype].copy(
                td_element_at(work->call->outputs->data, work->dtype,
                              to + i * dims[0].out_step + j * dims[1].out_step),
                (td_steps){dims[2].out_step, 1},
                td_element_at(sums, work->dtype, i * dims[0].pitch + j * dims[1].pitch),
                (td_steps){dims[2].pitch, 1}, extent);
    }
}

static void apply_filters(const convolution_work *work, const tile_box *tile, int64_t first,
                          int64_t end, char *planes)
{
    const td_view *weights = &work->call->inputs[1], *bias = &work->call->inputs[2];
    int64_t filled = work->channels * work->plane_count * work->plane_size;
    td_taps_block block = {td_element_at(planes, work->dtype, filled),
                           work->plane_size,
                           .depth = work->depth,
                           .elements = planes,
                           work->offsets,
                           .positions = 1};
    for (int d = 0; d < DIMS; d++)
        block.positions += (tile->counts[d] - 1) * work->dims[d].pitch;
    for (int64_t filter = first; filter < end; filter += FILTERS_AT_ONCE) {
        block.rows = td_min(FILTERS_AT_ONCE, end - filter);
        block.weights = td_element_at(weights->data, work->dtype, filter * work->depth);
        block.bias = td_element_at(bias->data, work->dtype, filter);
        work->kernels->multiply_taps[work->dtype](&block);
        for (int64_t i = 0; i < block.rows; i++)
            put_sums(work, tile, filter + i,
                     td_element_at(block.out, work->dtype, i * block.out_step));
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
            fill_planes(work, &tile, group, planes);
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
    double count = (double)work->channels, size = 1;
    for (tiled_dim *dim = work->dims; dim <= &work->dims[LAST]; dim++) {
        double margin = (double)margin_of(dim), tile = (double)dim->tile;
        bool is_wasteful =
            !is_outermost && margin * (double)work->filters > tile * FILTERS_FOR_A_COPY;
        if (is_wasteful || (double)dim->planes * (tile + margin) > (double)dim->windows.size * tile)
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
    choose_tile(&work, td_min(td_max(cached, FEWEST_POSITIONS), MOST_POSITIONS));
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
