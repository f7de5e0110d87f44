#include "proto/onnx/forest.h"

#include "core/backend/scalar/scalar.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct forest_builder {
    td_importer *importer;
    const td_step *step;
    int64_t target_count;
    td_forest forest;
    td_tree_node *nodes;
    td_tree_vote *votes;
    int32_t *roots;
    int32_t node_count, vote_count;
} forest_builder;

static _Noreturn void refuse(const forest_builder *self, const char *fault)
{
    td_pb_refuse(&self->importer->reader, TD_INVALID_FILE, "node '%.200s' (%s) %s",
                 self->step->node, self->step->op->name, fault);
}

static void *scratch(const forest_builder *self, int64_t count, size_t size)
{
    td_pb_reader *reader = &self->importer->reader;
    return td_pb_alloc(reader, reader->job, (size_t)count, size);
}

/* Attributes. */

const td_tensor *td_forest_attribute(const td_step *step, const char *name)
{
    char twin[64];
    (void)snprintf(twin, sizeof twin, "%s_as_tensor", name);
    const char *const names[] = {name, twin};
    for (int i = 0; i < 2; i++) {
        int number = td_op_find_param(step->op, names[i]);
        const td_arg *arg = number < 0 ? NULL : step->args[number];
        if (arg && arg->kind == TD_ARG_LITERAL && td_shape_count(&arg->literal->tensor.shape) > 0)
            return &arg->literal->tensor;
    }
    return NULL;
}

static int64_t length_of(const forest_builder *self, const char *name)
{
    enum { LONGEST = 1 << 28 };
    const td_tensor *list = td_forest_attribute(self->step, name);
    if (list && td_shape_count(&list->shape) > LONGEST)
        refuse(self, "has too many nodes");
    return list ? td_shape_count(&list->shape) : 0;
}

static const td_tensor *list_of(const forest_builder *self, const char *name, int64_t length)
{
    if (length_of(self, name) != length)
        refuse(self, td_onnx_format(self->importer, "needs %" PRId64 " items in %s", length, name));
    return td_forest_attribute(self->step, name);
}

/* 0 from a list that is left out. */
static double number_at(const td_tensor *list, int64_t i)
{
    if (!list)
        return 0;
    return (double)td_element_read(list->dtype,
                                   (char *)td_tensor_data(list) + i * td_dtype_size(list->dtype));
}

static int32_t index_at(const forest_builder *self, const td_tensor *list, int64_t i, int64_t end)
{
    double index = number_at(list, i);
    if (!(index >= 0 && index < (double)end && index == floor(index)))
        refuse(self, td_onnx_format(self->importer, "has %g for an integer from 0 to %" PRId64,
                                    index, end - 1));
    return (int32_t)index;
}

/* Tables. */

static void *new_table(forest_builder *self, td_tensor *table, td_dtype dtype, int64_t count)
{
    td_importer *importer = self->importer;
    *table = td_onnx_new_tensor(&importer->reader, importer->job, dtype, (td_shape){1, {count}});
    return memset(td_tensor_data(table), 0, (size_t)td_tensor_bytes(table));
}

/* The routine reads node 0 even if every tree is a leaf. */
static void make_tables(forest_builder *self, int64_t nodes, int64_t votes)
{
    td_forest *forest = &self->forest;
    self->nodes =
        new_table(self, &forest->nodes, TD_UINT8, td_max(nodes, 1) * (int64_t)sizeof(td_tree_node));
    self->votes = new_table(self, &forest->votes, TD_UINT8, votes * (int64_t)sizeof(td_tree_vote));
    forest->has_one_target = true;
    forest->last_target = -1;
}

static td_tree_vote vote_for(forest_builder *self, int32_t target, double weight, bool is_last)
{
    td_forest *forest = &self->forest;
    forest->has_negative_vote |= weight < 0;
    forest->has_one_target &= forest->last_target < 0 || forest->last_target == target;
    forest->last_target = target;
    return (td_tree_vote){weight, target, is_last};
}

static uint64_t key_of(double number)
{
    return (uint64_t)td_tie_key_f64(number);
}

