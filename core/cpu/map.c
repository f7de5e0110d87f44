#include "core/cpu/reader.h"

/* A larger result will not be in the cache when it is next read, so it may as well bypass it. */
enum { SMALLEST_STREAMED = 12 << 20 };

typedef struct map_work {
    const td_kernels *kernels;
    const td_expression *input;
    const td_view *out;
    bool streams;
} map_work;

static void map_task(void *context, int64_t number, int seat)
{
    (void)seat;
    const map_work *work = context;
    const td_view *out = work->out;
    int last = out->layout.shape.rank - 1;
    int64_t run = out->layout.strides[last] == 1 ? out->layout.shape.dims[last] : 1;

    td_reader reader;
    td_reader_init(&reader, work->kernels, work->input);
    int64_t end = td_min((number + 1) * TD_TASK_ELEMENTS, work->input->count);
    for (int64_t at = number * TD_TASK_ELEMENTS, count = 0; at < end; at += count) {
        count = td_min(reader.block, end - at);
        if (last > 0 && run >= reader.block / 4)
            count = td_min(count, run - at % run);
        else if (last > 0 || run == 1) {
            td_write_elements(work->kernels, out, at, count,
                              td_reader_read(&reader, at, count, NULL));
            continue;
        }
        void *place = td_element_at(out->data, out->dtype, td_layout_locate(&out->layout, at));
        const void *elements = td_reader_read(&reader, at, count, work->streams ? NULL : place);
        if (elements != place && work->streams)
            work->kernels->stream(place, elements, count * td_dtype_size(out->dtype));
        else if (elements != place)
            td_write_elements(work->kernels, out, at, count, elements);
    }
    if (work->streams)
        work->kernels->fence();
}

/* A transposing copy needs many rows at once, to use up each cache line that it reads. */
static int64_t transposed_band(const td_expression *input, const td_view *out)
{
    enum { ROWS = 64 };
    const td_layout *layout = &input->sources[0].view.layout;
    bool copies = input->instruction_count == 1 && input->source_count == 1 &&
                  !input->sources[0].shifts.data && td_layout_is_row_major(&out->layout);
    if (!copies || !td_layout_is_transposed(layout))
        return 0;
    int64_t band = ROWS * layout->shape.dims[layout->shape.rank - 1];
    return band * td_ceil_div(TD_TASK_ELEMENTS, band);
}

static void transpose_task(void *context, int64_t number, int seat)
{
    (void)seat;
    const map_work *work = context;
    int64_t band = transposed_band(work->input, work->out);
    int64_t first = number * band;
    td_read_source(
        work->kernels, &work->input->sources[0], first, td_min(band, work->input->count - first),
        td_element_at(work->out->data, work->out->dtype, work->out->layout.offset + first));
}

td_status td_cpu_map(td_device *device, td_job *job, const td_expression *input, const td_view *out)
{
    const td_cpu *cpu = td_cpu_of(device);
    map_work work = {&cpu->kernels, input, out,
                     .streams = input->count * td_dtype_size(out->dtype) >= SMALLEST_STREAMED};

    int64_t band = transposed_band(input, out);
    if (band > 0)
        return td_pool_run(cpu->pool, job, td_ceil_div(input->count, band), transpose_task, &work);

    /* What has just been read in is cheaper to write where it is. */
    for (int s = 0; s < input->source_count; s++)
        work.streams &= input->sources[s].view.data != out->data;
    return td_pool_run(cpu->pool, job, td_ceil_div(input->count, TD_TASK_ELEMENTS), map_task,
                       &work);
}
