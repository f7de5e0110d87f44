/* Ops that make tensors: fills, sequences, diagonals and triangles. */
#include "core/ops/families/family.h"

/* Serves every fill: the shape is given or the input's, and the value is given or `variant`. */
static td_ref lower_fill(td_call *call)
{
    td_ref input = td_input_arg(call);
    td_ref value = td_tensor_arg(call, "value");
    td_shape shape = input ? input->shape : td_shape_arg(call);
    td_dtype dtype = td_dtype_arg(call, input ? input->dtype : value ? value->dtype : TD_FLOAT64);
    if (!value)
        return td_full(call->graph, dtype, &shape, call->op->variant);
    return td_expand(td_filler_for(value, dtype, "value"), &shape);
}

/* Diagonals and triangles. */

static td_ref matrix_with_diagonal(td_ref values, int64_t rows, int64_t columns, int64_t diagonal)
{
    td_ref zeros =
        td_dense(td_full(values->graph, values->dtype, &(td_shape){2, {rows, columns}}, 0));
    td_layout target = td_diagonal(&zeros->layout, diagonal);
    return td_assign(zeros, &target, values);
}

td_ref td_identity(td_graph *graph, td_dtype dtype, int64_t rows, int64_t columns)
{
    return matrix_with_diagonal(td_constant(graph, dtype, 1), rows, columns, 0);
}

static td_ref lower_eye(td_call *call)
{
    int64_t rows = td_size_arg(call, "n");
    int64_t columns = td_given(call, "m") ? td_size_arg(call, "m") : rows;
    return td_identity(call->graph, td_dtype_arg(call, TD_FLOAT64), rows, columns);
}

/* `variant` is the highest rank accepted. */
static td_ref lower_diag(td_call *call)
{
    td_ref input = td_ranked_arg(call, "input", 1, call->op->variant);
    int64_t diagonal = td_int_arg(call, "diagonal");
    if (input->shape.rank == 2) {
        td_layout line = td_diagonal(&input->layout, diagonal);
        return td_view_as(input, &line);
    }
    int64_t size = (int64_t)fminl(td_count(input) + fabsl((td_number)diagonal), INT64_MAX);
    return matrix_with_diagonal(input, size, size, diagonal);
}

/* One flag for each diagonal, lowest first; each row of the mask starts one flag earlier. */
td_ref td_triangle(td_graph *graph, int64_t rows, int64_t columns, int64_t diagonal, bool is_upper)
{
    int64_t edge = rows - 1 + td_max(-rows, td_min(diagonal, columns));
    td_ref diagonals = td_iota(graph, td_max(rows + columns - 1, 0));
    td_ref kept =
        is_upper ? td_not(td_with(TD_FN_LT, diagonals, edge)) : td_with(TD_FN_LE, diagonals, edge);
    return td_view_as(kept, &(td_layout){{2, {rows, columns}}, {-1, 1}, rows - 1});
}

/* `variant` is true for the upper triangle. */
static td_ref lower_triangle(td_call *call)
{
    td_ref input = td_ranked_arg(call, "input", 2, TD_MAX_RANK);
    if (td_count(input) == 0)
        return input;
    const int64_t *sizes = input->shape.dims + input->shape.rank - 2;
    td_ref kept = td_triangle(call->graph, sizes[0], sizes[1], td_int_arg(call, "diagonal"),
                              call->op->variant);
    return td_where(kept, input, td_like(input, 0));
}

