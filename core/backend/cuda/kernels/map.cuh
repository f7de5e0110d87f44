/* The kernel of a map. Each team of threads reads one run of elements, and writes it. */
#pragma once

#include "core/backend/cuda/kernels/span.cuh"
#include "core/backend/cuda/kernels/walk.cuh"

struct td_map_work {
    int64_t count;
    int64_t run_length; /* the elements that one team covers: a row, if rows are reduced */
    int team_bits;
    td_access out;

    TD_DEVICE td_span span_of(int64_t thread, int width) const
    {
        int64_t start = (thread >> team_bits) * run_length;
        int member = (int)thread & ((1 << team_bits) - 1);
        return {start + member * width, width << team_bits, td_lesser(start + run_length, count),
                width};
    }
};

/* FORM and RANK describe the output, as for a source. */
template <int FORM, int RANK, int REDUCES_ROWS> struct td_compiled_map {
    using work = td_map_work;

    template <typename Reader>
    static TD_DEVICE void run(const work &given, const Reader &reader, int64_t first_block)
    {
        td_span span = given.span_of(td_thread_number(first_block), Reader::WIDTH);
        auto map = [&](const td_span &own) {
            Reader::template write<(td_form)FORM, RANK>(given.out, own, reader.read(own));
        };
        if constexpr (REDUCES_ROWS) /* a team's threads must all take one path */
            map(span);
        else
            td_with_span<Reader>(span, map);
    }
};
