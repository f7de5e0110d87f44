/* Single elements on the host, for planning and for messages. */
#pragma once

#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"

#include <float.h>

/* Holds any element of any dtype exactly. */
typedef long double td_number;
_Static_assert(LDBL_MANT_DIG >= 64, "a long double must hold every 64-bit integer");

td_number td_element_read(td_dtype dtype, const void *element);

/* The bits that casting `number`, an element of `from`, to `to` gives. */
uint64_t td_element_cast(td_number number, td_dtype from, td_dtype to);

/* The largest finite element. */
td_number td_element_highest(td_dtype dtype);

/* The bits of precision of a float dtype. */
int td_element_digits(td_dtype dtype);

td_short_text td_element_text(td_number number, td_dtype dtype);
