/*
 * The tree ensembles of ai.onnx.ml. Each is compiled, when it is imported, to a step whose literals
 * are the tables of TD_ROUTINE_TREES.
 */
#include "proto/onnx/forest.h"

#include <string.h>

enum { AVERAGE, SUM, MIN, MAX }; /* as TreeEnsemble numbers them */
enum { REGRESSOR, CLASSIFIER, ENSEMBLE };
enum { MOST_TARGETS = 1 << 20 };

/* How a classifier of two classes, whose votes are all for one, scores the first. */
enum { OWN_SCORE, COMPLEMENT, NEGATION };

/* Running. */

static td_ref tally_votes(const td_call *call)
{
    static const td_aggregation tallies[] = {TD_AGGREGATE_SUM, TD_AGGREGATE_SUM, TD_AGGREGATE_MIN,
                                             TD_AGGREGATE_MAX};
    td_ref samples = td_onnx_samples_arg(call), roots = td_tensor_arg(call, "roots"),
           tallied = NULL;
    int64_t aggregate = td_int_arg(call, "aggregate"), features = td_int_arg(call, "features");
    if (samples->shape.dims[1] < td_max(features, 1)) {
        td_blame_sizes(call->graph, samples->shape.dims[1], features);
        td_refuse(call->graph, TD_INVALID_SHAPE, "input",
                  "the trees read %" PRId64 " features, but the input has shape %s", features,
                  td_shape_text(&td_input_arg(call)->shape).text);
    }
    td_ref inputs[] = {td_dense(td_unary(TD_FN_TIE_KEY, td_as_double(samples))),
                       td_tensor_arg(call, "nodes"), td_tensor_arg(call, "votes"), roots};
    td_output_spec output = {TD_FLOAT64,
                             {2, {samples->shape.dims[0], td_int_arg(call, "targets")}}};
    td_call_routine(
        &(td_call_spec){
            TD_ROUTINE_TREES, {.aggregation = tallies[aggregate]}, inputs, 4, &output, 1},
        &tallied);
    if (aggregate == AVERAGE)
        return td_with(TD_FN_DIV, tallied, td_count(roots));
    return aggregate == SUM
               ? tallied
               : td_where(td_unary(TD_FN_IS_NAN, tallied), td_like(tallied, 0), tallied);
}

static td_ref add_base(const td_call *call, td_ref scores)
{
    td_ref base = td_tensor_arg(call, "base");
    return base ? td_binary(TD_FN_ADD, scores,
                            td_as_double(td_fit(base, &scores->shape, "base_values")))
                : scores;
}

static td_ref lower_regressor(td_call *call)
{
    td_dtype dtype =
        call->op->variant == ENSEMBLE ? td_onnx_floats_arg(call, "input")->dtype : TD_FLOAT32;
    return td_cast(td_onnx_transform(call, add_base(call, tally_votes(call))), dtype);
}

static td_ref lower_classifier(td_call *call)
{
    td_ref scores = add_base(call, tally_votes(call));
    int64_t first_score = td_int_arg(call, "first_score");
    if (first_score != OWN_SCORE) {
        td_ref second = td_cast(td_narrow(scores, 1, td_int_arg(call, "voted"), 1), TD_FLOAT32);
        td_ref first = td_binary(TD_FN_SUB, td_like(second, first_score == COMPLEMENT), second);
        scores = td_join((td_ref[]){first, second}, 2, 1);
    }
    return td_onnx_classify(call, scores, td_tensor_arg(call, "labels"));
}

/* clang-format off */
#define COMPILED                                                                                   \
    TD_INPUT, TENSOR("nodes"), TENSOR("votes"), TENSOR("roots"), OPTIONAL("base"), OPTIONAL("labels"), \
    INT("features", NULL), INT("targets", NULL), INT("aggregate", NULL), INT("post_transform", NULL), \
    INT("first_score", NULL), INT("voted", NULL)

static const td_op compiled[] = {
    OPERATOR("TreeEnsembleRegressor", lower_regressor, REGRESSOR, COMPILED),
    OPERATOR("TreeEnsembleClassifier", lower_classifier, CLASSIFIER, COMPILED),
    OPERATOR("TreeEnsemble", lower_regressor, ENSEMBLE, COMPILED),
};
/* clang-format on */

/* Compiling. */

/* An integer, or the position of a choice, which must be from 0 to `most`. */
static int64_t setting_of(td_importer *importer, const td_step *step, const char *name,
                          int64_t most)
{
    int number = td_op_find_param(step->op, name);
    const td_arg *arg = step->args[number];
    const td_tensor *given = td_forest_attribute(step, name);
    td_number value = given ? td_element_read(given->dtype, td_tensor_data(given)) : -1;
    for (int i = 0; arg->kind == TD_ARG_TEXT && step->op->params[number].choices[i]; i++)
        value = strcmp(arg->text, step->op->params[number].choices[i]) == 0 ? i : value;
    if (!(value >= 0 && value <= most))
        td_pb_refuse(&importer->reader, TD_UNSUPPORTED_MODEL,
                     "node '%.200s' (%s) has a %s that is not supported", step->node,
                     step->op->name, name);
    return (int64_t)value;
}

