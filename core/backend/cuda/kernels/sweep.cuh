/*
 * A sweep: how the threads of a reduction or a scan divide an axis.
 *
 * The axis is cut into segments. A segment's elements are assigned round-robin, a turn at a time,
 * to chains, and one thread processes each chain in order. If the inner dim is 1, a thread's
 * vectors are consecutive elements of the axis; otherwise they are four columns of one row. A team
 * is the chains that merge their totals within a block.
 */
#pragma once

#include "core/backend/cuda/kernels/span.cuh"
#include "core/backend/cuda/kernels/walk.cuh"
#include "core/graph/primitives.h"

/* One thread's share: the vectors from `first` on that start before `end`. */
struct td_chain {
    int64_t first;
    int64_t end;
    int width;      /* of its vectors; 0 for a thread with no work */
    int member;     /* its number in its team */
    int64_t team;   /* its team's index along the axis */
    int64_t result; /* where its vectors' first element goes, in row-major [outer, inner] */
};

/* Steps count elements of the input. */
struct td_sweep {
    static constexpr int ROUND = TD_QUAD;

    td_axis axis;
    int width; /* of a vector */
    int64_t vectors_each;
    int64_t vector_step; /* between a thread's vectors, within a round of them */
    int64_t round_step;  /* between its rounds */
    int64_t chain_step;  /* between neighbouring chains' first vectors */
    int64_t segment_step;
    int chain_bits;  /* log2 of the chains in a segment */
    int team_bits;   /* log2 of the chains in a team */
    int across_bits; /* log2 of the adjacent lanes that take adjacent vectors of a row */
    td_radix strips; /* in a row; a strip is 2^across_bits vectors */
    td_radix teams;

    __host__ __device__ int64_t results() const
    {
        return axis.outer * axis.inner;
    }

    int64_t threads() const
    {
        return axis.outer * teams.size * strips.size << (across_bits + team_bits);
    }

    /* Whether every vector starts at a multiple of its width. */
    bool has_aligned_vectors() const
    {
        return (axis.inner > 1 ? axis.inner : axis.outer > 1 ? axis.length : 0) % width == 0;
    }

    /* `in_rows` means an inner dim of 1. A short chain's set-up can cost more than its work. */
    TD_DEVICE td_chain chain_of(int64_t thread, bool in_rows) const
    {
        if (!in_rows || teams.size > 1)
            return chain_among_many(thread, in_rows);
        int member = (int)thread & ((1 << team_bits) - 1);
        int64_t row = thread >> team_bits, start = row * axis.length;
        return {start + member * width,
                start + axis.length,
                row < axis.outer ? width : 0,
                member,
                0,
                row};
    }

    TD_DEVICE td_chain chain_among_many(int64_t thread, bool in_rows) const
    {
        td_chain chain;
        int across = in_rows ? 0 : across_bits;
        chain.member = (int)(thread >> across) & ((1 << team_bits) - 1);
        int64_t outer = thread >> (across + team_bits);
        int64_t strip = in_rows ? 0 : strips.split(&outer);
        chain.team = teams.split(&outer);
        int64_t column = ((strip << across) + (thread & ((1 << across) - 1))) * TD_QUAD;
        chain.result = outer * axis.inner + column;

        int64_t slab = axis.length * axis.inner;
        int64_t number = (chain.team << team_bits) + chain.member;
        int64_t start = (number >> chain_bits) * segment_step;
        chain.first =
            outer * slab + start + (number & ((1 << chain_bits) - 1)) * chain_step + column;
        chain.end = outer * slab + td_lesser(start + segment_step, slab);
        chain.width = in_rows ? width : (int)td_lesser<int64_t>(axis.inner - column, TD_QUAD);
        if (outer >= axis.outer || column >= axis.inner)
            chain.width = 0;
        return chain;
    }

    /* The span that starts at a chain's `vector`. If inner > 1, it must not cross a round's end. */
    TD_DEVICE td_span span_of(const td_chain &chain, unsigned vector) const
    {
        return {chain.first + vector / ROUND * round_step + vector % ROUND * vector_step,
                vector_step, chain.end, chain.width};
    }
};
