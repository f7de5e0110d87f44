/*
 * The scalar functions and casts, such as `td_apply_f32`, applied to a thread's lanes.
 *
 * Only the six dtypes of 32 and 64 bits have code. A narrower integer gives the same result when
 * computed as int32 and cast back, and a 16-bit float is only ever cast; see gpu_program.cu.
 */
#pragma once

#include "core/backend/cuda/expression.cuh"
#include "core/backend/cuda/kernels/functions.cuh"
#include "core/backend/cuda/words.cuh"

#include <type_traits>

template <typename Element> TD_DEVICE auto td_to_word(Element element)
{
    if constexpr (std::is_same_v<Element, float>)
        return td_bits_f32(element);
    else if constexpr (std::is_same_v<Element, double>)
        return td_bits_f64(element);
    else
        return (std::conditional_t<sizeof(Element) == 8, uint64_t, uint32_t>)element;
}

template <typename Word, typename Result, typename Operand>
TD_DEVICE Word td_call_on_words(Result (*function)(Operand), Word a, Word)
{
    return (Word)td_to_word(function(td_from_word<Operand>(a)));
}

template <typename Word, typename Result, typename Operand>
TD_DEVICE Word td_call_on_words(Result (*function)(Operand, Operand), Word a, Word b)
{
    return (Word)td_to_word(function(td_from_word<Operand>(a), td_from_word<Operand>(b)));
}

/*
 * Stops the compiler from hoisting a branch that only copies registers above its test. Every path
 * would then make the copies, and the lanes would need a second set of registers.
 */
TD_DEVICE void td_keep_branch()
{
    asm volatile("");
}

/*
 * a = function(a, b). Inlining a LONG function for each lane would take minutes to compile, so a
 * loop computes it on the first eight bytes of lanes, and rotates the lanes.
 */
template <auto function, bool LONG = false, typename Word>
TD_DEVICE void td_apply(td_words<Word> &a, td_words<Word> &b)
{
    constexpr int COUNT = td_words<Word>::COUNT;
    td_keep_branch();
    if constexpr (LONG) {
        constexpr int AT_ONCE = 8 / sizeof(Word);
#pragma unroll 1
        for (int done = 0; done < COUNT; done += AT_ONCE) {
            td_words<Word> old = a;
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++)
                a.at[COUNT - AT_ONCE + i] = td_call_on_words(function, old.at[i], b.at[i]);
#pragma unroll
            for (int i = AT_ONCE; i < COUNT; i++) {
                a.at[i - AT_ONCE] = old.at[i];
                if constexpr (std::is_invocable_v<decltype(function), Word, Word>)
                    b.at[i - AT_ONCE] = b.at[i];
            }
        }
    } else {
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            a.at[i] = td_call_on_words(function, a.at[i], b.at[i]);
    }
}

#define TD_TEMPLATE "core/backend/cuda/arithmetic_template.cuh"
#include "core/backend/scalar/each_dtype.h"