static const td_arg *keep_tensor(td_importer *importer, const td_tensor *tensor)
{
    if (!tensor)
        return NULL;
    td_tensor copy =
        td_onnx_new_tensor(&importer->reader, importer->job, tensor->dtype, tensor->shape);
    memcpy(td_tensor_data(&copy), td_tensor_data(tensor), (size_t)td_tensor_bytes(tensor));
    return td_onnx_literal_arg(importer, importer->job, copy);
}

static const td_arg *keep_integer(td_importer *importer, int64_t value)
{
    return keep_tensor(importer, &(td_tensor){TD_INT64, .buffer = &(td_buffer){{&value}}});
}

/* As in ONNX Runtime, votes that are never negative, and need no squashing, are probabilities. */
static void compile(td_importer *importer, td_step *step)
{
    enum { NO_TRANSFORM, PROBIT = 4 };
    int kind = step->op->variant;
    const td_tensor *labels = td_forest_attribute(step, "classlabels_int64s");
    int64_t targets = kind == CLASSIFIER ? (labels ? td_shape_count(&labels->shape) : 0)
                                         : setting_of(importer, step, "n_targets", MOST_TARGETS);
    int64_t aggregate =
        kind == CLASSIFIER ? SUM : setting_of(importer, step, "aggregate_function", MAX);
    int64_t transform = setting_of(importer, step, "post_transform", PROBIT);
    td_forest forest =
        (kind == ENSEMBLE ? td_forest_from_lists : td_forest_from_ids)(importer, step, targets);
    bool is_binary = kind == CLASSIFIER && targets == 2 && forest.has_one_target;
    bool has_probabilities =
        !forest.has_negative_vote && (transform == NO_TRANSFORM || transform == PROBIT);

    const td_arg *args[] = {step->args[0],
                            td_onnx_literal_arg(importer, importer->job, forest.nodes),
                            td_onnx_literal_arg(importer, importer->job, forest.votes),
                            td_onnx_literal_arg(importer, importer->job, forest.roots),
                            keep_tensor(importer, td_forest_attribute(step, "base_values")),
                            keep_tensor(importer, labels),
                            keep_integer(importer, forest.feature_count),
                            keep_integer(importer, targets),
                            keep_integer(importer, aggregate),
                            keep_integer(importer, transform),
                            keep_integer(importer, !is_binary          ? OWN_SCORE
                                                   : has_probabilities ? COMPLEMENT
                                                                       : NEGATION),
                            keep_integer(importer, td_max(forest.last_target, 0))};
    step->op = &compiled[kind];
    step->args =
        memcpy(td_pb_alloc(&importer->reader, importer->job, 1, sizeof args), args, sizeof args);
}

/* clang-format off */
#define MAYBE_DOUBLES(name) VALUES(name), VALUES(name "_as_tensor")
#define VOTES(name) {"target_" name, TD_PARAM_TENSOR, "null", .alias = "class_" name, .by_name = true}
#define NODES                                                                                      \
    TD_INPUT, VALUES("nodes_featureids"), VALUES("nodes_truenodeids"), VALUES("nodes_falsenodeids"), \
    VALUES("nodes_missing_value_tracks_true"), MAYBE_DOUBLES("nodes_hitrates")
#define NAMED_NODES                                                                                \
    NODES, VALUES("nodes_treeids"), VALUES("nodes_nodeids"), MAYBE_DOUBLES("nodes_values"),        \
    {"nodes_modes", TD_PARAM_TENSOR, "null", .by_name = true,                                      \
     .choices = TD_NAMES("BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF")}, \
    VOTES("treeids"), VOTES("nodeids"), VOTES("ids"), VOTES("weights"), VOTES("weights_as_tensor"), \
    MAYBE_DOUBLES("base_values"), POST_TRANSFORM

static const td_onnx_operator rows[] = {
    {OPERATOR("TreeEnsembleRegressor", NULL, REGRESSOR, NAMED_NODES, INT("n_targets", "1"),
              {"aggregate_function", TD_PARAM_CHOICE, "\"SUM\"", TD_NAMES("AVERAGE", "SUM", "MIN", "MAX")}), .compile = compile},
    {OPERATOR("TreeEnsembleClassifier", NULL, CLASSIFIER, NAMED_NODES, {"classlabels_int64s", TD_PARAM_TENSOR, .by_name = true}),
     .compile = compile},
    {OPERATOR("TreeEnsemble", NULL, ENSEMBLE, NODES, VALUES("nodes_modes"), VALUES("nodes_splits"), VALUES("nodes_trueleafs"),
              VALUES("nodes_falseleafs"), VALUES("leaf_targetids"), VALUES("leaf_weights"), VALUES("membership_values"),
              VALUES("tree_roots"), INT("n_targets", "1"), INT("aggregate_function", "1"), INT("post_transform", "0")),
     .compile = compile},
};
/* clang-format on */

const td_onnx_family td_onnx_trees = {TD_ONNX_ML, rows, TD_COUNT_OF(rows)};
