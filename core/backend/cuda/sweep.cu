#include "core/backend/cuda/sweep.cuh"

#include "core/backend/cuda/launch.cuh"

namespace
{

constexpr int64_t LONGEST_CHAIN = 1024; /* in turns */

/* How an axis is divided among chains. A turn is `turn_length` positions along it. */
struct sweep_options {
    int width;
    int turn_length;
    int64_t usual_turns; /* in a chain */
    int chain_bits;
    int across_bits;
    int block_bits;
};

/*
 * On a very long axis chains grow, to keep the partial results few. Their length is capped, since a
 * thread cannot be cancelled in the middle of its chain.
 */
int64_t turns_in_chain(int64_t turns, int64_t usual)
{
    const int64_t most_chains = 1 << 24;
    return td_min(td_ceil_div(turns, most_chains * usual) * usual, LONGEST_CHAIN);
}

int bits_across(td_axis axis, int64_t most)
{
    return (int)td_min(td_bits_below(td_ceil_div(axis.inner, TD_QUAD)), most);
}

td_sweep make_sweep(td_axis axis, const sweep_options &how)
{
    int64_t turns = td_ceil_div(axis.length, how.turn_length);
    int64_t turns_each =
        td_min(turns_in_chain(turns, how.usual_turns), td_ceil_div(turns, 1 << how.chain_bits));
    int64_t vectors_in_turn = axis.inner == 1 ? 1 : how.turn_length;

    td_sweep sweep;
    sweep.axis = axis;
    sweep.width = how.width;
    sweep.vectors_each = turns_each * vectors_in_turn;
    sweep.chain_step = how.turn_length * axis.inner;
    int64_t turn_step = sweep.chain_step << how.chain_bits;
    sweep.vector_step = vectors_in_turn == 1 ? turn_step : axis.inner;
    sweep.round_step = turn_step * (td_sweep::ROUND / vectors_in_turn);
    sweep.segment_step = turns_each * turn_step;
    sweep.chain_bits = how.chain_bits;
    sweep.team_bits = (int)td_min(how.chain_bits, how.block_bits - how.across_bits);
    sweep.across_bits = how.across_bits;
    sweep.strips = td_radix(td_ceil_div(axis.inner, TD_QUAD << how.across_bits));
    int64_t segments = td_ceil_div(turns, turns_each << how.chain_bits);
    sweep.teams = td_radix(segments << (how.chain_bits - sweep.team_bits));
    return sweep;
}

} // namespace

/* Chains are short, so that a block can hold a whole row in its registers. */
td_sweep td_sweep_for_totals(td_axis axis, int width, int block)
{
    constexpr int MOST_CHAIN_BITS = 9, FEW_TURNS = 4, USUAL_TURNS = 8, MANY_TURNS = 32;
    static_assert((TD_QUAD * USUAL_TURNS << MOST_CHAIN_BITS) == TD_LONGEST_SINGLE_SEGMENT);
    int64_t turns = td_ceil_div(axis.length, width);
    int chain_bits = (int)td_min(td_bits_below(td_ceil_div(turns, FEW_TURNS)), MOST_CHAIN_BITS);

    /* Fewer quads across leave room for larger teams, which write fewer partials. */
    int block_bits = td_bits_below(block);
    int across_bits = bits_across(axis, td_min(block_bits - td_min(chain_bits, 4), TD_WARP_BITS));
    return make_sweep(axis, {width, width, turns > 1 << 20 ? MANY_TURNS : USUAL_TURNS, chain_bits,
                             across_bits, block_bits});
}

td_sweep td_sweep_for_scans(td_axis axis)
{
    int across_bits = bits_across(axis, TD_WARP_BITS);
    int turn_length = axis.inner == 1 ? TD_QUAD : 1;
    int64_t pairs_of_turns = td_max(td_ceil_div(axis.length, turn_length) / 2, 1);
    int chain_bits = (int)td_min(td_bits_below(pairs_of_turns + 1) - 1, TD_WARP_BITS - across_bits);

    /* One segment needs only one reading, so chains are long if there are still enough of them. */
    const int64_t enough_chains = td_max(TD_MOST_QUEUED_WORK >> 20, 64);
    int64_t chains = axis.outer * td_ceil_div(axis.inner, TD_QUAD) << chain_bits;
    int64_t turns = chains >= enough_chains ? LONGEST_CHAIN : 32;
    return make_sweep(axis, {TD_QUAD, turn_length, turns, chain_bits, across_bits, TD_WARP_BITS});
}
