/*
 * Includes the file named by TD_TEMPLATE once for each dtype, with these defined:
 *
 *   T, SUFFIX, DTYPE   its storage type, suffix and enumerator
 *   BITS               its width
 *   DTYPE_FUNCTIONS(X) the entries of functions.h that take it, but for the transcendentals
 *   IS_BOOL, IS_UNSIGNED, IS_SIGNED, IS_FLOAT or IS_HALF
 */

#define T uint8_t
#define SUFFIX b8
#define DTYPE TD_BOOL
#define BITS 8
#define IS_BOOL 1
#include "core/backend/scalar/one_dtype.h"

#define T uint8_t
#define SUFFIX u8
#define DTYPE TD_UINT8
#define BITS 8
#define IS_UNSIGNED 1
#include "core/backend/scalar/one_dtype.h"

#define T uint16_t
#define SUFFIX u16
#define DTYPE TD_UINT16
#define BITS 16
#define IS_UNSIGNED 1
#include "core/backend/scalar/one_dtype.h"

#define T uint32_t
#define SUFFIX u32
#define DTYPE TD_UINT32
#define BITS 32
#define IS_UNSIGNED 1
#include "core/backend/scalar/one_dtype.h"

#define T uint64_t
#define SUFFIX u64
#define DTYPE TD_UINT64
#define BITS 64
#define IS_UNSIGNED 1
#include "core/backend/scalar/one_dtype.h"

#define T int8_t
#define SUFFIX i8
#define DTYPE TD_INT8
#define BITS 8
#define IS_SIGNED 1
#include "core/backend/scalar/one_dtype.h"

#define T int16_t
#define SUFFIX i16
#define DTYPE TD_INT16
#define BITS 16
#define IS_SIGNED 1
#include "core/backend/scalar/one_dtype.h"

#define T int32_t
#define SUFFIX i32
#define DTYPE TD_INT32
#define BITS 32
#define IS_SIGNED 1
#include "core/backend/scalar/one_dtype.h"

#define T int64_t
#define SUFFIX i64
#define DTYPE TD_INT64
#define BITS 64
#define IS_SIGNED 1
#include "core/backend/scalar/one_dtype.h"

#define T float
#define SUFFIX f32
#define DTYPE TD_FLOAT32
#define BITS 32
#define IS_FLOAT 1
#include "core/backend/scalar/one_dtype.h"

#define T double
#define SUFFIX f64
#define DTYPE TD_FLOAT64
#define BITS 64
#define IS_FLOAT 1
#include "core/backend/scalar/one_dtype.h"

#define T uint16_t
#define SUFFIX f16
#define DTYPE TD_FLOAT16
#define BITS 16
#define IS_HALF 1
#include "core/backend/scalar/one_dtype.h"

#define T uint16_t
#define SUFFIX bf16
#define DTYPE TD_BFLOAT16
#define BITS 16
#define IS_HALF 1
#include "core/backend/scalar/one_dtype.h"

#undef TD_TEMPLATE
