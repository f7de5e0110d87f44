/*
 * Stream compaction: picks elements out of rows, keeping their order. Each warp counts the picked
 * elements of its segment, and a scan of the counts tells each warp where to write.
 *
 * A Picker has CLASSES, `classify(row, position)`, which returns a class or TD_NOT_PICKED, and
 * `keep(row, position, place)`. `place` indexes a row's picked elements, ordered by class.
 */
#pragma once

#include "core/backend/cuda/engines.cuh"
#include "core/backend/cuda/launch.cuh"

constexpr int TD_NOT_PICKED = -1;

template <typename Picker> struct td_compaction {
    static constexpr int SEGMENT = 2048;
    static constexpr int IN_FLIGHT = 8; /* loads that a thread issues together */

    Picker picker;
    int64_t length;
    td_radix segments;
    int64_t *ends; /* [row][class][segment]: counts, and then their running sums */

    TD_DEVICE int64_t &end_of(int64_t row, int kind, int64_t segment) const
    {
        return td_global(ends)[(row * Picker::CLASSES + kind) * segments.size + segment];
    }

    /* Calls `visit(position, class)` on all the warp's lanes together, a warp's width at a time. */
    template <typename Visit>
    TD_DEVICE void visit_segment(int64_t row, int64_t segment, Visit visit) const
    {
        int64_t end = td_lesser((segment + 1) * SEGMENT, length);
        for (int64_t first = segment * SEGMENT; first < end; first += IN_FLIGHT * TD_WARP) {
            int kinds[IN_FLIGHT];
#pragma unroll
            for (int i = 0; i < IN_FLIGHT; i++) {
                int64_t position = first + i * TD_WARP + td_lane();
                int kind = picker.classify(row, td_lesser(position, end - 1));
                kinds[i] = position < end ? kind : TD_NOT_PICKED;
            }
#pragma unroll
            for (int i = 0; i < IN_FLIGHT; i++)
                visit(first + i * TD_WARP + td_lane(), kinds[i]);
        }
    }

    TD_DEVICE void count(int64_t row) const
    {
        int64_t segment = segments.split(&row);
        int counts[Picker::CLASSES] = {};
        visit_segment(row, segment, [&](int64_t, int found) {
#pragma unroll
            for (int kind = 0; kind < Picker::CLASSES; kind++)
                counts[kind] += found == kind;
        });
#pragma unroll
        for (int kind = 0; kind < Picker::CLASSES; kind++) {
            int64_t total = td_sum_of_lanes_so_far(counts[kind]);
            if (td_lane() == TD_WARP - 1)
                end_of(row, kind, segment) = total;
        }
    }

    TD_DEVICE void write(int64_t row) const
    {
        int64_t segment = segments.split(&row);
        int64_t places[Picker::CLASSES];
        bool has_any = false;
#pragma unroll
        for (int kind = 0; kind < Picker::CLASSES; kind++) {
            places[kind] = kind == 0 && segment == 0 ? 0 : end_of(row, kind, segment - 1);
            has_any |= end_of(row, kind, segment) > places[kind];
        }
        if (!has_any)
            return;
        visit_segment(row, segment, [&](int64_t position, int found) {
#pragma unroll
            for (int kind = 0; kind < Picker::CLASSES; kind++) {
                unsigned alike = __ballot_sync(TD_ALL_LANES, found == kind);
                if (found == kind)
                    picker.keep(row, position,
                                places[kind] + __popc(alike & ((1U << td_lane()) - 1)));
                places[kind] += __popc(alike);
            }
        });
    }
};

template <typename Picker>
TD_MUST_CHECK td_status td_compact(td_stream stream, int64_t rows, int64_t length,
                                   const Picker &picker)
{
    constexpr int SEGMENT = td_compaction<Picker>::SEGMENT;
    td_compaction<Picker> work = {picker, length, td_radix(td_ceil_div(length, SEGMENT))};
    td_axis counts = {rows, Picker::CLASSES * work.segments.size, 1};
    td_scratch scratch(stream);
    TD_TRY(scratch.take(counts.outer * counts.length, &work.ends));

    int64_t threads = rows * work.segments.size * TD_WARP;
    auto count = [=] __device__(int64_t thread) { work.count(thread / TD_WARP); };
    auto write = [=] __device__(int64_t thread) { work.write(thread / TD_WARP); };
    TD_TRY(td_for_each(stream, threads, count, SEGMENT / TD_WARP));
    TD_TRY(td_scan_in_place(stream, work.ends, TD_INT64, counts));
    return td_for_each(stream, threads, write, SEGMENT / TD_WARP);
}
