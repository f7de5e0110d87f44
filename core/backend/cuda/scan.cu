/*
 * Running sums. The segments are summed, and those sums scanned; then each segment is read again,
 * starting from the sum of those before it. No step depends on which block runs first.
 */
#include "core/backend/cuda/engines.cuh"
#include "core/backend/cuda/evaluation.cuh"
#include "core/backend/cuda/interpreter.cuh"
#include "core/backend/cuda/sweep.cuh"

namespace
{

using words = td_words<uint64_t>;

struct scan_launch {
    td_sweep sweep;
    const uint64_t *segment_ends; /* [segment][result], if there are several */
    bool real;
    td_dtype dtype;
    td_access out;
};

/* Zero bits are the identity for both float64 and int64. */
TD_DEVICE uint64_t add(const scan_launch &work, uint64_t a, uint64_t b)
{
    return work.real ? td_call_on_words(td_add_f64, a, b) : a + b;
}

/* Adds a whole team's values to `carry`. Returns the running sum before this member's value. */
TD_DEVICE uint64_t advance(const scan_launch &work, int member, uint64_t value, uint64_t *carry)
{
    const td_sweep &sweep = work.sweep;
    uint64_t before = *carry;
    if (sweep.team_bits > 0) {
#pragma unroll 1
        for (int distance = 1; distance < 1 << sweep.team_bits; distance *= 2) {
            uint64_t lower = __shfl_up_sync(TD_ALL_LANES, value, distance << sweep.across_bits);
            value = member >= distance ? add(work, lower, value) : value;
        }
        uint64_t lower = __shfl_up_sync(TD_ALL_LANES, value, 1 << sweep.across_bits);
        before = member > 0 ? add(work, before, lower) : before;
        int last_member = td_lane() | ((1 << sweep.team_bits) - 1) << sweep.across_bits;
        value = __shfl_sync(TD_ALL_LANES, value, last_member);
    }
    *carry = add(work, *carry, value);
    return before;
}

TD_DEVICE void scan_quad(const scan_launch &work, int member, uint64_t *quad,
                         uint64_t (&carries)[TD_QUAD])
{
    if (work.sweep.axis.inner > 1) {
#pragma unroll
        for (int i = 0; i < TD_QUAD; i++)
            quad[i] = add(work, advance(work, member, quad[i], &carries[i]), quad[i]);
        return;
    }
#pragma unroll
    for (int i = 1; i < TD_QUAD; i++)
        quad[i] = add(work, quad[i - 1], quad[i]);
    uint64_t before = advance(work, member, quad[TD_QUAD - 1], &carries[0]);
#pragma unroll
    for (int i = 0; i < TD_QUAD; i++)
        quad[i] = add(work, before, quad[i]);
}

__global__ void __launch_bounds__(TD_INTERPRETER_BLOCK, 3)
    scan_kernel(const __grid_constant__ scan_launch work,
                const __grid_constant__ td_gpu_program program, int64_t first_block)
{
    const td_sweep &sweep = work.sweep;
    td_chain chain = sweep.chain_of(td_thread_number(first_block));
    uint64_t carries[TD_QUAD] = {};
#pragma unroll
    for (int i = 0; i < TD_QUAD; i++) {
        if (chain.team > 0 && i < td_lesser<int64_t>(chain.width, sweep.axis.inner))
            carries[i] = work.segment_ends[(chain.team - 1) * sweep.results() + chain.result + i];
    }

    /* Threads with no elements left still run every turn, since the whole warp must shuffle. */
    for (unsigned quad = 0; quad < sweep.vectors_each; quad += words::DEPTH) {
        td_quads span = td_quads_of<uint64_t>(sweep.span_of(chain, quad));
        words sums = {};
        if (span.present) {
            td_gpu_interpreter<uint64_t>{program}.prefetch(
                sweep.span_of(chain, quad + words::DEPTH));
            sums = td_read<uint64_t>(program, span);
        }
#pragma unroll
        for (int i = 0; i < words::COUNT; i++)
            sums.at[i] = span.has(i) ? sums.at[i] : 0;
#pragma unroll
        for (int q = 0; q < words::DEPTH; q++)
            scan_quad(work, chain.member, &sums.at[q * TD_QUAD], carries);

        if (work.real && work.dtype != TD_FLOAT64)
            td_cast_f64(work.dtype, sums);
        else if (!work.real && work.dtype != TD_INT64)
            td_cast_i64(work.dtype, sums);
        if (span.present)
            td_store(work.out, span, sums);
    }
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
    terms.interpret(input, dtype);
    return terms.launch<scan_launch>(
        stream, {nullptr, scan_kernel}, sweep.threads(), sweep.vectors_each * TD_QUAD,
        {sweep, ends, dtype == TD_FLOAT64, out->dtype, td_access_to({*out})});
}

td_status td_scan_in_place(td_stream stream, void *elements, td_dtype dtype, td_axis axis)
{
    td_view view = td_flat_view(elements, dtype, axis.outer * axis.length * axis.inner);
    td_expression input;
    td_expression_of_view(&view, nullptr, &input);
    return td_cuda_scan(stream, &input, axis, &view);
}