static td_ref lower_one_hot(td_call *call)
{
    td_ref input = td_integers(td_input_arg(call), "input");
    int64_t classes = td_int_arg(call, "num_classes");
    if (classes < 1 && (classes != -1 || td_count(input) == 0))
        td_refuse(call->graph, TD_INVALID_PARAMETER, "num_classes",
                  "num_classes is %" PRId64 ", but must be positive, or −1 if there are elements",
                  classes);
    int64_t highest = (classes < 0 ? TD_MAX_ELEMENTS : classes) - 1;
    td_require(input, (td_rule){.lowest = 0, .highest = highest}, TD_INDEX_OUT_OF_RANGE, "input",
               "but a class must be from 0 to %" PRId64, highest);
    if (classes < 0) {
        td_kept_nodes kept = {0, call->graph->node_count};
        td_ref top = td_drop_dims(td_extreme(input, TD_ALL_DIMS, TD_HIGHEST), TD_ALL_DIMS);
        classes = (int64_t)td_peek(top, kept) + 1;
    }
    td_ref column = td_unsqueeze(td_cast(input, TD_INT64), input->shape.rank);
    return td_cast(td_binary(TD_FN_EQ, column, td_iota(call->graph, classes)), TD_INT64);
}

static td_ref lower_nonzero(td_call *call)
{
    td_ref input = td_input_arg(call);
    return td_narrow(td_nonzero(td_at_least_vector(td_truth(input))), 1, 0, input->shape.rank);
}

/* Sequences. */

typedef struct sequence {
    td_number start;
    td_number end;
    td_number step;
} sequence;

static td_number finite_arg(const td_call *call, const char *param, bool whole)
{
    td_number number = whole ? td_exact_arg(call, param) : td_number_arg(call, param);
    if (!isfinite(number) || (whole && number != truncl(number)))
        td_refuse(call->graph, TD_INVALID_VALUE, param, "%s is %Lg, but must be %s", param, number,
                  whole ? "a whole number for an integer dtype" : "finite");
    return number;
}

static bool is_whole(td_number number)
{
    return number == truncl(number) && fabsl(number) <= 0x1p64L;
}

static bool is_of_integers(sequence s)
{
    return is_whole(s.start) && is_whole(s.end) && is_whole(s.step);
}

/* A power of two that keeps a sequence's arithmetic from overflowing, or rounding its step to 0. */
static td_number scale_for(td_number start, td_number end)
{
    td_number largest = fmaxl(fabsl(start), fabsl(end));
    return largest > 0x1p1000 ? 0.25 : largest > 0 && largest < 0x1p-900 ? 0x1p128 : 1;
}

static int64_t sequence_length(const td_call *call, sequence s, bool includes_end)
{
    if (s.step == 0 || (s.step > 0 ? s.end < s.start : s.end > s.start))
        td_refuse(call->graph, TD_INVALID_PARAMETER, "step",
                  "a step of %Lg does not lead from %Lg to %Lg", s.step, s.start, s.end);

    /* Floats divide as PyTorch's do, in float64; integers need their remainder exactly. */
    double span = (double)s.end - (double)s.start;
    td_number steps = isfinite(span) ? span / (double)s.step : (double)((s.end - s.start) / s.step);
    td_number length = includes_end ? floorl(steps) + 1 : fmaxl(ceill(steps), span != 0);
    if (is_of_integers(s)) {
        __int128 whole_span = (__int128)s.end - (__int128)s.start;
        __int128 whole_steps = whole_span / (__int128)s.step;
        length = (td_number)(whole_steps + (includes_end || whole_span % (__int128)s.step != 0));
    }
    if (length > TD_MAX_ELEMENTS)
        td_refuse(call->graph, TD_INVALID_SHAPE, "end",
                  "from %Lg to %Lg in steps of %Lg is more than 2^59 elements", s.start, s.end,
                  s.step);
    return (int64_t)length;
}

static void require_holds(const td_call *call, td_dtype dtype, td_number element)
{
    if (element < td_dtype_lowest(dtype) || element > td_dtype_highest(dtype))
        td_refuse(call->graph, TD_INVALID_VALUE, "dtype",
                  "the sequence reaches %.0Lf, which %s cannot hold", element,
                  td_dtype_name(dtype));
}

static td_ref progression(td_ref counts, td_number start, td_number step)
{
    return td_with(TD_FN_ADD, td_with(TD_FN_MUL, counts, step), start);
}

