/* Finding elements in strided layouts with no division, which a GPU does slowly. */
#pragma once

#include "core/backend/cuda/kernels/thread.cuh"

/* Divides non-negative numbers by multiplying (Granlund and Montgomery's method). */
class td_divisor
{
  public:
    td_divisor() = default;
    explicit td_divisor(int64_t divisor);

    TD_DEVICE int64_t into(int64_t number) const
    {
        return (int64_t)((__umul64hi((uint64_t)number, multiplier) + (uint64_t)number) >> shift);
    }

    /* The divisor must also fit an int32. */
    TD_DEVICE int32_t into(int32_t number) const
    {
        return (int32_t)((__umulhi((uint32_t)number, narrow_multiplier) + (uint32_t)number) >>
                         shift);
    }

  private:
    uint64_t multiplier;
    uint32_t narrow_multiplier;
    int shift;
};

/* The size of a dim, with a divisor that extracts its coordinate from a position. */
struct td_radix {
    int64_t size;
    td_divisor divisor;

    td_radix() = default;

    explicit td_radix(int64_t count) : size(count), divisor(count)
    {
    }

    /* Returns `*number % size`, and divides `*number` by `size`. */
    TD_DEVICE int64_t split(int64_t *number) const
    {
        int64_t whole = *number;
        *number = divisor.into(whole);
        return whole - *number * size;
    }
};

/* Where an element lies in two layouts of one shape, counted from their offsets. */
struct td_walk_place {
    int64_t offset;
    int64_t other;
};

/*
 * Maps a position to its offsets in two layouts. An offset is a sum over the dims of position /
 * (the elements inside that dim), times the jump that a carry into that dim makes; so no remainder
 * is needed. The terms may wrap, but their sum is exact.
 */
struct td_walk {
    static constexpr int MOST_DIMS = 16;

    int rank;
    int64_t row_length;
    struct {
        td_divisor inner_size;
        uint64_t jumps[2];
    } dims[MOST_DIMS]; /* innermost first */

    /* `Index` must fit every position and offset. RANK is the rank, or 0 if not a constant. */
    template <int RANK = 0, typename Index> TD_DEVICE td_walk_place locate(Index position) const
    {
        using Wrapping = td_either<sizeof(Index) == 4, uint32_t, uint64_t>;
        Wrapping offset = (Wrapping)position * (Wrapping)dims[0].jumps[0];
        Wrapping other = (Wrapping)position * (Wrapping)dims[0].jumps[1];
#pragma unroll(RANK ? RANK : 1)
        for (int i = 1; i < (RANK ? RANK : rank); i++) {
            position = dims[i].inner_size.into(position);
            offset += (Wrapping)position * (Wrapping)dims[i].jumps[0];
            other += (Wrapping)position * (Wrapping)dims[i].jumps[1];
        }
        return {(Index)offset, (Index)other};
    }

    /* Whether the `count` positions from `position` on lie in one run of the last dim. */
    TD_DEVICE bool stays_in_row(int64_t position, int64_t count) const
    {
        return rank == 1 ||
               position + count <= (dims[1].inner_size.into(position) + 1) * row_length;
    }
};

/* The memory layout of a vector of consecutive positions that starts at a multiple of its width. */
enum td_form : uint8_t {
    TD_FORM_SCATTERED,
    TD_FORM_CONTIGUOUS,
    TD_FORM_REPEATED, /* one element, broadcast */
};

/* A source or a destination, prepared for kernels. */
struct td_access {
    char *data;
    const int64_t *offsets; /* null unless it is a gather */

    /* For the interpreter. A compiled kernel has these in its code. */
    uint8_t size;
    uint8_t sign_shift; /* the shift that sign-extends a narrow signed integer; otherwise 0 */
    td_form form;       /* of a quad */
    bool flat;          /* an element's offset is its position */

    td_walk walk;
};
