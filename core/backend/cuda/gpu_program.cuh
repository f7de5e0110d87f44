/*
 * An expression, rewritten for a machine that holds one value in registers.
 *
 * A GPU cannot index its registers, so the expression's own would all have to live in memory. But a
 * chain mostly passes each result straight to the next function. So each move of a program combines
 * the held value with one operand, and only a value that is needed later goes to a slot in shared
 * memory. Constants and sources take no slot: they are read where they are used.
 */
#pragma once

#include "core/backend/cuda/gpu.cuh"
#include "core/backend/cuda/lanes.cuh"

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
    uint8_t dtype; /* that fn computes in */
    uint8_t result_dtype;
    uint8_t slot; /* to keep the result in, or TD_NO_SLOT */
};

/* It is passed to kernels by value, and read from constant memory. */
struct td_gpu_program {
    bool wide; /* whether it needs words of 64 bits */
    int slot_count;
    int source_count;
    int instruction_count;
    td_gpu_instruction instructions[3 * TD_MAX_INSTRUCTIONS + 2];
    uint64_t constants[TD_MAX_INSTRUCTIONS];
    td_access sources[TD_MAX_SOURCES];
};

/* The program for the expression's value cast to `dtype`. */
void td_translate(const td_expression *expression, td_dtype dtype, td_gpu_program *program);

/* Each kernel asks for as many such blocks on a multiprocessor as leave it free of spills. */
constexpr int TD_INTERPRETER_BLOCK = 128;

/* The largest block, up to that, whose slots fit in shared memory; and what they take of it. */
int td_block_for(const td_gpu_program &program);
size_t td_shared_bytes_for(const td_gpu_program &program);
