/*
 * The table of ONNX operators. A row is an op like those of core/ops, which only models can name.
 *
 * Its leading tensor parameters take a node's inputs, in order. Attributes go by name, so one
 * parameter serves where an attribute of an older opset has since become an input. An input that
 * decides a shape is read while the model is lowered; see folding.h.
 */
#pragma once

#include "core/ops/families/family.h"
#include "core/run/arguments.h"
#include "proto/onnx/operators/folding.h"

struct td_importer;

typedef enum td_onnx_domain { TD_ONNX_MAIN, TD_ONNX_ML, TD_ONNX_DOMAINS } td_onnx_domain;

typedef struct td_onnx_operator {
    td_op op;           /* first, so that it casts to this struct */
    const char *target; /* the op that it lowers to, where several rows share a lowering */
    int since;          /* its first opset; of two rows of one name, the later comes first */

    /* Optional. Replaces the step, whose attributes last only for the import, by one that runs. */
    void (*compile)(struct td_importer *importer, td_step *step);
} td_onnx_operator;

typedef struct td_onnx_family {
    td_onnx_domain domain;
    const td_onnx_operator *rows;
    size_t count;
} td_onnx_family;

extern const td_onnx_family td_onnx_elementwise, td_onnx_reductions, td_onnx_shapes,
    td_onnx_indexing, td_onnx_networks, td_onnx_windows, td_onnx_resizing, td_onnx_quantization,
    td_onnx_classical, td_onnx_trees;

int td_onnx_latest_opset(td_onnx_domain domain);
const td_onnx_operator *td_onnx_find_operator(td_onnx_domain domain, const char *name,
                                              int64_t opset); /* or NULL */

/* For the importer's own steps. The last two are the parts of an If. */
extern const td_op td_onnx_identity, td_onnx_condition, td_onnx_choice;
extern const td_op td_onnx_dropout_mode; /* refuses training, and has no targets */

/* Parameters. */

/* clang-format off */
#define TENSOR(name) {name, TD_PARAM_TENSOR}
#define OPTIONAL(name) {name, TD_PARAM_TENSOR, "null"}
#define VALUES(name) {name, TD_PARAM_TENSOR, "null", .by_name = true}
#define INT(name, default_json) {name, TD_PARAM_INT, default_json}
#define INTS(name) {name, TD_PARAM_INTS, "null"}
#define FLOAT(name, default_json) {name, TD_PARAM_NUMBER, default_json}
#define DATA_TYPE(name, default_json) {name, TD_PARAM_DTYPE, default_json}
#define CHOICE(name, usual, ...) {name, TD_PARAM_CHOICE, "\"" usual "\"", TD_NAMES(usual, __VA_ARGS__)}

/* The `op` of a row. */
#define OPERATOR(text, lowering, number, ...)                                                      \
    {text, .params = TD_PARAMS(__VA_ARGS__), .lower = (lowering), .variant = (number)}
/* clang-format on */

/* Lowering. */

/* An op of core/ops, as in `APPLY(call, "gelu", {"input", {.value = x}})`: its first result. */
#define APPLY(call, name, ...) APPLY_ALL(call, name, __VA_ARGS__)[0]
#define APPLY_ALL(call, name, ...)                                                                 \
    td_invoke(call, td_onnx_op_named(call, name), (td_named_argument[]){__VA_ARGS__},              \
              TD_COUNT_OF(((td_named_argument[]){__VA_ARGS__})))
const td_op *td_onnx_op_named(const td_call *call, const char *name);

/* An op whose operands are `input` and `other`; or only the first, if the second is NULL. */
td_ref td_onnx_apply(const td_call *call, const char *name, td_ref input, td_ref other);

static inline const char *td_onnx_target(const td_call *call)
{
    return ((const td_onnx_operator *)call->op)->target;
}

/* Lowers to the row's target, whose parameters have the names of the row's. */
td_ref td_onnx_lower_as_target(td_call *call);

/* Gives as many of the results as the node has outputs. */
td_ref td_onnx_results(td_call *call, const td_ref *results, size_t count);

/* The tensor, which must hold floats. */
td_ref td_onnx_floats_arg(const td_call *call, const char *param);

/* The tensor's one element, at rank 0. */
td_ref td_onnx_scalar_arg(const td_call *call, const char *param);

/* The attribute `axis`, of a tensor of rank 1 or more. */
int td_onnx_axis_arg(const td_call *call, int rank);

/* A list of distinct axes, counted from 0. */
td_shape td_onnx_axes(const td_call *call, td_shape axes, int rank);
td_dims td_onnx_dims_of(const td_shape *axes);

/* Unlike td_reshape, it checks the number of elements. */
td_ref td_onnx_reshape(td_ref value, const td_shape *shape);

/* As a matrix, whose rows are the dims before `dim`. */
td_ref td_onnx_as_matrix(td_ref value, int dim);

/* The whole slices at int64 positions along a dim, which are in range. */
td_ref td_onnx_slices(td_ref value, int dim, td_ref positions);

/* gelu.c: the same value from TD_FN_GELU, if it is a product that spells that out; or itself. */
td_ref td_onnx_recognise_gelu(td_ref product);

/* classical.c: what the linear models and the trees share. */

#define POST_TRANSFORM                                                                             \
    CHOICE("post_transform", "NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")

/* The input, as a matrix of floats with a row for each sample. */
td_ref td_onnx_samples_arg(const td_call *call);
td_ref td_onnx_transform(const td_call *call, td_ref scores);

/* Sets a classifier's results, from scores that have not been transformed yet. */
td_ref td_onnx_classify(td_call *call, td_ref scores, td_ref labels);