/* NaN has the last key, so a range that wraps takes it in with the lowest. No key is just after it.
 */
static td_tree_node node_for(td_tree_mode mode, double threshold, bool takes_nan)
{
    uint64_t nan = key_of(NAN), key = key_of(threshold), first = key, last = key;
    if (isnan(threshold)) {
        first = last = takes_nan ? nan : nan + 1;
    } else if (mode == TD_TREE_LEQ || mode == TD_TREE_LT) {
        first = takes_nan ? nan : nan + 1;
        last = key - (mode == TD_TREE_LT);
    } else if (mode == TD_TREE_GTE || mode == TD_TREE_GT) {
        first = key + (mode == TD_TREE_GT);
        last = takes_nan ? nan : nan - 1;
    } else if (mode == TD_TREE_NEQ) {
        first = key + 1;
        last = key - 1;
    }
    return (td_tree_node){first, last - first};
}

/* The attributes that both forms have for each node. */
typedef struct node_tests {
    const td_tensor *modes, *features, *thresholds, *takes_nan;
    const td_tensor *members; /* of each set in turn, with a NaN after each; or NULL */
    int64_t next_member;
} node_tests;

static node_tests tests_of(const forest_builder *self, const char *thresholds, int64_t count)
{
    const char *missing = "nodes_missing_value_tracks_true";
    return (node_tests){list_of(self, "nodes_modes", count),
                        list_of(self, "nodes_featureids", count), list_of(self, thresholds, count),
                        list_of(self, missing, length_of(self, missing) ? count : 0),
                        td_forest_attribute(self->step, "membership_values")};
}

/* Adds a test for another value to those at `place`, as the child for when they fail. */
static int32_t add_alternative(forest_builder *self, int32_t place, td_tree_node test)
{
    td_tree_node *node = &self->nodes[place];
    test.feature = node->feature;
    memcpy(test.children, node->children, sizeof test.children);
    self->nodes[self->node_count] = test;
    return node->children[false] = self->node_count++;
}

static void set_node(forest_builder *self, int32_t place, node_tests *tests, int64_t i,
                     const int32_t children[static 2])
{
    td_tree_mode mode = (td_tree_mode)index_at(self, tests->modes, i, TD_TREE_MEMBER + 1);
    bool takes_nan = number_at(tests->takes_nan, i) != 0;
    double threshold = mode == TD_TREE_MEMBER ? NAN : number_at(tests->thresholds, i);
    td_tree_node *node = &self->nodes[place];
    *node = node_for(mode, threshold, takes_nan);
    node->feature = index_at(self, tests->features, i, INT32_MAX);
    memcpy(node->children, children, sizeof node->children);
    self->forest.feature_count = td_max(self->forest.feature_count, node->feature + 1);
    if (mode == TD_TREE_EQ && takes_nan)
        add_alternative(self, place, node_for(mode, NAN, true));
    int64_t end =
        mode == TD_TREE_MEMBER && tests->members ? td_shape_count(&tests->members->shape) : 0;
    while (tests->next_member < end &&
           !isnan(threshold = number_at(tests->members, tests->next_member++)))
        place = add_alternative(self, place, node_for(TD_TREE_EQ, threshold, false));
}

/* How many nodes there will be besides one for each of the model's. */
static int64_t count_alternatives(const node_tests *tests, int64_t count)
{
    int64_t extra = tests->members ? td_shape_count(&tests->members->shape) : 0;
    for (int64_t i = 0; i < count; i++)
        extra += number_at(tests->modes, i) == TD_TREE_EQ;
    return extra;
}

