/*
 * What a compiled expression is made of. generate.cu writes a reader that derives from this one,
 * with a line for each instruction. Its code holds the dtypes, the functions and the form of each
 * layout. Sizes, addresses and constants are arguments, so one kernel serves every shape.
 *
 * An absent element is read from a place that exists, so that loads need no branches.
 */
#pragma once

#include "core/backend/cuda/kernels/functions.cuh"
#include "core/backend/cuda/kernels/partial.cuh"
#include "core/backend/cuda/kernels/vector.cuh"
#include "core/backend/cuda/kernels/walk.cuh"

/* A kernel is passed only as many sources as it has. */
template <int SOURCES> struct td_operands {
    static constexpr int MOST_CONSTANTS = 56;

    int64_t row_length;
    uint64_t constants[MOST_CONSTANTS]; /* by instruction */
    td_access sources[td_greater(SOURCES, 1)];
};

template <typename... Sizes> __host__ __device__ constexpr int td_largest(Sizes... sizes)
{
    int largest = 1;
    ((largest = td_greater(largest, sizes)), ...);
    return largest;
}

/* What is the same along a vector, or for a whole span, is computed once. */
template <typename Result, auto function, typename... Operands>
TD_DEVICE auto td_each(const Operands &...operands)
{
    td_values<Result, td_largest(Operands::WIDTH...), td_largest(Operands::DEPTH...)> result;
#pragma unroll
    for (int i = 0; i < result.COUNT; i++)
        result.at[i] = function(operands.get(i / result.WIDTH, i % result.WIDTH)...);
    return result;
}

/* `Index` holds every position, and every offset but for a gather's shift. */
template <int ITS_WIDTH, int ITS_DEPTH, int ITS_THREADS, typename Index, int SOURCES>
struct td_compiled_reader : td_operands<SOURCES> {
    static constexpr int WIDTH = ITS_WIDTH, DEPTH = ITS_DEPTH, THREADS = ITS_THREADS;
    static constexpr int COUNT = WIDTH * DEPTH;
    static constexpr bool IS_COMPILED = true;
    template <typename Element> using values = td_values<Element, WIDTH, DEPTH>;

    template <typename Values> static TD_DEVICE auto spread(const Values &few)
    {
        values<typename Values::type> all;
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            all.at[i] = few.get(i / WIDTH, i % WIDTH);
        return all;
    }

    template <bool REAL, typename Values> static TD_DEVICE Values as_numbers(const Values &numbers)
    {
        return numbers;
    }

    TD_DEVICE void prefetch(const td_span &) const
    {
    }

    /* Instructions. */

    template <typename Element> TD_DEVICE td_values<Element, 1, 1> constant(int number) const
    {
        return {{td_from_word<Element>(this->constants[number])}};
    }

    static TD_DEVICE values<int64_t> positions(const td_span &span)
    {
        values<int64_t> all;
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            all.at[i] = position_of(span, i);
        return all;
    }

    /*
     * A RANK of 0 means that an element's offset is its position. Sources that are walked alike
     * name the first of them in `walked_as`, so that their offsets are found once.
     */
    template <typename Element, td_form FORM, int RANK, bool GATHERS>
    TD_DEVICE auto load(int number, int walked_as, const td_span &span) const
    {
        const td_access &source = this->sources[walked_as];
        const Element *data =
            reinterpret_cast<const Element *>(td_global(this->sources[number].data));
        td_values<Element, FORM == TD_FORM_REPEATED ? 1 : WIDTH, DEPTH> loaded;
        if constexpr (FORM == TD_FORM_CONTIGUOUS) {
            load_vectors<RANK, GATHERS>(source, data, span, loaded);
        } else {
#pragma unroll
            for (int i = 0; i < loaded.COUNT; i++) {
                Index position =
                    FORM == TD_FORM_REPEATED ? start_of(span, i) : position_of(span, i);
                loaded.at[i] = data[offset_of<RANK, GATHERS>(source, position)];
            }
        }
        return loaded;
    }

