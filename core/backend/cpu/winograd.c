/*
 * The routine TD_ROUTINE_WINOGRAD: F(2 × 2, 3 × 3), which needs 16 multiplications where the direct
 * method needs 36.
 *
 * Each 4 × 4 patch of the images, and each kernel, is transformed to 16 points. For each point, the
 * patches are multiplied by the filters, summing over the channels, and the 16 products are
 * transformed to 2 × 2 results. Each result depends only on its own window. A block of patches is
 * first copied with its channels last, so that the transforms work on vectors of those.
 *
 * The transforms subtract, which would turn an infinity into NaN. So if any result is not finite,
 * the direct method starts again.
 */
#include "core/backend/cpu/matrix.h"

#include <stdatomic.h>
#include <string.h>

enum { LANES = TD_ALIGNMENT / sizeof(float), FILTERS_AT_ONCE = 64 };
enum { FEWEST_PATCHES = 64, MOST_PATCHES = 128, CACHED_PATCH_ELEMENTS = 8192 };
enum { IMAGES, DOWN, ACROSS, DIMS };

typedef struct winograd_work {
    const td_cpu *cpu;
    td_job *job;
    const td_routine_call *call;
    int64_t channels, filters;
    int64_t filter_room; /* for each point's panels */
    float *panels;

    /* In patches. */
    int64_t sizes[DIMS], block[DIMS], block_counts[DIMS];
    int64_t block_count, patches_in_block, filters_in_task;

    /* In floats. Each has a vector to spare, so that rows do not crowd into a few cache sets. */
    int64_t pitch, point_step, product_step;
    int64_t pixel_room, thread_room;
    float *scratch;
    atomic_bool has_non_finite;
} winograd_work;

typedef struct patch_block {
    int64_t starts[DIMS], counts[DIMS];
    float *pixels, *points, *products;
} patch_block;

/* Kernels. */

static void transform_taps(const double *taps, int step, double *points)
{
    points[0] = taps[0];
    points[step] = (taps[0] + taps[step] + taps[2 * step]) / 2;
    points[2 * step] = (taps[0] - taps[step] + taps[2 * step]) / 2;
    points[3 * step] = taps[2 * step];
}

/* Fills one panel of each point, as td_gemm_block describes. */
static void transform_panel(void *context, int64_t number, int thread_index)
{
    (void)thread_index;
    const winograd_work *work = context;
    const float *weights = work->call->inputs[1].data;
    int64_t width = work->cpu->kernels->gemm[TD_FLOAT32].panel_width;
    for (int64_t i = 0; i < work->channels * width; i++) {
        int64_t filter = number * width + i % width, channel = i / width;
        double taps[TD_WINOGRAD_POINTS] = {0}, half[TD_WINOGRAD_POINTS], points[TD_WINOGRAD_POINTS];
        for (int t = 0; filter < work->filters && t < 9; t++)
            taps[t / 3 * 4 + t % 3] = weights[(filter * work->channels + channel) * 9 + t];
        for (int column = 0; column < 3; column++)
            transform_taps(taps + column, 4, half + column);
        for (int row = 0; row < 4; row++)
            transform_taps(half + 4 * row, 1, points + 4 * row);
        for (int p = 0; p < TD_WINOGRAD_POINTS; p++)
            work->panels[p * work->filter_room + number * width * work->channels + i] =
                (float)points[p];
    }
}

static bool transform_kernels(void *context, void *panels)
{
    winograd_work *work = context;
    int64_t count = td_ceil_div(work->filters, work->cpu->kernels->gemm[TD_FLOAT32].panel_width);
    work->panels = panels;
    return td_pool_run(work->cpu->pool, work->job, count, transform_panel, work) == TD_OK;
}

/* Blocks. */

/* Copies what one image's patches read, with zeros for the padding. */
static void load_pixels(const winograd_work *work, const patch_block *block, int64_t image)
{
    const td_view *images = work->call->inputs;
    const int64_t *sizes = images->layout.shape.dims + 4, *strides = images->layout.strides;
    const td_windows *windows = work->call->options.windows + 1;
    int64_t top = 2 * block->starts[DOWN] - windows[0].padding,
            height = 2 * block->counts[DOWN] + 2;
    int64_t left = 2 * block->starts[ACROSS] - windows[1].padding,
            width = 2 * block->counts[ACROSS] + 2;
    int64_t first = td_min(td_max(-left, 0), width),
            end = td_max(td_min(sizes[1] - left, width), first);
    for (int64_t row = 0; row < height; row++) {
        float *to = block->pixels + row * width * work->pitch;
        bool is_inside = top + row >= 0 && top + row < sizes[0] && end > first;
        int64_t rest = is_inside ? end : first;
        memset(to, 0, (size_t)(first * work->pitch) * sizeof *to);
        memset(to + rest * work->pitch, 0, (size_t)((width - rest) * work->pitch) * sizeof *to);
        if (is_inside)
            work->cpu->kernels->move[TD_FLOAT32].copy(
                to + first * work->pitch, (td_steps){work->pitch, 1},
                (const float *)images->data + images->layout.offset + image * strides[0] +
                    (top + row) * strides[4] + (left + first) * strides[5],
                (td_steps){strides[5], strides[2]}, (td_extent){end - first, work->channels});
    }
}

