/*
 * Fusion. A map or a gather whose only users end in one root is not kept in memory: it becomes part
 * of the expression that the root's engine evaluates, block by block. The instructions are the ones
 * that would have run apart, so the bits are the same.
 */
#pragma once

#include "core/backend/backend.h"
#include "core/graph/graph.h"

/* For a value whose node is in memory. */
static inline td_view td_view_of(td_ref value)
{
    return (td_view){value->node->buffer->block.data, value->dtype, value->layout};
}

/*
 * Decides whether a live node is fused, then claims its inputs. Call it on the pending nodes from
 * newest to oldest, so that all of a node's users have had their say.
 */
void td_fuse(td_node *node);

/* What an expression loads, so that a root can tell when it may overwrite one. */
typedef struct td_load {
    td_ref value;   /* the source */
    td_ref offsets; /* NULL unless it is a gather */
    int uses;       /* of the value's node, that this load accounts for */
} td_load;

typedef struct td_fused {
    td_expression expression; /* its sources have no data until td_fused_bind */
    td_load loads[TD_MAX_SOURCES];
} td_fused;

/* The expression for a map, a gather or a constant; and for an input of another engine. */
void td_compile_node(const td_node *node, td_fused *fused);
void td_compile_input(td_ref input, td_fused *fused);

/* Points the sources at their nodes' buffers, which must all exist. */
void td_fused_bind(td_fused *fused);
