/* One turn of each_dtype.h. */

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