static td_ref real_progression(td_ref counts, td_number start, td_number step, td_number scale)
{
    return td_with(TD_FN_MUL, progression(counts, start * scale, step * scale), 1 / scale);
}

/* Computes modulo 2^64, which is exact for the elements that are in the range of `dtype`. */
static td_ref wrapping_progression(td_ref counts, __int128 start, __int128 step, td_dtype dtype)
{
    return progression(td_cast(counts, dtype), (uint64_t)start, (uint64_t)step);
}

/* Finds a 64-bit integer dtype that holds both `a` and `b`, if there is one. */
static bool find_int_dtype(td_number a, td_number b, td_dtype *dtype)
{
    *dtype = fminl(a, b) < 0 ? TD_INT64 : TD_UINT64;
    return fminl(a, b) >= INT64_MIN && fmaxl(a, b) <= td_element_highest(*dtype);
}

static td_dtype natural_dtype(const td_call *call)
{
    td_ref numbers[] = {td_tensor_arg(call, "start"), td_tensor_arg(call, "end"),
                        td_tensor_arg(call, "step")};
    td_dtype dtype = TD_INT64;
    for (size_t i = 0; i < TD_COUNT_OF(numbers); i++) {
        if (td_dtype_is_float(numbers[i]->dtype))
            return TD_FLOAT64;
        dtype = numbers[i]->dtype == TD_UINT64 ? TD_UINT64 : dtype;
    }
    return dtype;
}

/* `variant` is true for range, which includes its end, and which PyTorch makes float by default. */
static td_ref lower_arange(td_call *call)
{
    bool includes_end = call->op->variant;
    td_dtype dtype = td_dtype_arg(call, includes_end ? TD_FLOAT64 : natural_dtype(call));
    if (dtype == TD_BOOL)
        td_refuse(call->graph, TD_INVALID_DTYPE, "dtype", "a sequence cannot be bool");

    bool whole = !td_dtype_is_float(dtype);
    sequence s = {finite_arg(call, "start", whole), finite_arg(call, "end", whole),
                  finite_arg(call, "step", whole)};
    int64_t length = sequence_length(call, s, includes_end);
    s.step = length > 1 ? s.step : 1;
    td_ref counts = td_iota(call->graph, length);
    td_number last = length > 0 ? fmal(s.step, length - 1, s.start) : s.start;
    if (whole && length > 0) {
        require_holds(call, dtype, s.start);
        require_holds(call, dtype, last);
    }

    /* Past 2^53, float64 would round the parameters, and then the elements again. */
    td_dtype int_dtype = dtype;
    bool is_wide = is_of_integers(s) && fabsl(s.start) + fabsl(last) > 0x1p53;
    if (whole || (is_wide && find_int_dtype(s.start, last, &int_dtype)))
        return td_cast(wrapping_progression(counts, length > 0 ? (__int128)s.start : 0,
                                            (__int128)s.step, int_dtype),
                       dtype);
    if (length <= INT32_MAX) /* int32 converts to float faster */
        counts = td_cast(counts, TD_INT32);
    counts = td_cast(counts, TD_FLOAT64);
    return td_cast(real_progression(counts, s.start, s.step, scale_for(s.start, last)), dtype);
}

/*
 * Element i is start + i × (end − start) ÷ gaps, rounded toward zero. The step is a whole part and
 * a fraction rest ÷ gaps, whose multiples come from its 64-bit expansion and one correction.
 */