    /* The span is a thread's chain of the row, and its team has the others. */
    template <td_reducer REDUCER, td_fold FOLD, int TEAM_BITS, typename Values>
    TD_DEVICE auto reduce_row(const Values &terms, const td_span &span) const
    {
        td_partial total = td_partial_of_nothing(FOLD);
        td_accumulate<FOLD, 1>(span, spread(terms), &total);
        total = td_merge_team<THREADS>(FOLD, total, 0, TEAM_BITS);
        using Result = td_either<td_is_real(FOLD), double, int64_t>;
        uint64_t bits = td_finish(REDUCER, FOLD, total, {1, this->row_length, 1});
        return td_values<Result, 1, 1>{{td_from_word<Result>(bits)}};
    }

    /* If the last vector of all is only partly present, the span's step is a power of two. */
    template <td_form FORM, int RANK, typename Element>
    static TD_DEVICE void write(const td_access &out, const td_span &span,
                                const values<Element> &results)
    {
        using vector = td_vector<Element, WIDTH>;
        Element *data = reinterpret_cast<Element *>(td_global(out.data));
        if constexpr (FORM != TD_FORM_CONTIGUOUS) {
#pragma unroll
            for (int i = 0; i < COUNT; i++) {
                if (i % WIDTH < span.present(i / WIDTH))
                    data[offset_of<RANK, false>(out, position_of(span, i))] = results.at[i];
            }
        } else {
            vector last = {};
#pragma unroll
            for (int v = 0; v < DEPTH; v++) {
                vector packed = vector::of(&results.at[v * WIDTH]);
                if (span.present(v) == WIDTH)
                    vector::at(data + offset_of<RANK, false>(out, start_of(span, v))) = packed;
                last = span.present(v) > 0 ? packed : last;
            }

            /* Only the vector at the very end can be partly present. */
            int64_t start = span.end & -WIDTH, past_first = start - span.first;
            bool is_own = past_first >= 0 && past_first < DEPTH * span.step &&
                          (past_first & (span.step - 1)) == 0;
            if (span.is_whole || start == span.end || !is_own)
                return;
#pragma unroll
            for (int i = 0; i < WIDTH - 1; i++) {
                if (start + i < span.end)
                    data[offset_of<RANK, false>(out, (Index)start) + i] = last[i];
            }
        }
    }

  private:
    /* For vectors that start at multiples of their width. */
    static TD_DEVICE Index start_of(const td_span &span, int vector)
    {
        int64_t start = span.start(vector);
        return (Index)(span.is_whole ? start : td_lesser(start, (span.end - 1) & -WIDTH));
    }

    static TD_DEVICE Index position_of(const td_span &span, int number)
    {
        if (span.is_whole)
            return (Index)span.start(number / WIDTH) + number % WIDTH;
        auto last = (Index)(span.end - 1);
        auto start = (Index)td_lesser(span.start(number / WIDTH), span.end - 1);
        return td_lesser<Index>(start + number % WIDTH, last);
    }

    template <int RANK, bool GATHERS>
    static TD_DEVICE int64_t offset_of(const td_access &access, Index position)
    {
        if constexpr (RANK == 0)
            return position;
        td_walk_place place = access.walk.locate<RANK>(position);
        return GATHERS ? place.offset + td_global(access.offsets)[place.other] : place.offset;
    }

    /* Whether a gather's vectors are aligned depends on its offsets. */
    template <int RANK, bool GATHERS, typename Element>
    static TD_DEVICE void load_vectors(const td_access &source, const Element *data,
                                       const td_span &span, values<Element> &loaded)
    {
        int64_t offsets[DEPTH], all_bits = 0;
#pragma unroll
        for (int v = 0; v < DEPTH; v++)
            all_bits |= offsets[v] = offset_of<RANK, GATHERS>(source, start_of(span, v));
        if (GATHERS && all_bits % WIDTH != 0) {
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                loaded.at[i] = data[offsets[i / WIDTH] + i % WIDTH];
            return;
        }
#pragma unroll
        for (int v = 0; v < DEPTH; v++) {
            auto vector = td_vector<Element, WIDTH>::at(data + offsets[v]);
#pragma unroll
            for (int i = 0; i < WIDTH; i++)
                loaded.at[v * WIDTH + i] = vector[i];
        }
    }
};
