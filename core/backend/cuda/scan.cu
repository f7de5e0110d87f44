/*
 * Running sums. The segments are summed, and those sums scanned; then each segment is read again,
 * starting from the sum of those before it. No step depends on which block runs first.
 */
#include "core/backend/cuda/engines.cuh"
#include "core/backend/cuda/evaluation.cuh"
#include "core/backend/cuda/interpreter.cuh"
#include "core/backend/cuda/kernels/scan.cuh"
#include "core/backend/cuda/sweep.cuh"

namespace
{

template <bool REAL>
__global__ void __launch_bounds__(TD_INTERPRETER_BLOCK, 3)
    scan_kernel(const __grid_constant__ td_scan_work work,
                const __grid_constant__ td_gpu_program program, int64_t first_block)
{
    auto write = [&](const td_span &span, const auto &sums) {
        td_words<uint64_t> words;
        memcpy(&words, &sums, sizeof words);
        if (REAL && work.dtype != TD_FLOAT64)
            td_cast_f64(work.dtype, words);
        else if (!REAL && work.dtype != TD_INT64)
            td_cast_i64(work.dtype, words);
        td_store(work.out, td_quads_of<uint64_t>(span), words);
    };
    td_scan_by_teams<REAL>(work, work.sweep.axis.inner == 1, td_gpu_interpreter<uint64_t>{program},
                           write, first_block);
}

td_variant variant_for(const td_expression *input, const td_sweep &sweep, td_dtype out_dtype)
{
    td_dtype dtype = td_expression_dtype(input);
    int most = 1 << td_bits_below(td_min(sweep.vectors_each, sweep.ROUND));
    return {TD_ENGINE_SCAN,
            dtype,
            TD_QUAD,
            td_depth_for(input, TD_QUAD, most),
            TD_INTERPRETER_BLOCK,
            sweep.has_aligned_vectors(),
            0,
            {0, 0, out_dtype, dtype == TD_FLOAT64, sweep.axis.inner == 1}};
}

} // namespace

td_status td_cuda_scan(td_stream stream, const td_expression *input, td_axis axis,
                       const td_view *out)
{
    td_dtype dtype = td_expression_dtype(input);
    td_sweep sweep = td_sweep_for_scans(axis);
    td_scratch scratch(stream);
    uint64_t *ends = nullptr;
    if (sweep.teams.size > 1) {
        TD_TRY(scratch.take(sweep.teams.size * sweep.results(), &ends));
        TD_TRY(td_sum_by_teams(stream, input, sweep, ends));
        TD_TRY(td_scan_in_place(stream, ends, dtype, {1, sweep.teams.size, sweep.results()}));
    }
    td_evaluation terms;
    TD_TRY(terms.find_compiled(stream, input, variant_for(input, sweep, out->dtype), out));
    if (!terms.is_compiled())
        terms.interpret(input, dtype);
    return terms.launch<td_scan_work>(
        stream, {nullptr, dtype == TD_FLOAT64 ? scan_kernel<true> : scan_kernel<false>},
        sweep.threads(), sweep.vectors_each * TD_QUAD,
        {sweep, ends, out->dtype, td_access_to({*out})});
}

td_status td_scan_in_place(td_stream stream, void *elements, td_dtype dtype, td_axis axis)
{
    td_view view = td_flat_view(elements, dtype, axis.outer * axis.length * axis.inner);
    td_expression input;
    td_expression_of_view(&view, nullptr, &input);
    return td_cuda_scan(stream, &input, axis, &view);
}