static td_ref integer_linspace(td_ref counts, __int128 start, __int128 end, td_dtype dtype)
{
    int64_t gaps = td_count(counts) - 1;
    __int128 rest = ((end - start) % gaps + gaps) % gaps;
    td_ref elements = wrapping_progression(counts, start, (end - start - rest) / gaps, TD_INT64);
    if (rest == 0)
        return td_cast(elements, dtype);

    uint64_t fraction = (uint64_t)(((unsigned __int128)rest << 64) / (uint64_t)gaps) + 1;
    td_ref carried =
        td_cast(td_with(TD_FN_MUL_HIGH, td_cast(counts, TD_UINT64), fraction), TD_INT64);
    td_ref left_over = td_binary(TD_FN_SUB, td_with(TD_FN_MUL, counts, (int64_t)rest),
                                 td_with(TD_FN_MUL, carried, gaps));
    carried = td_binary(TD_FN_ADD, carried, td_with(TD_FN_SHIFT_RIGHT, left_over, 63));
    elements = td_binary(TD_FN_ADD, elements, carried);
    if (start >= 0 && end >= 0)
        return td_cast(elements, dtype);
    td_ref rounds_up = td_binary(TD_FN_AND, td_with(TD_FN_LT, elements, 0), td_truth(left_over));
    return td_cast(td_binary(TD_FN_ADD, elements, td_cast(rounds_up, TD_INT64)), dtype);
}

/* Each half counts from its own end, so both ends are exact. */
static td_ref real_linspace(td_ref counts, td_number start, td_number end)
{
    int64_t steps = td_count(counts);

    /* Each half spans no more than a float64 holds, so no scaling down is needed. */
    td_number step = steps > 2 ? (end - start) / (steps - 1) : 0;
    td_number scale = fmaxl(scale_for(start, end), 1);
    counts = td_cast(counts, TD_FLOAT64);
    td_ref rising = real_progression(counts, start, step, scale);
    td_ref falling = real_progression(td_with(TD_FN_SUB, counts, steps - 1), end, step, scale);
    int64_t half = steps / 2;
    return td_where(td_with(TD_FN_LT, counts, half), rising, falling);
}

static td_ref lower_linspace(td_call *call)
{
    td_dtype dtype = td_dtype_arg(call, TD_FLOAT64);
    int64_t steps = td_size_arg(call, "steps");
    td_number ends[] = {finite_arg(call, "start", false), finite_arg(call, "end", false)};
    if (dtype == TD_BOOL)
        td_refuse(call->graph, TD_INVALID_DTYPE, "dtype", "a sequence cannot be bool");
    for (int i = 0; i < 2 && !td_dtype_is_float(dtype); i++) {
        ends[i] = truncl(td_exact_arg(call, i == 0 ? "start" : "end"));
        require_holds(call, dtype, ends[i]);
    }
    if (steps <= 1)
        return td_full(call->graph, dtype, &(td_shape){1, {steps}}, ends[0]);

    td_ref counts = td_iota(call->graph, steps);
    if (td_dtype_is_float(dtype))
        return td_cast(real_linspace(counts, ends[0], ends[1]), dtype);
    return integer_linspace(counts, (__int128)ends[0], (__int128)ends[1], dtype);
}

/* clang-format off */
#define VALUE {"value", TD_PARAM_TENSOR, .alias = "fill_value"}
#define DIAGONAL {"diagonal", TD_PARAM_INT, "0"}
#define SEQUENCE TD_PARAMS({"start", TD_PARAM_NUMBER, "0"}, {"end", TD_PARAM_NUMBER}, \
                           {"step", TD_PARAM_NUMBER, "1"}, TD_DTYPE)
#define SHAPED TD_JSON({"shape": [2, 3], "dtype": "float32"})
#define MATRIX TD_JSON({"input": [[1, 2], [0, 4]]})
#define FILLED TD_JSON({"input": [1, 2, 3], "value": 7})

