/*
 * Products and distances.
 *
 * A few rows against a tall table use passes over the table (dots.cu). Other floats that cuBLAS can
 * read in place go straight to it. Otherwise, work that is too thin to fill square tiles is a fused
 * reduction, which reads any dtype; and the rest is cut into tiles, each converted as it is needed.
 * So no operand is ever widened whole.
 */
#include "core/backend/cuda/engines.cuh"
#include "core/backend/cuda/kernels/vector.cuh"
#include "core/backend/cuda/launch.cuh"
#include "core/backend/cuda/layouts.cuh"
#include "core/backend/cuda/pass_queue.cuh"
#include "core/backend/cuda/tiles.cuh"
#include "core/backend/distance.h"

#include <algorithm>
#include <initializer_list>
#include <limits.h>

namespace
{

constexpr int64_t DEEPEST_TILE = 2048;
constexpr int64_t DEEPEST_STRAIGHT_TILE = 1 << 22;   /* one block may take all of that depth */
constexpr int64_t LARGEST_CONVERTED = 1 << 23;       /* elements of one operand */
constexpr int64_t LARGEST_REPACKED = 1 << 24;        /* likewise */
constexpr int64_t MOST_TILE_WORK = INT64_C(1) << 40; /* multiplications */
constexpr int64_t MULTIPLICATIONS_IN_A_PASS = 64;

/* `matrices` includes the last batch dim. The host loops over any others. */
struct operand {
    td_matrices matrices;
    td_layout outer_batches;
    bool converted;
};

struct matmul_launch {
    td_term term;
    bool uses_blas;
    td_dtype dtype; /* the dtype that tiles of the operands are converted to */
    operand left, right;
    td_matrices out;
    const td_distance_form *form; /* if tiles are to finish their distances */

