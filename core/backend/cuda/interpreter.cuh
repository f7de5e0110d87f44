/*
 * Runs a program on one thread's lanes. All threads take the same branches, and each instruction is
 * decoded once for all the lanes, so interpreting costs little compared with memory latency.
 */
#pragma once

#include "core/backend/cuda/arithmetic.cuh"
#include "core/backend/cuda/gpu_program.cuh"
#include "core/backend/cuda/launch.cuh"

constexpr int TD_SLOT_PARTS = sizeof(td_words<uint32_t>) / sizeof(uint4);

/* [slot][part][thread], to avoid bank conflicts. A thread touches only its own parts. */
TD_DEVICE uint4 &td_slot_part(int slot, int part)
{
    return td_shared<uint4>()[(slot * TD_SLOT_PARTS + part) * blockDim.x + threadIdx.x];
}

template <typename Word> TD_DEVICE void td_keep(int slot, const td_words<Word> &words)
{
#pragma unroll
    for (int part = 0; part < TD_SLOT_PARTS; part++) {
        const Word *w = &words.at[part * td_words<Word>::COUNT / TD_SLOT_PARTS];
        if constexpr (sizeof(Word) == 4)
            td_slot_part(slot, part) = {w[0], w[1], w[2], w[3]};
        else
            td_slot_part(slot, part) = {(uint32_t)w[0], (uint32_t)(w[0] >> 32), (uint32_t)w[1],
                                        (uint32_t)(w[1] >> 32)};
    }
}

template <typename Word> TD_DEVICE void td_recall(int slot, td_words<Word> &words)
{
#pragma unroll
    for (int part = 0; part < TD_SLOT_PARTS; part++) {
        Word *w = &words.at[part * td_words<Word>::COUNT / TD_SLOT_PARTS];
        uint4 kept = td_slot_part(slot, part);
        if constexpr (sizeof(Word) == 4)
            w[0] = kept.x, w[1] = kept.y, w[2] = kept.z, w[3] = kept.w;
        else
            w[0] = (Word)kept.y << 32 | kept.x, w[1] = (Word)kept.w << 32 | kept.z;
    }
}

template <typename Word>
TD_DEVICE void td_fetch(const td_gpu_program &program, td_operand operand, const td_quads &span,
                        const td_words<Word> &held, td_words<Word> &words)
{
    if (operand.origin == TD_FROM_SOURCE) {
        td_load(program.sources[operand.number], span, words);
    } else if (operand.origin == TD_FROM_CONSTANT) {
#pragma unroll
        for (Word &word : words.at)
            word = (Word)program.constants[operand.number];
    } else if (operand.origin == TD_FROM_SLOT) {
        td_recall(operand.number, words);
    } else if (sizeof(Word) == 8 && operand.origin == TD_FROM_POSITION) {
#pragma unroll
        for (int i = 0; i < td_words<Word>::COUNT; i++)
            words.at[i] = (Word)span.safe_position(i);
    } else if (operand.origin == TD_FROM_HELD) {
        td_keep_branch();
        words = held;
    } else {
        td_keep_branch();
        words = {};
    }
}

template <typename Word>
TD_DEVICE void td_compute(td_gpu_instruction instruction, td_words<Word> &held,
                          td_words<Word> &operand)
{
    td_fn fn = (td_fn)instruction.fn;
    td_dtype to = (td_dtype)instruction.result_dtype;
    switch (instruction.dtype) {
    case TD_FLOAT32: return td_apply_f32(fn, to, held, operand);
    case TD_FLOAT64: return td_apply_f64(fn, to, held, operand);
    case TD_INT32: return td_apply_i32(fn, to, held, operand);
    case TD_INT64: return td_apply_i64(fn, to, held, operand);
    case TD_UINT32: return td_apply_u32(fn, to, held, operand);
    case TD_UINT64: return td_apply_u64(fn, to, held, operand);
    case TD_FLOAT16: return td_apply<td_to_f32_f16>(held, held);
    default: return td_apply<td_to_f32_bf16>(held, held);
    }
}

/* Evaluates the program on a span, which must not be empty. */
template <typename Word>
TD_DEVICE td_words<Word> td_read(const td_gpu_program &program, const td_quads &span)
{
    constexpr int COUNT = td_words<Word>::COUNT;
    td_words<Word> held = {};
    unsigned condition = 0;
#pragma unroll 1
    for (int number = 0; number < program.instruction_count; number++) {
        td_gpu_instruction instruction = program.instructions[number];
        td_words<Word> operand;
        td_fetch(program, instruction.operand, span, held, operand);
        if (instruction.action == TD_ACTION_APPLY) {
            td_compute(instruction, held, operand);
        } else if (instruction.action == TD_ACTION_TAKE) {
            td_keep_branch();
            held = operand;
        } else if (instruction.action == TD_ACTION_TEST) {
            condition = 0;
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                condition |= (unsigned)operand.at[i] << i;
        } else {
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                held.at[i] = condition >> i & 1 ? held.at[i] : operand.at[i];
        }
        if (instruction.slot != TD_NO_SLOT)
            td_keep(instruction.slot, held);
    }
    return held;
}

/* A reader, as kernels/span.cuh defines one. The program's value must fill a word. */
template <typename Word> struct td_gpu_interpreter {
    static constexpr int WIDTH = TD_QUAD, DEPTH = td_words<Word>::DEPTH,
                         THREADS = TD_INTERPRETER_BLOCK;
    static constexpr bool IS_COMPILED = false;

    const td_gpu_program &program;

    TD_DEVICE td_words<Word> read(const td_span &span) const
    {
        td_quads quads = td_quads_of<Word>(span);
        return quads.present ? td_read<Word>(program, quads) : td_words<Word>();
    }

    template <bool REAL> static TD_DEVICE auto as_numbers(const td_words<Word> &words)
    {
        using Real = td_either<sizeof(Word) == 8, double, float>;
        using Number = td_either<REAL, Real, std::make_signed_t<Word>>;
        td_values<Number, WIDTH, DEPTH> numbers;
#pragma unroll
        for (int i = 0; i < numbers.COUNT; i++)
            numbers.at[i] = td_from_word<Number>(words.at[i]);
        return numbers;
    }

    /* Prefetches a span's elements from flat sources, while the current span is computed. */
    TD_DEVICE void prefetch([[maybe_unused]] const td_span &span) const
    {
#ifdef __CUDA_ARCH__
        if (span.start(DEPTH - 1) >= span.end)
            return;
#pragma unroll 1
        for (int s = 0; s < program.source_count; s++) {
            const td_access &source = program.sources[s];
#pragma unroll
            for (int q = 0; q < DEPTH && source.flat; q++)
                asm volatile(
                    "prefetch.global.L2 [%0];" ::"l"(source.data + span.start(q) * source.size));
        }
#endif
    }
};
