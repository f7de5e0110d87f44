/* Promotion, and the conversions and checks that refuse bad elements. */
#pragma once

#include "core/graph/graph.h"

/* A constraint on elements. NaN is outside any bounds. */
typedef struct td_rule {
    td_number lowest;
    td_number highest;
    bool whole;
    bool excludes_zero;
    bool spares_non_finite;
} td_rule;

/*
 * Fails the program at the first element that breaks the rule: at once if the value is known, and
 * otherwise before any later node runs. The format gives the reason of a td_check_failure.
 */
TD_PRINTF(5, 6)
void td_require(td_ref value, td_rule rule, td_status code, const char *param, const char *format,
                ...);

/* Whether the dtype, or the known elements, prove that `integers` are within the rule's bounds. */
bool td_is_within(td_ref integers, td_rule rule);

/* PyTorch's result_type, with untyped values as Python scalars. NULLs are skipped. */
td_dtype td_promote(const td_ref *values, size_t count);

/* A cast that refuses fractions for an integer dtype, and values beyond the dtype's range. */
td_ref td_convert(td_ref value, td_dtype dtype, const char *param);

/* An operand of an op whose result is `dtype`, in the dtype that the op computes in. */
td_ref td_operand(td_ref value, td_dtype dtype, const char *param);

/* Converts elements for writing into a tensor of `dtype`. Refuses a later kind, or a bad value. */
td_ref td_source_for(td_ref value, td_dtype dtype, const char *param);

/* Converts the scalar that an op fills a tensor of `dtype` with. */
td_ref td_filler_for(td_ref value, td_dtype dtype, const char *param);

/* Refuses all but bools. */
td_ref td_mask(td_ref value, const char *param);

/* Refuses all but integers and whole floats, which become int64. */
td_ref td_integers(td_ref value, const char *param);

/* Whether each element is non-zero. */
td_ref td_truth(td_ref value);

/* Casts to the dtype that arithmetic on the value is done in. */
td_ref td_widen(td_ref value);

/* For floats that have been widened. */
td_ref td_is_finite(td_ref value);

/* `dtype` if it is a float, and otherwise float64. */
td_dtype td_float_dtype(td_dtype dtype);

/* The dtype to compare two values in, and a value rounded to it and then widened. */
td_dtype td_comparison_dtype(td_ref a, td_ref b);
td_ref td_comparand(td_ref value, td_dtype dtype);

/* TD_FN_EQ, NE, LT or LE, of any two values; exact between any two integers. */
td_ref td_compare(td_fn fn, td_ref a, td_ref b);