    bool goes_straight() const
    {
        return uses_blas && !left.converted && !right.converted;
    }
};

td_layout batches_of(const td_view &view)
{
    td_layout batches = view.layout;
    batches.shape.rank -= 2;
    return batches;
}

operand operand_of(const td_view &view, td_layout batches)
{
    const td_layout &layout = view.layout;
    int last = layout.shape.rank - 1, last_batch = batches.shape.rank - 1;
    td_matrices matrices = {view.data,
                            view.dtype,
                            batches.shape.dims[last_batch],
                            layout.shape.dims[last - 1],
                            layout.shape.dims[last],
                            batches.strides[last_batch],
                            layout.strides[last - 1],
                            layout.strides[last]};
    batches.shape.dims[last_batch] = 1;

    /* The step of a dim of size 1 is arbitrary, but cuBLAS validates it. */
    if (matrices.columns == 1)
        matrices.column_step = 1;
    if (matrices.rows == 1)
        matrices.row_step = matrices.column_step == 1 ? matrices.columns : 1;
    return {matrices, batches, false};
}

bool blas_takes(const td_matrices &m)
{
    bool by_rows = m.column_step == 1 && m.row_step >= m.columns;
    bool by_columns = m.row_step == 1 && m.column_step >= m.rows;
    return (by_rows || by_columns) && m.batch_step >= 0 &&
           td_max(m.row_step, m.column_step) <= INT_MAX;
}

bool holds_exactly(td_dtype half, td_dtype other)
{
    return td_dtype_is_half(half) && (other == half || td_dtype_size(other) == 1);
}

matmul_launch plan(td_stream stream, td_term term, const td_matmul *matmul)
{
    td_layout left_batches = batches_of(matmul->left), right_batches = batches_of(matmul->right);
    td_layout_merge(&left_batches, &right_batches);
    matmul_launch work = {term, false, matmul->dtype, operand_of(matmul->left, left_batches),
                          operand_of(matmul->right, right_batches)};
    const td_matrices &left = work.left.matrices, &right = work.right.matrices;
    work.out = {matmul->out, matmul->dtype,          left.count, left.rows,
                right.rows,  left.rows * right.rows, right.rows, 1};

    work.uses_blas = stream.gpu->blas && term == TD_TERM_PRODUCT && matmul->dtype != TD_INT64 &&
                     right.rows <= INT_MAX;

    /* Tensor cores multiply 16-bit floats exactly, and add the products in float32. */
    if (work.uses_blas && matmul->dtype == TD_FLOAT32)
        work.dtype = holds_exactly(left.dtype, right.dtype)   ? left.dtype
                     : holds_exactly(right.dtype, left.dtype) ? right.dtype
                                                              : TD_FLOAT32;
    for (operand *side : {&work.left, &work.right})
        side->converted =
            side->matrices.dtype != work.dtype || (work.uses_blas && !blas_takes(side->matrices));
    return work;
}

/* In passes over a table. */

/* With more than `most` queries, cuBLAS or a tiled kernel is faster. */
bool takes_passes(const matmul_launch &work, const td_matrices &table, const td_matrices &queries)
{
    bool is_converted = table.dtype != work.dtype;
    int most = work.uses_blas && !is_converted ? TD_MOST_QUERIES : 4 * TD_MOST_QUERIES;
    return work.out.dtype == TD_FLOAT32 && queries.rows <= most && td_suits_pass(table);
}

td_matrices transposed(td_matrices m)
{
    std::swap(m.rows, m.columns);
    std::swap(m.row_step, m.column_step);
    return m;
}

/* `out` has a row for each row of the table. */
td_status matmul_in_passes(td_stream stream, td_term term, const td_matrices &table,
                           td_matrices queries, const td_matrices &out)
{
    td_scratch scratch(stream);
    uintptr_t addresses = (uintptr_t)queries.data | (uintptr_t)queries.row_step * sizeof(float);
    if (queries.dtype != TD_FLOAT32 || queries.column_step != 1 || addresses % TD_VECTOR_BYTES) {
        float *packed = nullptr;
        TD_TRY(scratch.take(queries.rows * queries.columns, &packed));
        td_layout layout = {{2, {queries.rows, queries.columns}},
                            {queries.row_step, queries.column_step}};
        TD_TRY(td_pack(stream, {queries.data, queries.dtype, layout}, TD_FLOAT32, packed));
        queries.data = packed;
        queries.row_step = queries.columns;
    }
    for (int64_t next = 0; next < queries.rows;) {
        td_pass pass = {term, table};
        for (; next < queries.rows && pass.query_count < TD_MOST_QUERIES; next++)
            pass.queries[pass.query_count++] = {
                static_cast<float *>(queries.data) + next * queries.row_step,
                static_cast<float *>(out.data) + next * out.column_step, out.row_step};
        TD_TRY(td_share_pass(stream, pass));
    }
    return TD_OK;
}

/* As a reduction. */

bool is_thin(const matmul_launch &work)
{
    const int64_t fewest_rows = 4, fewest_results = 256;
    return td_min(work.out.rows, work.out.columns) < fewest_rows ||
           work.out.rows * work.out.columns < fewest_results;
}

/* Views the operand as [batch…, m, n, k], broadcast along n if it is the left, or else along m. */
td_source spread(const operand &side, const td_matrices &out, bool is_left)
{
    const td_matrices &matrices = side.matrices;
    td_layout layout = side.outer_batches;
    layout.shape.dims[layout.shape.rank - 1] = matrices.count;
    td_layout_append(&layout, out.rows, is_left ? matrices.row_step : 0);
    td_layout_append(&layout, out.columns, is_left ? 0 : matrices.row_step);
    td_layout_append(&layout, matrices.columns, matrices.column_step);
    td_layout_merge(&layout, nullptr);
    return {{matrices.data, matrices.dtype, layout}};
}

td_status matmul_by_reducing(td_stream stream, const matmul_launch &work)
{
    td_dtype dtype = work.out.dtype;
    td_dtype left = work.left.matrices.dtype, right = work.right.matrices.dtype;
    bool is_product = work.term == TD_TERM_PRODUCT;
    td_expression terms = {
        0,
        is_product ? 5 : 6,
        2,
        6,
        {{TD_FN_LOAD, left, left, {0}, 0},
         {TD_FN_LOAD, right, right, {1}, 1},
         {TD_FN_CAST, dtype, left, {0}, 2},
         {TD_FN_CAST, dtype, right, {1}, 3},
         {is_product ? TD_FN_MUL : TD_FN_SUB, dtype, dtype, {2, 3}, 4},
         {TD_FN_MUL, dtype, dtype, {4, 4}, 5}},
        {spread(work.left, work.out, true), spread(work.right, work.out, false)}};
    terms.count = td_shape_count(&terms.sources[0].view.layout.shape);
    int64_t depth = work.left.matrices.columns;
    td_view out = td_flat_view(work.out.data, dtype, terms.count / depth);
    return td_cuda_reduce(stream, &terms, TD_REDUCE_SUM, {terms.count / depth, depth, 1}, &out);
}

/* In tiles. */

struct extent {
    int64_t count, rows, columns;
};

td_matrices moved_by(td_matrices matrices, int64_t offset)
{
    matrices.data = static_cast<char *>(matrices.data) + offset * td_dtype_size(matrices.dtype);
    return matrices;
}

/* The part of `all` that starts at `first`, and is no larger than `most`. */
td_matrices part_of(td_matrices all, extent first, extent most)
{
    all = moved_by(all, first.count * all.batch_step + first.rows * all.row_step +
                            first.columns * all.column_step);
    all.count = td_min(most.count, all.count - first.count);
    all.rows = td_min(most.rows, all.rows - first.rows);
    all.columns = td_min(most.columns, all.columns - first.columns);
    return all;
}

/* Keeps the matrices row-major or column-major as they are, so that the copy reads contiguously. */
td_status convert(td_stream stream, td_matrices *m, td_dtype dtype, td_scratch &scratch)
{
    char *packed = nullptr;
    int64_t each = m->rows * m->columns;
    TD_TRY(scratch.take(m->count * each * td_dtype_size(dtype), &packed));
    bool by_columns = m->row_step == 1 && m->column_step != 1;
    td_layout layout = {{1, {m->count}}, {m->batch_step}, 0};
    if (by_columns)
        td_layout_append(&layout, m->columns, m->column_step);
    td_layout_append(&layout, m->rows, m->row_step);
    if (!by_columns)
        td_layout_append(&layout, m->columns, m->column_step);
    TD_TRY(td_pack(stream, {m->data, m->dtype, layout}, dtype, packed));
    *m = {packed,
          dtype,
          m->count,
          m->rows,
          m->columns,
          each,
          by_columns ? 1 : m->columns,
          by_columns ? m->rows : 1};
    return TD_OK;
}

/* The results that a matrix is charged for: kernels compute whole squares, however thin it is. */
int64_t padded_area(int64_t rows, int64_t columns)
{
    const int64_t side = 32;
    return td_ceil_div(rows, side) * td_ceil_div(columns, side) * side * side;
}

td_status compute_tile(td_stream stream, const matmul_launch &work, td_blas_tile tile)
{
    td_scratch scratch(stream);
    if (work.left.converted)
        TD_TRY(convert(stream, &tile.left, work.dtype, scratch));
    if (work.right.converted)
        TD_TRY(convert(stream, &tile.right, work.dtype, scratch));
    if (!work.uses_blas)
        return td_matmul_tile(stream, work.term, tile, work.form);
    int64_t multiplications =
        tile.out.count * padded_area(tile.out.rows, tile.out.columns) * tile.left.columns;
    TD_TRY(td_limit_queued_work(stream, multiplications / MULTIPLICATIONS_IN_A_PASS));
    return td_blas_multiply(stream, tile);
}

/* Chooses the extent of a tile of results, and its depth along k. */
extent tile_extent(const matmul_launch &work, int64_t *depth)
{
    *depth = td_min(work.left.matrices.columns,
                    work.goes_straight() ? DEEPEST_STRAIGHT_TILE : DEEPEST_TILE);
    auto most_rows = [&](const operand &side) {
        return side.converted ? LARGEST_CONVERTED / *depth : 1 << 30;
    };
    extent tile = {1, td_min(work.out.rows, most_rows(work.left)),
                   td_min(work.out.columns, most_rows(work.right))};
    while (padded_area(tile.rows, tile.columns) > MOST_TILE_WORK / *depth) {
        int64_t &longer = tile.rows > tile.columns ? tile.rows : tile.columns;
        longer = td_ceil_div(longer, 2);
    }
    tile.count =
        td_min(td_min(most_rows(work.left) / tile.rows, most_rows(work.right) / tile.columns),
               MOST_TILE_WORK / *depth / padded_area(tile.rows, tile.columns));
    return tile;
}

td_status matmul_in_tiles(td_stream stream, const matmul_launch &work, const td_blas_tile &all)
{
    int64_t depth = 0;
    extent tile = tile_extent(work, &depth);
    for (int64_t batch = 0; batch < all.out.count; batch += tile.count) {
        for (int64_t row = 0; row < all.out.rows; row += tile.rows) {
            for (int64_t column = 0; column < all.out.columns; column += tile.columns) {
                for (int64_t k = 0; k < all.left.columns; k += depth)
                    TD_TRY(compute_tile(
                        stream, work,
                        {part_of(all.left, {batch, row, k}, {tile.count, tile.rows, depth}),
                         part_of(all.right, {batch, column, k}, {tile.count, tile.columns, depth}),
                         part_of(all.out, {batch, row, column}, tile), k > 0}));
            }
        }
    }
    return TD_OK;
}

td_layout with_last_dims_swapped(td_layout layout)
{
    int last = layout.shape.rank - 1;
    std::swap(layout.shape.dims[last - 1], layout.shape.dims[last]);
    std::swap(layout.strides[last - 1], layout.strides[last]);
    return layout;
}

/*
 * Matrices that are not evenly spaced, as attention's heads are, need a launch for each outer
 * batch. A copy is quicker, unless it is large or broadcast. It keeps column-major matrices
 * column-major.
 */
td_status space_evenly(td_stream stream, td_view *view, td_scratch &scratch)
{
    td_layout batches = batches_of(*view);
    td_layout_merge(&batches, nullptr);
    int64_t count = td_shape_count(&view->layout.shape);
    if (batches.shape.rank <= 1 || count > LARGEST_REPACKED || td_repeats(view->layout))
        return TD_OK;
    char *packed = nullptr;
    TD_TRY(scratch.take(count * td_dtype_size(view->dtype), &packed));
    bool by_columns = view->layout.strides[view->layout.shape.rank - 2] == 1;
    td_layout layout = by_columns ? with_last_dims_swapped(view->layout) : view->layout;
    td_view from = {view->data, view->dtype, layout};
    TD_TRY(td_pack(stream, from, view->dtype, packed));
    layout = td_layout_row_major(&layout.shape);
    *view = {packed, view->dtype, by_columns ? with_last_dims_swapped(layout) : layout};
    return TD_OK;
}

/* Sets `finished` if it writes distances, and not just their sums of squares. */
td_status run_matmul(td_stream stream, td_term term, td_matmul matmul, bool *finished)
{
    td_scratch scratch(stream);
    TD_TRY(space_evenly(stream, &matmul.left, scratch));
    TD_TRY(space_evenly(stream, &matmul.right, scratch));
    matmul_launch work = plan(stream, term, &matmul);
    const td_shape &outer = work.left.outer_batches.shape;
    int64_t outer_count = td_shape_count(&outer);
    td_matrices left = moved_by(work.left.matrices, work.left.outer_batches.offset);
    td_matrices right = moved_by(work.right.matrices, work.right.outer_batches.offset);
    if (outer_count == 1 && takes_passes(work, left, right))
        return matmul_in_passes(stream, term, left, right, work.out);
    if (outer_count == 1 && takes_passes(work, right, left))
        return matmul_in_passes(stream, term, right, left, transposed(work.out));
    if (!work.goes_straight() && is_thin(work) && outer.rank + 3 <= TD_MAX_RANK)
        return matmul_by_reducing(stream, work);

    *finished = term == TD_TERM_SQUARED_DIFFERENCE && left.columns <= DEEPEST_TILE;
    work.form = *finished ? &matmul.form : nullptr;
    for (int64_t i = 0; i < outer_count; i++) {
        td_blas_tile all = {
            moved_by(work.left.matrices, td_layout_locate(&work.left.outer_batches, i)),
            moved_by(work.right.matrices, td_layout_locate(&work.right.outer_batches, i)),
            moved_by(work.out, i * work.out.count * work.out.batch_step)};
        TD_TRY(td_job_check(stream.job));
        TD_TRY(matmul_in_tiles(stream, work, all));
    }
    return TD_OK;
}

/*
 * Turns each sum of squares into a distance. If a sum is unreliable, one thread recomputes it. A
 * running thread cannot be cancelled, so long rows take several rounds.
 */
constexpr int64_t ELEMENTS_IN_ROUND = std::max<int64_t>(TD_MOST_QUEUED_WORK >> 16, 1024);

template <typename Number> struct distance_finish {
    td_matmul matmul;
    int64_t depth;
    int64_t first;    /* the first element of this round */
    td_squares *kept; /* between rounds, for each result; null if there is only one round */

    TD_DEVICE void operator()(int64_t number) const
    {
        Number &result = static_cast<Number *>(td_global(matmul.out))[number];
        int64_t end = td_lesser(first + ELEMENTS_IN_ROUND, depth);
        if (!TD_IS_UNRELIABLE(result, td_least_reliable_sum(matmul.dtype, depth))) {
            if (end == depth)
                result = td_distance_of(result, matmul.form);
            return;
        }
        td_strided_row left, right;
        td_rows_of_pair(&matmul, number, &left, &right);
        td_squares sums =
            td_add_squares(first > 0 ? kept[number] : td_squares{}, left, right, first, end);
        if (end == depth)
            result = (Number)td_distance_from(sums, depth, matmul.form);
        else
            kept[number] = sums;
    }
};

template <typename Number> td_status finish_distances(td_stream stream, const td_matmul *matmul)
{
    const td_shape &left = matmul->left.layout.shape;
    int last = left.rank - 1;
    int64_t count = td_shape_span(&left, 0, last) * matmul->right.layout.shape.dims[last - 1];
    distance_finish<Number> round = {*matmul, left.dims[last]};
    td_scratch scratch(stream);
    if (round.depth > ELEMENTS_IN_ROUND)
        TD_TRY(scratch.take(count, &round.kept));
    for (; round.first < round.depth; round.first += ELEMENTS_IN_ROUND) {
        if (round.first > 0) /* force a wait: even one thread's round may be slow */
            TD_TRY(td_limit_queued_work(stream, TD_MOST_QUEUED_WORK));
        TD_TRY(td_for_each(stream, count, round, td_min(round.depth, ELEMENTS_IN_ROUND)));
    }
    return TD_OK;
}

} // namespace

td_status td_cuda_product(td_stream stream, const td_routine_call *call)
{
    bool finished = false;
    return run_matmul(stream, TD_TERM_PRODUCT, td_matmul_of(call), &finished);
}

td_status td_cuda_distance(td_stream stream, const td_routine_call *call)
{
    td_matmul matmul = td_matmul_of(call);
    bool finished = false;
    TD_TRY(run_matmul(stream, TD_TERM_SQUARED_DIFFERENCE, matmul, &finished));
    if (finished)
        return TD_OK;
    return (matmul.dtype == TD_FLOAT32 ? finish_distances<float>
                                       : finish_distances<double>)(stream, &matmul);
}
