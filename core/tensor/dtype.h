/* The element types, and how they combine. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* X(enumerator, suffix, storage type, name, kind). A bool is a byte that holds 0 or 1. */
#define TD_DTYPES(X)                                                                               \
    X(TD_BOOL, b8, uint8_t, "bool", TD_KIND_BOOL)                                                  \
    X(TD_UINT8, u8, uint8_t, "uint8", TD_KIND_INTEGER)                                             \
    X(TD_UINT16, u16, uint16_t, "uint16", TD_KIND_INTEGER)                                         \
    X(TD_UINT32, u32, uint32_t, "uint32", TD_KIND_INTEGER)                                         \
    X(TD_UINT64, u64, uint64_t, "uint64", TD_KIND_INTEGER)                                         \
    X(TD_INT8, i8, int8_t, "int8", TD_KIND_INTEGER)                                                \
    X(TD_INT16, i16, int16_t, "int16", TD_KIND_INTEGER)                                            \
    X(TD_INT32, i32, int32_t, "int32", TD_KIND_INTEGER)                                            \
    X(TD_INT64, i64, int64_t, "int64", TD_KIND_INTEGER)                                            \
    X(TD_FLOAT16, f16, uint16_t, "float16", TD_KIND_FLOAT)                                         \
    X(TD_BFLOAT16, bf16, uint16_t, "bfloat16", TD_KIND_FLOAT)                                      \
    X(TD_FLOAT32, f32, float, "float32", TD_KIND_FLOAT)                                            \
    X(TD_FLOAT64, f64, double, "float64", TD_KIND_FLOAT)

#define TD_DTYPE_ENUMERATOR(enumerator, suffix, type, name, kind) enumerator,
typedef enum td_dtype { TD_DTYPES(TD_DTYPE_ENUMERATOR) TD_DTYPE_COUNT } td_dtype;
#undef TD_DTYPE_ENUMERATOR

/* In order: a value of one kind may become a value of any later kind. */
typedef enum td_kind { TD_KIND_BOOL, TD_KIND_INTEGER, TD_KIND_FLOAT } td_kind;

const char *td_dtype_name(td_dtype dtype);
bool td_dtype_parse(const char *name, td_dtype *dtype);
td_kind td_dtype_kind(td_dtype dtype);

/* The range of a bool or an integer dtype. */
int64_t td_dtype_lowest(td_dtype dtype);
uint64_t td_dtype_highest(td_dtype dtype);

/* PyTorch's promote_types, and NumPy's between integers that PyTorch does not combine. */
td_dtype td_dtype_promote(td_dtype a, td_dtype b);

static inline int64_t td_dtype_size(td_dtype dtype)
{
#define TD_DTYPE_SIZE(enumerator, suffix, type, name, kind) sizeof(type),
    static const uint8_t sizes[] = {TD_DTYPES(TD_DTYPE_SIZE)};
#undef TD_DTYPE_SIZE
    return sizes[dtype];
}

static inline bool td_dtype_is_float(td_dtype dtype)
{
    return dtype >= TD_FLOAT16;
}

static inline bool td_dtype_is_half(td_dtype dtype)
{
    return dtype == TD_FLOAT16 || dtype == TD_BFLOAT16;
}

static inline bool td_dtype_is_signed_integer(td_dtype dtype)
{
    return dtype >= TD_INT8 && dtype <= TD_INT64;
}

/* The dtype that arithmetic on `dtype` is done in. */
static inline td_dtype td_dtype_compute(td_dtype dtype)
{
    return td_dtype_is_half(dtype) ? TD_FLOAT32 : dtype;
}
