/*
 * A span is the elements that one thread works on at a time: DEPTH vectors of WIDTH consecutive
 * elements. Neighbouring threads have neighbouring vectors, so that a warp reads whole cache lines.
 *
 * A kernel gets a span's values from a reader, which is the interpreter or a compiled expression.
 * It has WIDTH, DEPTH, THREADS (the most in a block), IS_COMPILED, and `read(span)`.
 */
#pragma once

#include "core/backend/cuda/kernels/thread.cuh"

/* The width of the interpreter's vectors, and of any vector whose floats are summed. */
constexpr int TD_QUAD = 4;

/* In row-major positions. Elements from `end` on, or past `width` in a vector, are absent. */
struct td_span {
    int64_t first;
    int64_t step;
    int64_t end;
    int width;
    bool is_whole; /* it is known that none is absent; see td_with_span */

    TD_DEVICE int64_t start(int vector) const
    {
        return first + vector * step;
    }

    /* How many of a vector's elements are present. */
    TD_DEVICE int present(int vector) const
    {
        int64_t left = is_whole ? width : end - start(vector);
        return (int)td_greater<int64_t>(td_lesser<int64_t>(left, width), 0);
    }

    TD_DEVICE bool is_full(int whole_width, int depth) const
    {
        return width == whole_width && start(depth - 1) + whole_width <= end;
    }
};

/*
 * Calls `use(span)`. Tests for absent elements can cost more than an expression does, so a compiled
 * kernel has a second copy of `use` for whole spans, from which the compiler drops them.
 */
template <typename Reader, typename Use> TD_DEVICE void td_with_span(const td_span &span, Use use)
{
    if (Reader::IS_COMPILED && span.is_full(Reader::WIDTH, Reader::DEPTH))
        use(td_span{span.first, span.step, span.end, Reader::WIDTH, true});
    else
        use(span);
}

/*
 * A span's values, in registers. Every loop over them is unrolled, since an index that is not
 * constant would move them to local memory. `get` broadcasts a width or a depth of 1.
 */
template <typename Element, int ITS_WIDTH, int ITS_DEPTH> struct td_values {
    using type = Element;
    static constexpr int WIDTH = ITS_WIDTH, DEPTH = ITS_DEPTH, COUNT = WIDTH * DEPTH;

    Element at[COUNT];

    TD_DEVICE Element get(int vector, int place) const
    {
        return at[vector % DEPTH * WIDTH + place % WIDTH];
    }

    /* Branch-free, since a branch would have to wait for all the values to load. */
    TD_DEVICE void fill_absent(const td_span &span, Element filler)
    {
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            at[i] = i % WIDTH < span.present(i / WIDTH) ? at[i] : filler;
    }
};

template <typename Integer> __host__ __device__ constexpr Integer td_lowest()
{
    return (Integer)-1 < 1 ? (Integer)(~0ULL << (8 * sizeof(Integer) - 1)) : 0;
}
