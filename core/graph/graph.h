/*
 * The graph: what a program computes, as nodes in order of creation. A node never changes once it
 * is added, and says nothing of where or how it runs; core/plan decides that.
 *
 * An op is lowered by calling the builders that this folder declares, which check shapes and add
 * nodes. Builders do not return failure. They fill the job's error and jump to the graph's
 * `escape`, so a lowering reads like its formula. That is safe because a lowering owns nothing:
 * values and nodes live in the job's arena, and buffers are borrowed.
 */
#pragma once

#include "core/backend/scalar/functions.h"
#include "core/graph/element.h"
#include "core/graph/primitives.h"
#include "core/tensor/layout.h"
#include "core/tensor/tensor.h"

#include <setjmp.h>

typedef struct td_graph td_graph;
typedef struct td_node td_node;

/* A strided view of a node's elements. It never changes, and making one computes nothing. */
typedef struct td_value {
    td_graph *graph;
    const td_node *node;
    td_dtype dtype;
    union {
        td_layout layout;
        td_shape shape; /* the layout's */
    };
    bool untyped; /* td_literal explains this and `rounded` */
    bool rounded;
    bool inferred; /* nothing that it was computed from stated a dtype; see core/ops/overflow.h */
    const char *name; /* for messages, if it came by name */
} td_value;

typedef const td_value *td_ref;

typedef enum td_node_kind {
    TD_NODE_TENSOR,   /* a stored tensor or a literal */
    TD_NODE_CONSTANT, /* one element, known while lowering */
    TD_NODE_BLANK,    /* memory that assignments will cover */
    TD_NODE_MAP,      /* operands */
    TD_NODE_GATHER,   /* source, offsets */
    TD_NODE_REDUCE,   /* input */
    TD_NODE_SCAN,     /* input */
    TD_NODE_ARGSORT,  /* keys */
    TD_NODE_CALL,     /* the inputs of a routine; the next nodes are its outputs */
    TD_NODE_OUTPUT,   /* the call; and its decomposition, if it has one */
    TD_NODE_ASSIGN,   /* base, values; if it has more elements than the base, it appends them */
    TD_NODE_SCATTER,  /* base, values, offsets */
    TD_NODE_CHECK,    /* position of the first bad element, subject */
    TD_NODE_BRANCH,   /* position of the first true */
    TD_NODE_CHOICE,   /* branch, the value if it was taken, the value if not */
} td_node_kind;

/* Why an element is refused: "<subject>[i] is <element>, <reason>". */
typedef struct td_check_failure {
    td_status code;
    const char *param;
    const char *reason;
    const char *subject; /* NULL if it is the parameter */
    bool omits_element;  /* the message is just "<subject>[i] <reason>" */
} td_check_failure;

/* A node's elements are row-major. */
struct td_node {
    td_node_kind kind;
    td_dtype dtype;
    int64_t count;
    const td_ref *inputs;
    int input_count;
    union {
        struct {
            td_buffer *buffer; /* NULL if it is not in memory */
            td_backing *backing;
            const char *name; /* of a stored tensor; or NULL */
            bool is_literal;  /* it came with the request, and lies in host memory */
        } tensor;
        td_number constant;
        td_fn fn;
        int64_t reach; /* a gather's offsets run from 0 to this, or it is TD_MAX_ELEMENTS */
        struct {
            td_reducer reducer;
            td_axis axis;
        };
        td_argsort_range range;
        struct {
            td_routine routine;
            td_routine_options options;
            int output_count;
        } call;
        struct {
            const td_layout *target; /* within the node's own elements */
            td_scatter_mode mode;
        };
        td_check_failure failure;
    };

    /* td_add_node fills these. */
    int64_t number;        /* from 0 */
    int step;              /* of the program, for messages */
    bool updates_stored;   /* it is an update, whose base is a stored tensor or another such */
    const td_node *branch; /* it runs only if this was taken; or NULL */
};

/* A side table, indexed by node number, for state that is kept outside the graph. */
typedef struct td_node_table {
    void *entries;
    int64_t capacity;
} td_node_table;

