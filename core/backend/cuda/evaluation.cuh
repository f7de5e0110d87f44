/* An expression, compiled for an engine's kernel. */
#pragma once

#include "core/backend/cuda/expression.cuh"
#include "core/backend/cuda/gpu_program.cuh"
#include "core/backend/cuda/launch.cuh"

/* An engine's kernel, instantiated for the interpreter's 32-bit and 64-bit words. */
template <typename Work> struct td_interpreters {
    void (*narrow)(Work, td_gpu_program, int64_t);
    void (*wide)(Work, td_gpu_program, int64_t);
};

class td_evaluation
{
  public:
    /* The interpreter's WIDTH and DEPTH (see kernels/span.cuh), and the threads in a block. */
    int width, depth, block;

    /* Compiles `input` for the interpreter, with its value cast to `dtype`. */
    void interpret(const td_expression *input, td_dtype dtype)
    {
        td_translate(input, dtype, &program);
        width = TD_QUAD;
        depth = program.wide ? td_words<uint64_t>::DEPTH : td_words<uint32_t>::DEPTH;
        block = td_block_for(program);
        cost = td_cost_of(input);
    }

    /* The same, with the value widened to 64 bits if the expression needs 64-bit words. */
    void interpret(const td_expression *input)
    {
        td_dtype dtype = td_expression_dtype(input);
        td_dtype wide = td_dtype_is_float(dtype) ? TD_FLOAT64 : TD_INT64;
        interpret(input, td_is_wide(input) ? wide : dtype);
    }

    template <typename Work>
    TD_MUST_CHECK td_status launch(td_stream stream, td_interpreters<Work> interpreters,
                                   int64_t threads, int64_t elements_each, const Work &work) const
    {
        td_grid grid = {threads, elements_each * td_ceil_div(cost, 2), block,
                        td_shared_bytes_for(program)};
        return td_launch(stream, program.wide ? interpreters.wide : interpreters.narrow, grid, work,
                         program);
    }

  private:
    int cost;
    td_gpu_program program;
};
