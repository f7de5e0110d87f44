/* The op table. One row declares an op; parsing, checking, dispatch and the clients follow it. */
#pragma once

#include "core/base/error.h"
#include "core/tensor/dtype.h"

#include <stdbool.h>
#include <stddef.h>

/* JSON as a string literal, with no escaping of its quotes. */
#define TD_JSON(...) #__VA_ARGS__

typedef enum td_param_type {
    TD_PARAM_TENSOR,  /* a name, or a literal of any rank */
    TD_PARAM_TENSORS, /* a list of those */
    TD_PARAM_INDICES, /* a list of those and nulls */
    TD_PARAM_NUMBER,  /* one number, of any kind */
    TD_PARAM_INT,
    TD_PARAM_INTS, /* one integer, or a list of them */
    TD_PARAM_BOOL,
    TD_PARAM_DTYPE,
    TD_PARAM_CHOICE,
    TD_PARAM_TEXT,
} td_param_type;

typedef struct td_param {
    const char *name;
    td_param_type type;
    const char *default_json;   /* NULL if the parameter is required */
    const char *const *choices; /* of TD_PARAM_CHOICE, or besides TD_PARAM_INTS; and a NULL */
    const char *alias;          /* another name that is accepted, or NULL */
    struct {
        const char *name;
        int value;
    } named_number; /* a word that a TD_PARAM_NUMBER also takes, such as "fro" for 2 */
    bool by_name;   /* keyword-only from here on in clients, as PyTorch's position differs */
    bool is_index;  /* it picks elements, so its dtype has no bearing on the result's */
} td_param;

typedef enum td_trait {
    TD_IN_PLACE = 1 << 0,       /* also has a form with a trailing underscore */
    TD_ONLY_IN_PLACE = 1 << 1,  /* has no other form; the row's name ends with the underscore */
    TD_REMOVES_INPUT = 1 << 2,  /* `input` names a stored tensor, which is gone afterwards */
    TD_SHAPED_BY_DATA = 1 << 3, /* a shape may depend on elements, so lowering may compute */
    TD_NO_BOOL = 1 << 4,        /* these three say which dtypes the op refuses to compute in */
    TD_NO_INTEGER = 1 << 5,
    TD_NO_FLOAT = 1 << 6,
    TD_SEVERAL_WITH_DIM = 1 << 7, /* gives its `results` along a `dim`, and otherwise just one */
    TD_WRAPS = 1 << 8,            /* an integer result can overflow; see core/ops/overflow.h */
    TD_SUMS_PRODUCTS = 1 << 9,    /* as TD_WRAPS, and its terms may be far larger than its result */
    TD_IS_IDENTITY = 1 << 10,     /* its result is its one parameter */
    TD_MAY_FACTOR = 1 << 11,      /* a model's convolution, which may use TD_ROUTINE_WINOGRAD */
} td_trait;

struct td_call;
struct td_value;

typedef struct td_op {
    const char *name;
    const char *alias; /* classic Torch's name, or NULL */
    const char *summary;
    const td_param *params; /* up to the first with no name */
    unsigned traits;
    const char *const *results; /* their labels, and a NULL; or NULL, if it never gives several */
    const char *example;        /* a request body that needs no session, where one can */

    /* Builds the op from the graph's primitives, and returns its first result. */
    const struct td_value *(*lower)(struct td_call *call);
    int variant; /* tells apart the rows that share a lowering */
} td_op;

/* Ops are numbered from 0, family by family. */
size_t td_op_count(void);
const td_op *td_op_at(size_t number);
size_t td_op_number(const td_op *op);
const char *td_op_family(const td_op *op);

/* Resolves a name or an alias, with or without the underscore that asks for the in-place form. */
TD_MUST_CHECK td_status td_op_find(const char *name, const td_op **op, bool *in_place,
                                   td_error *error);

int td_op_param_count(const td_op *op);

/* The position of the parameter with this name or alias, or -1. */
int td_op_find_param(const td_op *op, const char *name);

/* Whether it works only on a stored tensor. */
bool td_op_needs_session(const td_op *op);

bool td_op_takes_dtype(const td_op *op, td_dtype dtype);
const char *td_param_type_name(td_param_type type);