static void transform_images(const winograd_work *work, const patch_block *block)
{
    td_winograd_patch patch = {
        .steps = {(2 * block->counts[ACROSS] + 2) * work->pitch, work->pitch},
        block->points,
        work->point_step,
        work->channels};
    for (int64_t image = 0; image < block->counts[IMAGES]; image++) {
        load_pixels(work, block, block->starts[IMAGES] + image);
        for (int64_t i = 0; i < block->counts[DOWN]; i++) {
            for (int64_t j = 0; j < block->counts[ACROSS]; j++, patch.points += work->pitch) {
                patch.pixels = block->pixels + 2 * (i * patch.steps.row + j * patch.steps.column);
                work->cpu->kernels->winograd.to_points(&patch);
            }
        }
    }
}

static void multiply_points(const winograd_work *work, const patch_block *block, int64_t filter,
                            int64_t count)
{
    int64_t patches = block->counts[IMAGES] * block->counts[DOWN] * block->counts[ACROSS];
    for (int p = 0; p < TD_WINOGRAD_POINTS; p++) {
        td_gemm_block product = {block->products + p * work->product_step,
                                 FILTERS_AT_ONCE,
                                 {block->points + p * work->point_step,
                                  TD_FLOAT32,
                                  {patches, work->channels},
                                  {work->pitch, 1}},
                                 work->panels + p * work->filter_room + filter * work->channels,
                                 work->channels,
                                 count,
                                 .diagonal = -patches};
        work->cpu->kernels->gemm[TD_FLOAT32].multiply(&product);
    }
}

/* Whole rows adjoin on both sides, and are then copied as one. */
static void store_pixels(const winograd_work *work, const patch_block *block, int64_t image,
                         int64_t filter, int64_t count)
{
    const td_windows *windows = work->call->options.windows + 1;
    int64_t top = 2 * block->starts[DOWN], left = 2 * block->starts[ACROSS],
            width = 2 * block->counts[ACROSS];
    int64_t rows = td_min(2 * block->counts[DOWN], windows[0].count - top);
    int64_t columns = td_min(width, windows[1].count - left),
            plane = windows[0].count * windows[1].count;
    int64_t at_once = width == windows[1].count && left == 0 ? rows : 1;
    float *out =
        (float *)work->call->outputs->data + (image * work->filters + filter) * plane + left;
    for (int64_t row = 0; row < rows; row += at_once)
        work->cpu->kernels->move[TD_FLOAT32].copy(
            out + (top + row) * windows[1].count, (td_steps){plane, 1},
            block->pixels + row * width * FILTERS_AT_ONCE, (td_steps){1, FILTERS_AT_ONCE},
            (td_extent){count, at_once * columns});
}

static void transform_products(winograd_work *work, const patch_block *block, int64_t filter,
                               int64_t count)
{
    float bias[FILTERS_AT_ONCE] = {0};
    memcpy(bias, (const float *)work->call->inputs[2].data + filter, (size_t)count * sizeof *bias);
    td_winograd_patch patch = {
        .steps = {2 * block->counts[ACROSS] * FILTERS_AT_ONCE, FILTERS_AT_ONCE},
        block->products,
        work->product_step,
        count};
    for (int64_t image = 0; image < block->counts[IMAGES]; image++) {
        for (int64_t i = 0; i < block->counts[DOWN]; i++) {
            for (int64_t j = 0; j < block->counts[ACROSS]; j++, patch.points += FILTERS_AT_ONCE) {
                patch.pixels = block->pixels + 2 * (i * patch.steps.row + j * patch.steps.column);
                if (!work->cpu->kernels->winograd.to_results(&patch, bias))
                    work->has_non_finite = true;
            }
        }
        store_pixels(work, block, block->starts[IMAGES] + image, filter, count);
    }
}

