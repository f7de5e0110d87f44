/*
 * An expression, rewritten for an accumulator machine: one value is held in registers.
 *
 * A GPU cannot index its registers, so the expression's virtual registers would all have to live in
 * memory. But most results go straight to the next function. So each instruction combines the held
 * value with one operand, and only a value that is needed later goes to a slot in shared memory.
 * Constants and sources take no slot: they are read where they are used.
 */
#pragma once

#include "core/backend/cuda/gpu.cuh"
#include "core/backend/cuda/words.cuh"

enum td_action : uint8_t {
    TD_ACTION_TAKE,   /* held = operand */
    TD_ACTION_APPLY,  /* held = fn(held, operand) */
    TD_ACTION_TEST,   /* condition = operand */
    TD_ACTION_CHOOSE, /* held = condition ? held : operand */
};

enum td_origin : uint8_t {
    TD_FROM_NOWHERE, /* for a function of one operand */
    TD_FROM_HELD,
    TD_FROM_CONSTANT,
    TD_FROM_SOURCE,
    TD_FROM_SLOT,
    TD_FROM_POSITION,
};

struct td_operand {
    td_origin origin;
    uint8_t number; /* of the constant, source or slot */
};

constexpr uint8_t TD_NO_SLOT = UINT8_MAX;

struct alignas(8) td_gpu_instruction {
    td_action action;
    td_operand operand;
    uint8_t fn;
    uint8_t dtype; /* the dtype that fn computes in */
    uint8_t result_dtype;
    uint8_t slot; /* where to save the result, or TD_NO_SLOT */
};

/* Passed to kernels by value, so that they read it from constant memory. */
struct td_gpu_program {
    bool wide; /* whether it needs words of 64 bits */
    int slot_count;
    int source_count;
    int instruction_count;
    td_gpu_instruction instructions[3 * TD_MAX_INSTRUCTIONS + 2];
    uint64_t constants[TD_MAX_INSTRUCTIONS];
    td_access sources[TD_MAX_SOURCES];
};

/* Builds the program that computes the expression's value, cast to `dtype`. */
void td_translate(const td_expression *expression, td_dtype dtype, td_gpu_program *program);

/* The block size. Each kernel's launch bounds ask for the most blocks that cause no spills. */
constexpr int TD_INTERPRETER_BLOCK = 128;

/* The largest block, up to that size, whose slots fit in shared memory; and the slots' size. */
int td_block_for(const td_gpu_program &program);
size_t td_shared_bytes_for(const td_gpu_program &program);
