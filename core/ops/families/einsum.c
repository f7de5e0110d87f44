/* Contractions. Each dim has a label, and operands are multiplied two at a time. */
#include "core/ops/families/products.h"

#include <string.h>

/* Labels 0 to 51 are the letters, in ASCII order. The rest are the dims that "..." stands for. */
enum { LETTERS = 52, LABELS = LETTERS + TD_MAX_RANK, MOST_OPERANDS = 64 };

typedef unsigned __int128 label_set;

typedef struct labels {
    int count;
    int of_dims[TD_MAX_RANK];
} labels;

/* No label is repeated, and no dim has size 1. */
typedef struct labelled_value {
    td_ref value;
    labels labels;
} labelled_value;

typedef struct contraction {
    td_graph *graph;
    td_dtype accumulator;
    int64_t sizes[LABELS]; /* 1 unless some operand has another */
    labelled_value operands[MOST_OPERANDS];
    int count;
    labels output;
} contraction;

static label_set only(int label)
{
    return (label_set)1 << label;
}

static label_set set_of(const labels *list)
{
    label_set set = 0;
    for (int d = 0; d < list->count; d++)
        set |= only(list->of_dims[d]);
    return set;
}

static int dim_of(const labels *list, int label)
{
    int dim = list->count - 1;
    while (dim >= 0 && list->of_dims[dim] != label)
        dim--;
    return dim;
}

static void append(td_graph *graph, labels *list, int label)
{
    td_require_room_for(graph, list->count + 1);
    list->of_dims[list->count++] = label;
}

static void append_among(td_graph *graph, labels *list, const labels *from, label_set wanted)
{
    for (int d = 0; d < from->count; d++) {
        if (wanted & only(from->of_dims[d]))
            append(graph, list, from->of_dims[d]);
    }
}

static td_shape shape_of(const contraction *self, const labels *list)
{
    td_shape shape = {list->count};
    for (int d = 0; d < list->count; d++)
        shape.dims[d] = self->sizes[list->of_dims[d]];
    return shape;
}

static contraction *new_contraction(td_graph *graph, td_dtype dtype)
{
    contraction *self = td_graph_alloc(graph, 1, sizeof *self);
    self->graph = graph;
    self->accumulator = td_accumulator_of(dtype);
    for (int label = 0; label < LABELS; label++)
        self->sizes[label] = 1;
    return self;
}

/* Takes the diagonal of dims that share a label. False if a size disagrees with its label's. */
static bool add_operand(contraction *self, td_ref value, const labels *given)
{
    labelled_value *added = &self->operands[self->count++];
    td_layout layout = {.offset = value->layout.offset};
    for (int d = 0; d < given->count; d++) {
        int label = given->of_dims[d], earlier = dim_of(&added->labels, label);
        int64_t size = value->shape.dims[d];
        if (size != value->shape.dims[dim_of(given, label)] ||
            (size != 1 && self->sizes[label] != 1 && self->sizes[label] != size))
            return false;
        if (earlier >= 0) {
            layout.strides[earlier] += value->layout.strides[d];
        } else if (size != 1) {
            self->sizes[label] = size;
            td_layout_append(&layout, size, value->layout.strides[d]);
            append(self->graph, &added->labels, label);
        }
    }
    added->value = td_view_as(value, &layout);
    return true;
}

/* Contracting. */

/* A view with a dim for each of `order`, which is broadcast where the operand lacks the label. */
static td_ref arranged(const contraction *self, const labelled_value *x, const labels *order)
{
    td_layout layout = {shape_of(self, order), .offset = x->value->layout.offset};
    for (int d = 0; d < order->count; d++) {
        int dim = dim_of(&x->labels, order->of_dims[d]);
        layout.strides[d] = dim < 0 ? 0 : x->value->layout.strides[dim];
    }
    return td_view_as(x->value, &layout);
}

static labelled_value sum_all_but(const contraction *self, labelled_value x, label_set kept)
{
    labelled_value sum = {x.value};
    td_dims dims = 0;
    for (int d = 0; d < x.labels.count; d++)
        dims |= kept & only(x.labels.of_dims[d]) ? 0 : td_only(d);
    append_among(self->graph, &sum.labels, &x.labels, kept);
    if (dims)
        sum.value = td_drop_dims(td_sum(x.value, dims, self->accumulator), dims);
    return sum;
}