/* Takes away the nodes that have no parent left, until none is; any that remain are in a cycle. */
static td_forest finish(forest_builder *self)
{
    int32_t *parents = scratch(self, self->node_count, sizeof *parents);
    int32_t *queue = scratch(self, self->node_count, sizeof *queue), queued = 0;
    for (int32_t i = 0; i < 2 * self->node_count; i++) {
        int32_t child = self->nodes[i / 2].children[i % 2];
        if (child >= 0)
            parents[child]++;
    }
    for (int32_t i = 0; i < self->node_count; i++) {
        if (parents[i] == 0)
            queue[queued++] = i;
    }
    for (int32_t i = 0; i < 2 * queued; i++) {
        int32_t child = self->nodes[queue[i / 2]].children[i % 2];
        if (child >= 0 && --parents[child] == 0)
            queue[queued++] = child;
    }
    if (queued < self->node_count)
        refuse(self, "has a tree with a cycle");
    return self->forest;
}

td_forest td_forest_from_lists(td_importer *importer, const td_step *step, int64_t target_count)
{
    forest_builder self = {importer, step, target_count};
    int64_t count = length_of(&self, "nodes_modes"), leaves = length_of(&self, "leaf_weights");
    node_tests tests = tests_of(&self, "nodes_splits", count);
    const td_tensor *ids[] = {list_of(&self, "nodes_falsenodeids", count),
                              list_of(&self, "nodes_truenodeids", count)};
    const td_tensor *are_leaves[] = {list_of(&self, "nodes_falseleafs", count),
                                     list_of(&self, "nodes_trueleafs", count)};
    const td_tensor *targets = list_of(&self, "leaf_targetids", leaves),
                    *weights = list_of(&self, "leaf_weights", leaves);
    length_of(&self, "membership_values");
    make_tables(&self, count + count_alternatives(&tests, count), leaves);
    for (int64_t i = 0; i < leaves; i++)
        self.votes[i] =
            vote_for(&self, index_at(&self, targets, i, target_count), number_at(weights, i), true);

    self.node_count = (int32_t)count;
    for (int32_t i = 0; i < count; i++) {
        int32_t children[2];
        for (int side = 0; side < 2; side++)
            children[side] = number_at(are_leaves[side], i) != 0
                                 ? ~index_at(&self, ids[side], i, leaves)
                                 : index_at(&self, ids[side], i, count);
        set_node(&self, i, &tests, i, children);
    }
    int64_t trees = length_of(&self, "tree_roots");
    const td_tensor *roots = list_of(&self, "tree_roots", trees);
    self.roots = new_table(&self, &self.forest.roots, TD_INT32, trees);
    for (int64_t i = 0; i < trees; i++)
        self.roots[i] = index_at(&self, roots, i, count);
    return finish(&self);
}

/* Nodes that are named by tree and by id. */

typedef struct named_node {
    int64_t name;  /* its tree, and then its id, in 32 bits each */
    int32_t place; /* among the attributes */
    int32_t child; /* what stands for it in the tables */
    int32_t votes; /* of a leaf */
    bool has_last_vote;
} named_node;

typedef struct node_directory {
    named_node *sorted;
    int64_t count;
    int64_t near; /* the last one found, since ids tend to follow one another */
} node_directory;

static int compare_names(const void *a, const void *b)
{
    int64_t left = ((const named_node *)a)->name, right = ((const named_node *)b)->name;
    return (left > right) - (left < right);
}

static int64_t name_at(const forest_builder *self, const td_tensor *trees, const td_tensor *ids,
                       int64_t i)
{
    return (int64_t)index_at(self, trees, i, INT32_MAX) << 32 | index_at(self, ids, i, INT32_MAX);
}

static named_node *find_node(const forest_builder *self, node_directory *directory, int64_t name)
{
    named_node *sorted = directory->sorted;
    int64_t guess =
        directory->count > 0 ? directory->near + (name - sorted[directory->near].name) : -1;
    named_node *found = guess >= 0 && guess < directory->count && sorted[guess].name == name
                            ? &sorted[guess]
                            : bsearch(&(named_node){name}, sorted, (size_t)directory->count,
                                      sizeof *sorted, compare_names);
    if (!found)
        refuse(self, "names a tree node that it does not have");
    directory->near = found - sorted;
    return found;
}