static const td_op ops[] = {
    {"zeros", .summary = "A tensor of zeros.", .params = TD_PARAMS(TD_SHAPE, TD_DTYPE),
     .example = SHAPED, .lower = lower_fill, .variant = 0},
    {"ones", .summary = "A tensor of ones.", .params = TD_PARAMS(TD_SHAPE, TD_DTYPE),
     .example = SHAPED, .lower = lower_fill, .variant = 1},
    {"full", "constant", "A tensor of one value.", .params = TD_PARAMS(TD_SHAPE, VALUE, TD_DTYPE),
     .example = TD_JSON({"shape": [2, 2], "value": 1.5}), .lower = lower_fill},
    {"zeros_like", .summary = "Zeros in the shape of input.",
     .params = TD_PARAMS(TD_INPUT, TD_DTYPE), .example = MATRIX, .lower = lower_fill, .variant = 0},
    {"ones_like", .summary = "Ones in the shape of input.", .params = TD_PARAMS(TD_INPUT, TD_DTYPE),
     .example = MATRIX, .lower = lower_fill, .variant = 1},
    {"full_like", .summary = "One value in the shape of input.",
     .params = TD_PARAMS(TD_INPUT, VALUE, TD_DTYPE), .example = FILLED, .lower = lower_fill},
    {"fill", .summary = "Sets every element to one value.", .params = TD_PARAMS(TD_INPUT, VALUE),
     .traits = TD_IN_PLACE, .example = FILLED, .lower = lower_fill},
    {"zero", .summary = "Sets every element to zero.", .params = TD_PARAMS(TD_INPUT),
     .traits = TD_IN_PLACE, .example = MATRIX, .lower = lower_fill, .variant = 0},
    {"eye", .summary = "An n × m matrix with ones on its diagonal; m is n by default.",
     .params = TD_PARAMS({"n", TD_PARAM_INT}, {"m", TD_PARAM_INT, "null"}, TD_DTYPE),
     .example = TD_JSON({"n": 2}), .lower = lower_eye},
    {"arange", .summary = "From start up to end, without it, in steps.", .params = SEQUENCE,
     .example = TD_JSON({"end": 5}), .lower = lower_arange, .variant = false},
    {"range", .summary = "From start up to end, with it, in steps.", .params = SEQUENCE,
     .example = TD_JSON({"start": 1, "end": 2, "step": 0.5}), .lower = lower_arange, .variant = true},
    {"linspace", .summary = "Evenly spaced values from start to end, with both.",
     .params = TD_PARAMS({"start", TD_PARAM_NUMBER}, {"end", TD_PARAM_NUMBER}, {"steps", TD_PARAM_INT}, TD_DTYPE),
     .example = TD_JSON({"start": 0, "end": 1, "steps": 5}), .lower = lower_linspace},
    {"tril", .summary = "Zeroes what is above a diagonal of the last two dims.",
     .params = TD_PARAMS(TD_INPUT, DIAGONAL), .traits = TD_IN_PLACE,
     .example = MATRIX, .lower = lower_triangle, .variant = false},
    {"triu", .summary = "Zeroes what is below a diagonal of the last two dims.",
     .params = TD_PARAMS(TD_INPUT, DIAGONAL), .traits = TD_IN_PLACE,
     .example = MATRIX, .lower = lower_triangle, .variant = true},
    {"diag", .summary = "A diagonal of a matrix, or a matrix with a vector on a diagonal.",
     .params = TD_PARAMS(TD_INPUT, DIAGONAL), .example = MATRIX, .lower = lower_diag, .variant = 2},
    {"diag1d", .summary = "A matrix with a vector on its main diagonal.", .params = TD_PARAMS(TD_INPUT),
     .example = TD_JSON({"input": [1, 2]}), .lower = lower_diag, .variant = 1},
    {"one_hot", .summary = "A last dim of zeros, with a 1 at each element's class.",
     .params = TD_PARAMS({"input", TD_PARAM_TENSOR, .is_index = true}, {"num_classes", TD_PARAM_INT, "-1"}),
     .traits = TD_SHAPED_BY_DATA, .example = TD_JSON({"input": [0, 2]}), .lower = lower_one_hot},
    {"nonzero", .summary = "The coordinates of the non-zero elements, one row each.",
     .params = TD_PARAMS(TD_INPUT), .traits = TD_SHAPED_BY_DATA, .example = MATRIX, .lower = lower_nonzero},
};
/* clang-format on */

const td_family td_construction_ops = {"construction", ops, TD_COUNT_OF(ops)};