/* The numbers of the nodes that a lowering may go on to use. From 0 includes its operands. */
typedef struct td_kept_nodes {
    int64_t first;
    int64_t end;
} td_kept_nodes;

/* What a refusal rests on, so that a trial can tell whether other sizes would have passed. */
typedef struct td_grounds {
    int64_t unequal[2]; /* two sizes or ranks that had to be equal; or zeros */
    bool lacks_elements;
} td_grounds;

struct td_graph {
    td_job *job;
    td_node_table nodes;
    int64_t node_count;

    /* For the builders. */
    jmp_buf escape;
    td_grounds grounds; /* may be set before escaping */
    int step;
    const td_node *branch; /* that new nodes belong to, or NULL */
    int64_t peeked_count;  /* so many nodes have run, and their inputs may be gone */

    /* Supplied by the graph's owner, for shapes that depend on elements; see td_peek. */
    td_status (*peek)(void *context, td_ref value, td_kept_nodes kept, td_number *number);
    void *peek_context;
};

static inline int64_t td_count(td_ref value)
{
    return td_shape_count(&value->shape);
}

static inline int64_t td_node_bytes(const td_node *node)
{
    return node->count * td_dtype_size(node->dtype);
}

static inline const td_node *td_node_at(const td_graph *graph, int64_t number)
{
    return ((const td_node **)graph->nodes.entries)[number];
}

static inline const td_node *td_output_of(const td_graph *graph, const td_node *call, int output)
{
    return td_node_at(graph, call->number + 1 + output);
}

static inline bool td_is_update(const td_node *node)
{
    return node->kind == TD_NODE_ASSIGN || node->kind == TD_NODE_SCATTER;
}

/* The buffer of a literal; or NULL, for any other node. */
static inline const td_buffer *td_literal_of(const td_node *node)
{
    return node->kind == TD_NODE_TENSOR && node->tensor.is_literal ? node->tensor.buffer : NULL;
}

/* Gives the table an entry for each of the graph's nodes. New entries are zero. */
TD_MUST_CHECK td_status td_node_table_fit(const td_graph *graph, td_node_table *table,
                                          size_t entry_size);

/* Failing. */

_Noreturn TD_PRINTF(4, 5) void td_refuse(td_graph *graph, td_status code, const char *param,
                                         const char *format, ...);

/* Before a refusal: these set the grounds, if the sizes differ, or if some do not broadcast. */
void td_blame_sizes(td_graph *graph, int64_t a, int64_t b);
void td_blame_broadcast(td_graph *graph, const td_shape *a, const td_shape *b);

/* Escapes unless `status`, whose error is already in the job, is TD_OK. */
void td_try(td_graph *graph, td_status status);

/* Fills the job's error with the failure of a check, for one element of `subject`. */
TD_MUST_CHECK td_status td_fail_check(const td_check_failure *failure, td_ref subject,
                                      int64_t position, td_number element);

/* From the job's arena. */
void *td_graph_alloc(td_graph *graph, size_t count, size_t size);

/*
 * Adds a copy of `node`, with its inputs, and returns a view of the whole. Only the shape is
 * checked, so this is for the other builders, and for reading a graph back.
 */
td_ref td_add_node(td_graph *graph, td_node node, const td_shape *shape);

/* Leaves. */

/* Its buffer and backing must last until the graph has run. `name` is NULL for a literal. */
td_ref td_leaf(td_graph *graph, const td_tensor *tensor, const char *name);

/* Rank 0. `number` is cast from float64, or from an integer if it is whole. */
td_ref td_constant(td_graph *graph, td_dtype dtype, td_number number);
td_ref td_full(td_graph *graph, td_dtype dtype, const td_shape *shape, td_number number);
td_ref td_blank(td_graph *graph, td_dtype dtype, const td_shape *shape);

/* The int64 vector 0, 1, … count − 1. */
td_ref td_iota(td_graph *graph, int64_t count);

