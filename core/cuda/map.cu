/* Maps. Each team of threads reads one run of elements, and writes it. */
#include "core/cuda/engines.cuh"
#include "core/cuda/reader.cuh"

namespace
{

/* Enough to fill a line with one load each. With so short a run, it seldom leaves a row. */
constexpr int TEAM = 8;

struct map_work {
    int64_t count;
    td_access out;
    td_routine routine;
};

template <typename Word>
__global__ void __launch_bounds__(TD_ROUTINE_BLOCK, 5)
    map_kernel(const __grid_constant__ map_work work, int64_t first_block)
{
    int member = (int)(threadIdx.x % TEAM);
    int64_t run = (td_thread_number(first_block) - member) * td_lanes<Word>::COUNT;
    td_span span = td_span_at<Word>(run + member * TD_QUAD, TEAM * TD_QUAD, work.count);
    if (span.present)
        td_store(work.out, span, td_read<Word>(work.routine, span));
}

template <typename Word> td_status launch(td_queue queue, const map_work &work)
{
    constexpr int COUNT = td_lanes<Word>::COUNT;
    int64_t threads = td_ceil_div(work.count, TEAM * COUNT) * TEAM;
    return td_launch(queue, map_kernel<Word>, td_grid_for(work.routine, threads, COUNT), work);
}

} // namespace

td_status td_cuda_map(td_queue queue, const td_expression *input, const td_view *out)
{
    map_work work;
    work.count = input->count;
    work.out = td_access_to(*out);
    td_translate(input, out->dtype, &work.routine);
    return work.routine.wide ? launch<uint64_t>(queue, work) : launch<uint32_t>(queue, work);
}

td_status td_pack(td_queue queue, const td_view &from, td_dtype dtype, void *to)
{
    td_expression elements = td_expression_of(from);
    td_view out = td_run_of(to, dtype, elements.count);
    return td_cuda_map(queue, &elements, &out);
}