static node_directory list_nodes(const forest_builder *self, int64_t count)
{
    const td_tensor *trees = list_of(self, "nodes_treeids", count),
                    *ids = list_of(self, "nodes_nodeids", count);
    named_node *sorted = scratch(self, count, sizeof *sorted);
    for (int32_t i = 0; i < count; i++)
        sorted[i] = (named_node){name_at(self, trees, ids, i), i};
    qsort(sorted, (size_t)count, sizeof *sorted, compare_names);
    for (int64_t i = 1; i < count; i++) {
        if (sorted[i].name == sorted[i - 1].name)
            refuse(self, "has two tree nodes with one id");
    }
    return (node_directory){sorted, count};
}

/* Numbers the inner nodes, and gives each leaf its run of votes, which has at least one. */
static void place_nodes(forest_builder *self, node_directory *directory, const node_tests *tests)
{
    int64_t count = length_of(self, "target_ids");
    const td_tensor *trees = list_of(self, "target_treeids", count),
                    *ids = list_of(self, "target_nodeids", count);
    const td_tensor *targets = list_of(self, "target_ids", count),
                    *weights = list_of(self, "target_weights", count);
    for (int64_t i = 0; i < count; i++)
        find_node(self, directory, name_at(self, trees, ids, i))->votes++;
    for (named_node *each = directory->sorted; each < directory->sorted + directory->count;
         each++) {
        bool is_leaf = number_at(tests->modes, each->place) == TD_TREE_LEAF;
        each->child = is_leaf ? ~self->vote_count : self->node_count++;
        self->vote_count += is_leaf ? (int32_t)td_max(each->votes, 1) : 0;
    }
    make_tables(self, self->node_count + count_alternatives(tests, directory->count),
                self->vote_count);
    for (int32_t i = 0; i < self->vote_count; i++)
        self->votes[i].target = -1;
    for (int64_t i = count; i-- > 0;) {
        named_node *leaf = find_node(self, directory, name_at(self, trees, ids, i));
        if (leaf->child >= 0)
            continue;
        bool is_last = !leaf->has_last_vote;
        leaf->has_last_vote = true;
        self->votes[~leaf->child + --leaf->votes] = vote_for(
            self, index_at(self, targets, i, self->target_count), number_at(weights, i), is_last);
    }
}

/* A tree's root is the first of its nodes among the attributes. */
static void list_roots(forest_builder *self, const node_directory *directory)
{
    const named_node *sorted = directory->sorted,
                     **roots = scratch(self, directory->count, sizeof(named_node *));
    int64_t trees = 0;
    for (int64_t i = 0; i < directory->count; i++) {
        bool is_new = i == 0 || sorted[i].name >> 32 != sorted[i - 1].name >> 32;
        trees += is_new;
        if (is_new || sorted[i].place < roots[trees - 1]->place)
            roots[trees - 1] = &sorted[i];
    }
    self->roots = new_table(self, &self->forest.roots, TD_INT32, trees);
    for (int64_t i = 0; i < trees; i++)
        self->roots[i] = roots[i]->child;
}

td_forest td_forest_from_ids(td_importer *importer, const td_step *step, int64_t target_count)
{
    forest_builder self = {importer, step, target_count};
    int64_t count = length_of(&self, "nodes_modes");
    node_tests tests = tests_of(&self, "nodes_values", count);
    const td_tensor *ids[] = {list_of(&self, "nodes_falsenodeids", count),
                              list_of(&self, "nodes_truenodeids", count)};
    const td_tensor *trees = list_of(&self, "nodes_treeids", count);
    node_directory directory = list_nodes(&self, count);
    place_nodes(&self, &directory, &tests);
    for (const named_node *each = directory.sorted; each < directory.sorted + count; each++) {
        if (each->child < 0)
            continue;
        if (number_at(tests.modes, each->place) == TD_TREE_MEMBER)
            refuse(&self, "has BRANCH_MEMBER, which only TreeEnsemble takes");
        int32_t children[2];
        for (int side = 0; side < 2; side++)
            children[side] =
                find_node(&self, &directory, name_at(&self, trees, ids[side], each->place))->child;
        set_node(&self, each->child, &tests, each->place, children);
    }
    list_roots(&self, &directory);
    return finish(&self);
}