/* A known value is a constant or a small literal, whose elements a lowering may read. */
bool td_is_known(td_ref value);
td_number td_known_element(td_ref value, int64_t position);

/* Whether the value is one known number everywhere. */
bool td_is_constant(td_ref value, td_number *number);

/* Maps. Operands have one dtype that the function takes, and are broadcast. */

td_ref td_cast(td_ref value, td_dtype dtype);
td_ref td_unary(td_fn fn, td_ref a);
td_ref td_binary(td_fn fn, td_ref a, td_ref b);
td_ref td_where(td_ref condition, td_ref a, td_ref b);

/* With a constant of the value's dtype as the second operand. */
td_ref td_with(td_fn fn, td_ref a, td_number b);

/* A constant of the value's dtype. */
td_ref td_like(td_ref value, td_number number);

/* Whether it is a transposed view of more elements than a cache holds. */
bool td_is_large_transpose(td_ref value);

/* The same elements in a node of their own. */
td_ref td_copy(td_ref value);

/* The other engines; see core/backend/backend.h for what each takes. */

/*
 * Reads `source` at each element's own place plus `offsets`, which broadcasts to its shape. They
 * run from 0 to `reach`, unless that is negative.
 */
td_ref td_gather(td_ref source, td_ref offsets, int64_t reach);

td_ref td_reduce(td_ref input, td_reducer reducer, td_axis axis, td_dtype dtype,
                 const td_shape *shape);
td_ref td_scan(td_ref input, td_axis axis, td_dtype dtype);

/* Along the last dim, which the result has `count` of. */
td_ref td_argsort(td_ref keys, int64_t first, int64_t count);

typedef struct td_output_spec {
    td_dtype dtype;
    td_shape shape;
    td_ref decomposition; /* the same value from the other builders; for all outputs or none */
} td_output_spec;

typedef struct td_call_spec {
    td_routine routine;
    td_routine_options options;
    const td_ref *inputs;
    int input_count;
    const td_output_spec *outputs;
    int output_count;
} td_call_spec;

/*
 * Adds a call of a routine. A back end may decline it. The outputs' decompositions are then used if
 * they are given, and otherwise the host runs the routine.
 */
void td_call_routine(const td_call_spec *call, td_ref *outputs);

/* Runs the graph so far, to learn how many trues there are. */
td_ref td_nonzero(td_ref mask);

/* Along the last dim of floats: sets the values, and then their positions. */
void td_top(td_ref input, td_top_options options, const td_ref *decomposition, td_ref *outputs);

/* The same numbers in a narrower dtype, if the value is an exact cast of them; or else itself. */
td_ref td_before_widening(td_ref value);

/* The batch dims are already equal. The routines widen their operands piece by piece. */
td_ref td_product(td_ref left, td_ref right, td_dtype dtype);
td_ref td_distance(td_ref left, td_ref right, td_distance_form form, td_dtype dtype);

/* `base` with a region replaced. `base` is dense, and `target` is a view of its layout. */
td_ref td_assign(td_ref base, const td_layout *target, td_ref values);
td_ref td_scatter_slabs(td_ref base, const td_layout *target, td_ref offsets, td_ref values,
                        td_scatter_mode mode);

/* `base` followed by `rows`, along dim 0. */
td_ref td_append(td_ref base, td_ref rows);

/* Makes the program fail if any of `bad` is true, naming that element of `subject`. */
void td_check(td_ref bad, td_ref subject, td_check_failure failure);

/*
 * A slow formula that only rare inputs need. The nodes that are made between
 * td_begin_branch and td_end_branch run only if any of `mask` is true. td_choose then gives `rare`
 * if they ran, and otherwise `usual`, which has the same dtype and shape. Both are kept in memory.
 */
td_ref td_begin_branch(td_ref mask);
td_ref td_end_branch(td_ref rare);
td_ref td_choose(td_ref branch, td_ref rare, td_ref usual);

/* Runs the graph so far, and reads a rank-0 value. Only for ops with TD_SHAPED_BY_DATA. */
td_number td_peek(td_ref value, td_kept_nodes kept);
