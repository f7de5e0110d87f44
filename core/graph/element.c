#include "core/graph/element.h"

#include "core/backend/scalar/scalar.h"

#include <stdio.h>
#include <stdlib.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "an element is the low bytes of its bits");

typedef union any_element {
#define MEMBER(enumerator, suffix, type, name, kind) type suffix;
    TD_DTYPES(MEMBER)
#undef MEMBER
    uint64_t bits;
} any_element;

td_number td_element_read(td_dtype dtype, const void *element)
{
    any_element any = {.bits = 0};
    memcpy(&any, element, (size_t)td_dtype_size(dtype));
    switch (dtype) {
    case TD_INT8: return any.i8;
    case TD_INT16: return any.i16;
    case TD_INT32: return any.i32;
    case TD_INT64: return any.i64;
    case TD_FLOAT16: return td_f16_to_f32(any.f16);
    case TD_BFLOAT16: return td_bf16_to_f32(any.bf16);
    case TD_FLOAT32: return any.f32;
    case TD_FLOAT64: return any.f64;
    default: return any.bits;
    }
}

uint64_t td_element_cast(td_number number, td_dtype from, td_dtype to)
{
    any_element any = {.bits = 0};
    switch (to) {
#define CASE(enumerator, suffix, type, name, kind)                                                 \
    case enumerator:                                                                               \
        any.suffix = td_dtype_is_float(from) ? td_to_##suffix##_f64((double)number)                \
                     : number < 0            ? td_to_##suffix##_i64((int64_t)number)               \
                                             : td_to_##suffix##_u64((uint64_t)number);                        \
        break;
        TD_DTYPES(CASE)
#undef CASE
    case TD_DTYPE_COUNT: break;
    }
    return any.bits;
}

td_number td_element_highest(td_dtype dtype)
{
    switch (dtype) {
    case TD_FLOAT16: return 0x1.FFCp15L;
    case TD_BFLOAT16: return 0x1.FEp127L;
    case TD_FLOAT32: return FLT_MAX;
    case TD_FLOAT64: return DBL_MAX;
    default: return td_dtype_highest(dtype);
    }
}

int td_element_digits(td_dtype dtype)
{
    static const int digits[TD_DTYPE_COUNT] = {
        [TD_FLOAT16] = 11, [TD_BFLOAT16] = 8, [TD_FLOAT32] = 24, [TD_FLOAT64] = 53};
    return digits[dtype];
}

td_short_text td_element_text(td_number number, td_dtype dtype)
{
    td_short_text out = {""};
    if (!td_dtype_is_float(dtype)) {
        (void)snprintf(out.text, sizeof out.text, "%.0Lf", number);
        return out;
    }
    uint64_t bits = td_element_cast(number, dtype, dtype);
    for (int digits = FLT_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        (void)snprintf(out.text, sizeof out.text, "%.*Lg", digits, number);
        if (td_element_cast(strtod(out.text, NULL), TD_FLOAT64, dtype) == bits)
            break;
    }
    return out;
}
