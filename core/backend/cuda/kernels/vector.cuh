/* Consecutive elements that one instruction moves between memory and registers. */
#pragma once

#include "core/backend/cuda/kernels/thread.cuh"

#include <string.h>

constexpr int TD_VECTOR_BYTES = 16;

/*
 * A vector is aligned to its whole size, and every block of memory ends at a multiple of this. So a
 * vector that holds one element of a tensor can be read whole.
 */
constexpr int TD_LARGEST_VECTOR_BYTES = 2 * TD_VECTOR_BYTES;

/* Narrow elements are packed in words, or the compiler would move them a few at a time. */
template <typename Element, int WIDTH> class td_vector
{
  public:
    static TD_DEVICE td_vector &at(Element *first)
    {
        return *reinterpret_cast<td_vector *>(first);
    }

    static TD_DEVICE const td_vector &at(const Element *first)
    {
        return *reinterpret_cast<const td_vector *>(first);
    }

    static TD_DEVICE td_vector of(const Element *elements)
    {
        td_vector packed = {};
#pragma unroll
        for (int i = 0; i < WIDTH; i++) {
            if constexpr (IN_WORD == 1)
                packed.words[i] = elements[i];
            else
                packed.words[i / IN_WORD] |= (Word)(Bits)elements[i] << i % IN_WORD * BITS;
        }
        return packed;
    }

    TD_DEVICE Element operator[](int i) const
    {
        if constexpr (IN_WORD == 1)
            return words[i];
        else
            return (Element)(words[i / IN_WORD] >> i % IN_WORD * BITS);
    }

  private:
    static constexpr int BITS = 8 * sizeof(Element), BYTES = WIDTH * sizeof(Element);
    using Bits = td_either<BITS == 8, uint8_t, uint16_t>;
    using Word = td_either<(BITS < 32 && BYTES >= 4), uint32_t, Element>;
    static constexpr int IN_WORD = sizeof(Word) / sizeof(Element);

    alignas(td_lesser(BYTES, TD_VECTOR_BYTES)) Word words[WIDTH / IN_WORD];
};
