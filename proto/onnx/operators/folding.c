#include "proto/onnx/operators/operator.h"

enum { LARGEST_NODE = 256, MOST_VISITS = 4096, MOST_DEPTH = 128 };

typedef struct folding {
    const td_graph *graph;
    int visits;
    int depth;
} folding;

static bool fold_at(folding *self, const td_node *node, int64_t offset, td_number *number);

static bool fold_input(folding *self, td_ref value, int64_t position, td_number *number)
{
    return fold_at(self, value->node, td_layout_locate(&value->layout, position), number);
}

static td_number cast(td_number number, td_dtype from, td_dtype to)
{
    uint64_t bits = td_element_cast(number, from, to);
    return td_element_read(to, &bits);
}

/* Once the graph has run, a stored tensor's buffer may have been updated in place. */
static bool fold_leaf(const folding *self, const td_node *node, int64_t offset, td_number *number)
{
    int64_t size = td_dtype_size(node->dtype);
    uint64_t element = 0;
    bool is_intact = node->tensor.is_literal || node->number >= self->graph->peeked_count;
    if (!node->tensor.buffer || !is_intact ||
        td_buffer_read(node->tensor.buffer, self->graph->job, offset * size, size, &element) !=
            TD_OK)
        return false;
    *number = td_element_read(node->dtype, &element);
    return true;
}

/* Float32 arithmetic done in float64 rounds to the same result. */
static bool apply_to_floats(td_fn fn, double a, double b, td_number *number)
{
    switch (fn) {
    case TD_FN_ADD: *number = a + b; return true;
    case TD_FN_SUB: *number = a - b; return true;
    case TD_FN_MUL: *number = a * b; return true;
    case TD_FN_DIV: *number = a / b; return true;
    case TD_FN_SQRT: *number = sqrt(a); return true;
    case TD_FN_FLOOR: *number = floor(a); return true;
    case TD_FN_CEIL: *number = ceil(a); return true;
    default: return false;
    }
}

static bool apply_to_integers(td_fn fn, int64_t a, int64_t b, td_number *number)
{
    int64_t result = 0;
    bool is_exact = true;
    switch (fn) {
    case TD_FN_ADD: is_exact = !__builtin_add_overflow(a, b, &result); break;
    case TD_FN_SUB: is_exact = !__builtin_sub_overflow(a, b, &result); break;
    case TD_FN_MUL: is_exact = !__builtin_mul_overflow(a, b, &result); break;
    case TD_FN_DIV: result = (is_exact = b > 0) ? a / b : 0; break;
    case TD_FN_FMOD:
    case TD_FN_REMAINDER: result = (is_exact = a >= 0 && b > 0) ? a % b : 0; break;
    case TD_FN_AND: result = a & b; break;
    case TD_FN_OR: result = a | b; break;
    case TD_FN_XOR: result = a ^ b; break;
    default: return false;
    }
    *number = result;
    return is_exact;
}

static bool apply(const td_node *node, const td_number *operands, td_number *number)
{
    td_number a = operands[0], b = operands[1];
    td_dtype dtype = node->inputs[0]->dtype;
    bool is_float = td_dtype_is_float(dtype);
    switch (node->fn) {
    case TD_FN_CAST: *number = cast(a, dtype, node->dtype); return true;
    case TD_FN_WHERE: *number = a != 0 ? b : operands[2]; return true;
    case TD_FN_EQ: *number = a == b; return true;
    case TD_FN_NE: *number = a != b; return true;
    case TD_FN_LT: *number = a < b; return true;
    case TD_FN_LE: *number = a <= b; return true;
    case TD_FN_MINIMUM: *number = fminl(a, b); return !is_float;
    case TD_FN_MAXIMUM: *number = fmaxl(a, b); return !is_float;
    case TD_FN_NEG: *number = -a; return dtype == TD_INT64 && a > INT64_MIN;
    default:
        if (is_float ? !apply_to_floats(node->fn, (double)a, (double)b, number)
                     : dtype == TD_UINT64 ||
                           !apply_to_integers(node->fn, (int64_t)a, (int64_t)b, number))
            return false;
        *number = cast(*number, is_float ? TD_FLOAT64 : TD_INT64, dtype);
        return true;
    }
}

static bool fold_map(folding *self, const td_node *node, int64_t offset, td_number *number)
{
    td_number operands[3] = {0};
    *number = offset;
    for (int i = 0; i < node->input_count; i++) {
        if (!fold_input(self, node->inputs[i], offset, &operands[i]))
            return false;
    }
    return node->fn == TD_FN_IOTA || apply(node, operands, number);
}

