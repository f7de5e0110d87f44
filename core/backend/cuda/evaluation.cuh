/* An expression, ready for an engine's kernel: compiled if it has been, or else interpreted. */
#pragma once

#include "core/backend/cuda/gpu_program.cuh"
#include "core/backend/cuda/kernel_cache.cuh"
#include "core/backend/cuda/kernels/compiled.cuh"

/* An engine's kernel, instantiated for the interpreter's 32-bit and 64-bit words. */
template <typename Work> struct td_interpreters {
    void (*narrow)(Work, td_gpu_program, int64_t);
    void (*wide)(Work, td_gpu_program, int64_t);
};

class td_evaluation
{
  public:
    /* The chosen reader's WIDTH and DEPTH (see kernels/span.cuh), and the threads in a block. */
    int width, depth, block;

    /* Finds the compiled kernel, if there is one yet. `out` is a map's or a scan's. */
    TD_MUST_CHECK td_status find_compiled(td_stream stream, const td_expression *input,
                                          const td_variant &variant, const td_view *out = nullptr);

    bool is_compiled() const
    {
        return kernel != nullptr;
    }

    /* Translates `input` for the interpreter, with its value cast to `dtype`. */
    void interpret(const td_expression *input, td_dtype dtype);

    /* Finds the compiled kernel, or else interprets, with the value widened to the word size. */
    TD_MUST_CHECK td_status choose(td_stream stream, const td_expression *input,
                                   const td_variant &variant);

    template <typename Work>
    TD_MUST_CHECK td_status launch(td_stream stream, td_interpreters<Work> interpreters,
                                   int64_t threads, int64_t elements_each, const Work &work) const
    {
        td_launch_grid grid = {threads, elements_each * td_ceil_div(cost, 2), block};
        if (is_compiled())
            return td_launch_compiled(stream, *kernel, grid, &work, &operands);
        grid.shared_bytes = td_shared_bytes_for(program);
        return td_launch(stream, program.wide ? interpreters.wide : interpreters.narrow, grid, work,
                         program);
    }

  private:
    td_kernel_handle kernel;
    int cost;
    union {
        td_operands<TD_MAX_SOURCES> operands;
        td_gpu_program program;
    };
};

/* How a compiled kernel's vectors of that width would lie in a source. */
td_form td_compiled_form_of(const td_source &source, int width);

/* The width that makes 16 bytes of the largest elements that are read in vectors, or of `size`. */
int td_widest_vector_for(const td_expression *input, int64_t size = 1);

/* A power of two, at most `most`: enough vectors to keep memory busy, if the code stays short. */
int td_depth_for(const td_expression *input, int width, int most);