/* A thread's scratch memory starts with the number of the block whose points it holds, plus 1. */
static void winograd_task(void *context, int64_t number, int thread_index)
{
    winograd_work *work = context;
    float *scratch = work->scratch + thread_index * work->thread_room;
    int64_t slices = td_ceil_div(work->filters, work->filters_in_task), held = 0;
    int64_t block_number = number / slices, first = number % slices * work->filters_in_task;
    patch_block block = {.pixels = scratch + LANES};
    block.points = block.pixels + work->pixel_room;
    block.products = block.points + TD_WINOGRAD_POINTS * work->point_step;
    for (int64_t d = ACROSS, rest = block_number; d >= 0; rest /= work->block_counts[d--]) {
        block.starts[d] = rest % work->block_counts[d] * work->block[d];
        block.counts[d] = td_min(work->block[d], work->sizes[d] - block.starts[d]);
    }
    memcpy(&held, scratch, sizeof held);
    if (held == 0 &&
        (work->channels | work->filters) % LANES != 0) /* the spare lanes must be finite */
        memset(scratch, 0, (size_t)work->thread_room * sizeof *scratch);
    if (held != block_number + 1)
        transform_images(work, &block);
    memcpy(scratch, &(int64_t){block_number + 1}, sizeof held);

    int64_t end = td_min(first + work->filters_in_task, work->filters);
    for (int64_t filter = first; filter < end && !td_job_should_stop(work->job);
         filter += FILTERS_AT_ONCE) {
        multiply_points(work, &block, filter, td_min(FILTERS_AT_ONCE, end - filter));
        transform_products(work, &block, filter, td_min(FILTERS_AT_ONCE, end - filter));
    }
}

/* Planning. */

static void choose_blocks(winograd_work *work)
{
    enum { TASKS_FOR_A_THREAD = 4 };
    const td_windows *windows = work->call->options.windows;
    int64_t left =
        td_min(td_max(CACHED_PATCH_ELEMENTS / work->channels, FEWEST_PATCHES), MOST_PATCHES);
    work->block_count = work->patches_in_block = 1;
    for (int d = ACROSS; d >= 0; d--) {
        int64_t size = work->sizes[d] = d == IMAGES ? work->call->inputs->layout.shape.dims[0]
                                                    : td_ceil_div(windows[d].count, 2);
        work->block[d] =
            td_ceil_div(size, td_ceil_div(size, td_max(d == ACROSS ? left / 2 : left, 1)));
        work->block_counts[d] = td_ceil_div(size, work->block[d]);
        work->block_count *= work->block_counts[d];
        work->patches_in_block *= work->block[d];
        left /= work->block[d];
    }
    int64_t slices =
        td_ceil_div(TASKS_FOR_A_THREAD * (int64_t)work->cpu->device.threads, work->block_count);
    work->filters_in_task =
        td_ceil_div(td_ceil_div(work->filters, slices), FILTERS_AT_ONCE) * FILTERS_AT_ONCE;

    work->pitch = (td_ceil_div(work->channels, LANES) | 1) * LANES;
    work->point_step = (work->patches_in_block * work->pitch / LANES | 1) * LANES;
    work->product_step = work->patches_in_block * FILTERS_AT_ONCE + LANES;
    work->pixel_room = (2 * work->block[DOWN] + 2) * (2 * work->block[ACROSS] + 2) *
                       td_max(work->pitch, FILTERS_AT_ONCE);
    work->thread_room =
        LANES + work->pixel_room + TD_WINOGRAD_POINTS * (work->point_step + work->product_step);
}

static td_status run_blocks(winograd_work *work)
{
    td_job *job = work->job;
    choose_blocks(work);
    int64_t tasks = work->block_count * td_ceil_div(work->filters, work->filters_in_task);
    int threads = td_pool_threads_for(work->cpu->pool, tasks);
    td_block memory;
    TD_TRY(td_block_new(job->budget, (size_t)(threads * work->thread_room) * sizeof(float), &memory,
                        &job->error));
    work->scratch = memory.data;
    for (int i = 0; i < threads; i++)
        memset(work->scratch + i * work->thread_room, 0, TD_ALIGNMENT);
    td_status status = td_pool_run(work->cpu->pool, job, tasks, winograd_task, work);
    td_block_free(&memory);
    return status == TD_OK ? td_job_check(job) : status;
}

td_status td_cpu_winograd(td_device *device, td_job *job, const td_routine_call *call)
{
    const td_view *weights = &call->inputs[1];
    winograd_work work = {td_cpu_of(device), job, call, weights->layout.shape.dims[2],
                          weights->layout.shape.dims[1]};
    work.filter_room =
        td_packed_count(work.cpu->kernels, TD_FLOAT32, (td_extent){work.filters, work.channels}) +
        LANES;
    td_cache_request request = td_request_form(job, weights, TD_FORM_WINOGRAD, TD_FLOAT32);
    request.size = (size_t)(TD_WINOGRAD_POINTS * work.filter_room) * sizeof(float);
    request.fill = transform_kernels;
    request.context = &work;

    td_packed packed = {.entry =
                            weights->stored ? td_cache_get(job->tenant_budget, &request) : NULL};
    if (!packed.entry) {
        TD_TRY(td_block_new(job->budget, request.size, &packed.block, &job->error));
        transform_kernels(&work, packed.block.data); /* it fails only if the job is stopped */
    }
    work.panels = packed.entry ? td_cache_data(packed.entry) : packed.block.data;
    td_status status = td_job_check(job);
    status = status == TD_OK ? run_blocks(&work) : status;
    td_free_packed(&packed);
    return status == TD_OK && work.has_non_finite ? td_cpu_convolution(device, job, call) : status;
}