/* As matrices, whose rows are the operand's own dims and whose columns are the summed ones. */
static td_ref as_matrices(const contraction *self, const labelled_value *x, labels order,
                          label_set own, const labels *summed)
{
    int batch_rank = order.count;
    td_require_room_for(self->graph, batch_rank + 2);
    append_among(self->graph, &order, &x->labels, own);
    int own_end = order.count;
    append_among(self->graph, &order, summed, set_of(summed));
    td_ref view = arranged(self, x, &order);
    td_shape shape = view->shape;
    shape.rank = batch_rank + 2;
    shape.dims[batch_rank] = td_shape_span(&view->shape, batch_rank, own_end);
    shape.dims[batch_rank + 1] = td_shape_span(&view->shape, own_end, order.count);
    return td_reshape(view, &shape);
}

static labelled_value multiply_pair(const contraction *self, labelled_value a, labelled_value b,
                                    label_set kept)
{
    label_set in_a = set_of(&a.labels), in_b = set_of(&b.labels);
    a = sum_all_but(self, a, kept | in_b);
    b = sum_all_but(self, b, kept | in_a);
    labels batch = {0}, summed = {0};
    append_among(self->graph, &batch, &a.labels, in_b & kept);
    append_among(self->graph, &summed, &a.labels, in_b & ~kept);
    labelled_value product = {.labels = batch};
    append_among(self->graph, &product.labels, &a.labels, ~in_b);
    append_among(self->graph, &product.labels, &b.labels, ~in_a);

    if (summed.count > 0 && product.labels.count > batch.count) {
        td_ref left = as_matrices(self, &a, batch, ~in_b, &summed);
        td_ref right = as_matrices(self, &b, batch, ~in_a, &summed);
        td_shape shape = shape_of(self, &product.labels);
        product.value = td_reshape(td_pair_rows(left, right, self->accumulator), &shape);
        return product;
    }

    /* No element is used twice in one sum, so a fused map and sum reads the least. */
    append_among(self->graph, &product.labels, &summed, in_a);
    td_ref left = td_cast(arranged(self, &a, &product.labels), self->accumulator);
    td_ref right = td_cast(arranged(self, &b, &product.labels), self->accumulator);
    product.value = td_binary(TD_FN_MUL, left, right);
    return sum_all_but(self, product, kept);
}

/* The labels that the output, or an operand other than these two, still needs. */
static label_set needed_after(const contraction *self, int first, int second)
{
    label_set needed = set_of(&self->output);
    for (int i = 0; i < self->count; i++)
        needed |= i == first || i == second ? 0 : set_of(&self->operands[i].labels);
    return needed;
}

/* How many more elements there would be after multiplying two operands. */
static double growth(const contraction *self, int first, int second)
{
    const labelled_value *a = &self->operands[first], *b = &self->operands[second];
    label_set kept = (set_of(&a->labels) | set_of(&b->labels)) & needed_after(self, first, second);
    double count = 1;
    for (int label = 0; label < LABELS; label++)
        count *= kept & only(label) ? (double)self->sizes[label] : 1;
    return count - (double)td_count(a->value) - (double)td_count(b->value);
}

static td_ref contract(contraction *self, td_dtype dtype)
{
    while (self->count > 1) {
        int first = 0, second = 1;
        double least = INFINITY;
        for (int j = 1; j < self->count && self->count > 2; j++) {
            for (int i = 0; i < j; i++) {
                double added = growth(self, i, j);
                if (added < least)
                    least = added, first = i, second = j;
            }
        }
        self->operands[first] = multiply_pair(self, self->operands[first], self->operands[second],
                                              needed_after(self, first, second));
        self->operands[second] = self->operands[--self->count];
    }
    labelled_value result = sum_all_but(self, self->operands[0], set_of(&self->output));
    result.value = td_cast(result.value, dtype);
    return arranged(self, &result, &self->output);
}

/* Equations. */

