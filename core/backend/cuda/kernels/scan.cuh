/* The kernel of a scan: each team writes the running sums of one segment. */
#pragma once

#include "core/backend/cuda/kernels/functions.cuh"
#include "core/backend/cuda/kernels/sweep.cuh"
#include "core/tensor/dtype.h"

struct td_scan_work {
    td_sweep sweep;
    const uint64_t *segment_ends; /* [segment][result], if there are several */
    td_dtype dtype;               /* of the output */
    td_access out;
};

/* Adds a whole team's values to `carry`. Returns the running sum before this member's value. */
template <typename Sum>
TD_DEVICE Sum td_advance(const td_sweep &sweep, int member, Sum value, Sum *carry)
{
    Sum before = *carry;
    if (sweep.team_bits > 0) {
#pragma unroll
        for (int bit = 0; bit < TD_WARP_BITS && bit < sweep.team_bits; bit++) {
            Sum lower = __shfl_up_sync(TD_ALL_LANES, value, 1 << (bit + sweep.across_bits));
            value = member >> bit ? lower + value : value;
        }
        Sum lower = __shfl_up_sync(TD_ALL_LANES, value, 1 << sweep.across_bits);
        before = member > 0 ? before + lower : before;
        int last_member = td_lane() | ((1 << sweep.team_bits) - 1) << sweep.across_bits;
        value = __shfl_sync(TD_ALL_LANES, value, last_member);
    }
    *carry += value;
    return before;
}

template <typename Sum>
TD_DEVICE void td_scan_quad(const td_sweep &sweep, bool in_rows, int member, Sum *quad,
                            Sum (&carries)[TD_QUAD])
{
    if (!in_rows) {
#pragma unroll
        for (int i = 0; i < TD_QUAD; i++)
            quad[i] = td_advance(sweep, member, quad[i], &carries[i]) + quad[i];
        return;
    }
#pragma unroll
    for (int i = 1; i < TD_QUAD; i++)
        quad[i] += quad[i - 1];
    Sum before = td_advance(sweep, member, quad[TD_QUAD - 1], &carries[0]);
#pragma unroll
    for (int i = 0; i < TD_QUAD; i++)
        quad[i] += before;
}

template <bool REAL> using td_running_sum = td_either<REAL, double, uint64_t>;

/* `write` is given each span that has elements, and its sums. */
template <bool REAL, typename Reader, typename Write>
TD_DEVICE void td_scan_by_teams(const td_scan_work &work, bool in_rows, const Reader &reader,
                                Write write, int64_t first_block)
{
    using Sum = td_running_sum<REAL>;
    const td_sweep &sweep = work.sweep;
    td_chain chain = sweep.chain_of(td_thread_number(first_block), in_rows);
    Sum carries[TD_QUAD] = {};
#pragma unroll
    for (int i = 0; i < TD_QUAD; i++) {
        int64_t at = (chain.team - 1) * sweep.results() + chain.result + i;
        if (chain.team > 0 && i < td_lesser<int64_t>(chain.width, sweep.axis.inner))
            carries[i] = td_from_word<Sum>(td_global(work.segment_ends)[at]);
    }

    /* Threads with no elements left still run every turn, since the whole warp must shuffle. */
#pragma unroll 1
    for (unsigned quad = 0; quad < sweep.vectors_each; quad += Reader::DEPTH) {
        td_span span = sweep.span_of(chain, quad);
        td_values<Sum, TD_QUAD, Reader::DEPTH> sums = {};
        if (span.present(0) > 0) {
            reader.prefetch(sweep.span_of(chain, quad + Reader::DEPTH));
            auto terms = Reader::template as_numbers<REAL>(reader.read(span));
#pragma unroll
            for (int i = 0; i < sums.COUNT; i++)
                sums.at[i] = (Sum)terms.at[i];
            sums.fill_absent(span, 0);
        }
#pragma unroll
        for (int q = 0; q < Reader::DEPTH; q++)
            td_scan_quad(sweep, in_rows, chain.member, &sums.at[q * TD_QUAD], carries);
        if (span.present(0) > 0)
            write(span, sums);
    }
}

template <int DTYPE> struct td_sum_cast;

#define TD_SUM_CAST(enumerator, suffix, type, name, kind)                                          \
    template <> struct td_sum_cast<enumerator> {                                                   \
        static TD_DEVICE type of(double sum)                                                       \
        {                                                                                          \
            return td_to_##suffix##_f64(sum);                                                      \
        }                                                                                          \
        static TD_DEVICE type of(uint64_t sum)                                                     \
        {                                                                                          \
            return td_to_##suffix##_i64((int64_t)sum);                                             \
        }                                                                                          \
    };
TD_DTYPES(TD_SUM_CAST)
#undef TD_SUM_CAST

/* FORM, RANK and DTYPE describe the output. */
template <int FORM, int RANK, int DTYPE, int REAL, int IN_ROWS> struct td_compiled_scan {
    using work = td_scan_work;
    using Sum = td_running_sum<REAL>;

    template <typename Reader>
    static TD_DEVICE void run(const work &given, const Reader &reader, int64_t first_block)
    {
        auto write = [&](const td_span &span, const auto &sums) {
            td_values<decltype(td_sum_cast<DTYPE>::of(Sum())), TD_QUAD, Reader::DEPTH> results;
#pragma unroll
            for (int i = 0; i < results.COUNT; i++)
                results.at[i] = td_sum_cast<DTYPE>::of(sums.at[i]);
            Reader::template write<(td_form)FORM, RANK>(given.out, span, results);
        };
        td_scan_by_teams<REAL>(given, IN_ROWS, reader, write, first_block);
    }
};
