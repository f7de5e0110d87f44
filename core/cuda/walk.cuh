/* Finding elements in strided layouts with no division, which a GPU does slowly. */
#pragma once

#include "core/cuda/launch.cuh"

/* Divides numbers below 2^63 by multiplying, as Granlund and Montgomery showed. */
class td_divisor
{
  public:
    td_divisor() = default;

    explicit td_divisor(int64_t divisor) : shift(td_bits_below(divisor))
    {
        unsigned __int128 excess = (UINT64_C(1) << shift) - (uint64_t)divisor;
        multiplier = (uint64_t)((excess << 64) / (uint64_t)divisor) + 1;
    }

    TD_DEVICE int64_t into(int64_t number) const
    {
        return (int64_t)((__umul64hi((uint64_t)number, multiplier) + (uint64_t)number) >> shift);
    }

  private:
    uint64_t multiplier;
    int shift;
};

/* A dim whose coordinate is wanted. */
struct td_radix {
    int64_t size;
    td_divisor divisor;

    td_radix() = default;

    explicit td_radix(int64_t count) : size(count), divisor(count)
    {
    }

    /* Returns the lowest digit of `number`, and leaves the others. */
    TD_DEVICE int64_t split(int64_t *number) const
    {
        int64_t whole = *number;
        *number = divisor.into(whole);
        return whole - *number * size;
    }
};

/* Where an element lies in two layouts of one shape, counted from their offsets. */
struct td_place {
    int64_t offset;
    int64_t other;
};

/*
 * Walks two layouts in step. An offset is a sum over the dims of position / (the elements inside
 * that dim), times the jump that a carry into it makes; so no remainder is needed. The terms may
 * wrap, but their sum is exact.
 */
class td_walk
{
  public:
    td_walk() = default;

    td_walk(const td_layout &layout, const td_layout &other)
        : rank(layout.shape.rank), row_length(layout.shape.dims[rank - 1])
    {
        int64_t size = 1;
        uint64_t passed[2] = {0, 0};
        for (int i = 0, d = rank - 1; d >= 0; i++, d--) {
            uint64_t strides[2] = {(uint64_t)layout.strides[d], (uint64_t)other.strides[d]};
            dims[i] = {td_divisor(size), {strides[0] - passed[0], strides[1] - passed[1]}};
            size = layout.shape.dims[d];
            passed[0] = strides[0] * (uint64_t)size;
            passed[1] = strides[1] * (uint64_t)size;
        }
    }

    TD_DEVICE td_place locate(int64_t position) const
    {
        uint64_t offset = (uint64_t)position * dims[0].jumps[0];
        uint64_t other = (uint64_t)position * dims[0].jumps[1];
#pragma unroll 1
        for (int i = 1; i < rank; i++) {
            position = dims[i].inner_size.into(position);
            offset += (uint64_t)position * dims[i].jumps[0];
            other += (uint64_t)position * dims[i].jumps[1];
        }
        return {(int64_t)offset, (int64_t)other};
    }

    /* Whether the `count` positions from `position` on lie in one run of the last dim. */
    TD_DEVICE bool stays_in_row(int64_t position, int64_t count) const
    {
        return rank == 1 ||
               position + count <= (dims[1].inner_size.into(position) + 1) * row_length;
    }

  private:
    int rank;
    int64_t row_length;
    struct {
        td_divisor inner_size;
        uint64_t jumps[2];
    } dims[TD_MAX_RANK]; /* innermost first */
};

/* The first element of a view. */
inline char *td_start_of(const td_view &view)
{
    return static_cast<char *>(view.data) + view.layout.offset * td_dtype_size(view.dtype);
}