/* The check of its indices has not run yet. */
static bool fold_gather(folding *self, const td_node *node, int64_t offset, td_number *number)
{
    td_ref source = node->inputs[0];
    td_number shift = 0;
    if (!fold_input(self, node->inputs[1], offset, &shift))
        return false;
    td_number place = shift + td_layout_locate(&source->layout, offset);
    return place >= 0 && place < source->node->count &&
           fold_at(self, source->node, (int64_t)place, number);
}

static bool fold_assignment(folding *self, const td_node *node, int64_t offset, td_number *number)
{
    for (int64_t i = 0; i < td_shape_count(&node->target->shape); i++) {
        if (td_layout_locate(node->target, i) == offset)
            return fold_input(self, node->inputs[1], i, number);
    }
    return offset < td_count(node->inputs[0]) && fold_input(self, node->inputs[0], offset, number);
}

static bool fold_reduction(folding *self, const td_node *node, td_number *number)
{
    td_fn fn = node->reducer == TD_REDUCE_PROD ? TD_FN_MUL : TD_FN_ADD;
    bool folds = node->count == 1 && node->dtype == TD_INT64 &&
                 !td_dtype_is_float(node->inputs[0]->dtype) &&
                 (node->reducer == TD_REDUCE_PROD || node->reducer == TD_REDUCE_SUM);
    *number = fn == TD_FN_MUL;
    for (int64_t i = 0; folds && i < node->axis.length; i++) {
        td_number term = 0;
        folds = fold_input(self, node->inputs[0], i, &term) &&
                apply_to_integers(fn, (int64_t)*number, (int64_t)term, number);
    }
    return folds;
}

static bool fold_at(folding *self, const td_node *node, int64_t offset, td_number *number)
{
    if (node->count > LARGEST_NODE || ++self->visits > MOST_VISITS || self->depth == MOST_DEPTH)
        return false;
    bool folds = false;
    self->depth++;
    switch (node->kind) {
    case TD_NODE_CONSTANT:
        *number = node->constant;
        folds = true;
        break;
    case TD_NODE_TENSOR: folds = fold_leaf(self, node, offset, number); break;
    case TD_NODE_MAP: folds = fold_map(self, node, offset, number); break;
    case TD_NODE_GATHER: folds = fold_gather(self, node, offset, number); break;
    case TD_NODE_ASSIGN: folds = fold_assignment(self, node, offset, number); break;
    case TD_NODE_REDUCE: folds = fold_reduction(self, node, number); break;
    default: break;
    }
    self->depth--;
    return folds;
}

bool td_fold(td_ref value, int64_t position, td_number *number)
{
    return fold_input(&(folding){value->graph}, value, position, number);
}

td_ref td_fold_if_scalar(td_ref value)
{
    td_number number = 0;
    bool folds =
        value->node->kind != TD_NODE_CONSTANT && td_count(value) == 1 && td_fold(value, 0, &number);
    return folds ? td_full(value->graph, value->dtype, &value->shape, number) : value;
}

/* Arguments. */

td_number td_fold_element(td_ref value, int64_t position)
{
    td_number number = 0;
    if (td_fold(value, position, &number))
        return number;
    td_layout element = {.offset = td_layout_locate(&value->layout, position)};
    value = td_view_as(value, &element);
    if (value->node->kind == TD_NODE_TENSOR) /* a run loads only the leaves that a node reads */
        value = td_copy(value);
    return td_peek(value, (td_kept_nodes){0, value->graph->node_count});
}

td_number td_fold_number(const td_call *call, const char *param)
{
    return td_fold_element(td_onnx_scalar_arg(call, param), 0);
}

static int64_t as_integer(const td_call *call, const char *param, td_number number)
{
    if (!(number >= INT64_MIN && number <= INT64_MAX))
        td_refuse(call->graph, TD_INVALID_VALUE, param, "%s has %Lg, but must fit an int64", param,
                  number);
    return (int64_t)number;
}

int64_t td_fold_integer(const td_call *call, const char *param)
{
    return as_integer(call, param, td_fold_number(call, param));
}

td_shape td_fold_integers(const td_call *call, const char *param)
{
    td_ref value = td_tensor_arg(call, param);
    if (value && (value->shape.rank > 1 || td_count(value) > TD_MAX_RANK))
        td_refuse(call->graph, TD_INVALID_SHAPE, param,
                  "%s must be a list of at most %d integers, but has shape %s", param, TD_MAX_RANK,
                  td_shape_text(&value->shape).text);
    td_shape integers = {value ? (int)td_count(value) : 0};
    for (int i = 0; i < integers.rank; i++)
        integers.dims[i] = as_integer(call, param, td_fold_element(value, i));
    return integers;
}
