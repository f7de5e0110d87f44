/*
 * Reductions. The first kernel reads the input and leaves a partial result for each team of chains;
 * the second merges neighbours, and is repeated until one is left. Within a block and after it, the
 * merges form one binary tree over the chains.
 */
#include "core/backend/cuda/kernels/reduce.cuh"

#include "core/backend/cuda/engines.cuh"
#include "core/backend/cuda/evaluation.cuh"
#include "core/backend/cuda/interpreter.cuh"
#include "core/backend/cuda/sweep.cuh"

namespace
{

constexpr int BLOCK = 256;
constexpr int MERGED_BY_A_THREAD = 16;

template <typename Word>
__global__ void __launch_bounds__(TD_INTERPRETER_BLOCK, 3)
    reduce_kernel(const __grid_constant__ td_reduce_work work,
                  const __grid_constant__ td_gpu_program program, int64_t first_block)
{
    td_reduce_by_teams(work.reduction, work, td_gpu_interpreter<Word>{program}, first_block);
}

/* Integers that the expression widens at its end are folded more quickly as they were. */
td_dtype dtype_of_terms(const td_expression *input)
{
    const td_instruction &last = input->instructions[input->instruction_count - 1];
    bool widens_integers = last.fn == TD_FN_CAST && td_dtype_size(last.operand_dtype) <= 2 &&
                           !td_dtype_is_float(last.operand_dtype) &&
                           (last.dtype == TD_INT32 || last.dtype == TD_INT64);
    return widens_integers ? last.operand_dtype : last.dtype;
}

/* The width of vectors along rows. Only a float's fold has an order to keep. */
int width_for(const td_expression *input, td_fold fold, td_axis axis)
{
    int width = td_is_real(fold) || axis.inner > 1 ? TD_QUAD : td_widest_vector_for(input);
    while (width > TD_QUAD && axis.outer > 1 && axis.length % width != 0)
        width /= 2;
    return (int)td_max(width, TD_QUAD);
}

td_variant variant_for(const td_expression *input, const td_reduction_kind &reduction,
                       const td_sweep &sweep)
{
    int most = reduction.in_rows ? 1 << td_bits_below(td_min(sweep.vectors_each, 8)) : sweep.ROUND;
    return {TD_ENGINE_REDUCE,
            dtype_of_terms(input),
            sweep.width,
            td_depth_for(input, sweep.width, most),
            BLOCK,
            sweep.has_aligned_vectors(),
            0,
            {reduction.reducer, reduction.fold, reduction.dtype, reduction.in_rows}};
}

td_status reduce_by_teams(td_stream stream, const td_evaluation &terms, const td_reduce_work &work)
{
    return terms.launch(stream, {reduce_kernel<uint32_t>, reduce_kernel<uint64_t>},
                        work.sweep.threads(), work.sweep.vectors_each * terms.width, work);
}

/* Each thread merges a run of partials, and then each team merges its threads' results. */
struct merge_work {
    td_reduction_kind reduction;
    td_partial_arrays from;
    int64_t count;  /* of partials for each result */
    int64_t groups; /* partials left for each result after this merge */
    int team_bits;
    td_radix results;
    td_destination to;

    template <int COUNT>
    TD_DEVICE td_partial merge_tree(td_fold fold, int64_t first, int64_t result) const
    {
        if constexpr (COUNT > 1) {
            return td_merge(fold, merge_tree<COUNT / 2>(fold, first, result),
                            merge_tree<COUNT / 2>(fold, first + COUNT / 2, result));
        } else {
            int64_t at = td_lesser(first, count - 1) * results.size + result;
            td_partial leaf = {from.values[at], td_has_extra(fold) ? from.extras[at] : 0};
            return first < count ? leaf : td_partial_of_nothing(fold);
        }
    }
};

__global__ void __launch_bounds__(BLOCK)
    merge_kernel(const __grid_constant__ merge_work work, int64_t first_block)
{
    int64_t index = td_thread_number(first_block) >> work.team_bits, group = index;
    int member = (int)threadIdx.x & ((1 << work.team_bits) - 1);
    int64_t result = work.results.split(&group);
    int64_t first = ((group << work.team_bits) + member) * MERGED_BY_A_THREAD;
    td_partial total;
    td_with_constant(work.reduction.fold, [&](auto fold) {
        total = work.merge_tree<MERGED_BY_A_THREAD>(fold, first, result);
    });
    total = td_merge_team<BLOCK>(work.reduction.fold, total, 0, work.team_bits);
    if (member == 0 && group < work.groups)
        td_deliver(work.reduction, work.to, index, total);
}

/* Points `to` at `out` if a kernel leaves one partial for each result, or else at scratch. */
td_status aim(td_destination *to, td_fold fold, int64_t count, const td_view *out,
              td_scratch &scratch)
{
    if (count == 1) {
        to->out = td_start_of(*out);
        return TD_OK;
    }
    int64_t all = count * to->axis.outer * to->axis.inner;
    TD_TRY(scratch.take(td_has_extra(fold) ? 2 * all : all, &to->kept.values));
    to->kept.extras = to->kept.values + all;
    return TD_OK;
}

td_status merge_partials(td_stream stream, const td_reduction_kind &reduction, td_destination to,
                         int64_t count, const td_view *out)
{
    if (count == 1)
        return TD_OK;
    int64_t runs = td_ceil_div(count, MERGED_BY_A_THREAD);
    int team_bits = td_bits_below(td_min(runs, BLOCK));
    merge_work work = {reduction, to.kept,
                       count,     td_ceil_div(runs, 1 << team_bits),
                       team_bits, td_radix(to.axis.outer * to.axis.inner),
                       to};
    td_scratch scratch(stream);
    TD_TRY(aim(&work.to, reduction.fold, work.groups, out, scratch));
    int64_t threads = work.groups * work.results.size << team_bits;
    TD_TRY(td_launch(stream, merge_kernel, {threads, MERGED_BY_A_THREAD, BLOCK}, work));
    return merge_partials(stream, reduction, work.to, work.groups, out);
}

} // namespace

td_status td_cuda_reduce(td_stream stream, const td_expression *input, td_reducer reducer,
                         td_axis axis, const td_view *out)
{
    td_fold fold = td_fold_for(reducer, td_expression_dtype(input));
    td_reduce_work work = {{reducer, fold, out->dtype, axis.inner == 1},
                           {axis},
                           td_sweep_for_totals(axis, width_for(input, fold, axis), BLOCK)};
    td_evaluation terms;
    TD_TRY(terms.choose(stream, input, variant_for(input, work.reduction, work.sweep)));
    if (!terms.is_compiled())
        work.sweep = td_sweep_for_totals(axis, terms.width, terms.block);

    td_scratch scratch(stream);
    TD_TRY(aim(&work.to, fold, work.sweep.teams.size, out, scratch));
    TD_TRY(reduce_by_teams(stream, terms, work));
    return merge_partials(stream, work.reduction, work.to, work.sweep.teams.size, out);
}

td_status td_sum_by_teams(td_stream stream, const td_expression *input, const td_sweep &sweep,
                          uint64_t *sums)
{
    td_dtype dtype = td_expression_dtype(input);
    td_fold fold = td_dtype_is_float(dtype) ? TD_FOLD_REAL_SUM : TD_FOLD_WHOLE_SUM;
    td_reduce_work work = {
        {TD_REDUCE_SUM, fold, dtype, sweep.axis.inner == 1}, {sweep.axis, {sums}}, sweep};
    td_evaluation terms;
    TD_TRY(terms.choose(stream, input, variant_for(input, work.reduction, sweep)));
    return reduce_by_teams(stream, terms, work);
}
