/*
 * How the threads of a reduction or a scan share an axis.
 *
 * The axis is cut into segments, and a segment is dealt out in turns to up to 32 chains, each of
 * which one thread takes in order. If the inner dim is 1, a thread's quads are four consecutive
 * elements of the axis; otherwise they are four columns of one row. The chains that share a warp
 * are a team. All this follows from the shape alone, and never from the GPU or what was fused.
 */
#pragma once

#include "core/cuda/routine.cuh"

/* One thread's share: the quads from `first` on that start before `end`. */
struct td_seat {
    int64_t first;
    int64_t end;
    int width;      /* of its quads; 0 for a thread with no work */
    int member;     /* its number in its team */
    int64_t team;   /* counted along the axis */
    int64_t result; /* that its quads' first element goes to, in row-major [outer, inner] */
};

/* Steps count elements of the input. */
struct td_sweep {
    static constexpr int ROUND = td_lanes<uint32_t>::QUADS;

    td_axis axis;
    int64_t quads_each;
    int64_t quad_step;  /* between a thread's quads, within a round of them */
    int64_t round_step; /* between its rounds */
    int64_t chain_step; /* between neighbouring chains' first quads */
    int64_t segment_step;
    int chain_bits;  /* a segment has 2^this chains */
    int team_bits;   /* and a team, 2^this of them */
    int across_bits; /* 2^this neighbouring lanes take neighbouring columns */
    td_radix strips; /* of that many quads */
    td_radix teams;

    __host__ __device__ int64_t results() const
    {
        return axis.outer * axis.inner;
    }

    td_grid grid_for(const td_routine &routine) const
    {
        int64_t threads = axis.outer * teams.size * strips.size << (across_bits + team_bits);
        return td_grid_for(routine, threads, quads_each * TD_QUAD);
    }

    TD_DEVICE td_seat seat_of(int64_t thread) const
    {
        td_seat seat;
        seat.member = (int)(thread >> across_bits) & ((1 << team_bits) - 1);
        int64_t outer = thread >> (across_bits + team_bits);
        int64_t strip = strips.split(&outer);
        seat.team = teams.split(&outer);
        int64_t column = ((strip << across_bits) + (thread & ((1 << across_bits) - 1))) * TD_QUAD;
        seat.result = outer * axis.inner + column;

        int64_t slab = axis.length * axis.inner;
        int64_t chain = (seat.team << team_bits) + seat.member;
        int64_t start = (chain >> chain_bits) * segment_step;
        seat.first = outer * slab + start + (chain & ((1 << chain_bits) - 1)) * chain_step + column;
        seat.end = outer * slab + td_lesser(start + segment_step, slab);
        seat.width =
            axis.inner == 1 ? TD_QUAD : (int)td_lesser<int64_t>(axis.inner - column, TD_QUAD);
        if (outer >= axis.outer || column >= axis.inner)
            seat.width = 0;
        return seat;
    }

    /* Where a thread's quad of that number starts. */
    TD_DEVICE int64_t start_of(const td_seat &seat, unsigned quad) const
    {
        return seat.first + quad / ROUND * round_step + quad % ROUND * quad_step;
    }
};

/*
 * A turn is four positions, and the chains and segments follow from the axis's length alone. So if
 * chains are merged as a binary tree, a column's total has the bits of the same numbers' in a row.
 */
td_sweep td_sweep_for_totals(td_axis axis);

/* A turn is one quad, and a team is a whole segment, so that it can exchange sums in each turn. */
td_sweep td_sweep_for_scans(td_axis axis);

/* Writes the sum of each team's share of an int64 or float64 input, as [team][result]. */
TD_MUST_CHECK td_status td_sum_by_teams(td_queue queue, const td_expression *input,
                                        const td_sweep &sweep, uint64_t *sums);
