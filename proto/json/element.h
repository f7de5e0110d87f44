/* Reads JSON scalars as elements of a dtype: exactly, or with one rounding for a float. */
#pragma once

#include "core/tensor/dtype.h"

typedef enum td_misfit {
    TD_FITS,
    TD_MISFIT_SYNTAX, /* not a JSON scalar at all */
    TD_MISFIT_NULL,
    TD_MISFIT_STRING,
    TD_MISFIT_KIND, /* a fraction or a non-finite value, for an integer dtype */
    TD_MISFIT_RANGE,
} td_misfit;

typedef struct td_element_reader {
    const char *end; /* of the text */
    td_dtype dtype;
    bool null_is_nan;

    /* The dtype is a guess, so a value's spelling must suit it too: 3.0 is then not an integer. */
    bool guessing;
    bool saw_float; /* out: whether any value was written as a float */

    int64_t size;
    uint64_t largest[2]; /* magnitudes, of a positive integer and of a negative one */
} td_element_reader;

void td_element_reader_set_dtype(td_element_reader *reader, td_dtype dtype);

/* Reads one scalar, and moves `*cursor` past it if it fits. */
td_misfit td_read_element(td_element_reader *reader, const char **cursor, void *element);

/*
 * Reads up to `most` comma-separated scalars into `elements`, and counts them. It leaves `*cursor`
 * after the last, or at the first that does not fit.
 */
td_misfit td_read_elements(td_element_reader *reader, const char **cursor, char *elements,
                           int64_t most, int64_t *count);
