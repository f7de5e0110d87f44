/* One iteration of each_dtype.h. */

#if IS_HALF
#define DTYPE_FUNCTIONS(X)
#elif IS_BOOL
#define DTYPE_FUNCTIONS(X) TD_COMMON_FUNCTIONS(X) TD_BIT_FUNCTIONS(X)
#elif IS_FLOAT
#define DTYPE_FUNCTIONS(X)                                                                         \
    TD_COMMON_FUNCTIONS(X) TD_NUMBER_FUNCTIONS(X) TD_FLOAT_FUNCTIONS(X) TD_ACTIVATION_FUNCTIONS(X)
#elif IS_UNSIGNED && BITS == 64
#define DTYPE_FUNCTIONS(X)                                                                         \
    TD_COMMON_FUNCTIONS(X) TD_NUMBER_FUNCTIONS(X) TD_BIT_FUNCTIONS(X) TD_RANDOM_FUNCTIONS(X)
#else
#define DTYPE_FUNCTIONS(X) TD_COMMON_FUNCTIONS(X) TD_NUMBER_FUNCTIONS(X) TD_BIT_FUNCTIONS(X)
#endif

#include TD_TEMPLATE

#undef T
#undef SUFFIX
#undef DTYPE
#undef BITS
#undef IS_BOOL
#undef IS_UNSIGNED
#undef IS_SIGNED
#undef IS_FLOAT
#undef IS_HALF
#undef DTYPE_FUNCTIONS
