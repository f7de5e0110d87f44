/*
 * The routine TD_ROUTINE_BAGS. A thread adds up a vector of columns of one bag, in order.
 *
 * So that no thread runs long, the picks are also cut into pieces of one length. A bag's own thread
 * takes its head, which ends with the first piece that lies wholly within it. An earlier launch
 * sums the bag's share of each later piece.
 */
#include "core/backend/cuda/engines.cuh"
#include "core/backend/cuda/kernels/span.cuh"
#include "core/backend/cuda/kernels/vector.cuh"
#include "core/backend/cuda/launch.cuh"

namespace
{

constexpr int IN_FLIGHT = 8, SHORTEST_PIECE_BITS = 7;

struct bag_sums_work {
    const void *table;
    int64_t row_step;
    const int64_t *picks, *starts;
    int64_t pick_count, bag_count;
    int piece_bits;
    td_radix vectors;   /* in a row */
    double *piece_sums; /* [piece][column] */
    void *out;
    bool averages;

    TD_DEVICE int64_t start_of(int64_t bag) const
    {
        return bag < bag_count ? td_global(starts)[bag] : pick_count;
    }

    TD_DEVICE int64_t first_later_piece(int64_t start) const
    {
        return ((start - 1) >> piece_bits) + 2;
    }

    /* The last bag that starts at or before the pick. */
    TD_DEVICE int64_t bag_of(int64_t pick) const
    {
        int64_t bag = 0;
        for (int64_t left = bag_count; left > 1; left -= left / 2)
            bag += td_global(starts)[bag + left / 2] <= pick ? left / 2 : 0;
        return bag;
    }
};

template <typename Element, int WIDTH, auto widen, auto narrow> struct bag_sums {
    using vector = td_vector<Element, WIDTH>;

    double at[WIDTH] = {};

    TD_DEVICE void add(const bag_sums_work &work, int64_t column, int64_t first, int64_t end)
    {
        const Element *table = static_cast<const Element *>(td_global(work.table)) + column;
        for (; first < end; first += IN_FLIGHT) {
            vector rows[IN_FLIGHT];
#pragma unroll
            for (int i = 0; i < IN_FLIGHT; i++) {
                int64_t row = td_global(work.picks)[td_lesser(first + i, end - 1)];
                rows[i] = vector::at(table + row * work.row_step);
            }
#pragma unroll
            for (int i = 0; i < IN_FLIGHT * WIDTH; i++)
                at[i % WIDTH] += first + i / WIDTH < end ? widen(rows[i / WIDTH][i % WIDTH]) : 0;
        }
    }

    struct of_piece {
        bag_sums_work work;

        TD_DEVICE void operator()(int64_t thread) const
        {
            int64_t piece = thread, column = work.vectors.split(&piece) * WIDTH;
            int64_t first = piece << work.piece_bits, bag = work.bag_of(first);
            if (piece < work.first_later_piece(work.start_of(bag)))
                return;
            bag_sums sums;
            sums.add(work, column, first,
                     td_lesser((piece + 1) << work.piece_bits, work.start_of(bag + 1)));
#pragma unroll
            for (int i = 0; i < WIDTH; i++)
                td_global(work.piece_sums)[thread * WIDTH + i] = sums.at[i];
        }
    };

    struct of_bag {
        bag_sums_work work;

        TD_DEVICE void operator()(int64_t thread) const
        {
            int64_t bag = thread, column = work.vectors.split(&bag) * WIDTH;
            int64_t first = work.start_of(bag), end = work.start_of(bag + 1);
            int64_t piece = work.first_later_piece(first);
            bag_sums sums;
            sums.add(work, column, first, td_lesser(piece << work.piece_bits, end));
            for (; piece << work.piece_bits < end; piece++) {
                int64_t at = piece * work.vectors.size * WIDTH + column;
#pragma unroll
                for (int i = 0; i < WIDTH; i++)
                    sums.at[i] += td_global(work.piece_sums)[at + i];
            }
            double divisor = (double)td_greater<int64_t>(end - first, 1);
            Element results[WIDTH];
#pragma unroll
            for (int i = 0; i < WIDTH; i++)
                results[i] = narrow(work.averages ? sums.at[i] / divisor : sums.at[i]);
            vector::at(static_cast<Element *>(td_global(work.out)) + thread * WIDTH) =
                vector::of(results);
        }
    };
};

template <typename Sums> td_status total(td_stream stream, bag_sums_work work, int64_t width)
{
    int64_t pieces = td_ceil_div(work.pick_count, INT64_C(1) << work.piece_bits);
    int64_t average = td_ceil_div(work.pick_count, td_max(work.bag_count, pieces));
    int64_t work_each = td_max(TD_QUAD * average, 1 << work.piece_bits); /* long bags may cluster */
    td_scratch scratch(stream);
    if (pieces > 1) {
        TD_TRY(scratch.take(pieces * width, &work.piece_sums));
        TD_TRY(td_for_each(stream, pieces * work.vectors.size, typename Sums::of_piece{work},
                           TD_QUAD << work.piece_bits));
    }
    return td_for_each(stream, work.bag_count * work.vectors.size, typename Sums::of_bag{work},
                       work_each);
}

template <int WIDTH> td_status total_in_vectors(td_stream stream, const td_routine_call *call)
{
    const td_view &table = call->inputs[0], &picks = call->inputs[1], &starts = call->inputs[2];
    int64_t width = table.layout.shape.dims[1], pick_count = td_shape_count(&picks.layout.shape);
    bag_sums_work work = {td_start_of(table),
                          table.layout.strides[0],
                          reinterpret_cast<const int64_t *>(td_start_of(picks)),
                          reinterpret_cast<const int64_t *>(td_start_of(starts)),
                          pick_count,
                          td_shape_count(&starts.layout.shape),
                          (int)td_max(td_bits_below(pick_count) / 2, SHORTEST_PIECE_BITS),
                          td_radix(width / WIDTH),
                          nullptr,
                          call->outputs->data,
                          call->options.averages};
#define TOTAL(type, suffix)                                                                        \
    total<bag_sums<type, WIDTH, td_to_f64_##suffix, td_to_##suffix##_f64>>(stream, work, width)
    switch (table.dtype) {
    case TD_FLOAT16: return TOTAL(uint16_t, f16);
    case TD_BFLOAT16: return TOTAL(uint16_t, bf16);
    default: return TOTAL(float, f32);
    }
#undef TOTAL
}

} // namespace

td_status td_cuda_bags(td_stream stream, const td_routine_call *call)
{
    const td_layout &table = call->inputs->layout;
    bool in_quads = (table.offset | table.strides[0] | table.shape.dims[1]) % TD_QUAD == 0;
    return (in_quads ? total_in_vectors<TD_QUAD> : total_in_vectors<1>)(stream, call);
}
