/* The first kernel of a reduction: reads the input, and writes one partial result per team. */
#pragma once

#include "core/backend/cuda/kernels/partial.cuh"
#include "core/backend/cuda/kernels/sweep.cuh"

/* Partial results, indexed by [team][result]. */
struct td_partial_arrays {
    uint64_t *values;
    uint64_t *extras; /* null if the fold has none */
};

/* Where a kernel writes: partials for the next kernel, or finished results to the output. */
struct td_destination {
    td_axis axis;
    td_partial_arrays kept;
    void *out; /* null unless this is the last kernel */
};

/* What is computed. A compiled kernel is given the same members as constants. */
struct td_reduction_kind {
    static constexpr int MOST_COLUMNS = TD_QUAD;

    td_reducer reducer;
    td_fold fold;
    td_dtype dtype; /* of the output */
    bool in_rows;
};

struct td_reduce_work {
    td_reduction_kind reduction;
    td_destination to;
    td_sweep sweep;
};

template <typename Reduction>
TD_DEVICE void td_deliver(const Reduction &reduction, const td_destination &to, int64_t index,
                          td_partial partial)
{
    if (to.out) {
        uint64_t result = td_finish(reduction.reducer, reduction.fold, partial, to.axis);
        td_write_result(reduction.fold, result, reduction.dtype, td_global(to.out), index);
        return;
    }
    td_global(to.kept.values)[index] = partial.value;
    if (td_has_extra(reduction.fold))
        td_global(to.kept.extras)[index] = partial.extra;
}

template <typename Reduction, typename Reader>
TD_DEVICE void td_reduce_by_teams(const Reduction &reduction, const td_reduce_work &work,
                                  const Reader &reader, int64_t first_block)
{
    constexpr int COLUMNS = Reduction::MOST_COLUMNS;
    const td_sweep &sweep = work.sweep;
    td_partial totals[COLUMNS];
#pragma unroll
    for (td_partial &total : totals)
        total = td_partial_of_nothing(reduction.fold);

    auto accumulate = [&](const td_span &span) {
        auto values = reader.read(span);
        td_with_constant(reduction.fold, [&](auto fold) {
            auto numbers = Reader::template as_numbers<td_is_real(fold.value)>(values);
            if (reduction.in_rows)
                td_accumulate<fold.value, 1>(span, numbers, totals);
            else
                td_accumulate<fold.value, COLUMNS>(span, numbers, totals);
        });
    };
    td_chain chain = sweep.chain_of(td_thread_number(first_block), reduction.in_rows);
#pragma unroll 1
    for (unsigned vector = 0; chain.width > 0; vector += Reader::DEPTH) {
        td_span span = sweep.span_of(chain, vector);
        if (span.first >= span.end)
            break;
        reader.prefetch(sweep.span_of(chain, vector + Reader::DEPTH));
        td_with_span<Reader>(span, accumulate);
    }

    /* Recomputed, so that its other fields take no registers during the loop. */
    chain = sweep.chain_of(td_thread_number(first_block), reduction.in_rows);
#pragma unroll 1
    for (int column = 0; column < (reduction.in_rows ? 1 : COLUMNS); column++) {
        td_partial total = td_merge_team<Reader::THREADS>(
            reduction.fold, totals[0], reduction.in_rows ? 0 : sweep.across_bits, sweep.team_bits);
        if (chain.member == 0 && column < chain.width)
            td_deliver(reduction, work.to, chain.team * sweep.results() + chain.result + column,
                       total);
#pragma unroll
        for (int i = 1; i < COLUMNS; i++)
            totals[i - 1] = totals[i];
    }
}

template <int REDUCER, int FOLD, int DTYPE, int IN_ROWS> struct td_compiled_reduce {
    using work = td_reduce_work;
    static constexpr int MOST_COLUMNS = IN_ROWS ? 1 : TD_QUAD;

    td_known<(td_reducer)REDUCER> reducer;
    td_known<(td_fold)FOLD> fold;
    td_known<(td_dtype)DTYPE> dtype;
    td_known<(bool)IN_ROWS> in_rows;

    template <typename Reader>
    static TD_DEVICE void run(const work &given, const Reader &reader, int64_t first_block)
    {
        td_reduce_by_teams(td_compiled_reduce(), given, reader, first_block);
    }
};