static _Noreturn void refuse_equation(td_graph *graph, const char *why)
{
    td_refuse(graph, TD_INVALID_PARAMETER, "equation", "the equation %s", why);
}

/* Reads one term, up to a comma, an arrow or the end. Its "..." is for `unnamed` dims, if >= 0. */
static labels read_term(td_graph *graph, const char **text, int rank, int unnamed)
{
    labels letters = {0}, all = {0};
    int ellipsis = -1;
    for (; !strchr(",-", **text); ++*text) {
        char c = **text;
        if (strncmp(*text, "...", 3) == 0 && ellipsis < 0) {
            ellipsis = letters.count;
            *text += 2;
        } else if ((c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z')) {
            append(graph, &letters, c <= 'Z' ? c - 'A' : c - 'a' + LETTERS / 2);
        } else if (c != ' ') {
            refuse_equation(graph, "may have only letters, and one ... in each of its terms");
        }
    }
    for (int i = 0; i <= letters.count; i++) {
        for (int left = unnamed >= 0 ? unnamed : rank - letters.count; i == ellipsis && left > 0;)
            append(graph, &all, LABELS - left--);
        if (i < letters.count)
            append(graph, &all, letters.of_dims[i]);
    }
    return all;
}

/* `uses` counts the dims that have each label. */
static void read_output(contraction *self, const char *text, const int *uses)
{
    int unnamed = 0;
    while (unnamed < TD_MAX_RANK && uses[LABELS - 1 - unnamed] > 0)
        unnamed++;
    if (*text == '\0') {
        self->output = read_term(self->graph, &(const char *){"..."}, 0, unnamed);
        for (int label = 0; label < LETTERS; label++) {
            if (uses[label] == 1)
                append(self->graph, &self->output, label);
        }
        return;
    }
    if (strncmp(text, "->", 2) != 0)
        refuse_equation(self->graph, *text == ',' ? "has more terms than there are tensors"
                                                  : "has a - that starts no ->");
    text += 2;
    self->output = read_term(self->graph, &text, 0, unnamed);
    if (*text != '\0')
        refuse_equation(self->graph, "must have just one term after its ->");
    for (int d = 0; d < self->output.count; d++) {
        int label = self->output.of_dims[d];
        if (uses[label] == 0 || dim_of(&self->output, label) != d)
            refuse_equation(self->graph, "has an output letter that is repeated, or in no input");
    }
}

static td_dtype einsum_dtype(const td_call *call, const td_argument *tensors)
{
    if (tensors->item_count < 1 || tensors->item_count > MOST_OPERANDS)
        td_refuse(call->graph, TD_INVALID_PARAMETER, "tensors",
                  "einsum takes from 1 to %d tensors, not %zu", MOST_OPERANDS, tensors->item_count);
    td_dtype dtype = td_promote(tensors->items, tensors->item_count);
    for (size_t i = 0; i < tensors->item_count; i++)
        dtype = tensors->items[i]->untyped ? td_dtype_compute(dtype) : dtype;
    if (dtype == TD_BOOL)
        td_refuse(call->graph, TD_INVALID_DTYPE, "tensors", "einsum does not work on bool");
    return dtype;
}

static td_ref lower_einsum(td_call *call)
{
    const td_argument *tensors = td_argument_named(call, "tensors");
    const char *text = td_argument_named(call, "equation")->text;
    td_dtype dtype = einsum_dtype(call, tensors);
    contraction *self = new_contraction(call->graph, dtype);
    int uses[LABELS] = {0};
    for (size_t i = 0; i < tensors->item_count; i++) {
        td_ref value = tensors->items[i];
        if (i > 0 && *text++ != ',')
            refuse_equation(call->graph, "has fewer terms than there are tensors");
        labels given = read_term(call->graph, &text, value->shape.rank, -1);
        if (given.count != value->shape.rank)
            td_refuse(call->graph, TD_INVALID_SHAPE, "tensors",
                      "tensors[%zu] has shape %s, but its term names %d dims", i,
                      td_shape_text(&value->shape).text, given.count);
        if (!add_operand(self, td_factor(value, dtype, "tensors"), &given))
            td_refuse(call->graph, TD_INVALID_SHAPE, "tensors",
                      "tensors[%zu] has shape %s, which gives one of its labels a second size", i,
                      td_shape_text(&value->shape).text);
        for (int d = 0; d < given.count; d++)
            uses[given.of_dims[d]]++;
    }
    read_output(self, text, uses);
    return contract(self, dtype);
}

/* tensordot. */

/* The dims of `a`, and then the dims of `b` that they are summed with. */
static void paired_dims(const td_call *call, td_ref a, td_ref b, labels pairs[static 2])
{
    td_ref dims = td_known_arg(call, "dims", 2);
    td_require(dims, (td_rule){-TD_MAX_RANK, TD_MAX_RANK, .whole = true}, TD_INVALID_PARAMETER,
               "dims", "which is no dim");
    bool is_count = dims->shape.rank == 0;
    int64_t count = is_count ? (int64_t)td_known_element(dims, 0) : td_count(dims) / 2;
    if (count < 0 || count > td_min(a->shape.rank, b->shape.rank) ||
        (!is_count && dims->shape.dims[0] != 2))
        td_refuse(call->graph, TD_INVALID_PARAMETER, "dims",
                  "dims must be a count that both ranks reach, or two lists of that many dims");
    for (int i = 0; i < 2 * count; i++) {
        int side = i >= count, rank = (side ? b : a)->shape.rank;
        int64_t dim = is_count ? i - count : (int64_t)td_known_element(dims, i);
        int wrapped = td_wrap_dim(call, "dims", dim, rank);
        if (dim_of(&pairs[side], wrapped) >= 0)
            td_refuse(call->graph, TD_INVALID_PARAMETER, "dims", "dims names dim %d twice",
                      wrapped);
        append(call->graph, &pairs[side], wrapped);
    }
}

static td_ref lower_tensordot(td_call *call)
{
    td_ref a = td_input_arg(call), b = td_tensor_arg(call, "other");
    td_dtype dtype = td_product_dtype(call, a, b, NULL);
    labels pairs[2] = {0}, of_a = {0}, of_b = {0};
    paired_dims(call, a, b, pairs);
    contraction *self = new_contraction(call->graph, dtype);
    for (int d = 0; d < a->shape.rank; d++)
        append(call->graph, &of_a, d);
    for (int d = 0; d < b->shape.rank; d++) {
        int pair = dim_of(&pairs[1], d);
        append(call->graph, &of_b, pair < 0 ? TD_MAX_RANK + d : pairs[0].of_dims[pair]);
    }
    append_among(call->graph, &self->output, &of_a, ~set_of(&pairs[0]));
    append_among(call->graph, &self->output, &of_b, ~set_of(&pairs[0]));
    if (!add_operand(self, td_factor(a, dtype, "input"), &of_a) ||
        !add_operand(self, td_factor(b, dtype, "other"), &of_b))
        td_refuse_shapes(call, a, b, "the dims that are summed together must have equal sizes");
    return contract(self, dtype);
}

/* clang-format off */
static const td_op ops[] = {
    {"einsum", .summary = "Sums of products, in Einstein's notation.",
     .params = TD_PARAMS({"equation", TD_PARAM_TEXT}, {"tensors", TD_PARAM_TENSORS, .alias = "operands"}),
     .traits = TD_NO_BOOL | TD_SUMS_PRODUCTS,
     .example = TD_JSON({"equation": "ij,j->i", "tensors": [[[1, 2], [3, 4]], [1, 1]]}),
     .lower = lower_einsum},
    {"tensordot", .summary = "Sums products over the last dims of input and the first of other, or listed ones.",
     .params = TD_PARAMS(TD_INPUT, TD_OTHER, {"dims", TD_PARAM_TENSOR, "2", .is_index = true}),
     .traits = TD_NO_BOOL | TD_SUMS_PRODUCTS,
     .example = TD_JSON({"input": [[1, 2], [3, 4]], "other": [1, 1], "dims": 1}), .lower = lower_tensordot},
};
/* clang-format on */

const td_family td_einsum_ops = {"blas", ops, TD_COUNT_OF(ops)};
