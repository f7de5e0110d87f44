/* Builds the tables of TD_ROUTINE_TREES from the attributes of ai.onnx.ml's tree ensembles. */
#pragma once

#include "proto/onnx/importer.h"

/* In the order of TreeEnsemble's modes. Only the older operators have leaves among their nodes. */
typedef enum td_tree_mode {
    TD_TREE_LEQ,
    TD_TREE_LT,
    TD_TREE_GTE,
    TD_TREE_GT,
    TD_TREE_EQ,
    TD_TREE_NEQ,
    TD_TREE_MEMBER,
    TD_TREE_LEAF
} td_tree_mode;

typedef struct td_forest {
    td_tensor nodes, votes, roots; /* they belong to the definition */
    int64_t feature_count;         /* the fewest that a sample may have */
    bool has_negative_vote;
    bool has_one_target; /* that all the votes are for */
    int64_t last_target;
} td_forest;

/* Each checks every index, and that no path has a cycle. Fails by escaping. */

/* TreeEnsembleRegressor and TreeEnsembleClassifier, whose nodes are named by tree and by id. */
td_forest td_forest_from_ids(td_importer *importer, const td_step *step, int64_t target_count);

/* TreeEnsemble, whose nodes and leaves are in lists. */
td_forest td_forest_from_lists(td_importer *importer, const td_step *step, int64_t target_count);

/* The step's attribute, or the one that has its name and `_as_tensor`; or NULL. */
const td_tensor *td_forest_attribute(const td_step *step, const char *name);
